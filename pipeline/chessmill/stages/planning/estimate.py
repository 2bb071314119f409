"""A rough cost, in CPU time and disk, of the stages that would run.

The rates are CPU time on one x86 core, from short runs on Lichess games; docs/how-to/disk.md compares them with runs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from chessmill.dataset.config import SampleConfig
from chessmill.evaluation.config import EvaluateConfig
from chessmill.labels.config import ANNOTATORS, StockfishConfig
from chessmill.openings.config import OpeningsConfig
from chessmill.project.folder import Project
from chessmill.project.params import Params, build, build_named
from chessmill.runtime.targets import TARGET, load_class, settings_of
from chessmill.sources.config import SOURCES, PositionsConfig, SelfplayConfig
from chessmill.stages.planning.plan import Step
from chessmill.stages.planning.source_size import source_size
from chessmill.training.config import TrainConfig

# What a run is taken to find.
_PLIES_A_GAME, _PLIES_A_SELFPLAY_GAME = 67, 105
_SHARE_FILTER_KEEPS = 0.9
_SHARE_DISTINCT = 0.9  # of the rows, as positions
_LEGAL_MOVES = 30
_TOKENS = 64  # of one position in a transformer
_POSITIONS_A_PUZZLE, _POSITIONS_A_MATCH_GAME = 1.5, 100

# Seconds.
_START, _START_WITH_TORCH = 1.2, 4.0
_SELFPLAY_PLY, _SELFPLAY_NODE = 6e-4, 2.5e-6
_DOWNLOAD_BYTE = 1e-8
_INGEST_GAME, _INGEST_POSITION = 3e-5, 2e-5
_FILTER_GAME = 1e-5
_OPENINGS_GAME, _OPENINGS_PULL, _OPENINGS_FIGURES = 4e-6, 3e-5, 3.0
_SAMPLE_CANDIDATE, _SAMPLE_ROW = 6e-7, 2e-6
_ATTACH_ROW, _SHARD_ROW, _TOKENIZE_ROW = 5e-6, 3e-6, 2e-6
_TRAIN_WEIGHT, _TRAIN_ACTIVATION = 6e-11, 1.2e-7  # a token, forward and backward
_FORWARD_SHARE = 1 / 3

# Bytes.
_GAME_BYTES, _ROW_BYTES, _LABEL_BYTES, _SCORED_MOVE_BYTES = 180, 33, 25, 3.5
_TOKEN_ROW_BYTES, _TOKEN_MOVE_BYTES = 80, 4
_WEIGHT_BYTES = 4
_FIGURES_BYTES = 1e6
_CHECKPOINT_WEIGHTS = 8  # up to three checkpoints, each with the optimiser's state


@dataclass(frozen=True)
class Cost:
    seconds: float  # of one core
    output: float = 0  # bytes that DVC caches
    kept: float = 0  # bytes that stay in the work folder
    passing: float = 0  # bytes of spill files and checkpoints

    @property
    def bytes(self) -> float:
        return self.output + self.kept


@dataclass
class Estimate:
    costs: dict[str, Cost] = field(default_factory=dict)  # of the stages that would run
    notes: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(cost.seconds for cost in self.costs.values())

    @property
    def bytes(self) -> float:
        return sum(cost.bytes for cost in self.costs.values())

    @property
    def peak_bytes(self) -> float:
        """A stage's output is there twice while DVC copies it into its cache."""
        total = peak = 0.0
        for cost in self.costs.values():
            total += cost.bytes
            peak = max(peak, total + cost.output + cost.passing)
        return peak


class _Estimator:
    """A method a stage. Each takes its rows from the last one's report if that stands, or else predicts them."""

    def __init__(self, project: Project, params: Params, steps: Sequence[Step]) -> None:
        self._project, self._params = project, params
        self._reports: dict[str, dict[str, Any]] = {step.stage: dict(step.report) for step in steps}
        self._source = build_named(SOURCES, "source", params["source"])
        self._annotate = build_named(ANNOTATORS, "annotate", params["annotate"])
        self._is_positions = isinstance(self._source, PositionsConfig)
        self._plies = _PLIES_A_SELFPLAY_GAME if isinstance(self._source, SelfplayConfig) else _PLIES_A_GAME
        self._item_bytes = self._row_bytes() if self._is_positions else _GAME_BYTES
        self.notes: list[str] = []

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _rows(self, stage: str, key: str = "rows_out") -> float:
        return float(self._reports[stage].get(key, 0))

    def _row_bytes(self) -> float:
        """Of a labelled row."""
        if not isinstance(self._annotate, StockfishConfig):
            return _ROW_BYTES
        return _ROW_BYTES + _SCORED_MOVE_BYTES * min(self._annotate.settings(False).multipv, _LEGAL_MOVES)

    def _source_size(self) -> tuple[float, float]:
        size = source_size(self._source, self._project.base)
        if size.guessed:
            self._note(f"The source's size is unknown; this takes it to have {size.rows:,.0f} games.")
        return size.rows, size.fetched_bytes

    def download(self) -> Cost:
        source, (rows, size) = self._source, self._source_size()
        if not isinstance(source, SelfplayConfig):
            return Cost(_START + size * _DOWNLOAD_BYTE, size, kept=size)
        low, high = source.min_nodes, source.max_nodes
        nodes = (high - low) / math.log(high / low) if high > low else high  # the mean of a log-uniform draw
        plies = rows * min(self._plies, source.max_plies)
        return Cost(_START + plies * (_SELFPLAY_PLY + nodes * _SELFPLAY_NODE), size, passing=size)

    def ingest(self) -> Cost:
        rows = self._reports["ingest"]["rows_out"] = self._source_size()[0]
        size = rows * self._item_bytes
        return Cost(_START + rows * (_INGEST_POSITION if self._is_positions else _INGEST_GAME), size, kept=size)

    def filter(self) -> Cost:
        rows = self._rows("ingest")
        self._reports["filter"]["rows_out"] = rows * _SHARE_FILTER_KEEPS
        return Cost(_START + rows * _FILTER_GAME, self._rows("filter") * self._item_bytes)

    def sample(self) -> Cost:
        config = build(SampleConfig, "sample", self._params["sample"])
        candidates = self._rows("filter") * (1 if self._is_positions else self._plies)
        eligible = candidates * (1 if config.side == "both" else 0.5)
        train = min(eligible * (1 - config.validation_share - config.test_share), config.max_rows or math.inf)
        test = min(eligible * config.test_share, config.test_rows)
        rows = train + test + min(eligible * config.validation_share, config.validation_rows)
        self._reports["sample"] = {"rows_out": rows, "train_rows": train, "test_rows": test}
        size = rows * (self._item_bytes if self._is_positions else _ROW_BYTES)
        return Cost(_START + candidates * _SAMPLE_CANDIDATE + rows * _SAMPLE_ROW, size, passing=size)

    def annotate(self) -> Cost:
        config, rows, train = self._annotate, self._rows("sample"), self._rows("sample", "train_rows")
        size = rows * self._row_bytes()
        if not isinstance(config, StockfishConfig):
            return Cost(_START, size * (config.name != "none"))  # DVC caches equal files once
        self._note("Analysis is counted in full; positions that are labelled already will cost nothing.")
        search = train * config.settings(False).rough_seconds() + (rows - train) * config.settings(True).rough_seconds()
        labels = rows * _SHARE_DISTINCT * (self._row_bytes() - _ROW_BYTES + _LABEL_BYTES)
        return Cost(_START + search * _SHARE_DISTINCT + rows * _ATTACH_ROW, size, kept=labels, passing=size)

    def shard(self) -> Cost:
        size = self._rows("sample") * self._row_bytes()
        return Cost(_START + self._rows("sample") * _SHARD_ROW, size, passing=2 * size)

    def tokenize(self) -> Cost:
        rows, scored = self._rows("sample"), isinstance(self._annotate, StockfishConfig)
        each = _TOKEN_ROW_BYTES + scored * _TOKEN_MOVE_BYTES * self._params["encoding"].get("max_scored_moves", 0)
        return Cost(_START_WITH_TORCH + rows * _TOKENIZE_ROW, rows * each)

    def _network(self) -> tuple[float, float]:
        """Its weights, and the seconds to train it on one row."""
        from chessmill.models.family import Family
        from chessmill.models.transformer import TransformerConfig

        section = self._params["model"]
        config = build(load_class(section[TARGET], Family).config_class, "model", settings_of(section))
        if not isinstance(config, TransformerConfig):
            self._note("The model's own cost is left out, as there is no rate for its family.")
            return 0, 0
        layers, width, _, feed_forward = config.shape
        weights = layers * width * (4 * width + 2.5 * feed_forward)  # a block has two wide matrices, or three
        return weights, _TOKENS * (weights * _TRAIN_WEIGHT + layers * width * _TRAIN_ACTIVATION)

    def train(self) -> Cost:
        config, (weights, each) = build(TrainConfig, "train", self._params["train"]), self._network()
        held_out = self._rows("sample") - self._rows("sample", "train_rows") - self._rows("sample", "test_rows")
        rows = config.steps * config.batch_size + held_out * _FORWARD_SHARE * (
            1 + config.steps // config.validate_every
        )
        self._note("Training is counted on a CPU; a GPU is far faster.")
        size = weights * _WEIGHT_BYTES
        return Cost(2 * _START_WITH_TORCH + rows * each, size, passing=size * _CHECKPOINT_WEIGHTS)

    def evaluate(self) -> Cost:
        config = build(EvaluateConfig, "evaluate", self._params["evaluate"])
        puzzles = 0 if config.puzzles in (None, "", "none") else config.max_puzzles or EvaluateConfig.max_puzzles or 0
        rows = (
            self._rows("sample", "test_rows") + puzzles * _POSITIONS_A_PUZZLE + config.games * _POSITIONS_A_MATCH_GAME
        )
        return Cost(_START_WITH_TORCH + rows * self._network()[1] * _FORWARD_SHARE)

    def openings(self) -> Cost:
        config = build(OpeningsConfig, "openings", self._params["openings"])
        if self._is_positions:
            return Cost(_START)
        seconds = self._rows("ingest") * _OPENINGS_GAME + config.pulls * config.runs * _OPENINGS_PULL
        return Cost(_START + seconds + config.figures * _OPENINGS_FIGURES, config.figures * _FIGURES_BYTES)


def estimate(project: Project, params: Params, steps: Sequence[Step]) -> Estimate:
    """The cost of the steps that would run. `params` must have been validated."""
    estimator = _Estimator(project, params, steps)
    methods: dict[str, Callable[[], Cost]] = {s.stage: getattr(estimator, s.stage) for s in steps if s.action == "run"}
    return Estimate({stage: method() for stage, method in methods.items()}, estimator.notes)

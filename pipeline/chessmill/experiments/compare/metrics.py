"""The standard metrics that runs are compared on, and how each is read from a run's `evaluate` report.

Each score comes with a key for the data that it was measured on, so that only comparable scores are ranked together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from chessmill.board.jit import Array
from chessmill.evaluation.outcomes import unpack_outcomes
from chessmill.experiments.compare.statistics import NO_LIMITS, SHARE_LIMITS
from chessmill.project.params import Params
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

# Model settings that do not change what the loss means. Losses are comparable if only these differ.
_SHAPE = (
    "size",
    "layers",
    "width",
    "heads",
    "feed_forward",
    "hidden",
    "dropout",
    "relation_width",
    "attention_every",
    "sight",
    "mirror",
    "blocks",
    "filters",
    "se_channels",
    "activation",
    "policy_head",
    "policy_channels",
    "value_channels",
    "value_hidden",
    "move_width",
    "king_buckets",
    "output_buckets",
    "mirrored",
)


@dataclass(frozen=True)
class Score:
    """One run's value of one metric."""

    value: float
    items: int | None  # the number of positions, puzzles or games, if the value is a share of them
    test: str  # identifies the test data; two scores are comparable only if this is equal
    margins: tuple[float, float] | None = None  # how far a rating's 95% interval reaches below and above it


@dataclass(frozen=True)
class Metric:
    """A column of scores. One that is neither a share nor a rating is a loss, for which lower is better."""

    name: str
    title: str
    read: Callable[[Run], Score | None]  # gives None for a run that lacks the metric
    is_share: bool = True  # from 0 to 1
    is_rating: bool = False  # in Elo
    meaning: str = ""  # a definition for the reader
    limits: tuple[float, float] = NO_LIMITS  # the lowest and highest value that it can have
    style: str = ".1%"  # how a value is formatted
    better: str | None = None  # higher, lower or unknown; by default this follows from `is_share` and `is_rating`

    @property
    def higher_is_better(self) -> bool:
        return self.better == "higher" if self.better else self.is_share or self.is_rating

    def outcomes(self, run: Run) -> Array | None:
        """The run's outcome on each test item, if it recorded them."""
        listed = run.reports["evaluate"].get("outcomes", [])
        return next((unpack_outcomes(one["items"]) for one in listed if one["metric"] == self.name), None)

    def format(self, value: float, signed: bool = False) -> str:
        return format(value, "+" * signed + self.style)


def _ladder_rating(run: Run) -> Score | None:
    if not (rating := run.reports["evaluate"].get("ladder_rating")):
        return None
    # After only wins or only losses, the interval has no end on that side.
    below, above = (math.inf if rating[end] is None else abs(rating[end] - rating["elo"]) for end in ("low", "high"))
    return Score(rating["elo"], None, rating["scale"], (below, above))


def puzzles_key(run: Run) -> str:
    """Identifies the puzzles that a run was scored on."""
    report = run.reports["evaluate"]
    return digest_of([report["puzzles_hash"], report["puzzles"], report.get("puzzles_skipped", 0)])


def _puzzles(run: Run) -> Score | None:
    report = run.reports["evaluate"]
    if "puzzle_accuracy" not in report:
        return None
    return Score(report["puzzle_accuracy"], report["puzzles"], puzzles_key(run))


def _held_out(name: str, is_share: bool = True) -> Callable[[Run], Score | None]:
    def read(run: Run) -> Score | None:
        report = run.reports["evaluate"]
        test = report.get("test", {})
        return (
            Score(test[name], test.get(f"{name}_rows", test["rows"]) if is_share else None, report["test_hash"])
            if name in test
            else None
        )

    return read


def _legal_rate(run: Run) -> Score | None:
    illegal = _held_out("illegal_probability")(run)
    return illegal and replace(illegal, value=1 - illegal.value)


def _vs_random(run: Run) -> Score | None:
    if not (match := run.reports["evaluate"].get("vs_random")):
        return None
    games = match["wins"] + match["draws"] + match["losses"]
    return Score((match["wins"] + match["draws"] / 2) / games, games, "random")


def loss_definition(params: Params) -> list[Params]:
    """The settings that decide what a loss means."""
    definition = {key: value for key, value in params["model"].items() if key not in _SHAPE}
    definition["published"] = params["model"].get("size") == "published"  # that preset may have the paper's loss
    return [definition, params["encoding"]]


def loss_key(run: Run, data: str) -> str:
    """Identifies a run's loss function together with the `data` that it was measured on."""
    return digest_of([data, *loss_definition(run.params)])


def _loss(run: Run) -> Score | None:
    report = run.reports["evaluate"]
    if "loss" not in report.get("test", {}) or "model" not in run.params:
        return None
    return Score(report["test"]["loss"], None, loss_key(run, report["test_hash"]))


# Without `--metric`, the first of these that suits all the runs ranks them.
METRICS = (
    Metric(
        "ladder_rating",
        "Rating",
        _ladder_rating,
        is_share=False,
        is_rating=True,
        meaning="Elo, from games against Stockfish at several strengths. Stockfish at one node is 0.",
        style=".0f",
    ),
    Metric("puzzle_accuracy", "Puzzles", _puzzles, meaning="The share of puzzles in which it found every move."),
    Metric(
        "best_move_accuracy",
        "Best move",
        _held_out("best_move_accuracy"),
        meaning="The share of test positions in which it chose the move that is labelled best.",
    ),
    Metric(
        "played_move_accuracy",
        "Played move",
        _held_out("played_move_accuracy"),
        meaning="The share of test positions in which it chose the move that was played in the game.",
    ),
    Metric(
        "win_probability_lost",
        "Given away",
        _held_out("win_probability_lost", False),
        is_share=False,
        meaning="The best move's win probability minus that of the chosen move, on average over the test positions.",
        limits=SHARE_LIMITS,
    ),
    Metric("vs_random", "Vs random", _vs_random, meaning="Its share of the points in games against a random mover."),
    Metric(
        "legal_move_rate",
        "Legal",
        _legal_rate,
        meaning="The probability that the network gives to legal moves, before the illegal ones are masked.",
    ),
    Metric(
        "test_loss",
        "Test loss",
        _loss,
        is_share=False,
        meaning="The loss that it was trained on, measured on the test positions.",
        limits=(0, math.inf),
        style=".3f",
    ),
)

"""`annotate=model`: distilling a chessmill model or a Leela network.

A label holds a score for each move, while a network gives a probability. The architectures turn scores into their
policy target with a softmax over win probabilities. This module applies the inverse of that, so the target equals
the teacher's policy. The teacher's value is stored separately, as the position's score.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from chessmill.board.moves import CODE_OF_UCI
from chessmill.board.scores import NO_SCORE, WIN_CLAMP, WIN_SLOPE
from chessmill.errors import InputError, require
from chessmill.executors.base import Executor
from chessmill.executors.local import LocalExecutor
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.labels.config import TYPICAL_LEGAL_MOVES
from chessmill.labels.label import ValuedLabel
from chessmill.labels.position_teacher import PositionTeacher
from chessmill.labels.store import LabelStore
from chessmill.labels.teacher import LabelCost
from chessmill.models.leela import is_leela_file
from chessmill.runtime.targets import TARGET
from chessmill.storage.files import read_json
from chessmill.storage.inputs import content_hash
from chessmill.storage.manifest import read_manifest

if TYPE_CHECKING:
    from chessmill.models.model import Model, Prediction

_SETTING = "annotate.model"
_METHOD_VERSION = 1  # raise it if `label_of` changes, or a fix changes a saved network's answers
_TASK_POSITIONS = 16_384  # fixed, so that the network sees the same batches for any number of workers
_BATCH_POSITIONS = 1024
_SECONDS_PER_POSITION = 1e-3  # about what Maia or a `medium` squareformer takes on one core


def _centipawns(win_probability: float) -> int:
    """Invert `board.scores.win_probability`."""
    if not 0 < win_probability < 1:
        return WIN_CLAMP if win_probability > 0 else -WIN_CLAMP
    return max(-WIN_CLAMP, min(WIN_CLAMP, round(math.log(win_probability / (1 - win_probability)) / WIN_SLOPE)))


def label_of(position: str, prediction: "Prediction", temperature: float) -> ValuedLabel:
    """Turn a network's answer into move scores whose softmax at `temperature` is the network's policy."""
    value = None if prediction.value is None else (prediction.value + 1) / 2
    # In a lost position the scores would all hit the lower limit, so the best move is never scored below a draw.
    highest = 1 / (1 + math.exp(-WIN_SLOPE * WIN_CLAMP))
    best = min(max(value or 0, 0.5), highest)
    top_chance = max(prediction.moves.values())
    scores = [
        _centipawns(best + temperature * math.log(chance / top_chance) if chance else 0)
        for chance in prediction.moves.values()
    ]
    moves = [CODE_OF_UCI[move] for move in prediction.moves]
    return ValuedLabel(position, 0, moves, scores, NO_SCORE if value is None else _centipawns(value))


@functools.lru_cache(1)
def _loaded(path: Path, weights_hash: str) -> "Model":
    """Load a model once per worker. `weights_hash` only keys the cache."""
    from chessmill.models.model import Model
    from chessmill.runtime.device import best_device

    return Model.from_pretrained(path, best_device())


@dataclass
class ModelTeacher(PositionTeacher):
    """A network's policy and value, from one forward pass per position. It sees the position without its history."""

    name: str = "model"
    model: str | None = None  # a model's folder, exp:NAME, hf:OWNER/NAME or a Leela weights file
    target_temperature: float = 0.04  # give it the student's model.target_temperature
    relabel: bool = False  # also label imported positions that came with a label

    def __post_init__(self) -> None:
        require(self.model, f"annotate=model needs a network: add {_SETTING}=MODEL")
        require(self.target_temperature > 0, "annotate.target_temperature must be above 0")

    @property
    def replaces_imported_labels(self) -> bool:
        return self.relabel

    def _path(self, locations: Locations) -> Path:
        path = locations.model(_SETTING, str(self.model))
        if not path.exists():
            raise InputError(
                f"{_SETTING} is {self.model}, which does not exist (relative paths start at {locations.base})"
            )
        return path

    def identity(self, locations: Locations) -> Dependencies:
        path = self._path(locations)
        if is_leela_file(path):
            weights_hash = content_hash(path, locations.work)
            return Dependencies(inputs={_SETTING: weights_hash}, modules=["chessmill.models.leela.reading"])
        weights_hash = read_manifest(path, "model").digest()
        config = read_json(path / "config.json")
        modules = [config[section][TARGET].rpartition(".")[0] for section in ("model", "encoding")]
        return Dependencies(inputs={_SETTING: weights_hash}, modules=modules)

    def describe(self, locations: Locations) -> dict[str, str]:
        return super().describe(locations) | {"name": f"the network {Path(str(self.model)).name}"}

    def open_store(self, root: Path, description: Mapping[str, str], held_out: bool) -> LabelStore:
        """Open a store keyed by the weights and the temperature, so that all splits and renamed copies share it."""
        key = {"network": description["content"], "temperature": self.target_temperature, "method": _METHOD_VERSION}
        return LabelStore.of_teacher(root, key)

    def task_size(self, positions: int, held_out: bool, workers: int) -> int:
        return _TASK_POSITIONS

    def executor_for_analysis(self, executor: Executor) -> Executor:
        from chessmill.runtime.device import best_device

        return executor if best_device() == "cpu" else LocalExecutor(1)  # one process is enough to fill a GPU

    def for_other_machines(self, locations: Locations) -> tuple[Locations, list[Path]]:
        return locations.knowing(str(self.model)), [self._path(locations)]

    def analyse(self, positions: Sequence[str], held_out: bool, locations: Locations) -> Iterator[ValuedLabel]:
        model = _loaded(self._path(locations), self.identity(locations).inputs[_SETTING])
        for start in range(0, len(positions), _BATCH_POSITIONS):
            batch = positions[start : start + _BATCH_POSITIONS]
            predictions = model.predict([f"{position} 0 1" for position in batch])
            for position, prediction in zip(batch, predictions, strict=True):
                yield label_of(position, prediction, self.target_temperature)

    @not_fingerprinted
    def cost(self, held_out: bool) -> LabelCost:
        return LabelCost(_SECONDS_PER_POSITION, TYPICAL_LEGAL_MOVES)

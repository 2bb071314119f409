"""What a training process is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.dataset.encodings.base import Encoding
from chessmill.models.family import Family, FamilyConfig
from chessmill.storage.manifest import Manifest
from chessmill.training.config import TrainConfig

# One logged step: `step`, `samples`, `seconds`, `lr`, then `train/NAME` and perhaps `validation/NAME`.
Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class TrainingJob:
    family: type[Family]
    model: FamilyConfig
    encoding: Encoding
    config: TrainConfig
    tokens: Manifest
    out: Path  # the model folder to write
    work: Path  # holds the checkpoints; it must belong to this job alone
    # Called once in the main process. What it returns gets every record, those of a resumed run too.
    make_logger: Callable[[], Callable[[Record], None]] | None = None
    tensorboard: Path | None = None  # the folder of this run's TensorBoard events, if it writes any
    base: Path | None = None  # the folder of the model to start from


@dataclass(frozen=True)
class TrainingResult:
    parameters: int
    processes: int
    threads: int
    device: str
    precision: str
    cpu_seconds: float  # of the steps alone, over all threads and processes
    history: list[Record]
    kept: Record  # of the weights that were saved: the last, or under early stopping the best

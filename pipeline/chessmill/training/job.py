"""The input and the output of a training run. Both are sent between processes, so they must be picklable."""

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
    """Everything that a training run needs."""

    family: type[Family]
    model: FamilyConfig
    encoding: Encoding
    config: TrainConfig
    tokens: Manifest
    out: Path  # the model folder to write
    work: Path  # holds the checkpoints; it must belong to this job alone
    # Called once in the main process. The function that it returns gets every record, including those before a resume.
    make_logger: Callable[[], Callable[[Record], None]] | None = None
    tensorboard: Path | None = None  # the folder of this run's TensorBoard events, if it writes any
    base: Path | None = None  # the folder of the model to start from

    @property
    def operations(self) -> float:
        """An estimate of the whole run's floating-point operations, or 0 if the architecture gives none."""
        return (self.family.cost(self.model) or 0) * self.config.steps * self.config.batch_size


@dataclass(frozen=True)
class TrainingResult:
    """How a run went, and the choices that are needed to repeat it bit for bit."""

    parameters: int
    processes: int
    threads: int  # in each process
    device: str
    precision: str
    cpu_seconds: float  # of the steps alone, over all threads and processes
    history: list[Record]
    kept: Record  # the record of the saved weights: the last one, or the best with early stopping
    compiled: bool = False

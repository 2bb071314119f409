"""The input and the output of a training run. Both are sent between processes, so they must be picklable."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.dataset.encodings.base import Encoding
from chessmill.models.family import Family, FamilyConfig
from chessmill.storage.manifest import Manifest
from chessmill.training.config import TrainConfig
from chessmill.training.trackers import Tracking

# One logged step: `step`, `samples`, `seconds`, `lr`, then `train/NAME` and perhaps `validation/NAME`.
Record: TypeAlias = dict[str, Any]
# The plans of a timed run, in order. Each is the step at which it was made, and the run's length according to it.
Pace: TypeAlias = list[list[int]]

_OPERATIONS_PER_MINUTE = 60 * 4e10  # of one CPU core, roughly


class Relay(ABC):
    """Takes the main process's reports and checkpoints, where that process runs far from the project."""

    @abstractmethod
    def start(self, step: int, history: list[Record], steps: int) -> None:
        """Training goes on after `step`, with the records so far, towards the planned `steps`."""

    @abstractmethod
    def log(self, record: Record) -> None:
        """A step has been logged."""

    @abstractmethod
    def advance(self, done: int, steps: int) -> None:
        """A step has been taken."""

    @abstractmethod
    def checkpoint(self, folder: Path) -> None:
        """A checkpoint is complete."""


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
    tracking: Tracking | None = None  # the trackers that get the run's curves
    pace: Pace | None = None  # that of an earlier timed run, which is then repeated without looking at the clock
    relay: Relay | None = None  # if set, it replaces the logger, the trackers and the display

    @property
    def steps(self) -> int | None:
        """The run's length, or None for a timed run."""
        return self.config.steps_for(self.tokens.rows("train"))

    @property
    def operations(self) -> float:
        """An estimate of the whole run's floating-point operations, or 0 if the architecture gives none."""
        cost = self.family.cost(self.model) or 0
        if cost and self.config.minutes:
            return self.config.minutes * _OPERATIONS_PER_MINUTE
        return cost * (self.steps or 0) * self.config.batch_size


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
    pace: Pace = field(default_factory=list)  # empty unless the run was timed

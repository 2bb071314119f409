"""The interface for teachers: whatever gives the sampled positions their labels.

A teacher is one dataclass, whose fields are the `annotate` section of the settings. Most teachers score one position
at a time, and should subclass `labels.position_teacher.PositionTeacher`, which stores their labels for reuse.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.labels.config import AnnotateConfig
from chessmill.storage.manifest import Manifest, Part


@dataclass(frozen=True)
class LabelContext:
    """What `Teacher.label` may use."""

    locations: Locations
    out: Path  # where the labelled shards go
    folder: Path  # private to this job; it survives a kill
    stores: Path  # the folder of label stores, which all experiments share
    executor: Executor  # for parallel work


@dataclass(frozen=True)
class Labelled:
    """What a teacher made."""

    shards: list[Part]  # in `LabelContext.out`, with the names and row order that they came with
    details: Mapping[str, Any] = field(default_factory=dict)  # for the dataset card
    analysed: int = 0  # distinct positions that were labelled now
    reused: int = 0  # distinct positions whose labels were in the store


@dataclass(frozen=True)
class LabelCost:
    """The rough cost of labelling one position, for sizing tasks and for `chessmill run --dry-run`."""

    seconds: float  # of CPU time
    scored_moves: float = 0  # how many moves the label scores


@dataclass
class Teacher(AnnotateConfig, ABC):
    """A kind of label. Subclass it as a dataclass, and define all four methods."""

    needs: ClassVar[tuple[str, ...]] = ()  # the columns that the source must fill for this teacher

    name: str = "custom"

    @abstractmethod
    def label(self, rows: Manifest, context: LabelContext) -> Labelled:
        """Write each shard of `rows` to `context.out` with its label columns filled."""

    @abstractmethod
    def identity(self, locations: Locations) -> Dependencies:
        """Say what decides the labels besides the settings and this class's code, such as a weights file.

        It is called on every run, so it must be quick.
        """

    @abstractmethod
    def columns(self) -> frozenset[str]:
        """Return the dataset columns that the teacher fills."""

    @abstractmethod
    def cost(self, held_out: bool) -> LabelCost:
        """Estimate the cost of one training position, or with `held_out` of one validation or test position."""

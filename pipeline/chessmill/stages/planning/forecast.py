"""The state that a dry run passes from each stage's estimate to the next: mainly how many rows to expect."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.sources.base import SourceSize
from chessmill.stages.locations import locations_of
from chessmill.stages.validate import Settings


@dataclass(frozen=True)
class Cost:
    """What running one stage would take."""

    seconds: float  # of one core
    output: float = 0  # bytes that DVC caches
    kept: float = 0  # bytes that stay in the work folder
    passing: float = 0  # bytes that are needed only while it runs, such as spill files and checkpoints

    @property
    def bytes(self) -> float:
        return self.output + self.kept


@dataclass
class Forecast:
    """The settings, and for each stage so far either its real report or the row counts predicted for it."""

    project: Project
    params: Params
    settings: Settings
    reports: dict[str, Mapping[str, Any]]
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Add a caveat for the user."""
        if text not in self.notes:
            self.notes.append(text)

    def rows(self, stage: str, key: str = "rows_out") -> float:
        """Return a row count of an earlier stage."""
        return float(self.reports[stage].get(key, 0))

    @functools.cached_property
    def source_size(self) -> SourceSize:
        return self.settings.source.size(locations_of(self.project))

    def source_rows(self) -> float:
        """Return how many games or positions the source has, with a note if that is only a guess."""
        if self.source_size.guessed:
            self.note(f"The source's size is unknown; this takes it to have {self.source_size.rows:,.0f} games.")
        return self.source_size.rows

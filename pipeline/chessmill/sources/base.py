"""The interface for sources: the places that games or labelled positions come from.

A source is one dataclass. Its fields are the `source` section of the settings, and its methods tell the pipeline
everything else. docs/how-to/extending.md has an example.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.sources.config import SourceConfig
from chessmill.sources.fetched import Fetched

# The dataset columns that games fill before any teacher labels them.
GAME_COLUMNS = frozenset(
    ("fen", "game_id", "ply", "repetitions", "result", "white_elo", "black_elo", "clock", "speed", "date")
) | {"played_move", "pgn_score"}

UNKNOWN_TERMS = "The games keep the licence of their source: check it, and credit the source, before publishing."


@dataclass(frozen=True)
class FetchContext:
    """What `Source.fetch` may use."""

    locations: Locations
    folder: Path  # private to this fetch; it survives a kill, and is deleted once the pipeline has stored the files
    executor: Executor  # for parallel work


@dataclass(frozen=True)
class SourceSize:
    """A rough size of a source, for `chessmill run --dry-run`."""

    rows: float  # games, or positions for a source of positions
    fetched_bytes: float = 0  # what is downloaded or generated, as opposed to read in place
    guessed: bool = False  # only a download could tell the real size
    seconds: float | None = None  # the CPU time to generate the games, or None if they are only downloaded or read
    plies: float = 67  # per game; the default is Lichess's average


@dataclass(frozen=True)
class Credit:
    """Where a source's games come from, for the dataset card and the model card."""

    text: str = UNKNOWN_TERMS  # Markdown
    licence: str | None = None  # its id on the Hugging Face Hub, such as `cc0-1.0`


@dataclass
class Source(SourceConfig, ABC):
    """A place that games come from. Subclass it as a dataclass, and define all five methods."""

    table: ClassVar[str] = "games"  # or "positions", if the files hold labelled positions instead of games

    name: str = "custom"

    @property
    def needs_network(self) -> bool:
        """Whether `fetch` may download. A sweep on a cluster then runs it first, as the nodes may be offline."""
        return True

    @abstractmethod
    def fetch(self, context: FetchContext) -> Fetched:
        """Download, generate or list the files, in any format that `ingest` reads.

        `ingest` stops at `max_games` by itself. Heed that setting here only to save work.
        """

    @abstractmethod
    def identity(self, locations: Locations) -> Dependencies:
        """Say what decides the games besides the settings and this class's code, such as local files.

        It is called on every run, so it must be quick and must not use the network.
        """

    @abstractmethod
    def columns(self) -> frozenset[str]:
        """Return the dataset columns that the source can fill. For games, that is `GAME_COLUMNS`."""

    @abstractmethod
    def size(self, locations: Locations) -> SourceSize:
        """Estimate the source's size without downloading it."""

    @abstractmethod
    def credit(self) -> Credit:
        """Say where the games come from, and on what terms."""

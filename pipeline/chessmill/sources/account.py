"""What the sources that fetch one player's games from a chess site have in common."""

import re
from dataclasses import dataclass
from datetime import date

from chessmill.errors import require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.periods import period
from chessmill.sources.base import GAME_COLUMNS, Source, SourceSize
from chessmill.sources.config import (
    SourceConfig,
    checked_base_url,
)
from chessmill.sources.sizes import unknown_size

_GAME_BYTES = 2500  # of a game with clock comments


@dataclass
class PlayerConfig(SourceConfig):
    """The settings that choose a player and a span of time. Games come oldest first."""

    user: str | None = None
    since: str | None = None  # YYYY, YYYY-MM or YYYY-MM-DD in UTC, inclusive
    until: str | None = None
    refresh: str | None = None  # any new value fetches the games played since the last fetch
    base_url: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.base_url = checked_base_url(self.base_url)
        require(self.user is not None, f"source={self.name} needs a player: add source.user=NAME")
        require(
            not isinstance(self.user, bool | float),
            f"source.user was read as {self.user!r}, which loses its spelling; put the name in quotes",
        )
        self.user = str(self.user).strip().removeprefix("@")
        require(
            re.fullmatch(r"[A-Za-z0-9_-]{1,50}", self.user),
            f"source.user is {self.user!r}; write the account's name: letters, digits, _ and -",
        )
        self.since, self.until, self.refresh = (
            None if value is None else str(value) for value in (self.since, self.until, self.refresh)
        )
        first, last = self.days()
        require(first <= last, f"source.since is {self.since}, after source.until, {self.until}")

    def days(self) -> tuple[date, date]:
        """The first and last day whose games are wanted."""
        return (
            date.min if self.since is None else period("source.since", self.since)[0],
            date.max if self.until is None else period("source.until", self.until)[1],
        )


@dataclass
class AccountSource(PlayerConfig, Source):
    """One player's games. A subclass for each site defines `fetch` and `credit`."""

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies()

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        return unknown_size(self.max_games, _GAME_BYTES)

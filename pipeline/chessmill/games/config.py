"""The settings of the `filter` stage, which drops unwanted games."""

from dataclasses import dataclass, field

from chessmill.errors import require, require_at_least, require_choice
from chessmill.games.periods import period

SPEEDS = ("ultrabullet", "bullet", "blitz", "rapid", "classical", "correspondence")


@dataclass
class FilterConfig:
    """Which games to keep. A filter on ratings, speeds or dates also drops the games that do not state one.

    Imported positions are filtered only by the ratings, speed and date that they have.
    """

    decisive_only: bool = True  # drop draws and unfinished games
    min_plies: int = 1
    max_plies: int | None = None
    min_elo: int | None = None  # of both players
    max_elo: int | None = None
    speeds: list[str] = field(default_factory=list)  # keep only these; an empty list keeps all
    since: str | None = None  # YYYY, YYYY-MM or YYYY-MM-DD, inclusive
    until: str | None = None
    drop_terminations: list[str] = field(default_factory=list)  # words in the Termination tag, in any letter case
    drop_players: list[str] = field(default_factory=list)  # drop every game of these players, in any letter case
    drop_bots: bool = True
    drop_duplicates: bool = True  # keep the first game of each `game_id`

    def __post_init__(self) -> None:
        require_at_least(0, "filter", min_plies=self.min_plies, min_elo=self.min_elo, max_elo=self.max_elo)
        require_at_least(self.min_plies, "filter", max_plies=self.max_plies)
        require_at_least(self.min_elo or 0, "filter", max_elo=self.max_elo)
        for speed in self.speeds:
            require_choice("filter.speeds", speed, SPEEDS)
        first = None if self.since is None else period("filter.since", self.since)[0]
        last = None if self.until is None else period("filter.until", self.until)[1]
        if first and last:
            require(first <= last, f"filter.since ({self.since}) is after filter.until ({self.until})")

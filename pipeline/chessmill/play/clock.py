"""Chess clocks: the time control of a match, and how a search divides its clock among its moves."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from chessmill.errors import ConfigError, require
from chessmill.play.player import Limits

_MOVES_AHEAD = 30  # the clock is divided among this many moves, unless it gets more time sooner
_INCREMENT_SHARE = 0.6  # spending only part of the increment leaves a reserve, of 12 increments in a long game
_STRETCH = 2.5  # a hard move takes at most this many times the usual time
_CLOCK_SHARE = 0.4  # and at most this share of the clock

_SECONDS = r"\d{1,9}(?:\.\d*)?|\.\d+"
_TIME_CONTROL = re.compile(rf"(?:([1-9]\d{{0,3}})/)?(?:(\d{{1,4}}):)?({_SECONDS})(?:\+({_SECONDS}))?")
TIME_MARGIN = 0.05  # seconds


@dataclass(frozen=True)
class TimeControl:
    """The clock that each player gets in a timed game.

    Attributes:
        seconds: The time at the start.
        increment: The seconds added after each move.
        moves: If set, `seconds` is added again after every so many moves.
        margin: The seconds by which a player may overstep its clock without losing, to allow for process switches.
    """

    seconds: float
    increment: float = 0
    moves: int | None = None
    margin: float = TIME_MARGIN

    def __post_init__(self) -> None:
        require(self.seconds > 0, f"the time control {self} starts with no time; give more than 0 seconds")
        require(0 <= self.margin <= 3600, f"the time margin is {self.margin}; it must be 0 to 3600 seconds")

    @classmethod
    def parse(cls, text: str, margin: float = TIME_MARGIN) -> Self:
        """Read `[MOVES/][MINUTES:]SECONDS[+INCREMENT]`, or raise `ConfigError`.

        >>> str(TimeControl.parse("40/1:30+0.5"))
        '40/90+0.5'
        """
        if not (found := _TIME_CONTROL.fullmatch(text.strip())):
            raise ConfigError(f"the time control is {text!r}; write seconds and an increment as in 10+0.1 or 40/60")
        moves, minutes, seconds, increment = found.groups("0")
        return cls(60 * int(minutes) + float(seconds), float(increment), int(moves) or None, margin)

    def __str__(self) -> str:
        """The time control as PGN's `TimeControl` tag writes it."""
        moves = f"{self.moves}/" if self.moves else ""
        increment = f"+{self.increment:g}" if self.increment else ""
        return f"{moves}{self.seconds:g}{increment}"


class Budget(NamedTuple):
    """The seconds that one move should usually take, and the most that it may. Both are infinite with no time limit."""

    usual: float
    most: float


def share_clock(limits: Limits) -> Budget:
    """Decide how much time to spend on the next move."""
    fixed = math.inf if limits.seconds is None else limits.seconds
    if limits.clock is None:
        return Budget(fixed, fixed)
    clock = max(limits.clock, 0)
    moves = min(limits.moves_to_go or _MOVES_AHEAD, _MOVES_AHEAD)
    usual = clock / moves + _INCREMENT_SHARE * limits.increment
    most = min(_STRETCH * usual, _CLOCK_SHARE * clock, fixed)
    return Budget(min(usual, most), most)

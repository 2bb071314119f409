"""Ending a game early when both players agree on its result, which saves time in long matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chessmill.board.scores import WIN_CLAMP, WIN_SLOPE
from chessmill.errors import require

_ROUNDING = 1e-6  # an engine's score reaches us as a float32 value


class Resign(NamedTuple):
    """A side loses once both players have put it at least `centipawns` behind for `moves` moves in a row."""

    moves: int
    centipawns: int


class Draw(NamedTuple):
    """From move `from_move`, it is a draw once both scores have been within `centipawns` of 0 for `moves` moves."""

    from_move: int
    moves: int
    centipawns: int


def value_of(centipawns: int) -> float:
    """The expected result, from -1 to 1, that a score stands for."""
    return math.tanh(WIN_SLOPE * centipawns / 2)


def _latest(values: Sequence[float | None], moves: int) -> list[float]:
    """Return both players' values over their last `moves` moves, or nothing if any is missing."""
    known = [value for value in values[-2 * moves :] if value is not None]
    return known if len(known) == 2 * moves else []


@dataclass(frozen=True)
class Adjudication:
    """The rules for ending a game early. Each is optional.

    `resign` and `draw` need the scores of both players, so they never apply to a player that gives no value.
    `max_moves` draws a game once each player has made so many moves after the opening.
    """

    resign: Resign | None = None
    draw: Draw | None = None
    max_moves: int | None = None

    def __post_init__(self) -> None:
        for moves in [rule.moves for rule in (self.resign, self.draw) if rule]:
            require(moves >= 1, f"adjudication needs agreement for 1 move or more, not {moves}")
        if self.resign:
            require(
                0 < self.resign.centipawns <= WIN_CLAMP,
                f"the score for resigning is {self.resign.centipawns}; give 1 to {WIN_CLAMP} centipawns",
            )

    def result(self, values: Sequence[float | None], move_number: int) -> str | None:
        """Return the adjudicated result, or None if the game goes on.

        Args:
            values: The value that came with each move since the opening, from White's point of view.
            move_number: The number of the move that was just played.
        """
        if self.resign and (latest := _latest(values, self.resign.moves)):
            threshold = value_of(self.resign.centipawns) - _ROUNDING
            if min(latest) >= threshold:
                return "1-0"
            if max(latest) <= -threshold:
                return "0-1"
        if self.draw and move_number >= self.draw.from_move:
            latest = _latest(values, self.draw.moves)
            if latest and max(map(abs, latest)) <= value_of(self.draw.centipawns) + _ROUNDING:
                return "1/2-1/2"
        return "1/2-1/2" if self.max_moves and len(values) >= 2 * self.max_moves else None

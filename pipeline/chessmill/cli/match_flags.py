"""The flags that `chessmill match` and `chessmill tournament` share: openings, clocks, adjudication and workers."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessmill.errors import require

if TYPE_CHECKING:
    from chessmill.play.game import Rules

Openings = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Openings as PGN, EPD or FEN. Default: a built-in book.")
]
Clock = Annotated[
    str | None,
    typer.Option("--tc", metavar="TIME", help="Play on clocks, in seconds: 10+0.1, or 40/60 for 40 moves in a minute."),
]
TimeMargin = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How far a clock may overrun without a loss. Default: 0.05.")
]
ResignRule = Annotated[
    str | None,
    typer.Option(
        metavar="MOVES,CP", help="Adjudicate a loss once both players see a side CP centipawns behind for MOVES moves."
    ),
]
DrawRule = Annotated[
    str | None,
    typer.Option(
        metavar="FROM,MOVES,CP",
        help="From move FROM, adjudicate a draw once both scores are within CP centipawns of 0 for MOVES moves.",
    ),
]
MaxMoves = Annotated[int | None, typer.Option(min=1, help="Adjudicate a draw this many moves after the opening.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes that play at once. Default: one per core.")]


def require_pairs(games: int, flag: str = "--games") -> None:
    """Refuse an odd number of games."""
    require(games % 2 == 0, f"{flag} is {games}; each opening is played with both colours, so give an even number")


def _whole_numbers(flag: str, text: str, example: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    count = example.count(",") + 1
    fits = len(words) == count and all(re.fullmatch("[0-9]{1,9}", word) for word in words)
    require(fits, f"{flag} is {text!r}; write {count} whole numbers, as in {example}")
    return [int(word) for word in words]


def read_rules(
    tc: str | None, time_margin: float | None, resign: str | None, draw: str | None, max_moves: int | None
) -> "Rules":
    """Convert the flags to `Rules`, or raise `ConfigError`."""
    from chessmill.play.adjudication import Adjudication, Draw, Resign
    from chessmill.play.clock import TIME_MARGIN, TimeControl
    from chessmill.play.game import Rules

    require(time_margin is None or tc is not None, "--time-margin needs a time control; add --tc")
    time_control = None if tc is None else TimeControl.parse(tc, TIME_MARGIN if time_margin is None else time_margin)
    adjudication = Adjudication(
        resign=None if resign is None else Resign(*_whole_numbers("--resign", resign, "3,600")),
        draw=None if draw is None else Draw(*_whole_numbers("--draw", draw, "40,8,10")),
        max_moves=max_moves,
    )
    return Rules(time_control, None if adjudication == Adjudication() else adjudication)

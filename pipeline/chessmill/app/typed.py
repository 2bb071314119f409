"""Read a move that a person types on the page, forgiving the slips that leave no doubt about it."""

import re
from contextlib import suppress

import chess

from chessmill.board.boards import read_move
from chessmill.errors import InputError

# Upper-case text that can only be squares. A lone B before a file or an x is a bishop.
_SHOUTED_SQUARES = re.compile(r"(?:[A-H][1-8]-?|[AC-H]X)?[A-H][1-8](?:=?[QRBN])?[+#]?")


def _usual_case(text: str) -> str:
    if _SHOUTED_SQUARES.fullmatch(text):
        return text.lower()
    if text[:1] in "oO":
        return text.upper()
    return text.capitalize() if text[:1].upper() in "NRQK" else text


def typed_move(board: chess.Board, text: str) -> tuple[chess.Move, bool]:
    """Find the legal move that some text names, such as `Nf3`, `nf3`, `o-o`, `F7F6` or `b1`.

    Returns:
        The move, and whether it is a promotion whose piece the text leaves open. The move then makes a queen.

    Raises:
        InputError: The text does not name one legal move.
    """
    text = _usual_case(text.strip().rstrip("!?"))
    with suppress(InputError):
        return read_move(board, text.rstrip("+#=") + "q"), True
    return read_move(board, text), False

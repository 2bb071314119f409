"""Turn a FEN and moves that a user typed into a python-chess board.

The FEN passes the same checks as every position that the pipeline stores.
"""

from collections.abc import Sequence

import chess

from chessmill.board.fen import read_positions, write_fens
from chessmill.board.moves import CODE_OF_UCI
from chessmill.errors import InputError


def checked_board(fen: str) -> chess.Board:
    """The board that a FEN describes. Raises `InputError` if the position is impossible."""
    return chess.Board(write_fens(read_positions([fen]))[0].as_py())


def read_move(board: chess.Board, text: str) -> chess.Move:
    """Parse a move written in SAN or UCI. Raises `InputError` unless it names exactly one legal move."""
    text = text.strip()
    try:
        move = board.parse_uci(text) if text in CODE_OF_UCI else board.parse_san(text)
    except chess.AmbiguousMoveError as error:
        raise InputError(f"{text!r} fits more than one move; add the piece's file or rank, as in Nbd2") from error
    except chess.IllegalMoveError as error:
        mover = chess.COLOR_NAMES[board.turn].title()
        raise InputError(f"{text!r} is not legal for {mover} here") from error
    except ValueError:
        move = chess.Move.null()
    if not move:
        raise InputError(f"{text[:20]!r} is not a move; write it as Nf3, exd5, O-O, e8=Q or g1f3")
    return move


def replay(start: str, moves: Sequence[str] = ()) -> chess.Board:
    """Play `moves` from the FEN `start` and return the board. An impossible FEN or move raises `InputError`."""
    board = checked_board(start)
    for move in moves:
        board.push(read_move(board, move))
    return board

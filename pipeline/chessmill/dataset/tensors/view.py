"""Turns position tokens round so that the side to move plays up the board.

This module and `planes` use only operations that ONNX has, because exported models contain them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from chessmill.board.position import KING, NO_SQUARE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.tensors.tables import BoardTables


class View(NamedTuple):
    """B positions as the side to move sees them. For Black, the ranks are reversed and the colours swapped."""

    is_black: Tensor  # bool [B]
    pieces: Tensor  # int64 [B, 64]: 0 for empty, 1 to 6 for an own pawn to king, 7 to 12 for the opponent's
    castling: Tensor  # int64 [B, 4]: the own rights, short and long, and then the opponent's
    en_passant: Tensor  # int64 [B]: a square, or NO_SQUARE


def view_of(tokens: Tensor, tables: BoardTables) -> View:
    """The view of position tokens [B, 73], which `dataset.encodings.fen_tokens` describes."""
    tokens = tokens.long()
    is_black = tokens[:, fen_tokens.TURN] == 0
    pieces = tokens[:, :64]
    flipped = pieces.index_select(1, tables.flipped_squares)
    swapped = torch.where(flipped > KING, flipped - KING, flipped + KING * (flipped > 0).long())
    rights = tokens[:, fen_tokens.CASTLING]
    square = tokens[:, fen_tokens.EN_PASSANT]
    return View(
        is_black,
        torch.where(is_black[:, None], swapped, pieces),
        torch.where(is_black[:, None], torch.cat([rights[:, 2:], rights[:, :2]], 1), rights),
        torch.where(is_black & (square != NO_SQUARE), tables.flipped_squares[square % 64], square),
    )


def own_moves(moves: Tensor, view: View, tables: BoardTables) -> Tensor:
    """Move codes [B, M] as the side to move sees them."""
    moves = moves.long()
    return torch.where(view.is_black[:, None], tables.flipped_moves[moves], moves)


def pieces_between(occupied: Tensor, tables: BoardTables) -> Tensor:
    """[B, 64, 64]: how many of the `occupied` squares [B, 64] lie strictly between each pair of squares."""
    return (occupied.float() @ tables.between.flatten(0, 1).T).reshape(-1, 64, 64)


def open_board_attacks(view: View, tables: BoardTables) -> Tensor:
    """bool [B, 64, 64]: the squares that each square's piece would attack if nothing stood in its way."""
    return tables.attacks[view.pieces * 64 + tables.squares]

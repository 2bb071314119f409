"""Constant tables of the board's geometry, which the other modules of this package look things up in."""

import functools

import chess
import numpy as np
import torch
from torch import Tensor, nn

from chessmill.board.jit import Array
from chessmill.board.moves import CODES, UCI_OF_CODE
from chessmill.board.position import FLIP_RANKS, PIECE_VALUES

# (files, ranks) of one step. The diagonals come first, and opposite directions are next to each other.
DIRECTIONS = ((1, 1), (-1, -1), (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1))


@functools.cache
def _arrays() -> dict[str, Array]:
    squares = np.arange(64)
    files = squares % 8 - squares[:, None] % 8  # [from, to]
    ranks = squares // 8 - squares[:, None] // 8
    distance = np.maximum(abs(files), abs(ranks))
    direction = np.stack(
        [(files == file * distance) & (ranks == rank * distance) & (distance > 0) for file, rank in DIRECTIONS], 2
    )
    diagonal = direction[:, :, :4].any(2)
    straight = direction[:, :, 4:].any(2)
    leap = abs(files * ranks) == 2
    touches = distance == 1
    same_direction = direction.astype(np.uint8) @ direction.transpose(0, 2, 1) > 0  # [from, to, another square]

    pieces = [leap, diagonal, straight, diagonal | straight, touches]
    own_pawn = (abs(files) == 1) & (ranks == 1)
    attacks = np.stack([np.zeros_like(leap), own_pawn, *pieces, own_pawn.T, *pieces])
    on_second_rank = squares[:, None] // 8 == chess.square_rank(chess.A2)
    codes = np.arange(CODES)
    return {
        "squares": squares,
        "flipped_squares": squares ^ FLIP_RANKS,
        "direction": direction.astype(np.float32),
        "diagonal": diagonal,
        "straight": straight,
        "leap": leap,
        "touches": touches,
        "between": (same_direction & (distance[:, None, :] < distance[:, :, None])).astype(np.float32),
        "attacks": attacks.reshape(-1, 64),
        "pawn_attacks": own_pawn,
        "pawn_pushes": (files == 0) & ((ranks == 1) | (ranks == 2) & on_second_rank),
        "material": np.concatenate([PIECE_VALUES, -PIECE_VALUES[1:]]),
        "moves": np.array([*UCI_OF_CODE]),
        "flipped_moves": codes ^ (FLIP_RANKS | FLIP_RANKS << 6),
    }


class BoardTables(nn.Module):
    """Holds the tables as buffers, so that they move to the device with the network. They are not saved with it.

    A table of shape [64, 64] is indexed by an origin square and then a target square.
    """

    squares: Tensor  # [64]: 0 to 63
    flipped_squares: Tensor  # [64]: each square with the ranks reversed
    direction: Tensor  # float [64, 64, 8]: 1 for the one of DIRECTIONS in which the target lies
    diagonal: Tensor  # bool [64, 64]: the squares share a diagonal
    straight: Tensor  # bool [64, 64]: they share a rank or a file
    leap: Tensor  # bool [64, 64]: they are a knight's move apart
    touches: Tensor  # bool [64, 64]: they are a king's move apart
    between: Tensor  # float [64, 64, 64]: 1 where the third square lies strictly between the first two
    attacks: Tensor  # bool [piece token * 64 + origin, 64]: what the piece attacks on an empty board
    pawn_attacks: Tensor  # bool [64, 64], for a pawn that moves up the board
    pawn_pushes: Tensor  # bool [64, 64], for the same pawn
    material: Tensor  # [piece token]: the piece's value in pawns, negative for the opponent's pieces
    moves: Tensor  # [1968]: the code of every move that is legal in some position
    flipped_moves: Tensor  # [move code]: the same move with the ranks reversed

    def __init__(self) -> None:
        super().__init__()
        for name, array in _arrays().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

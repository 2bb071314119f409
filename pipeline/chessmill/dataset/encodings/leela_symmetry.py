"""Turning boards to the one orientation that lc0's canonical input formats use.

Without castling rights, a position plays the same with left and right swapped. Without pawns too, it has all eight
symmetries of a square. lc0 picks the orientation that puts the king of the side to move nearest to h1.
Boards are as `leela_history` draws them.
"""

import numpy as np

from chessmill.board.jit import Array
from chessmill.board.position import BISHOP, CASTLING, KING, KNIGHT, PAWN, QUEEN, ROOK
from chessmill.dataset.encodings.leela_history import THEIRS

# A symmetry is a sum of these, applied in this order. The transposition is about the diagonal from h1 to a8.
SWAP_FILES, SWAP_RANKS, TRANSPOSE = 1, 2, 4


def _turned(square: int, symmetry: int) -> int:
    rank, file = divmod(square, 8)
    if symmetry & SWAP_FILES:
        file = 7 - file
    if symmetry & SWAP_RANKS:
        rank = 7 - rank
    return (7 - file) * 8 + 7 - rank if symmetry & TRANSPOSE else rank * 8 + file


_DESTINATION = np.array([[_turned(square, symmetry) for square in range(64)] for symmetry in range(8)])
_SOURCE = _DESTINATION.argsort(1)


def _tie_break(board: Array) -> list[int]:
    """The bitboards by which lc0 chooses between a board and its transposition: the smaller list wins."""
    kinds = np.where(board > THEIRS, board - THEIRS, board)
    masks = [
        board > 0,
        (board > 0) & (board <= THEIRS),
        *(kinds == kind for kind in (KING, QUEEN, ROOK, KNIGHT, BISHOP)),
    ]
    return [int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little") for mask in masks]


def make_canonical(boards: Array, positions: Array) -> Array:
    """Turn each row's boards [N, history, 64] in place, and return the symmetry that was applied to each row."""
    king = (boards[:, 0] == KING).argmax(1)
    cannot_castle = positions[:, CASTLING] == 0
    fully_symmetric = cannot_castle & (positions[:, PAWN] == 0)
    symmetry = SWAP_FILES * (cannot_castle & (king % 8 < 4)) + SWAP_RANKS * (fully_symmetric & (king // 8 >= 4))
    rank, file = np.divmod(_DESTINATION[symmetry, king], 8)
    transpose = fully_symmetric & (rank + file > 7)
    for row in np.flatnonzero(fully_symmetric & (rank + file == 7)):  # the king is on the diagonal
        plain, transposed = boards[row, 0][_SOURCE[[symmetry[row], symmetry[row] + TRANSPOSE]]]
        transpose[row] = _tie_break(transposed) < _tie_break(plain)
    symmetry += TRANSPOSE * transpose
    boards[:] = np.take_along_axis(boards, _SOURCE[symmetry][:, None], 2)
    return np.asarray(symmetry, np.uint8)

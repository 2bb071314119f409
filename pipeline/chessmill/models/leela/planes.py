"""Expanding the records of a `LeelaEncoding` to the 112 input planes of a Leela network.

Each of the eight boards has 13 planes: six for the pieces of the side to move, six for the opponent's, and one that is
filled if the position is a repetition. The last eight planes describe the current position, and are named below.
"""

import numpy as np

from chessmill.board.jit import Array, kernel
from chessmill.board.position import A1, A8, H1, H8, NO_SQUARE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.leela import CANONICAL, CLASSICAL
from chessmill.dataset.encodings.leela_history import HISTORY
from chessmill.dataset.encodings.leela_symmetry import SWAP_FILES

PLANES = 112
_PLANES_PER_BOARD = 13
_CASTLING = 104  # and the next three
_TURN_OR_EN_PASSANT = 108
HALFMOVE_CLOCK = 109
_ONES = 111  # lets a padded convolution see where the board ends

# The network divides the halfmove clock by this, to bring it to the scale of the other planes.
CLOCK_SCALE = 100


@kernel
def _board_planes(history: Array, repeated: Array) -> Array:
    planes = np.zeros((len(history), 64, PLANES), np.uint8)
    for row in range(len(history)):
        for board in range(HISTORY):
            first = board * _PLANES_PER_BOARD
            for square in range(64):
                piece = history[row, board, square // 2] >> 4 * (square % 2) & 15
                if piece:
                    planes[row, square, first + piece - 1] = 1
                if repeated[row, board]:
                    planes[row, square, first + _PLANES_PER_BOARD - 1] = 1
    return planes


def input_planes(records: Array, input_format: int) -> Array:
    """The planes as uint8 [B, 64, PLANES], seen from the side to move. The halfmove clock is not yet scaled."""
    planes = _board_planes(np.ascontiguousarray(records["history"]), np.ascontiguousarray(records["repeated"]))
    tokens = records["tokens"]
    black_to_move = tokens[:, fen_tokens.TURN] == 0
    rights = tokens[:, fen_tokens.CASTLING]  # in FEN's order, KQkq
    # In lc0's order: our long, our short, their long, their short.
    rights = np.where(black_to_move[:, None], rights[:, [3, 2, 1, 0]], rights[:, [1, 0, 3, 2]])
    if input_format == CLASSICAL:
        planes[:, :, _CASTLING : _CASTLING + 4] = rights[:, None]
    else:
        planes[:, [A1, H1, A8, H8], [_CASTLING, _CASTLING + 1] * 2] = rights
    if input_format < CANONICAL:
        planes[:, :, _TURN_OR_EN_PASSANT] = black_to_move[:, None]
    else:  # the file of an en passant capture is marked on the last rank
        rows = np.flatnonzero(tokens[:, fen_tokens.EN_PASSANT] != NO_SQUARE)
        files = tokens[rows, fen_tokens.EN_PASSANT] % 8
        planes[rows, A8 + np.where(records["symmetry"][rows] & SWAP_FILES, 7 - files, files), _TURN_OR_EN_PASSANT] = 1
    planes[:, :, HALFMOVE_CLOCK] = tokens[:, fen_tokens.HALFMOVES, None]
    planes[:, :, _ONES] = 1
    return planes

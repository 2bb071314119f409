"""Helpers for building a batch from board records on the CPU: mirroring, and looking up the scores of moves.

`tokenize` imports neither this module nor `geometry`, so a change to them does not tokenise a dataset again.
"""

import numpy as np

from chessmill.board.jit import Array, kernel
from chessmill.board.position import NO_SQUARE
from chessmill.board.scores import NO_SCORE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.positions import positions_of as positions_of

FLIP_FILES = 7  # a square xor this is its mirror image


def mirrored(records: Array, wanted: Array, encoding: type[BoardEncoding] = BoardEncoding) -> Array:
    """A copy of the records with left and right swapped in the `wanted` rows, except where a side can still castle.

    The class of their `encoding` says which fields hold moves and squares.
    """
    records = records.copy()
    tokens = records["tokens"]
    rows = np.flatnonzero(wanted & ~tokens[:, fen_tokens.CASTLING].any(1))
    tokens[rows, :64] = tokens[rows[:, None], np.arange(64) ^ FLIP_FILES]
    tokens[rows[tokens[rows, fen_tokens.EN_PASSANT] != NO_SQUARE], fen_tokens.EN_PASSANT] ^= FLIP_FILES
    for name in set(encoding.move_fields) & set(records.dtype.names or ()):
        moves = records[name][rows]
        records[name][rows] = np.where(moves, moves ^ (FLIP_FILES | FLIP_FILES << 6), 0)
    for name in encoding.square_fields:
        squares = records[name][rows]
        records[name][rows] = np.where((squares >= 0) & (squares < NO_SQUARE), squares ^ FLIP_FILES, squares)
    return records


@kernel
def scores_of_moves(moves: Array, scored_moves: Array, scores: Array) -> Array:
    """The score of each of `moves` [N, M], or NO_SCORE. Both lists of moves are padded with 0."""
    found = np.empty(moves.shape, np.int16)
    for row in range(len(moves)):
        for column in range(moves.shape[1]):
            found[row, column] = NO_SCORE
            for line in range(scored_moves.shape[1] if moves[row, column] else 0):
                if scored_moves[row, line] == moves[row, column]:
                    found[row, column] = scores[row, line]
                    break
    return found

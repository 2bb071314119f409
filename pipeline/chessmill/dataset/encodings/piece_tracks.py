"""Telling a side's 16 pieces apart, such as the a-rook from the h-rook, for the `functional` architecture.

Each piece has an identity, an index into `PIECE_NAMES`. The functions here work on arrays [N, 64] that give the
identity of the piece on each square. The entries for empty squares are meaningless.
"""

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import BISHOP, FLIP_RANKS, KING, KNIGHT, PAWN, QUEEN, ROOK, SIDE, kind_at, unpack_move

# An identity is also the number of the square on which that piece starts for White.
PIECE_NAMES = (
    *("rook_a", "knight_b", "bishop_c", "queen", "king", "bishop_f", "knight_g", "rook_h"),
    *(f"pawn_{file}" for file in "abcdefgh"),
)
_KINDS = np.array([ROOK, KNIGHT, BISHOP, QUEEN, KING, BISHOP, KNIGHT, ROOK, *[PAWN] * 8])
_THE_KING = PIECE_NAMES.index("king")
# Penalties in `_misfit`. Each is larger than any distance in files.
_PROMOTED = 8
_UNRELATED = 16


@leaf
def _misfit(kind: int, square: int, piece: int) -> int:
    """How badly the identity `piece` fits a piece of `kind` on `square`, which is seen from the piece's own side."""
    files = abs(square % 8 - piece % 8)
    if kind == _KINDS[piece] and (kind != BISHOP or (files + square // 8) % 2 == 0):
        return files
    return files + (_PROMOTED if _KINDS[piece] == PAWN else _UNRELATED)


@kernel
def assign_pieces(positions: Array) -> Array:
    """Guess the identities, as uint8 [N, 64], in positions with no history. The best fits are assigned first.

    A piece takes the identity of its kind that starts on the nearest file; a bishop's must also match its square's
    colour. If none is free, it counts as the nearest free pawn, promoted. Ties go to the lower square and identity.
    """
    pieces = np.zeros((len(positions), 64), np.uint8)
    pairs = np.empty(64 * len(_KINDS), np.int64)
    for row in range(len(positions)):
        for colour in (WHITE, BLACK):
            flip = 0 if colour == WHITE else FLIP_RANKS
            count = 0
            for square in range(64):
                if positions[row, SIDE + colour] >> (square ^ flip) & 1:
                    kind = kind_at(positions[row], square ^ flip)
                    for piece in range(len(_KINDS)):
                        # One integer that sorts by misfit, then square (6 bits), then identity (4 bits).
                        pairs[count] = _misfit(kind, square, piece) << 10 | square << 4 | piece
                        count += 1
            placed = taken = 0  # bit sets of the squares and the identities that have been used
            for pair in np.sort(pairs[:count]):
                square = pair >> 4 & 63
                piece = pair & 15
                if not (placed >> square | taken >> piece) & 1:
                    pieces[row, square ^ flip] = piece
                    placed |= 1 << square
                    taken |= 1 << piece
    return pieces


@kernel
def follow_pieces(pieces: Array, moves: Array, offsets: Array, plies: Array) -> None:
    """Update the identities `pieces` [N, 64] by the first `plies` of each row's moves. A promoted pawn keeps its own.

    `moves` holds all the rows' move codes end to end, and `offsets` [N + 1] says where each row's start.
    """
    for row in range(len(pieces)):
        for move in moves[offsets[row] : offsets[row + 1]][: plies[row]]:
            origin, target, _ = unpack_move(move)
            pieces[row, target] = pieces[row, origin]
            if pieces[row, origin] == _THE_KING and abs(target - origin) == 2:  # castling moves the rook too
                pieces[row, (origin + target) // 2] = pieces[row, origin + 3 if target > origin else origin - 4]

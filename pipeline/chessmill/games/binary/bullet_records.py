"""The layout of bullet's binary format, and how to recognise it. The source is https://github.com/jw1912/bulletformat.

A file is a run of 32-byte records with no header. Each shows the board as the side to move sees it: with Black to
move, the ranks are flipped and the colours swapped.

`streams` looks at every file with this module, so it avoids numba, which is slow to load.
"""

import numpy as np

from chessmill.board.jit import Array

MAX_PIECES = 32
RECORD = np.dtype(
    [
        ("occupied", "<i8"),  # a bitboard
        (
            "pieces",
            "u1",
            MAX_PIECES // 2,
        ),  # four bits for each occupied square from a1 on, the low half of a byte first
        ("score", "<i2"),  # for the side to move
        ("result", "u1"),  # the half-points that the side to move went on to score
        ("king", "u1"),  # the square of its king
        ("their_king", "u1"),  # the square of the other king, as the other side sees it
        ("spare", "u1", 3),
    ]
)
# A piece is 0 for a pawn, and so on up to 5 for a king. The opponent's pieces have `THEIRS` added.
THEIRS = 8
OUR_KING = 5
NO_PIECE = 15
WIN = 2
_FLIP_RANKS = 56
_RECOGNISING_RECORDS = 16


def boards_of(records: Array) -> Array:
    """Return the piece on each square [N, 64], with `NO_PIECE` on the empty ones."""
    occupied = np.unpackbits(records["occupied"][:, None].view(np.uint8), axis=1, bitorder="little")
    pieces = np.stack([records["pieces"] & 0xF, records["pieces"] >> 4], axis=2).reshape(-1, MAX_PIECES)
    places = np.minimum(occupied.cumsum(axis=1, dtype=np.uint8) - 1, MAX_PIECES - 1)
    return np.where(occupied, np.take_along_axis(pieces, places, axis=1), NO_PIECE)


def are_intact(records: Array) -> Array:
    """Return which records are well formed. Their king squares repeat what the board says, so random bytes fail."""
    boards = boards_of(records)
    occupied = np.unpackbits(records["occupied"][:, None].view(np.uint8), axis=1).sum(axis=1)
    intact = (occupied <= MAX_PIECES) & (records["result"] <= WIN)
    intact &= (boards % THEIRS <= OUR_KING).sum(axis=1) == occupied
    for king, squares in ((OUR_KING, records["king"]), (THEIRS + OUR_KING, records["their_king"] ^ _FLIP_RANKS)):
        is_king = boards == king
        intact &= (is_king.sum(axis=1) == 1) & (is_king.argmax(axis=1) == squares)
    return np.asarray(intact)


def is_bullet(head: bytes) -> bool:
    """Whether most of the first records of a file that starts with `head` are bullet's."""
    records = np.frombuffer(head, RECORD, min(len(head) // RECORD.itemsize, _RECOGNISING_RECORDS))
    return bool(2 * are_intact(records).sum() > len(records))

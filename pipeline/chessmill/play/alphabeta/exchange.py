"""Static exchange evaluation: the material that a move wins once both sides have finished capturing on its square."""

import numpy as np

from chessmill.board.jit import Array, leaf
from chessmill.board.position import (
    EMPTY,
    EN_PASSANT,
    KING,
    PAWN,
    PIECE_VALUES,
    TURN,
    attackers,
    kind_at,
    occupied_squares,
    unpack_move,
)

_WORTH = np.where(np.arange(KING + 1) == KING, 100_000, 100 * PIECE_VALUES)  # in centipawns, by kind of piece


@leaf
def captured_kind(position: Array, move: int) -> int:
    """The kind of piece that a move captures, or `EMPTY`."""
    origin, target, _ = unpack_move(move)
    if target == position[EN_PASSANT] and position[PAWN] >> origin & 1:
        return PAWN
    return kind_at(position, target)


@leaf
def is_quiet(position: Array, move: int) -> bool:
    """Whether a move neither captures nor promotes. The others are called noisy."""
    return captured_kind(position, move) == EMPTY and unpack_move(move)[2] == EMPTY


@leaf
def loses_more_than(position: Array, move: int, allowance: int) -> bool:
    """Whether a move loses more than `allowance` centipawns.

    Each side captures with its cheapest piece, and may stop when it likes. Pins are ignored.
    """
    origin, target, _ = unpack_move(move)
    occupied = occupied_squares(position) ^ 1 << origin
    exposed = kind_at(position, origin)  # the piece that now stands on the target
    side = position[TURN]  # its owner, who is content if the exchange ends here
    spare = _WORTH[captured_kind(position, move)] + allowance  # how much that side can lose and still be content
    while spare < _WORTH[exposed]:
        capturers = attackers(position, 1 - side, target, occupied) & occupied
        if not capturers:
            break
        side = 1 - side
        spare = _WORTH[exposed] - spare - 1
        exposed = PAWN
        while not capturers & position[exposed]:
            exposed += 1
        cheapest = capturers & position[exposed]
        occupied ^= cheapest & -cheapest
    return bool(side != position[TURN])

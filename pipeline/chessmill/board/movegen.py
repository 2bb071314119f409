"""Generate and check legal moves.

Positions are the arrays described in `position.py`, and moves are the 16-bit codes described in `moves.py`.
"""

import numpy as np

from chessmill.board.bits import DIAGONAL_LINES, PAWN_ATTACKS, STRAIGHT_LINES, WHITE, lowest_square
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import (
    BLACK_LONG,
    BLACK_SHORT,
    CASTLING,
    E1,
    E8,
    EMPTY,
    EN_PASSANT,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    QUEEN,
    SIDE,
    TURN,
    WHITE_LONG,
    WHITE_SHORT,
    attackers,
    attacks_from,
    checkers,
    is_promotion_square,
    keeps_king_safe,
    kind_at,
    king_square,
    occupied_squares,
    pack_move,
    pawn_step,
    unpack_move,
)

MAX_MOVES = 256  # no position with possible material has more than 218


@leaf
def castling_move(position: Array, short: bool) -> int:
    """The move that castles kingside (`short`) or queenside, or 0 if the side to move cannot do so now."""
    mover = position[TURN]
    if mover == WHITE:
        king, right = E1, WHITE_SHORT if short else WHITE_LONG
    else:
        king, right = E8, BLACK_SHORT if short else BLACK_LONG
    occupied = occupied_squares(position)
    between = 0b11 << (king + 1) if short else 0b111 << (king - 3)
    if not position[CASTLING] & right or occupied & between:
        return 0
    step = 1 if short else -1
    for distance in range(3):
        if attackers(position, 1 - mover, king + distance * step, occupied):
            return 0
    return pack_move(king, king + 2 * step, EMPTY)


@leaf
def reachable(position: Array, kind: int, origin: int) -> int:
    """The squares that the side to move's piece on `origin` can go to, ignoring checks and castling."""
    mover, occupied = position[TURN], occupied_squares(position)
    if kind != PAWN:
        return int(attacks_from(kind, mover, origin, occupied) & ~position[SIDE + mover])
    prey = position[SIDE + 1 - mover]
    if position[EN_PASSANT] != NO_SQUARE:
        prey |= 1 << position[EN_PASSANT]
    step = pawn_step(mover)
    forwards = 1 << (origin + step) & ~occupied
    if forwards and origin >> 3 == (1 if mover == WHITE else 6):
        forwards |= 1 << (origin + 2 * step) & ~occupied
    return int(forwards | PAWN_ATTACKS[mover, origin] & prey)


@leaf
def legal_moves(position: Array, moves: Array) -> int:
    """Write the legal moves to the front of `moves`, an array of size `MAX_MOVES`, and return how many there are."""
    king = king_square(position, position[TURN])
    maybe_pinned = -1 if checkers(position) else STRAIGHT_LINES[king] | DIAGONAL_LINES[king] | 1 << king
    count = 0
    pieces = position[SIDE + position[TURN]]
    while pieces:
        origin = lowest_square(pieces)
        pieces &= pieces - 1
        kind = kind_at(position, origin)
        targets = reachable(position, kind, origin)
        while targets:
            target = lowest_square(targets)
            targets &= targets - 1
            risky = maybe_pinned >> origin & 1 or target == position[EN_PASSANT]
            if risky and not keeps_king_safe(position, origin, target):
                continue
            promotes = kind == PAWN and is_promotion_square(target)
            for promotion in range(KNIGHT, QUEEN + 1) if promotes else range(EMPTY, EMPTY + 1):
                moves[count] = pack_move(origin, target, promotion)
                count += 1
    for wing in range(2):
        castling = castling_move(position, wing == 0)
        if castling:
            moves[count] = castling
            count += 1
    return count


@leaf
def has_move(position: Array) -> bool:
    """Whether the side to move has any legal move.

    Castling needs no test: whenever it is legal, so is the king's single step towards the rook.
    """
    pieces = position[SIDE + position[TURN]]
    while pieces:
        origin = lowest_square(pieces)
        pieces &= pieces - 1
        targets = reachable(position, kind_at(position, origin), origin)
        while targets:
            if keeps_king_safe(position, origin, lowest_square(targets)):
                return True
            targets &= targets - 1
    return False


@leaf
def is_legal(position: Array, move: int) -> bool:
    """Whether `move` is legal in the position. It is safe to pass any 16-bit value."""
    origin, target, promotion = unpack_move(move)
    if not position[SIDE + position[TURN]] >> origin & 1:
        return False
    kind = kind_at(position, origin)
    if kind == KING and abs(target - origin) == 2:
        return move == castling_move(position, target > origin)
    promotes = kind == PAWN and is_promotion_square(target)
    if not (KNIGHT <= promotion <= QUEEN if promotes else promotion == EMPTY):
        return False
    return reachable(position, kind, origin) >> target & 1 == 1 and keeps_king_safe(position, origin, target)


@kernel
def legal_move_lists(positions: Array) -> Array:
    """The legal moves of N positions, as N rows of uint16 codes padded with 0 to the length of the longest."""
    lists = np.zeros((len(positions), MAX_MOVES), np.uint16)
    width = 1
    for row in range(len(positions)):
        width = max(width, legal_moves(positions[row], lists[row]))
    return lists[:, :width]

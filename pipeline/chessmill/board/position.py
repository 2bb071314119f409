"""How a position is stored, which pieces attack a square, and how a move changes the position.

A position is an array of `POSITION_SIZE` int64 fields: bitboards (see `bits.py`) for the pieces, then the other
fields of a FEN. Nothing here checks bounds or legality, so pass only positions that `fen.parse_fen` accepted and
moves that `movegen` allows.
"""

import numpy as np

from chessmill.board.bits import (
    BACK_RANKS,
    BLACK,
    DIAGONAL_LINES,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    RANKS,
    STRAIGHT_LINES,
    WHITE,
    bishop_attacks,
    lowest_square,
    rook_attacks,
)
from chessmill.board.jit import Array, leaf

# Piece kinds, numbered as in python-chess. `position[kind]` is the bitboard of that kind in both colours.
EMPTY, PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(7)
SIDE = 7  # `position[SIDE + colour]` is the bitboard of that colour
TURN = 9
CASTLING = 10  # the bitwise OR of the castling rights, such as WHITE_SHORT
EN_PASSANT = 11  # the target square if a legal capture exists, else NO_SQUARE
HALFMOVES = 12
FULLMOVES = 13
POSITION_SIZE = 14

PIECE_VALUES = np.array([0, 1, 3, 3, 5, 9, 0])  # in pawns, indexed by piece kind

NO_SQUARE = 64
WHITE_SHORT, WHITE_LONG, BLACK_SHORT, BLACK_LONG = 1, 2, 4, 8
A1, E1, H1, A8, E8, H8 = 0, 4, 7, 56, 60, 63
FLIP_RANKS = A8  # `square ^ FLIP_RANKS` mirrors a square top to bottom

_RIGHTS_LOST = np.zeros(64, np.int64)  # the castling rights lost when a piece leaves or is captured on a square
_RIGHTS_LOST[[H1, A1, E1]] = WHITE_SHORT, WHITE_LONG, WHITE_SHORT | WHITE_LONG
_RIGHTS_LOST[[H8, A8, E8]] = BLACK_SHORT, BLACK_LONG, BLACK_SHORT | BLACK_LONG


def _start_position() -> Array:
    position = np.zeros(POSITION_SIZE, np.int64)
    first_rank = {ROOK: 0x81, KNIGHT: 0x42, BISHOP: 0x24, QUEEN: 0x08, KING: 0x10}
    for kind, files in first_rank.items():
        position.view(np.uint64)[kind] = files | files << A8
    position[PAWN] = RANKS[1] | RANKS[6]
    position[SIDE + WHITE] = RANKS[0] | RANKS[1]
    position[SIDE + BLACK] = RANKS[6] | RANKS[7]
    position[[TURN, EN_PASSANT, FULLMOVES]] = WHITE, NO_SQUARE, 1
    position[CASTLING] = WHITE_SHORT | WHITE_LONG | BLACK_SHORT | BLACK_LONG
    position.flags.writeable = False
    return position


START = _start_position()


@leaf
def copy_position(source: Array, target: Array) -> None:
    for field in range(POSITION_SIZE):
        target[field] = source[field]


@leaf
def pack_move(origin: int, target: int, promotion: int) -> int:
    """The 16-bit code of a move. Castling is the king's two-square move; no move has the code 0."""
    return origin | target << 6 | promotion << 12


@leaf
def unpack_move(move: int) -> tuple[int, int, int]:
    """Split a move's code into its origin square, target square and promotion piece."""
    return int(move & 63), int(move >> 6 & 63), int(move >> 12 & 15)


@leaf
def occupied_squares(position: Array) -> int:
    return int(position[SIDE + WHITE] | position[SIDE + BLACK])


@leaf
def kind_at(position: Array, square: int) -> int:
    kind = EMPTY
    for candidate in range(PAWN, KING + 1):
        kind += candidate * (position[candidate] >> square & 1)
    return kind


@leaf
def king_square(position: Array, colour: int) -> int:
    return lowest_square(position[KING] & position[SIDE + colour])


@leaf
def attacks_from(kind: int, colour: int, square: int, occupied: int) -> int:
    """The squares that a piece attacks or defends."""
    if kind == PAWN:
        return int(PAWN_ATTACKS[colour, square])
    if kind == KNIGHT:
        return int(KNIGHT_ATTACKS[square])
    if kind == KING:
        return int(KING_ATTACKS[square])
    straight = rook_attacks(square, occupied) if kind != BISHOP else 0
    return straight | (bishop_attacks(square, occupied) if kind != ROOK else 0)


@leaf
def attackers(position: Array, colour: int, square: int, occupied: int) -> int:
    """The pieces of `colour` that would attack `square` if only the squares in `occupied` blocked them."""
    theirs = position[SIDE + colour]
    found = PAWN_ATTACKS[1 - colour, square] & position[PAWN]
    found |= KNIGHT_ATTACKS[square] & position[KNIGHT] | KING_ATTACKS[square] & position[KING]
    straight = (position[ROOK] | position[QUEEN]) & theirs & STRAIGHT_LINES[square]
    if straight:
        found |= rook_attacks(square, occupied) & straight
    diagonal = (position[BISHOP] | position[QUEEN]) & theirs & DIAGONAL_LINES[square]
    if diagonal:
        found |= bishop_attacks(square, occupied) & diagonal
    return int(found & theirs)


@leaf
def checkers(position: Array) -> int:
    """The pieces that give check to the side to move."""
    mover = position[TURN]
    return attackers(position, 1 - mover, king_square(position, mover), occupied_squares(position))


@leaf
def pawn_step(colour: int) -> int:
    return 8 if colour == WHITE else -8


@leaf
def keeps_king_safe(position: Array, origin: int, target: int) -> bool:
    """Whether the side to move is out of check after a pseudo-legal move other than castling."""
    mover = position[TURN]
    captured = 1 << target
    if target == position[EN_PASSANT] and position[PAWN] >> origin & 1:
        captured = 1 << (target - pawn_step(mover))
    occupied = occupied_squares(position) & ~(1 << origin) & ~captured | 1 << target
    king = king_square(position, mover)
    return attackers(position, 1 - mover, target if origin == king else king, occupied) & ~captured == 0


@leaf
def offer_en_passant(position: Array, target: int) -> None:
    """Record the square behind a pawn's double step, if the side to move can legally capture there."""
    mover = position[TURN]
    position[EN_PASSANT] = target
    pawns = PAWN_ATTACKS[1 - mover, target] & position[PAWN] & position[SIDE + mover]
    while pawns:
        if keeps_king_safe(position, lowest_square(pawns), target):
            return
        pawns &= pawns - 1
    position[EN_PASSANT] = NO_SQUARE


@leaf
def push(position: Array, move: int) -> None:
    """Play a legal move in place."""
    origin, target, promotion = unpack_move(move)
    mover, kind = position[TURN], kind_at(position, origin)
    captured = 1 << target & position[SIDE + 1 - mover]
    if kind == PAWN and target == position[EN_PASSANT]:
        captured = 1 << (target - pawn_step(mover))
    for field in range(PAWN, KING):
        position[field] &= ~captured
    position[SIDE + 1 - mover] &= ~captured
    position[kind] ^= 1 << origin
    position[promotion if promotion else kind] |= 1 << target
    position[SIDE + mover] ^= 1 << origin | 1 << target
    if kind == KING and abs(target - origin) == 2:
        corner = origin + 3 if target > origin else origin - 4
        rook_hop = 1 << corner | 1 << ((origin + target) >> 1)
        position[ROOK] ^= rook_hop
        position[SIDE + mover] ^= rook_hop
    position[CASTLING] &= ~(_RIGHTS_LOST[origin] | _RIGHTS_LOST[target])
    position[HALFMOVES] = 0 if captured or kind == PAWN else position[HALFMOVES] + 1
    position[FULLMOVES] += mover == BLACK
    position[TURN] = 1 - mover
    position[EN_PASSANT] = NO_SQUARE
    if kind == PAWN and abs(target - origin) == 16:
        offer_en_passant(position, (origin + target) >> 1)


@leaf
def is_promotion_square(square: int) -> bool:
    return BACK_RANKS >> square & 1 == 1

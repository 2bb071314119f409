"""Tactical patterns that can be read from the squares that each side attacks: forks, pins, traps and checks.

The functions take `reach`, an array [colour, REACH_SIZE] of bitboards that `map_attacks` fills.
"""

from chessmill.board.bits import (
    BACK_RANKS,
    DIAGONAL_LINES,
    KING_ATTACKS,
    PAWN_ATTACKS,
    STRAIGHT_LINES,
    bishop_attacks,
    count_squares,
    lowest_square,
    rook_attacks,
)
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import has_move, reachable
from chessmill.board.position import (
    BISHOP,
    EMPTY,
    EN_PASSANT,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    PIECE_VALUES,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    attacks_from,
    checkers,
    copy_position,
    is_promotion_square,
    keeps_king_safe,
    kind_at,
    king_square,
    occupied_squares,
    pack_move,
    pawn_step,
    push,
)

# `reach[colour, kind]` has the squares that the pieces of that kind attack. Two more entries sum them up.
ANY = EMPTY
TWICE = KING + 1
REACH_SIZE = TWICE + 1


@leaf
def map_attacks(position: Array, reach: Array) -> None:
    occupied = occupied_squares(position)
    for colour in range(2):
        once = 0
        twice = 0
        for kind in range(PAWN, KING + 1):
            by_kind = 0
            pieces = position[kind] & position[SIDE + colour]
            while pieces:
                attacks = attacks_from(kind, colour, lowest_square(pieces), occupied)
                pieces &= pieces - 1
                by_kind |= attacks
                twice |= once & attacks
                once |= attacks
            reach[colour, kind] = by_kind
        reach[colour, ANY] = once
        reach[colour, TWICE] = twice


@leaf
def safe_squares(position: Array, reach: Array, colour: int, kind: int) -> int:
    """Where a piece that already attacks the square could go without being lost to a simple capture."""
    enemy = reach[1 - colour]
    by_cheaper = 0
    for other in range(PAWN, KING):
        if PIECE_VALUES[other] < PIECE_VALUES[kind]:
            by_cheaper |= enemy[other]
    held = reach[colour, TWICE] & ~enemy[TWICE] & ~by_cheaper
    return int(~position[SIDE + colour] & (~enemy[ANY] | held))


@leaf
def mobility(position: Array, reach: Array, colour: int) -> int:
    """The number of safe squares that each kind of minor and major piece can go to, added up."""
    total = 0
    for kind in range(KNIGHT, KING):
        total += count_squares(reach[colour, kind] & safe_squares(position, reach, colour, kind))
    return total


@leaf
def _pawn_steps(position: Array, colour: int) -> int:
    """The empty squares that are one step ahead of a pawn."""
    pawns = position[PAWN] & position[SIDE + colour]  # never on a back rank, so no bit is shifted off the board
    return int((pawns << 8 if pawn_step(colour) > 0 else pawns >> 8) & ~occupied_squares(position))


@leaf
def _landing_squares(position: Array, reach: Array, colour: int, kind: int) -> int:
    """The safe squares that some piece of this kind can move to."""
    if kind == PAWN:
        return int(_pawn_steps(position, colour) & (~reach[1 - colour, ANY] | reach[colour, ANY]))
    return int(reach[colour, kind] & safe_squares(position, reach, colour, kind))


@leaf
def forks(position: Array, reach: Array, colour: int) -> tuple[int, int, int]:
    """Count the safe moves of `colour` that attack two pieces, that check and attack a piece, and that check.

    A piece counts as attacked if it is undefended or worth more than its attacker.
    """
    occupied = occupied_squares(position)
    enemies = position[SIDE + 1 - colour] & ~position[KING]
    king = king_square(position, 1 - colour)
    quiet = 0
    checking = 0
    checks = 0
    for kind in range(PAWN, KING):
        landings = _landing_squares(position, reach, colour, kind)
        if not landings:
            continue
        targets = enemies & ~reach[1 - colour, ANY] & ~position[kind] & ~position[PAWN]
        for other in range(KNIGHT, KING):
            if PIECE_VALUES[other] > PIECE_VALUES[kind]:
                targets |= enemies & position[other]
        once = 0
        twice = 0
        while targets:
            origins = attacks_from(kind, 1 - colour, lowest_square(targets), occupied)
            targets &= targets - 1
            twice |= once & origins
            once |= origins
        checking_squares = attacks_from(kind, 1 - colour, king, occupied) & landings
        quiet += count_squares(twice & landings)
        checking += count_squares(once & checking_squares)
        checks += count_squares(checking_squares)
    return quiet, checking, checks


@leaf
def promotions(position: Array, reach: Array, colour: int) -> int:
    """The number of pawns that can promote by stepping to a safe square."""
    return count_squares(_landing_squares(position, reach, colour, PAWN) & BACK_RANKS)


@leaf
def _screens(position: Array, colour: int, square: int) -> int:
    """The pieces of either colour that stand alone between `square` and a bishop, rook or queen of `colour`."""
    occupied = occupied_squares(position)
    found = 0
    for kind in (BISHOP, ROOK):
        lines = DIAGONAL_LINES[square] if kind == BISHOP else STRAIGHT_LINES[square]
        sliders = (position[kind] | position[QUEEN]) & position[SIDE + colour] & lines
        seen = attacks_from(kind, colour, square, occupied) & occupied if sliders else 0
        sliders &= ~seen
        while sliders:
            slider = lowest_square(sliders)
            sliders &= sliders - 1
            found |= seen & (bishop_attacks(slider, occupied) if kind == BISHOP else rook_attacks(slider, occupied))
    return found


@leaf
def pinned_value(position: Array, colour: int) -> int:
    """The value of the most valuable enemy piece that `colour` pins to the king."""
    pinned = _screens(position, colour, king_square(position, 1 - colour)) & position[SIDE + 1 - colour]
    value = 0
    for kind in range(PAWN, KING):
        if pinned & position[kind]:
            value = PIECE_VALUES[kind]
    return value


@leaf
def trapped_value(position: Array, reach: Array, colour: int) -> int:
    """The value of the most valuable enemy piece that `colour` attacks and that has no safe square."""
    occupied = occupied_squares(position)
    value = 0
    for kind in range(KNIGHT, KING):
        pieces = position[kind] & position[SIDE + 1 - colour] & reach[colour, ANY]
        while pieces:
            exits = attacks_from(kind, 1 - colour, lowest_square(pieces), occupied)
            pieces &= pieces - 1
            if not exits & safe_squares(position, reach, 1 - colour, kind):
                value = PIECE_VALUES[kind]
    return value


@leaf
def king_pressure(position: Array, reach: Array, colour: int) -> tuple[int, int]:
    """Count the attacks of `colour` on the squares around the enemy king, up to two each, and that king's flights."""
    zone = KING_ATTACKS[king_square(position, 1 - colour)]
    attacks = count_squares(zone & reach[colour, ANY]) + count_squares(zone & reach[colour, TWICE])
    return attacks, count_squares(zone & ~reach[colour, ANY] & ~position[SIDE + 1 - colour])


@leaf
def can_mate(position: Array, colour: int, scratch: Array) -> bool:
    """Whether `colour` would have a mate in one if it were to move. The other king must not be in check.

    Mates by castling, en passant or underpromotion are not found. `scratch` is [2, POSITION_SIZE].
    """
    before = scratch[0]
    after = scratch[1]
    copy_position(position, before)
    before[TURN] = colour
    before[EN_PASSANT] = NO_SQUARE
    occupied = occupied_squares(position)
    king = king_square(position, 1 - colour)
    uncovering = _screens(position, colour, king)
    for kind in range(PAWN, KING + 1):
        pieces = position[kind] & position[SIDE + colour]
        if kind == PAWN:
            checking_squares = PAWN_ATTACKS[1 - colour, king] | BACK_RANKS
        else:
            checking_squares = attacks_from(kind, colour, king, occupied) if pieces and kind != KING else 0
        while pieces:
            origin = lowest_square(pieces)
            pieces &= pieces - 1
            targets = reachable(before, kind, origin) & (-1 if uncovering >> origin & 1 else checking_squares)
            while targets:
                target = lowest_square(targets)
                targets &= targets - 1
                if kind_at(before, target) == KING or not keeps_king_safe(before, origin, target):
                    continue
                copy_position(before, after)
                push(after, pack_move(origin, target, QUEEN if kind == PAWN and is_promotion_square(target) else EMPTY))
                if checkers(after) and not has_move(after):
                    return True
    return False

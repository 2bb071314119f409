"""Squareformer's inputs: what each square holds, sees and is attacked by, from the view of the side to move.

A plane is one small count per square. A relation says for each pair of squares whether they are linked, for example by
an attack. All of it describes the present position: no move is made, and no exchange is played out.
`dataset.tensors.planes` computes the same on a GPU.
"""

import numpy as np

from chessmill.board.bits import BLACK, KING_ATTACKS, KNIGHT_ATTACKS, PAWN_ATTACKS, WHITE, lowest_square
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import (
    BISHOP,
    CASTLING,
    EN_PASSANT,
    FLIP_RANKS,
    KING,
    NO_SQUARE,
    PAWN,
    PIECE_VALUES,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    attacks_from,
    king_square,
    occupied_squares,
)

PIECES = 12  # indices 0 to 5 are the pawn to king of the side to move ("own"), and 6 to 11 the opponent's
_NO_PIECE = -1

# The index of each group's first plane. A group of PIECES planes has one count for each piece index.
HOLDS = 0
ATTACKED_BY = HOLDS + PIECES
MAY_CASTLE = ATTACKED_BY + PIECES  # on every square: the own rights, short and long, then the opponent's
IS_EN_PASSANT = MAY_CASTLE + 4
BASIC_PLANES = IS_EN_PASSANT + 1
SEES = BASIC_PLANES  # the nearest pieces along diagonals, then along ranks and files, then a knight's leap away
SEES_BEHIND = SEES + 3 * PIECES  # the next pieces along diagonals, then along ranks and files
PAWN_PREY = SEES_BEHIND + 2 * PIECES  # the opponent's pieces that an own pawn would attack from here
SHIELDS = PAWN_PREY + KING  # the pieces that an enemy bishop, rook or queen aims at through this square
KING_ZONE = SHIELDS + PIECES  # next to the own king, then the opponent's
IS_FLIGHT = KING_ZONE + 2  # next to that king, and neither attacked nor held by its own side
FLIGHTS = IS_FLIGHT + 2  # on every square: each king's number of flight squares, up to MAX_COUNT
LEAD = FLIGHTS + 2  # on every square: each side's lead in material, in minor pieces, up to MAX_COUNT
PLANES = LEAD + 2
MAX_COUNT = 3

# The relations from one square to another. The first three hold if the square sees a piece on the other in that way.
DIAGONAL, STRAIGHT, LEAP, ATTACKS, IS_ATTACKED, TOUCHES = range(6)
RELATIONS = 6

# Opposite directions are neighbours, and the diagonals come first.
_STEPS = ((1, 1), (-1, -1), (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1))
_NEXT_SQUARE = np.array(
    [
        [s + file + 8 * rank if 0 <= s % 8 + file < 8 and 0 <= s // 8 + rank < 8 else NO_SQUARE for s in range(64)]
        for file, rank in _STEPS
    ]
)


def from_movers_side(positions: Array) -> Array:
    """The positions with White to move: where Black is to move, ranks and colours are swapped."""
    swapped = positions.copy()
    swapped[:, :SIDE] = positions[:, :SIDE].byteswap()
    swapped[:, [SIDE + WHITE, SIDE + BLACK]] = positions[:, [SIDE + BLACK, SIDE + WHITE]].byteswap()
    swapped[:, TURN] = WHITE
    swapped[:, CASTLING] = positions[:, CASTLING] >> 2 | (positions[:, CASTLING] & 3) << 2
    swapped[:, EN_PASSANT] ^= FLIP_RANKS * (positions[:, EN_PASSANT] != NO_SQUARE)
    return np.where(positions[:, TURN, None] == WHITE, positions, swapped)


@leaf
def _place_and_attack(position: Array, board: Array, planes: Array, relations: Array) -> None:
    """Fill in the pieces and their attacks, and write each square's piece index to `board`."""
    occupied = occupied_squares(position)
    for piece in range(PIECES):
        kind = piece % KING + PAWN
        colour = WHITE if piece < KING else BLACK
        origins = position[kind] & position[SIDE + colour]
        while origins:
            origin = lowest_square(origins)
            origins &= origins - 1
            board[origin] = piece
            planes[origin, HOLDS + piece] = 1
            targets = attacks_from(kind, colour, origin, occupied)
            while targets:
                target = lowest_square(targets)
                targets &= targets - 1
                planes[target, ATTACKED_BY + piece] += 1
                relations[origin, ATTACKS, target] = relations[target, IS_ATTACKED, origin] = 1


@leaf
def _nearest(board: Array, direction: int, square: int) -> int:
    """The square of the next piece in a direction, or NO_SQUARE."""
    found: int = _NEXT_SQUARE[direction, square]
    while found != NO_SQUARE and board[found] == _NO_PIECE:
        found = _NEXT_SQUARE[direction, found]
    return found


@leaf
def _look_along_lines(board: Array, square: int, planes: Array, relations: Array) -> None:
    for direction in range(len(_NEXT_SQUARE)):
        line = DIAGONAL if direction < 4 else STRAIGHT
        seen = _nearest(board, direction, square)
        if seen == NO_SQUARE:
            continue
        piece = board[seen]
        planes[square, SEES + line * PIECES + piece] += 1
        relations[square, line, seen] = 1
        behind = _nearest(board, direction, seen)
        if behind != NO_SQUARE:
            planes[square, SEES_BEHIND + line * PIECES + board[behind]] += 1
        if piece % KING + PAWN in (QUEEN, BISHOP if line == DIAGONAL else ROOK):
            opposite = _nearest(board, direction ^ 1, square)
            if opposite != NO_SQUARE and (board[opposite] < KING) != (piece < KING):
                planes[square, SHIELDS + board[opposite]] += 1


@leaf
def _look_nearby(position: Array, board: Array, square: int, planes: Array, relations: Array) -> None:
    leaps = KNIGHT_ATTACKS[square] & occupied_squares(position)
    while leaps:
        planes[square, SEES + LEAP * PIECES + board[lowest_square(leaps)]] += 1
        relations[square, LEAP, lowest_square(leaps)] = 1
        leaps &= leaps - 1
    prey = PAWN_ATTACKS[WHITE, square] & position[SIDE + BLACK]
    while prey:
        planes[square, PAWN_PREY + board[lowest_square(prey)] - KING] += 1
        prey &= prey - 1
    neighbours = KING_ATTACKS[square]
    while neighbours:
        relations[square, TOUCHES, lowest_square(neighbours)] = 1
        neighbours &= neighbours - 1


@leaf
def _describe_side(position: Array, board: Array, side: int, planes: Array) -> None:
    """Fill in one side's king, material and castling planes. The attacks must be in `planes` already.

    `side` is 0 for the side to move and 1 for the opponent.
    """
    colour = WHITE if side == 0 else BLACK
    flights = lead = 0
    zone = KING_ATTACKS[king_square(position, colour)]
    for square in range(64):
        if board[square] != _NO_PIECE:
            lead += PIECE_VALUES[board[square] % KING + PAWN] * (1 if board[square] // KING == side else -1)
        if zone >> square & 1:
            free = not position[SIDE + colour] >> square & 1
            for kind in range(KING):
                free = free and planes[square, ATTACKED_BY + (1 - side) * KING + kind] == 0
            planes[square, KING_ZONE + side] = 1
            planes[square, IS_FLIGHT + side] = free
            flights += free
    for square in range(64):
        planes[square, FLIGHTS + side] = min(flights, MAX_COUNT)
        planes[square, LEAD + side] = min(max(lead + 1, 0) // PIECE_VALUES[BISHOP], MAX_COUNT)
        for wing in range(2):
            planes[square, MAY_CASTLE + 2 * side + wing] = position[CASTLING] >> 2 * side + wing & 1


@kernel
def describe(positions: Array) -> tuple[Array, Array]:
    """Planes [N, 64, PLANES] and relations [N, 64, RELATIONS, 64], as uint8. White must be to move."""
    planes = np.zeros((len(positions), 64, PLANES), np.uint8)
    relations = np.zeros((len(positions), 64, RELATIONS, 64), np.uint8)
    for row in range(len(positions)):
        position = positions[row]
        board = np.full(64, _NO_PIECE)
        own_planes = planes[row]
        own_relations = relations[row]
        _place_and_attack(position, board, own_planes, own_relations)
        for square in range(64):
            _look_along_lines(board, square, own_planes, own_relations)
            _look_nearby(position, board, square, own_planes, own_relations)
        for side in range(2):
            _describe_side(position, board, side, own_planes)
        if position[EN_PASSANT] != NO_SQUARE:
            own_planes[position[EN_PASSANT], IS_EN_PASSANT] = 1
    return planes, relations

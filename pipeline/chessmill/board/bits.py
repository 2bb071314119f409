"""Bitboards, and the tables of the squares that each piece attacks.

A bitboard is a set of squares held in one integer. Bit N stands for square N, with a1 = 0 and h8 = 63 as in
python-chess. Bitboards are signed 64-bit integers, because numba turns any mix of signed and unsigned into a float.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from chessmill.board.jit import Array, leaf

BLACK, WHITE = 0, 1


def _instruction(emit: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    """Wrap one LLVM instruction on a 64-bit integer as a function that compiled code can call."""

    def define(_context: Any, value: Any) -> Any:
        return types.int64(types.int64), lambda _target, builder, _signature, args: emit(builder, args[0])

    return cast(Callable[[int], int], intrinsic(define))


_ZERO_IS_DEFINED = ir.Constant(ir.IntType(1), 0)
lowest_square = _instruction(lambda builder, board: builder.cttz(board, _ZERO_IS_DEFINED))
_leading_zeros = _instruction(lambda builder, board: builder.ctlz(board, _ZERO_IS_DEFINED))
count_squares = _instruction(lambda builder, board: builder.ctpop(board))

Steps = list[tuple[int, int]]


def _reach(steps: Steps, distance: int) -> Array:
    """For each square, a bitboard of where up to `distance` repeats of one (file, rank) step can lead."""
    table = [0] * 64
    for square in range(64):
        for file_step, rank_step in steps:
            for count in range(1, distance + 1):
                file, rank = square % 8 + count * file_step, square // 8 + count * rank_step
                if 0 <= file < 8 and 0 <= rank < 8:
                    table[square] |= 1 << (8 * rank + file)
    return np.array(table, np.uint64).view(np.int64)


_DIRECTIONS: Steps = [(0, 1), (1, 0), (1, 1), (-1, 1), (0, -1), (-1, 0), (-1, -1), (1, -1)]
_NORTH, _EAST, _NORTH_EAST, _NORTH_WEST, _SOUTH, _WEST, _SOUTH_WEST, _SOUTH_EAST = range(8)
_RAYS = np.stack([_reach([step], 7) for step in _DIRECTIONS])

KNIGHT_ATTACKS = _reach([(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)], 1)
KING_ATTACKS = _reach(_DIRECTIONS, 1)
PAWN_ATTACKS = np.stack([_reach([(-1, -1), (1, -1)], 1), _reach([(-1, 1), (1, 1)], 1)])  # [colour, square]
STRAIGHT_LINES = _reach([(0, 1), (1, 0), (0, -1), (-1, 0)], 7)
DIAGONAL_LINES = _reach([(1, 1), (-1, 1), (-1, -1), (1, -1)], 7)
FILES = np.array([0x0101010101010101 << file for file in range(8)], np.uint64).view(np.int64)
RANKS = np.array([0xFF << 8 * rank for rank in range(8)], np.uint64).view(np.int64)
BACK_RANKS = int(RANKS[0] | RANKS[7])
DARK_SQUARES = 0xAA55AA55AA55AA55 - (1 << 64)
_A1, _H8 = 1, -(1 << 63)


@leaf
def _ray_up(direction: int, square: int, occupied: int) -> int:
    ray = _RAYS[direction, square]
    return int(ray ^ _RAYS[direction, lowest_square(ray & occupied | _H8)])


@leaf
def _ray_down(direction: int, square: int, occupied: int) -> int:
    ray = _RAYS[direction, square]
    return int(ray ^ _RAYS[direction, 63 - _leading_zeros(ray & occupied | _A1)])


@leaf
def rook_attacks(square: int, occupied: int) -> int:
    """The squares that a rook attacks, up to and including the first occupied one in each direction."""
    upwards = _ray_up(_NORTH, square, occupied) | _ray_up(_EAST, square, occupied)
    return upwards | _ray_down(_SOUTH, square, occupied) | _ray_down(_WEST, square, occupied)


@leaf
def bishop_attacks(square: int, occupied: int) -> int:
    """The squares that a bishop attacks, up to and including the first occupied one in each direction."""
    upwards = _ray_up(_NORTH_EAST, square, occupied) | _ray_up(_NORTH_WEST, square, occupied)
    return upwards | _ray_down(_SOUTH_WEST, square, occupied) | _ray_down(_SOUTH_EAST, square, occupied)

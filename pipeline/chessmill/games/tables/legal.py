"""Checking the moves that a table gives against their positions."""

import numpy as np

from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.movegen import has_move, is_legal
from chessmill.board.moves import NO_MOVE
from chessmill.board.position import (
    E1,
    E8,
    EMPTY,
    KING,
    POSITION_SIZE,
    copy_position,
    kind_at,
    pack_move,
    push,
    unpack_move,
)


@leaf
def _legal_form(position: Array, move: int) -> int:
    """Return the move if it is legal, and `NO_MOVE` otherwise. Castling written as `e1h1` becomes `e1g1`."""
    origin, target, promotion = unpack_move(move)
    if origin in (E1, E8) and promotion == EMPTY and kind_at(position, origin) == KING:
        if target == origin + 3:
            move = pack_move(origin, origin + 2, EMPTY)
        elif target == origin - 4:
            move = pack_move(origin, origin - 2, EMPTY)
    return move if move != NO_MOVE and is_legal(position, move) else NO_MOVE


@kernel
def legal_lines(positions: Array, codes: Array, offsets: Array) -> Array:
    """Play the moves `codes[offsets[i]:offsets[i + 1]]` from position `i`, and return all the checked codes.

    An illegal move, and every later move of its line, becomes `NO_MOVE`.
    """
    checked = np.zeros(len(codes), np.uint16)
    position = np.empty(POSITION_SIZE, np.int64)
    for row in range(len(positions)):
        copy_position(positions[row], position)
        for index in range(offsets[row], offsets[row + 1]):
            move = _legal_form(position, int(codes[index]))
            if move == NO_MOVE:
                break
            checked[index] = move
            push(position, move)
    return checked


@kernel
def can_move(positions: Array) -> Array:
    """Whether each position has a legal move."""
    movable = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        movable[row] = has_move(positions[row])
    return movable

"""Playing out the captures that win material, to reach a position that an NNUE can judge.

The network learns only from quiet positions, so in the middle of an exchange it would count a hanging piece as safe.
An engine's quiescence search deals with that. This cheaper stand-in serves `Model.predict`, which has no search.
"""

import numpy as np

from chessmill.board.jit import Array, kernel
from chessmill.board.movegen import MAX_MOVES, legal_moves
from chessmill.board.position import PIECE_VALUES, checkers, kind_at, push, unpack_move

UNFINISHED, CHECKMATE, STALEMATE = range(3)
_MOST_CAPTURES = 32  # one for each piece


@kernel
def _material_won(position: Array, move: int) -> int:
    """What a move captures and what it gains by promoting, in pawns. En passant counts as nothing."""
    _, target, promotion = unpack_move(move)
    return int(PIECE_VALUES[kind_at(position, target)] + PIECE_VALUES[promotion])


@kernel
def _exchange_gain(start: Array, move: int) -> int:
    """The material that a move wins if each side may recapture on its square, cheapest piece first, or stop."""
    position = start.copy()
    moves = np.empty(MAX_MOVES, np.int64)
    square = unpack_move(move)[1]
    gains = np.empty(_MOST_CAPTURES, np.int64)
    captures = 0
    while move:
        gains[captures] = _material_won(position, move)
        captures += 1
        push(position, move)
        move = 0
        for reply in moves[: legal_moves(position, moves)]:
            origin, target, _ = unpack_move(reply)
            if target == square and (not move or kind_at(position, origin) <= kind_at(position, unpack_move(move)[0])):
                move = reply
    gain = 0
    for won in gains[:captures][::-1]:
        gain = won - max(gain, 0)
    return gain


@kernel
def settle(positions: Array, first_moves: Array) -> Array:
    """In each position, play its first move (0 for none), and then the best capture for as long as one wins material.

    The positions [N, POSITION_SIZE] are changed in place. Returns UNFINISHED, CHECKMATE or STALEMATE for each.
    """
    endings = np.full(len(positions), UNFINISHED)
    moves = np.empty(MAX_MOVES, np.int64)
    for row in range(len(positions)):
        position = positions[row]
        if first_moves[row]:
            push(position, first_moves[row])
        while True:
            count = legal_moves(position, moves)
            best_move = 0
            best_gain = 0
            for move in moves[:count]:
                gain = _exchange_gain(position, move) if _material_won(position, move) else 0
                if gain > best_gain:
                    best_move = move
                    best_gain = gain
            if not best_move:
                break
            push(position, best_move)
        if not count:
            endings[row] = CHECKMATE if checkers(position) else STALEMATE
    return endings

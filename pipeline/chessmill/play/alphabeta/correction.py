"""Correcting the network's score by how wrong it has been in similar positions of the same search.

A small network misjudges some pawn structures and some placements of pieces, and does so in every position that has
them. So each finished node records how far its search ended from its evaluation, under three keys: all the pawns, and
each side's other pieces.
"""

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import leaf
from chessmill.board.position import PAWN, SIDE, TURN
from chessmill.play.alphabeta.endings import WON_ENDING
from chessmill.play.alphabeta.exchange import is_quiet
from chessmill.play.alphabeta.state import CORRECTION_BITS, CORRECTION_KEYS, Record

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so a product's top bits depend on every square
_UNUSED_BITS = np.uint64(64 - CORRECTION_BITS)
_MAX_ENTRY = 1024
_MAX_STEP = _MAX_ENTRY // 4
_ENTRY_PER_CENTIPAWN = 12
_FULL_STEP_DEPTH = 8  # at this depth, an entry moves by one for each centipawn of error


@leaf
def _slot(squares: int) -> int:
    return int(np.int64(np.uint64(squares) * _MULTIPLIER >> _UNUSED_BITS))


@leaf
def correction(state: Record, ply: int) -> int:
    """The centipawns to add to the evaluation at `ply`. It leaves the position's slots in the frame."""
    position = state.positions[ply]
    slots = state.frames[ply].correction_slots
    slots[0] = _slot(position[PAWN] & position[SIDE + WHITE]) ^ _slot(~(position[PAWN] & position[SIDE + BLACK]))
    slots[1] = _slot(position[SIDE + WHITE] & ~position[PAWN])
    slots[2] = _slot(position[SIDE + BLACK] & ~position[PAWN])
    total = 0
    for key in range(CORRECTION_KEYS):
        total += state.corrections[key, slots[key], position[TURN]]
    return int(total / _ENTRY_PER_CENTIPAWN)


@leaf
def learn_correction(state: Record, ply: int) -> None:
    """Record the error of a finished node's evaluation, if its score shows one that no capture explains."""
    frame = state.frames[ply]
    position = state.positions[ply]
    if abs(frame.evaluation) >= WON_ENDING or (frame.line_length and not is_quiet(position, frame.line[0])):
        return
    error = frame.best_score - frame.corrected
    is_upper_bound = not frame.line_length
    is_lower_bound = frame.best_score >= frame.beta
    if (is_upper_bound and error > 0) or (is_lower_bound and error < 0):
        return
    step = max(-_MAX_STEP, min(int(error * frame.depth / _FULL_STEP_DEPTH), _MAX_STEP))
    for key in range(CORRECTION_KEYS):
        entries = state.corrections[key, frame.correction_slots[key]]
        entries[position[TURN]] += step - int(entries[position[TURN]] * abs(step) / _MAX_ENTRY)

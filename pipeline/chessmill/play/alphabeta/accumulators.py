"""Running a quantised NNUE during the search, with exactly the results of `QuantisedNetwork.evaluate`.

A move changes at most four of the network's inputs, so each ply's accumulators are its parent's with a few rows of
weights added and subtracted. Taking a move back costs nothing, because the parent's are still there.
"""

from typing import NamedTuple

import numpy as np

from chessmill.board.bits import BLACK, WHITE, count_squares, lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.board.position import FLIP_RANKS, KING, PAWN, SIDE, TURN, kind_at, king_square, occupied_squares
from chessmill.models.nnue.quantised import (
    ACCUMULATOR_SCALE,
    CENTIPAWN_SCALE,
    FLIP_FILES,
    INPUTS_PER_BUCKET,
    MAX_PIECES,
    OUTPUT_SCALE,
    QuantisedNetwork,
    output_bucket_width,
)
from chessmill.play.alphabeta.state import MAX_PLY, ZERO, Record, aligned_zeros
from chessmill.play.alphabeta.vectors import LANES, activated_sum, replace_inputs

# Where the parts of `Network.rows` start. The output weights come last.
_ZEROS = 0  # stands in for an input where there is none
_BIAS = 1
_ACCUMULATORS = 2  # for each ply, Black's and then White's
_INPUTS = _ACCUMULATORS + 2 * (MAX_PLY + 1)

_LAYOUT = np.dtype(
    [
        # By perspective and its king's square: the first input of the king's bucket, plus the bits that flip a square.
        ("views", "i8", (2, 64)),
        # By the number of pieces: the row of output weights for the side to move, which the other side's follows.
        ("output_rows", "i8", (MAX_PIECES + 1,)),
        ("output_biases", "i8", (MAX_PIECES + 1,)),
    ]
)


class Network(NamedTuple):
    """A network as the kernels read it. The weights and accumulators share one array, which is cheaper to pass."""

    rows: Array  # int16 [rows, hidden units], with zeros that pad the units to whole vectors
    layout: Record  # of _LAYOUT


def prepare_network(weights: QuantisedNetwork) -> Network:
    """Copy a network's weights into the form that the kernels read."""
    inputs, units = weights.feature_weights.shape
    buckets = len(weights.output_bias)
    outputs = _INPUTS + inputs
    rows = aligned_zeros((outputs + 2 * buckets, units + -units % LANES), np.int16)
    rows[_BIAS, :units] = weights.feature_bias
    rows[_INPUTS:outputs, :units] = weights.feature_weights
    rows[outputs:, :units] = weights.output_weights.reshape(-1, units)

    layout = np.zeros(1, _LAYOUT)[0]
    squares = np.arange(64)
    file_flips = FLIP_FILES * (weights.mirrored & (squares % 8 >= 4))
    for perspective, rank_flip in ((WHITE, 0), (BLACK, FLIP_RANKS)):
        first_inputs = INPUTS_PER_BUCKET * weights.king_buckets[squares ^ rank_flip]
        layout["views"][perspective] = first_inputs + rank_flip + file_flips
    output_buckets = np.arange(MAX_PIECES - 1) // output_bucket_width(buckets)
    layout["output_rows"][2:] = outputs + 2 * output_buckets
    layout["output_biases"][2:] = weights.output_bias[output_buckets]
    return Network(rows, layout)


@leaf
def accumulator_row(ply: int, perspective: int) -> int:
    return _ACCUMULATORS + 2 * ply + perspective


@leaf
def _input_row(position: Array, squares: int, perspective: int, view: int) -> int:
    """The row of weights for the piece on the lowest of `squares`, or the row of zeros if there is no square."""
    if not squares:
        return _ZEROS
    square = lowest_square(squares)
    is_theirs = position[SIDE + 1 - perspective] >> square & 1
    piece = KING * is_theirs + kind_at(position, square) - PAWN
    return int(_INPUTS + 64 * piece + (view ^ square))


@leaf
def accumulate(network: Network, ply: int, before: Array, after: Array) -> None:
    """Compute both accumulators for the position `after`, whose parent at the previous ply is `before`.

    They are computed from nothing at the root, and for a side whose king has moved to another bucket or half.
    """
    rows = network.rows
    changed = before[SIDE + WHITE] ^ after[SIDE + WHITE] | before[SIDE + BLACK] ^ after[SIDE + BLACK]
    for perspective in range(2):
        view = network.layout.views[perspective, king_square(after, perspective)]
        if ply and view == network.layout.views[perspective, king_square(before, perspective)]:
            base = accumulator_row(ply - 1, perspective)
            added = occupied_squares(after) & changed
            removed = occupied_squares(before) & changed
        else:
            base = _BIAS
            added = occupied_squares(after)
            removed = ZERO
        accumulator = accumulator_row(ply, perspective)
        # One pass adds a piece and removes up to two, which is all that any move but castling needs.
        while base != accumulator or added:
            plus = _input_row(after, added, perspective, view)
            minus = _input_row(before, removed, perspective, view)
            other_minus = _input_row(before, removed & removed - 1, perspective, view)
            replace_inputs(rows[accumulator], rows[base], rows[plus], rows[minus], rows[other_minus])
            base = accumulator
            added &= added - 1
            removed = ZERO


@leaf
def network_score(network: Network, ply: int, position: Array) -> int:
    """The network's score for the position at `ply`, whose accumulators must be up to date."""
    rows = network.rows
    mover = position[TURN]
    pieces = count_squares(occupied_squares(position))
    weights = network.layout.output_rows[pieces]
    total = activated_sum(rows[accumulator_row(ply, mover)], rows[weights])
    total += activated_sum(rows[accumulator_row(ply, 1 - mover)], rows[weights + 1])
    output = int(total / ACCUMULATOR_SCALE) + network.layout.output_biases[pieces]
    return int(output * CENTIPAWN_SCALE / (ACCUMULATOR_SCALE * OUTPUT_SCALE))

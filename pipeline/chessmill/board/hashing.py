"""Stable 64-bit hashes of positions and of integer sequences.

Stored ids, train/test splits and samples are all derived from these hashes, so their values must never change.
"""

import numpy as np

from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import CASTLING, EN_PASSANT, PAWN, TURN

# The increment and the finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)


@leaf
def mix(state: np.uint64, value: int | np.uint64) -> np.uint64:
    """Combine the hash `state` with one more integer, and return the new hash."""
    mixed = (state ^ np.uint64(value)) + _INCREMENT
    mixed = (mixed ^ mixed >> np.uint64(30)) * _FIRST_FACTOR
    mixed = (mixed ^ mixed >> np.uint64(27)) * _SECOND_FACTOR
    return mixed ^ mixed >> np.uint64(31)


@leaf
def position_hash(position: Array) -> np.uint64:
    """Hash the pieces, side to move, castling rights and en passant square, but not the move counters."""
    state = np.uint64(position[TURN] | position[CASTLING] << 1 | position[EN_PASSANT] << 5)
    state = mix(state, 0)
    for field in range(PAWN, TURN):
        state = mix(state, position[field])
    return state


@kernel
def position_hashes(positions: Array) -> Array:
    hashes = np.empty(len(positions), np.uint64)
    for row in range(len(positions)):
        hashes[row] = position_hash(positions[row])
    return hashes


@kernel
def mix_each(states: Array, values: Array) -> Array:
    """Apply `mix` element by element to two arrays of the same length."""
    mixed = np.empty(len(states), np.uint64)
    for row in range(len(states)):
        mixed[row] = mix(states[row], values[row])
    return mixed


@kernel
def mix_runs(states: Array, values: Array, offsets: Array) -> Array:
    """Mix the slice `values[offsets[i]:offsets[i + 1]]` and its length into each `states[i]`."""
    mixed = np.empty(len(states), np.uint64)
    for row in range(len(states)):
        state = mix(states[row], offsets[row + 1] - offsets[row])
        for index in range(offsets[row], offsets[row + 1]):
            state = mix(state, values[index])
        mixed[row] = state
    return mixed


def seeded(hashes: Array, seed: int) -> Array:
    """Hash each of `hashes` again with a seed. Different seeds give independent results."""
    salt = mix_each(np.zeros(1, np.uint64), np.array([seed], np.uint64))[0]
    return mix_each(hashes, np.full(len(hashes), salt))

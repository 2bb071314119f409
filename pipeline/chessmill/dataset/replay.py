"""Replaying a table of games to get the position before each move.

The kernels take all the games' moves as one array, in which game `g` has `moves[offsets[g]:offsets[g + 1]]`. A position
has the same index as the move that was played in it.
"""

import numpy as np
import pyarrow as pa

from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hash
from chessmill.board.jit import Array, kernel
from chessmill.board.position import HALFMOVES, POSITION_SIZE, START, copy_position, push


def start_positions(games: pa.Table) -> Array:
    """Return each game's first position, as an array of shape [games, POSITION_SIZE]."""
    starts = np.tile(START, (len(games), 1))
    if games["start_fen"].null_count < len(games):
        starts[games["start_fen"].is_valid().to_numpy()] = read_positions(games["start_fen"].drop_null())
    return starts


@kernel
def hash_positions(starts: Array, moves: Array, offsets: Array) -> Array:
    """Return the hash of the position before each move."""
    hashes = np.empty(len(moves), np.uint64)
    position = np.empty(POSITION_SIZE, np.int64)
    for game in range(len(starts)):
        copy_position(starts[game], position)
        for index in range(offsets[game], offsets[game + 1]):
            hashes[index] = position_hash(position)
            push(position, moves[index])
    return hashes


@kernel
def gather_positions(starts: Array, moves: Array, offsets: Array, hashes: Array, chosen: Array) -> tuple[Array, Array]:
    """Return the positions with the ascending indices `chosen`, and how often each has occurred in its game so far."""
    positions = np.empty((len(chosen), POSITION_SIZE), np.int64)
    repetitions = np.ones(len(chosen), np.int8)
    position = np.empty(POSITION_SIZE, np.int64)
    game = -1
    played = 0
    for row in range(len(chosen)):
        index = chosen[row]
        if index >= offsets[game + 1]:
            while index >= offsets[game + 1]:
                game += 1
            copy_position(starts[game], position)
            played = offsets[game]
        while played < index:
            push(position, moves[played])
            played += 1
        copy_position(position, positions[row])
        for earlier in range(index - 2, max(offsets[game], index - position[HALFMOVES]) - 1, -2):
            if hashes[earlier] == hashes[index] and repetitions[row] < np.iinfo(np.int8).max:
                repetitions[row] += 1
    return positions, repetitions

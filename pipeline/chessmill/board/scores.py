"""Store an engine's score, in centipawns or as a mate, in one int16, and convert it to a win probability.

A mate in N moves is `MATE - N`, and being mated in N is `N - MATE`, so a higher score is always better.
"""

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array

MATE = 32_000
MAX_CP = 30_000  # larger centipawn values are clamped to this
NO_SCORE = -32_768

# Lichess's curve from centipawns to winning chances: https://lichess.org/page/accuracy
WIN_SLOPE = 0.00368208
WIN_CLAMP = 1000


def mate_score(moves: int) -> int:
    """The score of a mate in `moves` moves. Pass a negative number or 0 for the side that is being mated."""
    distance = min(abs(moves), MATE - MAX_CP - 1)
    return MATE - distance if moves > 0 else distance - MATE


def cp_score(centipawns: int) -> int:
    return max(-MAX_CP, min(MAX_CP, centipawns))


def cp_and_mate(scores: Array) -> tuple[pa.Array, pa.Array]:
    """Split scores into the int16 columns `cp` and `mate`. In each row one is null, or both are for `NO_SCORE`."""
    wide = scores.astype(np.int32)
    is_cp = np.abs(wide) <= MAX_CP
    mate = (np.sign(wide) * MATE - wide).astype(np.int16)
    return pa.array(scores, pa.int16(), mask=~is_cp), pa.array(mate, mask=is_cp | (wide == NO_SCORE))


def score_column(cp: pa.Array | pa.ChunkedArray, mate: pa.Array | pa.ChunkedArray) -> Array:
    """The reverse of `cp_and_mate`."""
    moves = mate.fill_null(0).to_numpy()
    mates = np.where(moves > 0, MATE, -MATE) - moves
    is_mate = mate.is_valid().to_numpy(zero_copy_only=False)
    return np.asarray(np.where(is_mate, mates, cp.fill_null(NO_SCORE).to_numpy()), np.int16)


def win_probability(scores: Array) -> Array:
    """Convert scores to the expected result, from 0 for a loss to 1 for a win, as float32."""
    centipawns = np.clip(scores, -WIN_CLAMP, WIN_CLAMP).astype(np.float32)
    return np.asarray(1 / (1 + np.exp(np.float32(-WIN_SLOPE) * centipawns)))

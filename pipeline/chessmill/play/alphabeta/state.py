"""What the search remembers while it runs, and the scale of its scores.

It is all in one NumPy record, `STATE`, because compiled code passes a record as a single pointer. A *ply* is a node's
distance from the root, and indexes the line that is being searched. Scores are in centipawns for the side to move.
"""

from typing import Any, TypeAlias

import numpy as np

from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import MAX_MOVES
from chessmill.board.moves import CODES
from chessmill.board.position import KING, POSITION_SIZE

Record: TypeAlias = Any  # one element of a structured array; compiled code reads its fields as attributes

ZERO: Any = np.int64(0)  # for an argument: numba compiles a function once more for each plain number that it is given

MAX_PLY = 128
FIFTY_MOVES = 100  # in plies

DRAW = 0
MATE = 32_000  # mating at ply P scores `MATE - P`, and being mated there `P - MATE`
MATE_BOUND = 31_000  # every score beyond this is a mate
INFINITE = MATE + 1
NO_SCORE = -INFINITE

# An *arrival* numbers a move by its colour, its kind of piece and its target square. A pass has the kind `EMPTY`.
ARRIVALS = 2 * (KING + 1) * 64
PASS = 0
QUIETS_REMEMBERED = 32
CORRECTION_KEYS = 3
CORRECTION_BITS = 14

FRAME = np.dtype(
    [
        ("in_check", "?"),
        ("last_arrival", "i8"),  # of the opponent's move that led here
        ("own_arrival", "i8"),  # of the move before that
        ("expects_cutoff", "?"),  # whether the parent expects some move here to reach beta
        ("excluded", "i8"),  # a move to leave out, while the search asks whether any other is nearly as good
        # What the transposition table knows about the position.
        ("table_move", "i8"),
        ("table_score", "i8"),
        ("table_depth", "i8"),
        ("table_bound", "i8"),
        # What the position seems to be worth before any move is searched.
        ("evaluation", "i8"),  # `NO_SCORE` in check
        ("correction_slots", "i8", (CORRECTION_KEYS,)),
        ("corrected", "i8"),  # the evaluation with its `correction`, faded by the fifty-move counter
        ("estimate", "i8"),  # that, or the table's score if it is known to be nearer the truth
        ("improving", "?"),  # whether `corrected` is higher than at this side's previous turn
        # The search of this node so far.
        ("depth", "i8"),
        ("alpha", "i8"),
        ("beta", "i8"),
        ("is_principal", "?"),  # whether an exact score is wanted, and not only whether it reaches beta
        ("searched", "i8"),  # how many moves
        ("best_score", "i8"),
        ("line_length", "i8"),
        ("line", "u2", (MAX_PLY,)),  # the principal variation; empty until a move raises alpha
        # The moves that `ordering` has yet to hand out.
        ("stage", "i8"),
        ("skips_quiets", "?"),
        ("rank", "i8"),  # of the move that it handed out last
        ("killer", "i8"),  # the last quiet move that caused a cutoff at this ply
        ("failed_count", "i8"),
        ("failed", "i8", (QUIETS_REMEMBERED,)),  # quiet moves that caused no cutoff
        ("waiting_count", "i8"),
        ("waiting", "i8", (2 * MAX_MOVES,)),  # there is room for moves that leave the king in check
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("nodes", "i8"),  # the moves made so far
        ("node_limit", "i8"),  # another thread stops the search by setting this to 0
        ("least_nodes", "i8"),  # the limit does not apply before this many
        ("stopped", "?"),
        ("pruning", "i8"),  # the techniques in use, as bits; see `pruning`
        ("first_move", "i8"),  # the move to try first at the root
        ("is_allowed", "u1", (CODES,)),  # at the root, by move
        ("frames", FRAME, (MAX_PLY + 1,)),
        ("positions", "i8", (MAX_PLY + 1, POSITION_SIZE)),
        ("keys", "i8", (FIFTY_MOVES + MAX_PLY + 1,)),  # hashes of the game's last positions, and then of each ply
        ("history", "i2", (2, 64 * 64)),  # how well a quiet move has done, by colour and its two squares
        ("continuations", "i2", (ARRIVALS, ARRIVALS)),  # the same, by an earlier move's arrival and its own
        ("corrections", "i2", (CORRECTION_KEYS, 1 << CORRECTION_BITS, 2)),  # by key, slot and side to move
    ],
    align=True,
)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Like `np.zeros`, but the array starts on a cache line, so that no vector or table entry straddles two."""
    cache_line = 64
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + cache_line, np.uint8)
    start = -memory.ctypes.data % cache_line
    aligned: Array = memory[start : start + size].view(dtype).reshape(shape)
    return aligned


@leaf
def must_stop(state: Record) -> bool:
    """Check the node limit. Once it is reached, every node returns at once, with a score that must not be used."""
    state.stopped = state.nodes >= max(state.node_limit, state.least_nodes)
    return bool(state.stopped)

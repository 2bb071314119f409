"""The transposition table, which remembers what was found in a position in case the search reaches it again."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chessmill.board.hashing import mix
from chessmill.board.jit import Array, leaf
from chessmill.board.moves import NO_MOVE
from chessmill.board.position import HALFMOVES, PAWN
from chessmill.play.alphabeta.state import FIFTY_MOVES, MATE_BOUND, NO_SCORE, Record, aligned_zeros

# What a stored score says about the true one, as bits.
UNKNOWN, AT_LEAST, AT_MOST, EXACT = range(4)
ENTRY = np.dtype(
    [("key", "i8"), ("move", "u2"), ("score", "i2"), ("evaluation", "i2"), ("depth", "u1"), ("bound", "u1")], align=True
)
_DEPTH_KEPT = 4  # a position's entry is not replaced by a bound from a search that is this much shallower
_FIELD_SALTS = np.random.SeedSequence(0).generate_state(HALFMOVES, np.uint64)


def new_table(megabytes: int) -> Array:
    """The largest empty table that fits. Its length is a power of two, so a key's low bits are its index."""
    entries = (megabytes << 20) // ENTRY.itemsize
    return aligned_zeros((1 << entries.bit_length() - 1,), ENTRY)


def _prefetch(_context: Any, table: Any, key: Any) -> Any:
    """Ask the CPU to start loading a key's entry, which is rarely in its cache, while it does other work."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        entries = context.make_array(table)(context, builder, arguments[0])
        index = builder.and_(arguments[1], builder.sub(entries.nitems, cgutils.intp_t(1)))
        address = builder.bitcast(builder.gep(entries.data, [index]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        to_read, every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, every_cache, as_data])

    return types.void(table, types.int64), generate


prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))


@leaf
def position_key(position: Array) -> int:
    """Hash all but the move counters. Unlike `position_hash` it mixes each field apart, which a CPU does at once."""
    key = np.uint64(0)
    for field in range(PAWN, HALFMOVES):
        key ^= mix(_FIELD_SALTS[field], position[field])
    return int(np.int64(key))


@leaf
def _further(score: int, plies: int) -> int:
    """Move a mate further away. The search counts its distance from the root, and the table from the position."""
    if abs(score) < MATE_BOUND:
        return score
    return score - plies if score > 0 else score + plies


@leaf
def look_up(state: Record, table: Array, ply: int) -> None:
    """Copy what the table knows about the position at `ply` into its frame."""
    frame = state.frames[ply]
    key = state.keys[FIFTY_MOVES + ply]
    entry = table[key & len(table) - 1]
    if entry.key == key:
        frame.table_move = entry.move
        frame.table_score = _further(int(np.int64(entry.score)), ply)
        frame.table_depth = entry.depth
        frame.table_bound = entry.bound
        frame.evaluation = entry.evaluation
    else:
        frame.table_move = NO_MOVE
        frame.table_bound = UNKNOWN
        frame.evaluation = NO_SCORE


@leaf
def table_decides(frame: Record, threshold: int) -> bool:
    """Whether the table's bound shows on which side of `threshold` the true score lies."""
    return bool(frame.table_bound & (AT_LEAST if frame.table_score >= threshold else AT_MOST))


@leaf
def store(state: Record, table: Array, ply: int) -> None:
    """Save the result of the finished search of the position at `ply`."""
    frame = state.frames[ply]
    key = state.keys[FIFTY_MOVES + ply]
    entry = table[key & len(table) - 1]
    bound = EXACT if frame.line_length else AT_MOST
    if frame.best_score >= frame.beta:
        bound = AT_LEAST
    if entry.key == key and bound != EXACT and entry.depth >= frame.depth + _DEPTH_KEPT:
        return
    entry.key = key
    entry.move = frame.line[0] if frame.line_length else frame.table_move
    entry.score = _further(frame.best_score, -ply)
    entry.evaluation = frame.evaluation
    entry.depth = frame.depth
    entry.bound = bound

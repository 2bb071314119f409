"""The guesses that let the search skip moves, or search them less deeply.

Each can be wrong; docs/results/nnue.md says how to measure what it gains. `state.pruning` has a bit for each, so that
it can be tested alone. Margins are in centipawns.
"""

import numpy as np

from chessmill.board.jit import leaf
from chessmill.board.position import KING, PAWN, SIDE, TURN
from chessmill.play.alphabeta.exchange import loses_more_than
from chessmill.play.alphabeta.ordering import KILLER_RANK, LOSING_RANK, WINNING_RANK
from chessmill.play.alphabeta.state import MATE_BOUND, PASS, Record

_LOSING_CAPTURES = 1 << 0
_REVERSE_FUTILITY = 1 << 1
_LATE_MOVE_REDUCTIONS = 1 << 2
_NULL_MOVE = 1 << 3
_LATE_MOVE_PRUNING = 1 << 4
_FUTILITY = 1 << 5
_STATIC_EXCHANGE = 1 << 6
TECHNIQUES = {
    "losing_captures": _LOSING_CAPTURES,
    "reverse_futility": _REVERSE_FUTILITY,
    "late_move_reductions": _LATE_MOVE_REDUCTIONS,
    "null_move": _NULL_MOVE,
    "late_move_pruning": _LATE_MOVE_PRUNING,
    "futility": _FUTILITY,
    "static_exchange": _STATIC_EXCHANGE,
}

_SHALLOW_DEPTH = 7  # nothing is pruned by a margin or a count at a greater depth
_REVERSE_FUTILITY_MARGIN = 80  # for each ply of depth, as are the next two
_FUTILITY_MARGIN = 90
_EXCHANGE_MARGIN = 70
_EARLY_MOVES = 3  # at depth D, this many moves plus D squared are searched before any is pruned for being late

_NULL_MOVE_DEPTH = 2  # the least
_NULL_MOVE_REDUCTION = 3  # the least; it grows by a ply for every three of depth, and with the lead over beta
NULL_MOVE_CHECKED_DEPTH = 10  # from here on, a good pass only reduces the node, so a zugzwang shows in the end
_LEAD_PER_PLY = 200
_MOST_PLIES_FOR_LEAD = 3

_UNREDUCED_MOVES = 2
_HISTORY_PER_PLY = 8_192
_TABULATED = 64
_LOGARITHMS = np.log(np.arange(_TABULATED).clip(1))
_REDUCTIONS = (0.8 + np.outer(_LOGARITHMS, _LOGARITHMS) / 2.3).astype(np.int8)  # by depth and moves searched


@leaf
def ends_quiescence(state: Record, frame: Record) -> bool:
    """Whether the quiescence search can end, because only moves that lose material are left."""
    is_mated_so_far = frame.best_score <= -MATE_BOUND
    return bool(state.pruning & _LOSING_CAPTURES and frame.rank <= LOSING_RANK and not is_mated_so_far)


@leaf
def _may_cut_early(frame: Record) -> bool:
    return not frame.is_principal and not frame.in_check and max(abs(frame.beta), frame.estimate) < MATE_BOUND


@leaf
def is_far_ahead(state: Record, frame: Record) -> bool:
    """Reverse futility pruning: whether the estimate is too far above beta for a shallow search to bring it down."""
    if not state.pruning & _REVERSE_FUTILITY or frame.depth > _SHALLOW_DEPTH or not _may_cut_early(frame):
        return False
    return bool(frame.estimate - _REVERSE_FUTILITY_MARGIN * (frame.depth - frame.improving) >= frame.beta)


@leaf
def null_move_reduction(state: Record, ply: int) -> int:
    """How much less deeply to search a pass, or 0 if none should be tried.

    A side that reaches beta even by passing would do so with a move too, unless every move does harm. That is common
    only when it has nothing but pawns.
    """
    frame = state.frames[ply]
    position = state.positions[ply]
    if not state.pruning & _NULL_MOVE or frame.depth < _NULL_MOVE_DEPTH or not _may_cut_early(frame):
        return 0
    lead = frame.estimate - frame.beta
    pieces = position[SIDE + position[TURN]] & ~position[PAWN] & ~position[KING]
    if lead < 0 or not pieces or frame.last_arrival == PASS:
        return 0
    return int(_NULL_MOVE_REDUCTION + frame.depth // 3 + min(lead // _LEAD_PER_PLY, _MOST_PLIES_FOR_LEAD))


@leaf
def _may_prune_moves(frame: Record, ply: int) -> bool:
    """Moves are pruned only near the leaves, and only once some move is known not to be mated."""
    return bool(ply and frame.depth <= _SHALLOW_DEPTH and frame.best_score > -MATE_BOUND)


@leaf
def prunes_quiets(state: Record, ply: int) -> bool:
    """Whether to give up on the remaining quiet moves, as many have failed or the estimate is far below alpha."""
    frame = state.frames[ply]
    if frame.skips_quiets or frame.in_check or not _may_prune_moves(frame, ply):
        return False
    is_late = frame.searched >= (_EARLY_MOVES + frame.depth * frame.depth) >> (not frame.improving)
    is_futile = frame.estimate + _FUTILITY_MARGIN * (frame.depth + 1) <= frame.alpha
    return bool((state.pruning & _LATE_MOVE_PRUNING and is_late) or (state.pruning & _FUTILITY and is_futile))


@leaf
def prunes_move(state: Record, ply: int, move: int) -> bool:
    """Whether the move that was just handed out loses more material than a shallow search could win back."""
    frame = state.frames[ply]
    if not state.pruning & _STATIC_EXCHANGE or frame.rank >= WINNING_RANK or not _may_prune_moves(frame, ply):
        return False
    return loses_more_than(state.positions[ply], move, _EXCHANGE_MARGIN * frame.depth)


@leaf
def late_move_reduction(state: Record, ply: int) -> int:
    """How much less deeply to search the move that was just made. It is searched again if it does well."""
    frame = state.frames[ply]
    if not state.pruning & _LATE_MOVE_REDUCTIONS or frame.searched < _UNREDUCED_MOVES or frame.rank >= WINNING_RANK:
        return 0
    plies = _REDUCTIONS[min(frame.depth, _TABULATED - 1), min(frame.searched, _TABULATED - 1)]
    plies += int(not frame.improving) - int(frame.is_principal)
    if frame.rank == KILLER_RANK:
        plies -= 1
    elif frame.rank > LOSING_RANK:
        plies -= int(frame.rank / _HISTORY_PER_PLY)
    return int(max(0, min(plies, frame.depth - 2)))

"""The guesses that let the search skip moves, or search them less or more deeply.

Each can be wrong, and docs/results/nnue.md has what it gains in games. `state.pruning` has a bit for each, so that
it can be tested alone. Margins are in centipawns.
"""

import numpy as np

from chessmill.board.jit import leaf
from chessmill.board.position import KING, PAWN, SIDE, TURN, unpack_move
from chessmill.play.alphabeta.endings import WON_ENDING
from chessmill.play.alphabeta.exchange import loses_more_than
from chessmill.play.alphabeta.ordering import KILLER_RANK, LOSING_RANK, WINNING_RANK
from chessmill.play.alphabeta.state import MATE_BOUND, NO_SCORE, PASS, ZERO, Record
from chessmill.play.alphabeta.table import AT_LEAST

_LOSING_CAPTURES = 1 << 0
_REVERSE_FUTILITY = 1 << 1
_LATE_MOVE_REDUCTIONS = 1 << 2
_NULL_MOVE = 1 << 3
_LATE_MOVE_PRUNING = 1 << 4
_FUTILITY = 1 << 5
_STATIC_EXCHANGE = 1 << 6
CORRECTION = 1 << 7
_SINGULAR_EXTENSION = 1 << 8
TECHNIQUES = {
    "losing_captures": _LOSING_CAPTURES,
    "reverse_futility": _REVERSE_FUTILITY,
    "late_move_reductions": _LATE_MOVE_REDUCTIONS,
    "null_move": _NULL_MOVE,
    "late_move_pruning": _LATE_MOVE_PRUNING,
    "futility": _FUTILITY,
    "static_exchange": _STATIC_EXCHANGE,
    "correction": CORRECTION,
    "singular_extension": _SINGULAR_EXTENSION,
}

_SHALLOW_DEPTH = 7  # nothing is pruned by a margin or a count at a greater depth
_REVERSE_FUTILITY_MARGIN = 80  # for each ply of depth, as are the next two
_FUTILITY_MARGIN = 90
_EXCHANGE_MARGIN = 70
_HISTORY_MARGIN = 3_000  # a quiet move is pruned if its history is this far below 0 for each ply of depth
_CAPTURE_MARGIN = 80  # the most that an even exchange is expected to gain
_EARLY_MOVES = 3  # at depth D, this many moves plus D squared are searched before any is pruned for being late

_NULL_MOVE_DEPTH = 2  # the least
_NULL_MOVE_REDUCTION = 3  # the least; it grows by a ply for every three of depth, and with the lead over beta
NULL_MOVE_CHECKED_DEPTH = 10  # from here on, a good pass only reduces the node, so a zugzwang shows in the end
_LEAD_PER_PLY = 200
_MOST_PLIES_FOR_LEAD = 3

_SINGULAR_DEPTH = 6  # the least
_SINGULAR_TABLE_PLIES = 3  # the table's score may come from a search that was so much shallower
_SINGULAR_MARGIN = 2  # for each ply of depth

_UNREDUCED_MOVES = 2
_UNKNOWN_NODE_DEPTH = 4  # from here on, a node for which the table has no move is searched a ply less deeply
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
def is_futile_capture(state: Record, ply: int, move: int) -> bool:
    """Whether the quiescence search can skip a capture, as it wins no material and the estimate is far below alpha."""
    frame = state.frames[ply]
    if not state.pruning & _FUTILITY or frame.in_check or frame.estimate + _CAPTURE_MARGIN > frame.alpha:
        return False
    return not unpack_move(move)[2] and loses_more_than(state.positions[ply], move, ZERO - 1)


@leaf
def _may_cut_early(frame: Record) -> bool:
    is_ordinary = not (frame.is_principal or frame.in_check or frame.excluded)
    return is_ordinary and max(abs(frame.beta), frame.estimate) < MATE_BOUND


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
def singular_threshold(state: Record, ply: int) -> int:
    """The score that another move must reach for the table's move not to be singular, or `NO_SCORE` for no test.

    A singular move is the only good one, so the node's score depends on it, and it is searched a ply deeper.
    """
    frame = state.frames[ply]
    if not state.pruning & _SINGULAR_EXTENSION or frame.depth < _SINGULAR_DEPTH or frame.excluded:
        return NO_SCORE
    is_known = frame.table_bound & AT_LEAST and frame.table_depth >= frame.depth - _SINGULAR_TABLE_PLIES
    is_overextended = ply >= 2 * state.frames[0].depth
    if not (ply and frame.table_move and is_known) or is_overextended or abs(frame.table_score) >= WON_ENDING:
        return NO_SCORE
    return int(frame.table_score - _SINGULAR_MARGIN * frame.depth)


@leaf
def unknown_node_reduction(state: Record, frame: Record) -> int:
    """1 for a node that the last depth never reached. Its moves are badly ordered, and it is unlikely to matter."""
    is_unknown = not frame.table_move and (frame.is_principal or frame.expects_cutoff)
    return int(state.pruning & _LATE_MOVE_REDUCTIONS != 0 and frame.depth >= _UNKNOWN_NODE_DEPTH and is_unknown)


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
    """Whether the move that was just handed out has mostly failed, or loses more than a shallow search wins back."""
    frame = state.frames[ply]
    if frame.rank >= WINNING_RANK or not _may_prune_moves(frame, ply):
        return False
    if state.pruning & _LATE_MOVE_PRUNING and LOSING_RANK < frame.rank < -_HISTORY_MARGIN * frame.depth:
        return True
    allowance = _EXCHANGE_MARGIN * frame.depth
    return state.pruning & _STATIC_EXCHANGE != 0 and loses_more_than(state.positions[ply], move, allowance)


@leaf
def late_move_reduction(state: Record, ply: int) -> int:
    """How much less deeply to search the move that was just made. It is searched again if it does well."""
    frame = state.frames[ply]
    if not state.pruning & _LATE_MOVE_REDUCTIONS or frame.searched < _UNREDUCED_MOVES or frame.rank >= WINNING_RANK:
        return 0
    plies = _REDUCTIONS[min(frame.depth, _TABULATED - 1), min(frame.searched, _TABULATED - 1)]
    plies += int(not frame.improving) + int(frame.expects_cutoff) - int(frame.is_principal)
    if frame.rank == KILLER_RANK:
        plies -= 1
    elif frame.rank > LOSING_RANK:
        plies -= int(frame.rank / _HISTORY_PER_PLY)
    return int(max(0, min(plies, frame.depth - 2)))

"""The recursion: a principal variation search, and at its leaves a quiescence search.

Both return the exact score if it lies between `alpha` and `beta`, and otherwise a bound on it. Neither may pass a
literal number to itself: numba would compile a second version, which the next process cannot load from the cache.
"""

from chessmill.board.jit import Array, leaf
from chessmill.board.position import (
    EN_PASSANT,
    HALFMOVES,
    NO_SQUARE,
    TURN,
    checkers,
    copy_position,
    kind_at,
    push,
    unpack_move,
)
from chessmill.play.alphabeta.accumulators import Network, accumulate, network_score
from chessmill.play.alphabeta.correction import correction, learn_correction
from chessmill.play.alphabeta.endings import WON_ENDING, bare_king_score, is_drawn
from chessmill.play.alphabeta.ordering import arrival, learn_from, next_move, skip_quiets, start_moves
from chessmill.play.alphabeta.pruning import (
    CORRECTION,
    NULL_MOVE_CHECKED_DEPTH,
    ends_quiescence,
    is_far_ahead,
    is_futile_capture,
    late_move_reduction,
    null_move_reduction,
    prunes_move,
    prunes_quiets,
    singular_threshold,
    unknown_node_reduction,
)
from chessmill.play.alphabeta.state import (
    DRAW,
    FIFTY_MOVES,
    MATE,
    MATE_BOUND,
    MAX_PLY,
    NO_SCORE,
    PASS,
    ZERO,
    Record,
    must_stop,
)
from chessmill.play.alphabeta.table import look_up, position_key, prefetch, store, table_decides

# Scores fade as the fifty-move rule nears, which makes the better side seek progress. They would be 0 at this count.
_FADE_PLIES = 2 * FIFTY_MOVES
_TRUSTED_HALFMOVES = FIFTY_MOVES - 10  # the table's scores ignore the count, so beyond this they are not used


@leaf
def enter(state: Record, network: Network, table: Array, ply: int) -> None:
    """Compute the key, the checks and the accumulators of the position that has been put at `ply`."""
    position = state.positions[ply]
    key = position_key(position)
    prefetch(table, key)
    state.keys[FIFTY_MOVES + ply] = key
    state.frames[ply].in_check = checkers(position) != 0
    accumulate(network, ply, state.positions[max(ply - 1, 0)], position)


@leaf
def place_child(state: Record, ply: int, move: int) -> None:
    """Put the position after a move at the next ply. The move 0 passes."""
    child = state.frames[ply + 1]
    position = state.positions[ply + 1]
    copy_position(state.positions[ply], position)
    child.own_arrival = state.frames[ply].last_arrival
    if move:
        origin, target, _ = unpack_move(move)
        child.last_arrival = arrival(position[TURN], kind_at(position, origin), target)
        push(position, move)
        state.nodes += 1
    else:
        child.last_arrival = PASS
        position[TURN] = 1 - position[TURN]
        position[EN_PASSANT] = NO_SQUARE
        position[HALFMOVES] = 0  # a line with a pass in it is no repetition


@leaf
def _open_node(state: Record, table: Array, ply: int, depth: int, alpha: int, beta: int) -> bool:
    """Start a node's frame. Returns whether its score is known without a search, and is in `best_score`."""
    frame = state.frames[ply]
    frame.depth = max(depth, 0)
    frame.is_principal = beta - alpha > 1
    frame.searched = 0
    frame.line_length = 0
    frame.best_score = DRAW
    if ply and (must_stop(state) or ply == MAX_PLY or is_drawn(state, ply)):
        return True
    # No line from here can be worse than being mated now, or better than mating with the next move.
    frame.alpha = max(alpha, ply - MATE - 1)
    frame.beta = min(beta, MATE - ply)
    if frame.alpha >= frame.beta:
        frame.best_score = frame.alpha
        return True
    look_up(state, table, ply)
    is_trusted = frame.table_depth >= frame.depth and state.positions[ply, HALFMOVES] <= _TRUSTED_HALFMOVES
    if not (frame.is_principal or frame.excluded) and is_trusted and table_decides(frame, beta):
        frame.best_score = frame.table_score
        return True
    if not ply:
        frame.table_move = state.first_move
    frame.best_score = ply - MATE
    start_moves(frame)
    return False


@leaf
def _estimate(state: Record, network: Network, ply: int) -> None:
    """Evaluate the position, unless the table had its evaluation, and set the frame's fields that follow from it."""
    frame = state.frames[ply]
    position = state.positions[ply]
    if frame.in_check:
        frame.evaluation = frame.corrected = frame.estimate = NO_SCORE
        frame.improving = False
        return
    if frame.evaluation == NO_SCORE:
        frame.evaluation = bare_king_score(position)
    if frame.evaluation == NO_SCORE:
        frame.evaluation = max(1 - WON_ENDING, min(network_score(network, ply, position), WON_ENDING - 1))
    frame.corrected = frame.evaluation
    if abs(frame.evaluation) < WON_ENDING:
        frame.corrected = int(frame.evaluation * max(_FADE_PLIES - position[HALFMOVES], 0) / _FADE_PLIES)
        if state.pruning & CORRECTION:
            frame.corrected += correction(state, ply)
    frame.improving = ply < 2 or frame.corrected > state.frames[ply - 2].corrected
    frame.estimate = frame.corrected
    if abs(frame.table_score) < MATE_BOUND and table_decides(frame, frame.estimate):
        frame.estimate = frame.table_score


@leaf
def _note_score(state: Record, ply: int, move: int, score: int) -> None:
    """Record a move's score. If it raises alpha, the move and its child's line become this node's line."""
    frame = state.frames[ply]
    child = state.frames[ply + 1]
    frame.searched += 1
    frame.best_score = max(frame.best_score, score)
    if score > frame.alpha:
        frame.alpha = score
        frame.line[0] = move
        for index in range(child.line_length):
            frame.line[index + 1] = child.line[index]
        frame.line_length = child.line_length + 1


@leaf
def quiesce(state: Record, network: Network, table: Array, ply: int, depth: int, alpha: int, beta: int) -> int:
    """Search only captures, promotions and escapes from check, so that no position is judged in mid-exchange.

    `depth` is 0 or less.
    """
    frame = state.frames[ply]
    if _open_node(state, table, ply, depth, alpha, beta):
        return int(frame.best_score)
    _estimate(state, network, ply)
    if not frame.in_check:  # the side to move need not capture
        frame.best_score = frame.estimate
        frame.alpha = max(frame.alpha, frame.estimate)
    while frame.alpha < frame.beta:
        if frame.best_score > -MATE_BOUND:
            skip_quiets(frame)
        move = next_move(state, ply)
        if not move or ends_quiescence(state, frame):
            break
        if is_futile_capture(state, ply, move):
            continue
        place_child(state, ply, move)
        enter(state, network, table, ply + 1)
        score = -quiesce(state, network, table, ply + 1, depth, -frame.beta, -frame.alpha)
        if state.stopped:
            return DRAW
        _note_score(state, ply, move, score)
    store(state, table, ply)
    return int(frame.best_score)


@leaf
def search(state: Record, network: Network, table: Array, ply: int, depth: int, alpha: int, beta: int) -> int:
    """Search the position at `ply`, which `enter` has seen, `depth` plies deep. Its frame gets the best line."""
    frame = state.frames[ply]
    if frame.in_check and ply and not frame.excluded:  # a check is forcing, so its answer does not use up any depth
        depth += 1
    if depth <= 0:
        return quiesce(state, network, table, ply, depth, alpha, beta)
    if _open_node(state, table, ply, depth, alpha, beta):
        return int(frame.best_score)
    _estimate(state, network, ply)
    if is_far_ahead(state, frame):
        return int(frame.estimate)
    child = state.frames[ply + 1]
    reduction = null_move_reduction(state, ply)
    if reduction:
        place_child(state, ply, ZERO)
        enter(state, network, table, ply + 1)
        child.expects_cutoff = not frame.expects_cutoff
        score = -search(state, network, table, ply + 1, depth - 1 - reduction, -beta, 1 - beta)
        if state.stopped or (score >= beta and depth < NULL_MOVE_CHECKED_DEPTH):
            return score if score < MATE_BOUND else beta  # a mate after a pass proves nothing
        if score >= beta:
            depth = frame.depth = max(depth - reduction, 1)
    depth = frame.depth = depth - unknown_node_reduction(state, frame)

    singular_move = ZERO
    threshold = singular_threshold(state, ply)
    if threshold != NO_SCORE:
        frame.excluded = move = frame.table_move
        score = search(state, network, table, ply, (depth - 1) // 2, threshold - 1, threshold)
        frame.excluded = ZERO
        if score < threshold:
            singular_move = move
        elif threshold >= beta:  # a second move reaches beta too
            return threshold
        if _open_node(state, table, ply, depth, alpha, beta):  # that search has used this frame
            return int(frame.best_score)
        _estimate(state, network, ply)

    while frame.alpha < frame.beta:
        if prunes_quiets(state, ply):
            skip_quiets(frame)
        move = next_move(state, ply)
        if not move:
            break
        if move == frame.excluded or prunes_move(state, ply, move) or not (ply or state.is_allowed[move]):
            continue
        place_child(state, ply, move)
        enter(state, network, table, ply + 1)
        alpha = frame.alpha
        score = alpha + 1
        remaining = depth - 1 + (move == singular_move)
        # After the first move, a narrow window shows cheaply that a move is no better. One that is gets a full search.
        reduction = late_move_reduction(state, ply)
        if reduction:
            child.expects_cutoff = True
            score = -search(state, network, table, ply + 1, remaining - reduction, -alpha - 1, -alpha)
        if score > alpha and (frame.searched or not frame.is_principal):
            child.expects_cutoff = not frame.expects_cutoff
            score = -search(state, network, table, ply + 1, remaining, -alpha - 1, -alpha)
        if score > alpha and frame.is_principal:
            child.expects_cutoff = False
            score = -search(state, network, table, ply + 1, remaining, -frame.beta, -alpha)
        if state.stopped:
            return DRAW
        _note_score(state, ply, move, score)
        learn_from(state, ply, move)

    if frame.excluded:  # the score is not the position's, so nothing is learned from it
        return int(frame.best_score)
    if not frame.searched and not frame.in_check:
        return DRAW  # stalemate
    if state.pruning & CORRECTION:
        learn_correction(state, ply)
    if ply:  # the root may have been kept from some moves
        store(state, table, ply)
    return int(frame.best_score)

"""Handing out a node's legal moves one at a time, the most promising first.

The order is the table's move, captures that lose no material, the killer, the other quiet moves by their history, and
last the losing captures and underpromotions. Most nodes end after a move or two, so moves are listed in stages, and
checked for legality only when their turn comes.
"""

from chessmill.board.bits import BACK_RANKS, WHITE, lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import castling_move, is_legal, reachable
from chessmill.board.moves import NO_MOVE
from chessmill.board.position import (
    EMPTY,
    EN_PASSANT,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    QUEEN,
    SIDE,
    TURN,
    is_promotion_square,
    keeps_king_safe,
    kind_at,
    pack_move,
    unpack_move,
)
from chessmill.play.alphabeta.exchange import captured_kind, is_quiet, loses_more_than
from chessmill.play.alphabeta.state import ZERO, Record

_TRY_TABLE_MOVE, _LIST_NOISY, _TRY_KILLER, _LIST_QUIETS, _ALL_LISTED = range(
    5
)  # a frame's stages, by what it does next

# A move's rank is its band plus a smaller number. Quiet moves have the band 0, and their history as that number.
_BAND = 1 << 18
_TABLE_RANK = 3 * _BAND
WINNING_RANK = 2 * _BAND
KILLER_RANK = _BAND
LOSING_RANK = -_BAND  # this and below
_LOSING_BAND = -2 * _BAND
# A waiting move is stored as its rank above its code, so the largest number is the next move.
_FIELD_BITS = 16
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_END_OF_LIST = -3 * _BAND << _FIELD_BITS | NO_MOVE

_MAX_HISTORY = 16_384
_BONUS_PER_PLY = 300
_MAX_BONUS = 2_400


@leaf
def arrival(colour: int, kind: int, target: int) -> int:
    """Number a move by the piece that makes it and where that lands."""
    return (colour * (KING + 1) + kind) * 64 + target


@leaf
def _add(frame: Record, move: int, rank: int) -> None:
    frame.waiting[frame.waiting_count] = rank << _FIELD_BITS | move
    frame.waiting_count += 1


@leaf
def _noisy_squares(position: Array, kind: int) -> int:
    """The squares on which a piece of this kind would capture or promote."""
    squares = position[SIDE + 1 - position[TURN]]
    if kind == PAWN:
        squares |= BACK_RANKS
        if position[EN_PASSANT] != NO_SQUARE:
            squares |= 1 << position[EN_PASSANT]
    return int(squares)


@leaf
def _near_pawns(squares: int, colour: int) -> int:
    """Every square from which a pawn could capture or promote on one of `squares`, and a few more."""
    beside = squares << 1 | squares >> 1 | squares & BACK_RANKS
    return beside >> 8 if colour == WHITE else beside << 8


@leaf
def _list_noisy(frame: Record, position: Array) -> None:
    """Rank captures by the most valuable victim, and then by the least valuable attacker."""
    for kind in range(PAWN, KING + 1):
        noisy_squares = _noisy_squares(position, kind)
        pieces = position[kind] & position[SIDE + position[TURN]]
        if kind == PAWN:
            pieces &= _near_pawns(noisy_squares, position[TURN])
        while pieces:
            origin = lowest_square(pieces)
            pieces &= pieces - 1
            targets = reachable(position, kind, origin) & noisy_squares
            while targets:
                target = lowest_square(targets)
                targets &= targets - 1
                move = pack_move(origin, target, EMPTY)
                gain = KING * (captured_kind(position, move) + 1) - kind
                if kind == PAWN and is_promotion_square(target):
                    for promotion in range(KNIGHT, QUEEN + 1):
                        band = WINNING_RANK if promotion == QUEEN else _LOSING_BAND
                        _add(frame, pack_move(origin, target, promotion), band + gain + KING * promotion)
                else:
                    _add(frame, move, WINNING_RANK + gain)


@leaf
def _list_quiets(state: Record, frame: Record, position: Array) -> None:
    mover = position[TURN]
    for kind in range(PAWN, KING + 1):
        quiet_squares = ~_noisy_squares(position, kind)
        pieces = position[kind] & position[SIDE + mover]
        while pieces:
            origin = lowest_square(pieces)
            pieces &= pieces - 1
            targets = reachable(position, kind, origin) & quiet_squares
            for wing in range(2 if kind == KING else 0):
                castling = castling_move(position, wing == 0)
                if castling:
                    targets |= 1 << unpack_move(castling)[1]
            while targets:
                target = lowest_square(targets)
                targets &= targets - 1
                move = pack_move(origin, target, EMPTY)
                own = arrival(mover, kind, target)
                history = state.history[mover, move] + state.continuations[frame.last_arrival, own]
                history += state.continuations[frame.own_arrival, own]
                if move != frame.killer:
                    _add(frame, move, history)


@leaf
def _best_waiting(frame: Record) -> int:
    """The index of the waiting move with the highest rank. Carrying it in the low bits spares the loop a branch."""
    highest = _END_OF_LIST << _FIELD_BITS
    for index in range(frame.waiting_count):
        highest = max(highest, frame.waiting[index] << _FIELD_BITS | index)
    return highest & _FIELD_MASK


@leaf
def start_moves(frame: Record) -> None:
    """Prepare a frame, whose `table_move` is set, for `next_move`."""
    frame.stage = _TRY_TABLE_MOVE
    frame.skips_quiets = False
    frame.failed_count = 0
    frame.waiting[0] = _END_OF_LIST
    frame.waiting_count = 1


@leaf
def skip_quiets(frame: Record) -> None:
    """Hand out no more quiet moves at this node."""
    frame.skips_quiets = True
    for index in range(frame.waiting_count - 1, 0, -1):
        if LOSING_RANK < frame.waiting[index] >> _FIELD_BITS < KILLER_RANK:
            frame.waiting_count -= 1
            frame.waiting[index] = frame.waiting[frame.waiting_count]


@leaf
def next_move(state: Record, ply: int) -> int:
    """The next legal move, whose rank is left in the frame, or `NO_MOVE` when there are no more."""
    frame = state.frames[ply]
    position = state.positions[ply]
    if frame.stage == _TRY_TABLE_MOVE:
        frame.stage = _LIST_NOISY
        frame.rank = _TABLE_RANK
        move = frame.table_move
        # The move may be that of another position with the same key.
        if move and not (frame.skips_quiets and is_quiet(position, move)) and is_legal(position, move):
            return int(move)
    if frame.stage == _LIST_NOISY:
        frame.stage = _TRY_KILLER
        _list_noisy(frame, position)
    while True:
        index = _best_waiting(frame)
        move = frame.waiting[index] & _FIELD_MASK
        frame.rank = frame.waiting[index] >> _FIELD_BITS
        wants_quiets = frame.rank < WINNING_RANK and not frame.skips_quiets
        if wants_quiets and frame.stage == _TRY_KILLER:
            frame.stage = _LIST_QUIETS
            frame.rank = KILLER_RANK
            if (
                frame.killer != frame.table_move
                and is_quiet(position, frame.killer)
                and is_legal(position, frame.killer)
            ):
                return int(frame.killer)
        elif wants_quiets and frame.stage == _LIST_QUIETS:
            frame.stage = _ALL_LISTED
            _list_quiets(state, frame, position)
        elif move == NO_MOVE:
            return NO_MOVE
        elif frame.rank >= WINNING_RANK and loses_more_than(position, move, ZERO):
            frame.waiting[index] += _LOSING_BAND - WINNING_RANK << _FIELD_BITS
        else:
            frame.waiting_count -= 1
            frame.waiting[index] = frame.waiting[frame.waiting_count]
            origin, target, _ = unpack_move(move)
            if move != frame.table_move and keeps_king_safe(position, origin, target):
                return int(move)


@leaf
def _nudge(history: Array, index: int, bonus: int) -> None:
    """Add a bonus or a penalty. It counts for less as the total nears its limit, so recent results matter most."""
    history[index] += bonus - history[index] * abs(bonus) // _MAX_HISTORY


@leaf
def _reward(state: Record, frame: Record, position: Array, move: int, bonus: int) -> None:
    origin, target, _ = unpack_move(move)
    own = arrival(position[TURN], kind_at(position, origin), target)
    _nudge(state.history[position[TURN]], move, bonus)
    _nudge(state.continuations[frame.last_arrival], own, bonus)
    _nudge(state.continuations[frame.own_arrival], own, bonus)


@leaf
def learn_from(state: Record, ply: int, move: int) -> None:
    """Note how a move did. A quiet move that causes a cutoff gains history, and those tried before it lose some."""
    frame = state.frames[ply]
    position = state.positions[ply]
    if not is_quiet(position, move):
        return
    if frame.best_score >= frame.beta:
        frame.killer = move
        bonus = min(_BONUS_PER_PLY * frame.depth, _MAX_BONUS)
        _reward(state, frame, position, move, bonus)
        for index in range(frame.failed_count):
            _reward(state, frame, position, frame.failed[index], -bonus)
    elif frame.failed_count < len(frame.failed):
        frame.failed[frame.failed_count] = move
        frame.failed_count += 1

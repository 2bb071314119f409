"""What the search knows about the end of a game: the rules that draw it, and how to mate a bare king.

A network's scores level off once a game is won, so they do not lead towards the mate. Against a bare king the search
uses a score of its own, which rises as that king nears a corner and the other king nears it.
"""

from chessmill.board.bits import DARK_SQUARES, count_squares
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import has_move
from chessmill.board.position import (
    BISHOP,
    HALFMOVES,
    KING,
    KNIGHT,
    PAWN,
    PIECE_VALUES,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    king_square,
)
from chessmill.play.alphabeta.state import DRAW, FIFTY_MOVES, NO_SCORE, Record

WON_ENDING = 5_000  # the least score of a side that can force mate against a bare king; a network's scores stay below
_SHORTEST_CYCLE = 4  # plies
# The centipawns for each step of progress against a bare king.
_EDGE_STEP = 24
_APPROACH_STEP = 10
_CORNER_STEP = 60
_PAWN_WORTH = 100


@leaf
def _repeats(state: Record, ply: int) -> bool:
    """Whether the position has occurred since the root, or else twice before.

    A side that can repeat a position within the search can do so again, so that need not be played out.
    """
    now = FIFTY_MOVES + ply
    occurrences = 0
    for distance in range(_SHORTEST_CYCLE, min(state.positions[ply, HALFMOVES], now) + 1, 2):
        if state.keys[now - distance] == state.keys[now]:
            occurrences += 2 if distance < ply else 1
    return occurrences >= 2


@leaf
def is_drawn(state: Record, ply: int) -> bool:
    """Whether the game is drawn by the fifty-move rule, insufficient material or repetition."""
    position = state.positions[ply]
    if position[HALFMOVES] >= FIFTY_MOVES:
        return not state.frames[ply].in_check or has_move(position)  # a mate takes precedence
    if not position[PAWN] | position[ROOK] | position[QUEEN]:
        bishops = position[BISHOP]
        on_one_colour = not bishops & DARK_SQUARES or not bishops & ~DARK_SQUARES
        if count_squares(bishops | position[KNIGHT]) <= 1 or (on_one_colour and not position[KNIGHT]):
            return True
    return _repeats(state, ply)


@leaf
def _mating_score(position: Array, winner: int) -> int:
    """`bare_king_score`, for the side that has more than its king."""
    rank, file = divmod(king_square(position, 1 - winner), 8)
    winners_rank, winners_file = divmod(king_square(position, winner), 8)
    steps_from_centre = (abs(2 * rank - 7) + abs(2 * file - 7)) // 2
    steps_apart = abs(rank - winners_rank) + abs(file - winners_file)
    score = WON_ENDING + _EDGE_STEP * steps_from_centre - _APPROACH_STEP * steps_apart
    for kind in range(PAWN, KING):
        score += _PAWN_WORTH * PIECE_VALUES[kind] * count_squares(position[kind])
    dark_bishops = position[BISHOP] & DARK_SQUARES
    if position[QUEEN] | position[ROOK] or (dark_bishops and position[BISHOP] & ~DARK_SQUARES):
        return int(score)
    if position[BISHOP] and position[KNIGHT]:  # they mate only in a corner of the bishop's colour
        return int(score + _CORNER_STEP * abs(rank + file - 7 if dark_bishops else rank - file))
    if position[PAWN]:
        return NO_SCORE
    return int(score) if count_squares(position[KNIGHT]) > 2 else DRAW


@leaf
def bare_king_score(position: Array) -> int:
    """The score of a position in which one side has only its king.

    It is `NO_SCORE` for any other position, and where the win depends on a pawn, which the network judges better.
    """
    mover = position[TURN]
    mover_is_bare = not position[SIDE + mover] & ~position[KING]
    if not mover_is_bare and position[SIDE + 1 - mover] & ~position[KING]:
        return NO_SCORE
    if mover_is_bare and not has_move(position):
        return DRAW  # a position in check is never evaluated, so this is stalemate
    score = _mating_score(position, mover ^ mover_is_bare)
    return -score if mover_is_bare and score != NO_SCORE else score

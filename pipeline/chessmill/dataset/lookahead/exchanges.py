"""Static exchange evaluation: how much material a side wins if both sides keep capturing on one square."""

from chessmill.board.bits import lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.board.position import (
    KING,
    NO_SQUARE,
    PAWN,
    PIECE_VALUES,
    QUEEN,
    attackers,
    is_promotion_square,
    kind_at,
    king_square,
    occupied_squares,
)

_NO_LIMIT = 1000  # more pawns than any exchange can win


@leaf
def _cheapest_capturer(position: Array, colour: int, square: int, occupied: int, ignored: int) -> int:
    """The square of the least valuable piece of `colour` that may capture on `square`, or NO_SQUARE.

    Only the pieces in `occupied` are still on the board. Checks by the pieces in `ignored` need no answer.
    """
    candidates = attackers(position, colour, square, occupied) & occupied
    for kind in range(PAWN, KING + 1):
        pieces = candidates & position[kind]
        while pieces:
            origin = lowest_square(pieces)
            pieces &= pieces - 1
            king = square if kind == KING else king_square(position, colour)
            left = occupied & ~(1 << origin)
            harmless = 1 << square | (0 if kind == KING else ignored)
            if not attackers(position, 1 - colour, king, left) & left & ~harmless:
                return origin
    return NO_SQUARE


@leaf
def exchange(position: Array, colour: int, square: int, ignored: int) -> int:
    """The pawns' worth that `colour` wins by capturing the piece on `square`, or 0 if it does better not to.

    The sides take turns, each with its least valuable piece, and either may stop. Pinned pieces do not take part.
    Checks by the pieces in the bitboard `ignored` need no answer.
    """
    occupied = occupied_squares(position)
    victim = PIECE_VALUES[kind_at(position, square)]
    side = colour
    balance = 0
    at_least = 0  # what `colour` can make sure of by stopping, and what its opponent can hold it to
    at_most = _NO_LIMIT
    while at_least < at_most:
        origin = _cheapest_capturer(position, side, square, occupied, ignored)
        if origin == NO_SQUARE:
            break
        kind = kind_at(position, origin)
        becomes = QUEEN if kind == PAWN and is_promotion_square(square) else kind
        won = victim + PIECE_VALUES[becomes] - PIECE_VALUES[kind]
        if side == colour:
            balance += won
            at_most = max(at_least, min(at_most, balance))
        else:
            balance -= won
            at_least = min(at_most, max(at_least, balance))
        victim = PIECE_VALUES[becomes]
        occupied &= ~(1 << origin)
        side = 1 - side
    return int(max(at_least, min(at_most, balance)))


@leaf
def two_best_exchanges(position: Array, colour: int, victims: int, ignored: int) -> tuple[int, int]:
    """The largest and the second largest `exchange` over the squares in the bitboard `victims`."""
    best = 0
    second = 0
    while victims:
        won = exchange(position, colour, lowest_square(victims), ignored)
        victims &= victims - 1
        second = max(second, min(best, won))
        best = max(best, won)
    return best, second

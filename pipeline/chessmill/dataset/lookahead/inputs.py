"""The list of inputs for each move, and the kernel that computes them."""

import numpy as np

from chessmill.board.bits import count_squares
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.movegen import MAX_MOVES, has_move, legal_moves
from chessmill.board.position import (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    PIECE_VALUES,
    POSITION_SIZE,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    attacks_from,
    checkers,
    copy_position,
    kind_at,
    occupied_squares,
    push,
    unpack_move,
)
from chessmill.dataset.lookahead import patterns
from chessmill.dataset.lookahead.exchanges import exchange, two_best_exchanges
from chessmill.dataset.lookahead.patterns import ANY, REACH_SIZE

LISTED_MOVES = 64  # a position with more legal moves lists those that lose the least material
LEVELS = 16  # every input is a count below this, so two fit in a byte. Material is counted in pawns

# The inputs that describe the move itself.
GAIN = 0  # the material that it captures or gains by promoting
RECAPTURE = 1  # what the opponent then wins in an exchange on its target
SHORTFALL = 2  # how much less material it nets, after the opponent's best exchange, than the best move does
RESCUED = 3  # what the opponent threatened to win on its origin
EXITS = 4  # the safe squares of the moved piece
IS_CHECK = 5
IS_MATE = 6
IS_DRAW = 7  # by stalemate, or as too little material is left
# Two blocks follow, with the chances of the side that moved and then of its opponent. These are offsets in a block.
OWN_CHANCES = 8
BEST_EXCHANGE, SECOND_EXCHANGE, FORKS, PROMOTIONS, PINNED, TRAPPED, MOBILITY_CHANGE = range(7)
CHECKS, CHECKING_FORKS, KING_ATTACKS, KING_FLIGHTS, CAN_MATE = range(7, 12)  # these are the king-safety inputs
OPPONENTS_CHANCES = OWN_CHANCES + CAN_MATE + 1
INPUTS = OPPONENTS_CHANCES + CAN_MATE + 1

_NO_CHANGE = LEVELS // 2
_MATE_WORTH = 100  # in pawns, for ranking the moves


@leaf
def _material(position: Array, colour: int) -> int:
    total = 0
    for kind in range(PAWN, KING):
        total += PIECE_VALUES[kind] * count_squares(position[kind] & position[SIDE + colour])
    return total


@leaf
def _lead(position: Array, colour: int) -> int:
    return _material(position, colour) - _material(position, 1 - colour)


@leaf
def _describe_chances(after: Array, reach: Array, colour: int, skipped: int, kings: bool, block: Array) -> None:
    """Fill in a block, except for its mobility and mate. Exchanges on the squares in `skipped` are left out."""
    victims = after[SIDE + 1 - colour] & reach[colour, ANY] & ~after[KING] & ~skipped
    block[BEST_EXCHANGE], block[SECOND_EXCHANGE] = two_best_exchanges(after, colour, victims, checkers(after))
    block[FORKS], checking_forks, checks = patterns.forks(after, reach, colour)
    block[PROMOTIONS] = patterns.promotions(after, reach, colour)
    block[PINNED] = patterns.pinned_value(after, colour)
    block[TRAPPED] = patterns.trapped_value(after, reach, colour)
    if kings:
        block[CHECKS] = checks
        block[CHECKING_FORKS] = checking_forks
        block[KING_ATTACKS], block[KING_FLIGHTS] = patterns.king_pressure(after, reach, colour)


@leaf
def _describe_move(before: Array, after: Array, move: int, reach: Array, inputs: Array) -> None:
    """Fill in the inputs that describe the move itself, except for its shortfall."""
    origin, target, _ = unpack_move(move)
    colour = before[TURN]
    kind = kind_at(after, target)
    inputs[GAIN] = _lead(after, colour) - _lead(before, colour)
    if kind != KING:
        inputs[RECAPTURE] = exchange(after, 1 - colour, target, 0)
        inputs[RESCUED] = exchange(before, 1 - colour, origin, 0)
    exits = attacks_from(kind, colour, target, occupied_squares(after))
    inputs[EXITS] = count_squares(exits & patterns.safe_squares(after, reach, colour, kind))
    inputs[IS_CHECK] = checkers(after) != 0
    is_stuck = not has_move(after)
    minors = after[KNIGHT] | after[BISHOP]
    is_bare = not after[PAWN] | after[ROOK] | after[QUEEN] and count_squares(minors) <= 1
    inputs[IS_MATE] = is_stuck and inputs[IS_CHECK]
    inputs[IS_DRAW] = is_bare or (is_stuck and not inputs[IS_CHECK])


@leaf
def _net_gain(inputs: Array) -> int:
    """The material that a move nets once the opponent has made its best exchange."""
    if inputs[IS_MATE]:
        return _MATE_WORTH
    elsewhere = 0 if inputs[IS_CHECK] else inputs[OPPONENTS_CHANCES + BEST_EXCHANGE]
    return int(inputs[GAIN] - max(inputs[RECAPTURE], elsewhere))


@leaf
def _describe_moves(position: Array, moves: Array, kings: bool, inputs: Array, boards: Array, reach: Array) -> None:
    """Fill in `inputs` [moves, INPUTS], except for the shortfalls. `boards` and `reach` are scratch space."""
    colour = position[TURN]
    patterns.map_attacks(position, reach)
    mobilities = (patterns.mobility(position, reach, 0), patterns.mobility(position, reach, 1))
    after = boards[0]
    for number in range(len(moves)):
        row = inputs[number]
        for column in range(INPUTS):
            row[column] = 0
        copy_position(position, after)
        push(after, moves[number])
        patterns.map_attacks(after, reach)
        _describe_move(position, after, moves[number], reach, row)
        target = unpack_move(moves[number])[1]
        for side, first in ((colour, OWN_CHANCES), (1 - colour, OPPONENTS_CHANCES)):
            block = row[first:]
            _describe_chances(after, reach, side, 1 << target, kings, block)
            block[MOBILITY_CHANGE] = _NO_CHANGE + patterns.mobility(after, reach, side) - mobilities[side]
            if kings and not (side == colour and row[IS_CHECK]):
                block[CAN_MATE] = patterns.can_mate(after, side, boards[1:])


@leaf
def _level(count: int) -> int:
    return min(max(count, 0), LEVELS - 1)


@kernel
def look_ahead(positions: Array, kings: bool) -> tuple[Array, Array]:
    """List the legal moves of N positions with their inputs, starting with the move that nets the most material.

    Args:
        positions: [N, POSITION_SIZE].
        kings: Whether to compute the king-safety inputs. Otherwise they are 0.

    Returns:
        The moves' codes, int16 [N, LISTED_MOVES], and their inputs, uint8 [N, LISTED_MOVES, INPUTS / 2]. Both are
        padded with 0. Byte K holds input K in its low four bits, and input K + INPUTS / 2 in its high four.
    """
    half = INPUTS // 2
    listed = np.zeros((len(positions), LISTED_MOVES), np.int16)
    packed = np.zeros((len(positions), LISTED_MOVES, half), np.uint8)
    moves = np.empty(MAX_MOVES, np.uint16)
    inputs = np.empty((MAX_MOVES, INPUTS), np.int64)
    boards = np.empty((3, POSITION_SIZE), np.int64)
    reach = np.empty((2, REACH_SIZE), np.int64)
    losses = np.empty(MAX_MOVES, np.int64)
    for row in range(len(positions)):
        count = legal_moves(positions[row], moves)
        _describe_moves(positions[row], moves[:count], kings, inputs, boards, reach)
        for number in range(count):
            losses[number] = -_net_gain(inputs[number])
        order = np.argsort(losses[:count], kind="mergesort")
        for slot, number in enumerate(order[:LISTED_MOVES]):
            inputs[number, SHORTFALL] = losses[number] - losses[order[0]]
            listed[row, slot] = moves[number]
            for column in range(half):
                packed[row, slot, column] = _level(inputs[number, column]) | _level(inputs[number, half + column]) << 4
    return listed, packed

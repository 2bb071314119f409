"""Finding sharp (tactical) positions without an engine, from what happened next in their game.

`sample.sharp_weight` uses this to put more such positions into a sample.
"""

import numpy as np

from chessmill.board.bits import BLACK, WHITE, count_squares
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.movegen import MAX_MOVES, legal_moves
from chessmill.board.position import (
    KING,
    PAWN,
    PIECE_VALUES,
    POSITION_SIZE,
    SIDE,
    TURN,
    checkers,
    copy_position,
    push,
    unpack_move,
)

# The played move either is QUIET, GRABS material at once, or starts a COMBINATION that later wins material or mates.
QUIET, GRABS, COMBINATION = range(3)
_WORTHWHILE = 2  # the smallest gain of material that counts, in pawns
_MATE_MOVES = 4  # the winner's last moves that can belong to a mating combination, if they are checks
_QUIET_MATE_MOVES = 2  # the last of those, which belong to it even if they are not checks


@leaf
def _whites_lead(position: Array) -> int:
    lead = 0
    for kind in range(PAWN, KING):
        white, black = position[kind] & position[SIDE + WHITE], position[kind] & position[SIDE + BLACK]
        lead += PIECE_VALUES[kind] * (count_squares(white) - count_squares(black))
    return lead


@leaf
def _material_level(moves: Array, leads: Array, checks: Array, sign: int, ply: int) -> int:
    """Classify the move at `ply` by the material that its side has won two and three moves later.

    `leads` has White's lead before each move and at the end of the game. `sign` is 1 if White moves at `ply`, else -1.
    """
    end = len(moves)
    before = max(sign * leads[ply], sign * leads[max(ply - 1, 0)])  # so that a recapture wins nothing
    if min(sign * leads[min(ply + 4, end)], sign * leads[min(ply + 6, end)]) - before < _WORTHWHILE:
        return QUIET
    if sign * leads[min(ply + 2, end)] - before >= _WORTHWHILE:
        return GRABS
    forces = checks[ply] or leads[ply + 1] != leads[ply]
    strikes_next = ply + 2 < end and leads[ply + 3] != leads[ply + 2]
    same_piece = strikes_next and unpack_move(moves[ply + 2])[0] == unpack_move(moves[ply])[1]
    return COMBINATION if forces or same_piece else QUIET


@kernel
def sharpness(starts: Array, moves: Array, offsets: Array) -> Array:
    """Return QUIET, GRABS or COMBINATION for the position before each move. `replay` describes the arguments."""
    levels = np.empty(len(moves), np.uint8)
    position = np.empty(POSITION_SIZE, np.int64)
    replies = np.empty(MAX_MOVES, np.uint16)
    for game in range(len(starts)):
        played = moves[offsets[game] : offsets[game + 1]]
        found = levels[offsets[game] : offsets[game + 1]]
        leads = np.empty(len(played) + 1, np.int64)
        checks = np.empty(len(played), np.bool_)
        copy_position(starts[game], position)
        leads[0] = _whites_lead(position)
        for ply in range(len(played)):
            push(position, played[ply])
            leads[ply + 1] = _whites_lead(position)
            checks[ply] = checkers(position) != 0
        for ply in range(len(played)):
            sign = 1 if starts[game, TURN] ^ ply & 1 == WHITE else -1
            found[ply] = _material_level(played, leads, checks, sign, ply)
        if checkers(position) and not legal_moves(position, replies):
            for distance in range(min(_MATE_MOVES, (len(played) + 1) // 2)):
                ply = len(played) - 1 - 2 * distance
                if distance >= _QUIET_MATE_MOVES and not checks[ply]:
                    break
                found[ply] = COMBINATION
    return levels

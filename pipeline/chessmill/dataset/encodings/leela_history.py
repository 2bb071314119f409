"""Replaying games to find the earlier positions that a Leela network is shown.

A board here is 64 bytes seen from the side to move, whose first rank is at the bottom. A square holds 0 if it is
empty, the piece's kind (1 to 6) for the side to move, and the kind plus `THEIRS` for the opponent.
"""

import numpy as np

from chessmill.board.bits import WHITE, lowest_square
from chessmill.board.hashing import position_hash
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import (
    CASTLING,
    EN_PASSANT,
    FLIP_RANKS,
    HALFMOVES,
    KING,
    NO_SQUARE,
    PAWN,
    POSITION_SIZE,
    SIDE,
    START,
    TURN,
    copy_position,
    push,
)

HISTORY = 8  # boards per row, the current one included
THEIRS = KING


@leaf
def _draw(position: Array, viewer: int, before_game: bool, board: Array) -> None:
    """Draw a position on an empty board, as the colour `viewer` sees it."""
    flip = 0 if viewer == WHITE else FLIP_RANKS
    for kind in range(PAWN, KING + 1):
        pieces = position[kind]
        while pieces:
            square = lowest_square(pieces)
            pieces &= pieces - 1
            board[square ^ flip] = kind if position[SIDE + viewer] >> square & 1 else kind + THEIRS
    if before_game and position[EN_PASSANT] != NO_SQUARE:  # the square tells which move came before, so undo it
        passed = position[EN_PASSANT]
        forward = -8 if position[TURN] == WHITE else 8
        board[(passed - forward) ^ flip] = board[(passed + forward) ^ flip]
        board[(passed + forward) ^ flip] = 0


@leaf
def _replay(start: Array, moves: Array, game: Array, hashes: Array) -> None:
    """Fill `game` and `hashes` with the start and the position after each move."""
    copy_position(start, game[0])
    hashes[0] = position_hash(start)
    for ply in range(len(moves)):
        copy_position(game[ply], game[ply + 1])
        push(game[ply + 1], moves[ply])
        hashes[ply + 1] = position_hash(game[ply + 1])


@leaf
def _is_repetition(game: Array, hashes: Array, ply: int) -> bool:
    for earlier in range(ply - 2, max(ply - game[ply, HALFMOVES], 0) - 1, -2):  # noqa: SIM110 (numba has no `any` of this)
        if hashes[earlier] == hashes[ply]:
            return True
    return False


@leaf
def _draw_history(
    game: Array, hashes: Array, now: int, canonical: bool, repeats_only: bool, boards: Array, repeated: Array
) -> None:
    """Draw the position at ply `now` and those before it."""
    from_usual_start = hashes[0] == position_hash(START)
    ply = now
    slot = 0
    while slot < HISTORY:
        # Before the first position, history is empty in a normal game and repeats that position in any other.
        if ply < 0 and (from_usual_start or repeats_only):
            return
        position = game[max(ply, 0)]
        if (
            canonical
            and ply != now
            and (position[CASTLING] != game[now, CASTLING] or position[EN_PASSANT] != NO_SQUARE)
        ):
            return
        is_repetition = ply > 0 and _is_repetition(game, hashes, ply)
        if slot == 0 or is_repetition or not repeats_only:
            _draw(position, game[now, TURN], ply < 0, boards[slot])
            repeated[slot] = is_repetition
            slot += 1
        if canonical and position[HALFMOVES] == 0:
            return
        ply -= 1


@kernel
def history_boards(
    positions: Array, starts: Array, moves: Array, offsets: Array, plies: Array, canonical: bool, repeats_only: bool
) -> tuple[Array, Array]:
    """Each row's boards as uint8 [N, HISTORY, 64], and whether each was a repetition, as bool [N, HISTORY].

    Row `i` is the position `positions[i]`, which the first `plies[i]` of `moves[offsets[i]:offsets[i + 1]]` reach from
    `starts[i]`. If they do not reach it, as when the moves are unknown, the row's game starts at the position itself.
    With `canonical`, history stops at the last irreversible move. With `repeats_only`, it skips first occurrences.
    """
    boards = np.zeros((len(positions), HISTORY, 64), np.uint8)
    repeated = np.zeros((len(positions), HISTORY), np.bool_)
    longest = 0
    for row in range(len(positions)):
        longest = max(longest, offsets[row + 1] - offsets[row])
    game = np.empty((longest + 1, POSITION_SIZE), np.int64)
    hashes = np.empty(longest + 1, np.uint64)
    for row in range(len(positions)):
        now = max(0, min(plies[row], offsets[row + 1] - offsets[row]))
        _replay(starts[row], moves[offsets[row] : offsets[row] + now], game, hashes)
        if hashes[now] != position_hash(positions[row]):
            now = 0
            hashes[0] = position_hash(positions[row])
        copy_position(positions[row], game[now])
        _draw_history(game, hashes, now, canonical, repeats_only, boards[row], repeated[row])
    return boards, repeated

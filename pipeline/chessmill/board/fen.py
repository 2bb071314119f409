"""Read, check and write FEN, the one-line text form of a position.

`read_positions` and `write_fens` convert whole columns between FEN and the arrays described in `position.py`.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from chessmill.board.bits import BACK_RANKS, BLACK, DARK_SQUARES, WHITE, count_squares
from chessmill.board.columns import text_buffers, text_column
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import (
    A1,
    A8,
    BISHOP,
    CASTLING,
    E1,
    E8,
    EN_PASSANT,
    FULLMOVES,
    H1,
    H8,
    HALFMOVES,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POSITION_SIZE,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    attackers,
    checkers,
    kind_at,
    king_square,
    occupied_squares,
    offer_en_passant,
    pawn_step,
)
from chessmill.errors import InputError

START_FEN = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
MAX_FEN_BYTES = 96

# The reasons why a FEN can be invalid. `parse_fen` returns an index into this tuple.
FEN_PROBLEMS = (
    "",
    "the board is not eight ranks of eight squares",
    "the side to move is not w or b",
    "the castling field is malformed, or its king or rook is not at home",
    "the en passant square does not follow a pawn's double step",
    "the move counters are not whole numbers under 100,000",
    "each side needs exactly one king",
    "a pawn stands on the first or last rank",
    "a side has more pieces than promotions can give",
    "the side that is not to move is in check",
    "more than two pieces give check",
)
VALID, _BOARD, _TURN, _RIGHTS, _PASSANT, _COUNTERS, _KINGS, _PAWNS, _MATERIAL, _CHECK, _CHECKERS = range(11)

_SPACE, _SLASH, _DASH, _ZERO, _NINE, _FILE_A, _RANK_1, _W, _B = b" /-09a1wb"
_LETTERS = np.frombuffer(b".pnbrqk.PNBRQK", np.uint8).reshape(2, 7)  # [colour, kind]
_KIND_OF, _COLOUR_OF = np.zeros((2, 256), np.int64)
_KIND_OF[_LETTERS[:, PAWN:]] = np.arange(PAWN, KING + 1)
_COLOUR_OF[_LETTERS[WHITE, PAWN:]] = WHITE
_RIGHT_LETTERS = np.frombuffer(b"KQkq", np.uint8)
_RIGHT_OF = np.zeros(256, np.int64)
_RIGHT_OF[_RIGHT_LETTERS] = 1 << np.arange(4)
_RIGHT_HOMES = np.array([(WHITE, E1, H1), (WHITE, E1, A1), (BLACK, E8, H8), (BLACK, E8, A8)])
_MAX_COUNTER_DIGITS = 5


@leaf
def _next_field(text: Array, start: int, end: int) -> tuple[int, int]:
    while start < end and text[start] <= _SPACE:
        start += 1
    stop = start
    while stop < end and text[stop] > _SPACE:
        stop += 1
    return start, stop


@leaf
def _read_board(position: Array, text: Array, start: int, stop: int) -> bool:
    rank, file = 7, 0
    for index in range(start, stop):
        letter = text[index]
        if letter == _SLASH and file == 8 and rank > 0:
            rank, file = rank - 1, 0
        elif _ZERO < letter < _NINE:
            file += int(letter) - _ZERO
        elif _KIND_OF[letter] and file < 8:
            position[_KIND_OF[letter]] |= 1 << (8 * rank + file)
            position[SIDE + _COLOUR_OF[letter]] |= 1 << (8 * rank + file)
            file += 1
        else:
            return False
    return rank == 0 and file == 8


@leaf
def _read_rights(position: Array, text: Array, start: int, stop: int) -> bool:
    if stop == start + 1 and text[start] == _DASH:
        return True
    for index in range(start, stop):
        if not _RIGHT_OF[text[index]] & ~position[CASTLING]:
            return False
        position[CASTLING] |= _RIGHT_OF[text[index]]
    for right in range(4):
        own = position[SIDE + _RIGHT_HOMES[right, 0]]
        king_home = (position[KING] & own) >> _RIGHT_HOMES[right, 1] & 1
        rook_home = (position[ROOK] & own) >> _RIGHT_HOMES[right, 2] & 1
        if position[CASTLING] >> right & 1 and not (king_home and rook_home):
            return False
    return stop > start


@leaf
def _read_en_passant(position: Array, text: Array, start: int, stop: int) -> bool:
    position[EN_PASSANT] = NO_SQUARE
    if stop != start + 2:
        return bool(stop == start + 1 and text[start] == _DASH)
    mover = position[TURN]
    file, rank = int(text[start]) - _FILE_A, int(text[start + 1]) - _RANK_1
    if not 0 <= file < 8 or rank != (5 if mover == WHITE else 2):
        return False
    target, step = 8 * rank + file, pawn_step(mover)
    pawn_arrived = (position[PAWN] & position[SIDE + 1 - mover]) >> (target - step) & 1
    if not pawn_arrived or occupied_squares(position) & (1 << target | 1 << (target + step)):
        return False
    offer_en_passant(position, target)
    return True


@leaf
def _read_counter(text: Array, start: int, stop: int) -> int:
    """Parse a move counter. Returns 0 if the field is absent and -1 if it is malformed."""
    number = 0
    for index in range(start, stop):
        if not _ZERO <= text[index] <= _NINE or stop - start > _MAX_COUNTER_DIGITS:
            return -1
        number = 10 * number + int(text[index]) - _ZERO
    return number


@leaf
def _promotions_needed(position: Array, own: int) -> int:
    bishops = position[BISHOP] & own
    return (
        max(count_squares(position[QUEEN] & own) - 1, 0)
        + max(count_squares(position[ROOK] & own) - 2, 0)
        + max(count_squares(position[KNIGHT] & own) - 2, 0)
        + max(count_squares(bishops & DARK_SQUARES) - 1, 0)
        + max(count_squares(bishops & ~DARK_SQUARES) - 1, 0)
    )


@leaf
def _placement_problem(position: Array) -> int:
    for colour in range(2):
        own = position[SIDE + colour]
        if count_squares(position[KING] & own) != 1:
            return _KINGS
        if count_squares(position[PAWN] & own) + _promotions_needed(position, own) > 8:
            return _MATERIAL
    if position[PAWN] & BACK_RANKS:
        return _PAWNS
    mover = position[TURN]
    if attackers(position, mover, king_square(position, 1 - mover), occupied_squares(position)):
        return _CHECK
    return _CHECKERS if count_squares(checkers(position)) > 2 else VALID


@leaf
def parse_fen(position: Array, text: Array, start: int, end: int) -> int:
    """Read the FEN in `text[start:end]` into `position`. Returns `VALID` or an index into `FEN_PROBLEMS`.

    The two move counters may be absent. An en passant square with no legal capture is dropped.
    """
    for field in range(POSITION_SIZE):
        position[field] = 0
    start, stop = _next_field(text, start, end)
    if not _read_board(position, text, start, stop):
        return _BOARD
    start, stop = _next_field(text, stop, end)
    if stop != start + 1 or (text[start] != _W and text[start] != _B):
        return _TURN
    position[TURN] = WHITE if text[start] == _W else BLACK
    problem = _placement_problem(position)
    if problem:
        return problem
    start, stop = _next_field(text, stop, end)
    if not _read_rights(position, text, start, stop):
        return _RIGHTS
    start, stop = _next_field(text, stop, end)
    if not _read_en_passant(position, text, start, stop):
        return _PASSANT
    for field in range(HALFMOVES, FULLMOVES + 1):
        start, stop = _next_field(text, stop, end)
        position[field] = _read_counter(text, start, stop)
    if position[HALFMOVES] < 0 or position[FULLMOVES] < 0 or _next_field(text, stop, end)[0] < end:
        return _COUNTERS
    position[FULLMOVES] = max(position[FULLMOVES], 1)
    return VALID


@leaf
def _put(text: Array, at: int, letter: int) -> int:
    text[at] = letter
    return at + 1


@leaf
def _put_number(text: Array, at: int, number: int) -> int:
    scale = 1
    while scale * 10 <= number:
        scale *= 10
    while scale:
        at = _put(text, at, _ZERO + number // scale % 10)
        scale //= 10
    return at


@leaf
def write_fen(position: Array, text: Array, at: int) -> int:
    """Write the position's FEN (at most `MAX_FEN_BYTES` bytes) at `text[at]`, and return the index after it."""
    occupied = occupied_squares(position)
    for rank in range(7, -1, -1):
        gap = 0
        for square in range(8 * rank, 8 * rank + 8):
            if not occupied >> square & 1:
                gap += 1
                continue
            if gap:
                at, gap = _put(text, at, _ZERO + gap), 0
            at = _put(text, at, _LETTERS[position[SIDE + WHITE] >> square & 1, kind_at(position, square)])
        if gap:
            at = _put(text, at, _ZERO + gap)
        at = _put(text, at, _SLASH if rank else _SPACE)
    at = _put(text, _put(text, at, _W if position[TURN] == WHITE else _B), _SPACE)
    for right in range(4):
        if position[CASTLING] >> right & 1:
            at = _put(text, at, _RIGHT_LETTERS[right])
    if not position[CASTLING]:
        at = _put(text, at, _DASH)
    at = _put(text, at, _SPACE)
    if position[EN_PASSANT] == NO_SQUARE:
        at = _put(text, at, _DASH)
    else:
        at = _put(text, at, _FILE_A + (position[EN_PASSANT] & 7))
        at = _put(text, at, _RANK_1 + (position[EN_PASSANT] >> 3))
    at = _put_number(text, _put(text, at, _SPACE), position[HALFMOVES])
    return _put_number(text, _put(text, at, _SPACE), position[FULLMOVES])


@kernel
def _parse_all(text: Array, offsets: Array) -> tuple[Array, Array]:
    positions = np.empty((len(offsets) - 1, POSITION_SIZE), np.int64)
    problems = np.empty(len(positions), np.uint8)
    for row in range(len(positions)):
        problems[row] = parse_fen(positions[row], text, int(offsets[row]), int(offsets[row + 1]))
    return positions, problems


@kernel
def _write_all(positions: Array) -> tuple[Array, Array]:
    text = np.empty(len(positions) * MAX_FEN_BYTES, np.uint8)
    offsets = np.zeros(len(positions) + 1, np.int64)
    for row in range(len(positions)):
        offsets[row + 1] = write_fen(positions[row], text, offsets[row])
    return text[: offsets[-1]], offsets


def parse_fens(fens: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Parse N FENs without raising an error for the bad ones.

    Returns:
        The positions, of shape [N, POSITION_SIZE], and for each an index into `FEN_PROBLEMS`. A position
        may be used only if its index is `VALID`.
    """
    return _parse_all(*text_buffers(fens))


def read_positions(fens: Sequence[str] | pa.Array | pa.ChunkedArray) -> Array:
    """Parse N FENs into positions of shape [N, POSITION_SIZE].

    Raises:
        InputError: A FEN is malformed or describes an impossible position.
    """
    column = pa.array(fens, pa.string()) if isinstance(fens, Sequence) else fens
    positions, problems = parse_fens(column)
    if problems.any():
        row = int(np.flatnonzero(problems)[0])
        raise InputError(f"bad FEN {column[row].as_py()!r}: {FEN_PROBLEMS[problems[row]]}")
    return positions


def write_fens(positions: Array) -> pa.Array:
    """The six-field FEN of each position, with an en passant square only where the capture is legal."""
    return text_column(*_write_all(positions))

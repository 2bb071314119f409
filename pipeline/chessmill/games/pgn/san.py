"""The kernel that reads one move and checks it against the position.

It accepts standard algebraic notation (`Nf3`), its loose forms (`ed`, `e8Q`, `0-0`), long notation (`Ng1-f3`) and UCI.
"""

import numpy as np

from chessmill.board.bits import FILES, RANKS, lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import castling_move, reachable
from chessmill.board.position import (
    EMPTY,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    SIDE,
    TURN,
    is_promotion_square,
    keeps_king_safe,
    kind_at,
    king_square,
    pack_move,
)
from chessmill.games.pgn.characters import (
    CLOSE_PAREN,
    DASH,
    DOT,
    EQUALS,
    IS_ALPHANUMERIC,
    OPEN_PAREN,
    SLASH,
    character_class,
    peek,
)
from chessmill.games.pgn.problems import AMBIGUOUS_MOVE, FINE, ILLEGAL_MOVE, UNREADABLE_MOVE

_ANYWHERE = -1  # the bitboard of every square
_E, _P = b"ep"


def _lookup(letters: bytes, values: Array | range) -> Array:
    table = np.zeros(256, np.int64)
    table[list(letters)] = values
    return table


# A lower-case letter names a piece only in a promotion: elsewhere `b` would be both a file and a bishop.
_KIND_OF = _lookup(b"PNBRQK", range(PAWN, KING + 1))
_PROMOTION_OF = _KIND_OF + _lookup(b"nbrqk", range(KNIGHT, KING + 1))
_FILE_OF = _lookup(b"abcdefgh", FILES)
_RANK_OF = _lookup(b"12345678", RANKS)
_IS_SEPARATOR = character_class("xX:-")
_IS_CASTLING_LETTER = character_class("Oo0")


@leaf
def _read_squares(text: Array, at: int) -> tuple[int, int, int]:
    """Read an optional file and an optional rank. Returns a bitboard for each, and the index after them."""
    file = _FILE_OF[peek(text, at)]
    at += file != 0
    rank = _RANK_OF[peek(text, at)]
    return file or _ANYWHERE, rank or _ANYWHERE, at + (rank != 0)


@leaf
def _read_promotion(text: Array, at: int) -> tuple[int, int]:
    """Read `Q`, `=Q`, `/Q` or `(Q)`. Returns the piece kind, or `EMPTY` if there is none, and the next index."""
    letter, following = peek(text, at), _PROMOTION_OF[peek(text, at + 1)]
    if _PROMOTION_OF[letter]:
        return _PROMOTION_OF[letter], at + 1
    if following and (letter in (EQUALS, SLASH)):
        return following, at + 2
    if following and letter == OPEN_PAREN and peek(text, at + 2) == CLOSE_PAREN:
        return following, at + 3
    return EMPTY, at


@leaf
def skip_en_passant(text: Array, at: int) -> int:
    """The index after `ep` or `e.p` if that stands here, and otherwise `at`."""
    second = at + 1 + (peek(text, at + 1) == DOT)
    return second + 1 if peek(text, at) == _E and peek(text, second) == _P else at


@leaf
def _read_castling(position: Array, text: Array, at: int) -> tuple[int, int, int]:
    letter, count = peek(text, at), 0
    while peek(text, at) == letter:
        count += 1
        at += 2 if peek(text, at + 1) == DASH and peek(text, at + 2) == letter else 1
    if not 2 <= count <= 3 or IS_ALPHANUMERIC[peek(text, at)]:
        return UNREADABLE_MOVE, 0, at
    move = castling_move(position, count == 2)
    return FINE if move else ILLEGAL_MOVE, move, at


@leaf
def _castling_by_squares(position: Array, origins: int, targets: int) -> int:
    """The castling move meant by a king's move such as `e1g1` or `e1h1`, or 0 if there is none."""
    king, target = king_square(position, position[TURN]), lowest_square(targets)
    if origins != 1 << king or targets != 1 << target or target - king not in (2, 3, -2, -4):
        return 0
    return castling_move(position, target > king)


@leaf
def _find_move(position: Array, kind: int, origins: int, targets: int, promotion: int) -> tuple[int, int]:
    """Find the only legal move of a `kind` piece from `origins` to `targets`. Returns a problem code and the move."""
    found = 0
    pieces = position[kind] & position[SIDE + position[TURN]] & origins
    while pieces:
        origin = lowest_square(pieces)
        pieces &= pieces - 1
        reached = reachable(position, kind, origin) & targets
        while reached:
            target = lowest_square(reached)
            reached &= reached - 1
            promotes = kind == PAWN and is_promotion_square(target)
            fits = KNIGHT <= promotion <= QUEEN if promotes else promotion == EMPTY
            if fits and keeps_king_safe(position, origin, target):
                if found:
                    return AMBIGUOUS_MOVE, 0
                found = pack_move(origin, target, promotion)
    if not found and kind == KING and promotion == EMPTY:
        found = _castling_by_squares(position, origins, targets)
    return FINE if found else ILLEGAL_MOVE, found


@leaf
def read_move(position: Array, text: Array, at: int) -> tuple[int, int, int]:
    """Read the move at an index. Returns `FINE` or a problem code, the move, and the index after it.

    Capture and check marks are not verified against the position.
    """
    if _IS_CASTLING_LETTER[peek(text, at)]:
        return _read_castling(position, text, at)
    kind = _KIND_OF[peek(text, at)]
    file, rank, at = _read_squares(text, at + (kind != EMPTY))
    from_file = from_rank = _ANYWHERE
    second = at + _IS_SEPARATOR[peek(text, at)]
    if _FILE_OF[peek(text, second)]:
        from_file, from_rank = file, rank
        file, rank, at = _read_squares(text, second)
    readable = file != _ANYWHERE and rank != _ANYWHERE
    if kind == EMPTY and from_file != _ANYWHERE and from_rank != _ANYWHERE:
        kind = kind_at(position, lowest_square(from_file & from_rank)) or PAWN
    elif kind <= PAWN and from_rank == _ANYWHERE:
        kind = PAWN
        if from_file != _ANYWHERE:  # a capture, whose rank may be left out
            readable = from_file != file
        else:
            readable, from_file = readable and at <= second, file
    elif kind == PAWN and from_file == _ANYWHERE:  # a pawn is never named by its rank alone
        readable = False
    promotion, at = _read_promotion(text, at)
    at = skip_en_passant(text, at)
    if not readable or kind == EMPTY or IS_ALPHANUMERIC[peek(text, at)]:
        return UNREADABLE_MOVE, 0, at
    problem, move = _find_move(position, kind, from_file & from_rank, file & rank, promotion)
    return problem, move, at

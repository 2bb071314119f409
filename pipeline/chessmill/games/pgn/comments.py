"""Read a PGN comment, and the clock and evaluation commands in it, such as `[%clk 0:02:58]` and `[%eval 0.17]`."""

from chessmill.board.jit import Array, leaf
from chessmill.board.scores import MATE, MAX_CP, NO_SCORE
from chessmill.games.pgn.characters import (
    CLOSE_BRACE,
    CLOSE_BRACKET,
    COLON,
    COMMA,
    DASH,
    DOT,
    HASH,
    IS_DIGIT,
    IS_SPACE,
    OPEN_BRACE,
    OPEN_BRACKET,
    PERCENT,
    PLUS,
    SLASH,
    ZERO,
    peek,
)
from chessmill.games.pgn.seek import seek
from chessmill.games.pgn.tokens import ABSENT, line_end, name_hash, read_name, read_number

NO_CLOCK = -1.0
_CLOCK, _EVAL = name_hash("clk"), name_hash("eval")
_MATTER_IN_COMMENT = (CLOSE_BRACE, PERCENT)
MAX_MATE_DISTANCE = MATE - MAX_CP - 1


@leaf
def skip_spaces(text: Array, at: int) -> int:
    """The first index from `at` on that holds no space, tab or line end."""
    while IS_SPACE[peek(text, at)]:
        at += 1
    return at


@leaf
def read_decimal(text: Array, at: int) -> tuple[float, int]:
    """Read an unsigned number such as `12` or `0.5`. Returns its value and the index after it."""
    whole, at = read_number(text, at)
    value, unit = float(whole), 0.1
    if peek(text, at) == DOT:
        at += 1
        while IS_DIGIT[peek(text, at)]:
            value, unit, at = value + unit * (peek(text, at) - ZERO), unit / 10, at + 1
    return value, at


@leaf
def _read_clock(text: Array, at: int) -> tuple[float, int]:
    """Read `H:MM:SS.s` as seconds. Two fields could be `M:SS` or `H:MM`, so they give `NO_CLOCK`."""
    minutes = 0
    for _ in range(2):
        number, stop = read_number(text, at)
        if stop == at or peek(text, stop) != COLON:
            return NO_CLOCK, stop
        minutes, at = 60 * minutes + number, stop + 1
    seconds, stop = read_decimal(text, at)
    closed = stop > at and peek(text, skip_spaces(text, stop)) == CLOSE_BRACKET
    return 60 * minutes + seconds if closed else NO_CLOCK, stop


@leaf
def _read_eval(text: Array, at: int, white_moved: bool) -> tuple[int, int]:
    """Read White's score from `0.17` or `#-4`. A depth may follow: `0.17,20`, or `0.17/20` as PyChess writes it.

    `17,20` gives `NO_SCORE`, because ChessBase means centipawns by it, and others mean pawns or a decimal comma.
    """
    is_mate = peek(text, at) == HASH
    at += is_mate
    sign = -1 if peek(text, at) == DASH else 1
    at += sign < 0 or peek(text, at) == PLUS
    whole, point = read_number(text, at)
    pawns, stop = read_decimal(text, at)
    following = peek(text, skip_spaces(text, stop))
    has_depth = following in (COMMA, SLASH) and (is_mate or stop > point)
    if not (IS_DIGIT[peek(text, stop - 1)] and (following == CLOSE_BRACKET or has_depth)):
        return NO_SCORE, stop
    if not is_mate:
        return sign * min(int(100 * pawns + 0.5), MAX_CP), stop
    if whole == 0:  # the move has just mated
        sign = 1 if white_moved else -1
    return sign * (MATE - min(whole, MAX_MATE_DISTANCE)), stop


@leaf
def read_comment(text: Array, at: int, white_moved: bool) -> tuple[int, float, int]:
    """Return the index after a comment (`ABSENT` if it is never closed), and its first clock and first score."""
    braced = peek(text, at) == OPEN_BRACE
    text = text if braced else text[: line_end(text, at)]
    clock, score = NO_CLOCK, NO_SCORE
    while at < len(text):
        at = seek(text, at, _MATTER_IN_COMMENT) + 1
        if braced and peek(text, at - 1) == CLOSE_BRACE:
            return at, clock, score
        if peek(text, at - 1) == PERCENT and peek(text, at - 2) == OPEN_BRACKET:
            name, at = read_name(text, at)
            if name == _CLOCK and clock == NO_CLOCK:
                clock, at = _read_clock(text, skip_spaces(text, at))
            elif name == _EVAL and score == NO_SCORE:
                score, at = _read_eval(text, skip_spaces(text, at), white_moved)
    return ABSENT if braced else len(text), clock, score

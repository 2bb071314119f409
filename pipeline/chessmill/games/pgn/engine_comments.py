"""Read the evaluations that programs which run engine matches write after each move.

Two formats are known:

- cutechess and fastchess: `{+0.63/18 1.2s}`, a score in pawns for the side that moved, a depth and a time.
- TCEC: `{d=32, sd=50, wv=-0.63, R50=50,}`, a list of fields in which `wv` is White's score in pawns.

Both write a mate as `M5`, counting plies and including the move just played. A comment must fit a format from its
first character on, so a number in someone's remark is never taken for a score.
"""

from chessmill.board.jit import Array, leaf
from chessmill.board.scores import MATE, MAX_CP, NO_SCORE
from chessmill.games.pgn.characters import (
    CLOSE_BRACE,
    COMMA,
    DASH,
    EQUALS,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_LETTER,
    PLUS,
    SLASH,
    peek,
)
from chessmill.games.pgn.comments import MAX_MATE_DISTANCE, read_decimal, skip_spaces
from chessmill.games.pgn.seek import seek
from chessmill.games.pgn.tokens import read_number

_MATE_LETTER, _SECONDS_LETTER, _DEPTH_LETTER, _W, _V = b"Msdwv"
_FIELD_ENDS = (COMMA, CLOSE_BRACE)
_CLEAR_ADVANTAGE = 100  # in centipawns
_MIN_SIGN_FLIPS = 8
_FLIPS_PER_AGREEMENT = 3


@leaf
def _read_score(text: Array, at: int) -> tuple[int, int]:
    """Read `+0.63` or `-M4`. Returns the score of the position after the move, or `NO_SCORE`, and the next index."""
    sign = -1 if peek(text, at) == DASH else 1
    at += sign < 0 or peek(text, at) == PLUS
    if peek(text, at) == _MATE_LETTER:
        plies, stop = read_number(text, at + 1)
        # One of the plies has now been played, which leaves the winner `plies // 2` moves to make.
        return sign * (MATE - min(plies // 2, MAX_MATE_DISTANCE)) if plies else NO_SCORE, stop
    point = read_number(text, at)[1]
    pawns, stop = read_decimal(text, at)
    has_two_decimals = point > at and stop - point == len(".00")
    return sign * min(int(100 * pawns + 0.5), MAX_CP) if has_two_decimals else NO_SCORE, stop


@leaf
def _ends_field(text: Array, at: int) -> bool:
    return peek(text, skip_spaces(text, at)) in _FIELD_ENDS


@leaf
def _read_score_depth_time(text: Array, at: int) -> int:
    """Read `+0.63/18 1.2s`, which may have a comma after the depth.

    The time and its unit are required: other programs write `0.63/18` or `0.63/18 2`, some from White's side.
    """
    score, at = _read_score(text, at)
    if score == NO_SCORE or peek(text, at) != SLASH:
        return NO_SCORE
    depth, at = read_number(text, at + 1)
    at = skip_spaces(text, at + (peek(text, at) == COMMA))
    unit = read_decimal(text, at)[1]
    has_time = IS_DIGIT[peek(text, at)] and peek(text, unit) == _SECONDS_LETTER and _ends_field(text, unit + 1)
    return score if depth > 0 and has_time else NO_SCORE  # depth 0 means that the engine reported no search


@leaf
def _read_white_value(text: Array, at: int) -> int:
    """Read the `wv` field of a comment that consists of `name=value` fields separated by commas."""
    depth = 0
    while IS_LETTER[peek(text, at)]:
        name = at
        while IS_ALPHANUMERIC[peek(text, at)]:
            at += 1
        if peek(text, at) != EQUALS:
            break
        if at == name + 1 and peek(text, name) == _DEPTH_LETTER:
            depth = read_number(text, at + 1)[0]
        elif at == name + 2 and peek(text, name) == _W and peek(text, name + 1) == _V:
            score, stop = _read_score(text, at + 1)
            is_placeholder = depth == 1 and score == 0  # what TCEC writes when the engine reported no search
            return score if _ends_field(text, stop) and not is_placeholder else NO_SCORE
        at = seek(text, at, _FIELD_ENDS)
        if peek(text, at) != COMMA:
            break
        at = skip_spaces(text, at + 1)
    return NO_SCORE


@leaf
def read_engine_score(text: Array, at: int, white_moved: bool) -> int:
    """White's score in the `{` comment that starts at `at`, or `NO_SCORE` if it is not an engine's comment."""
    at = skip_spaces(text, at + 1)
    score = _read_score_depth_time(text, at)
    if score == NO_SCORE:
        return _read_white_value(text, at)
    return score if white_moved else -score


@leaf
def signs_alternate(evals: Array) -> bool:
    """Whether a game's scores say, move after move, that first one side and then the other is clearly ahead.

    That happens when a program writes White's score in cutechess's format, so every second sign was read wrongly.
    """
    flips = agreements = 0
    for ply in range(1, len(evals)):
        before = int(evals[ply - 1])
        after = int(evals[ply])
        if before != NO_SCORE and after != NO_SCORE and min(abs(before), abs(after)) >= _CLEAR_ADVANTAGE:
            flips += (before > 0) != (after > 0)
            agreements += (before > 0) == (after > 0)
    return flips >= _MIN_SIGN_FLIPS and flips > _FLIPS_PER_AGREEMENT * agreements

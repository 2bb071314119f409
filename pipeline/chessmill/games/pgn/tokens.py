"""Kernels that read or skip the tokens of PGN other than moves: tags, comments, numbers and results.

Each takes text that `characters.folded` has reduced to ASCII, and the index at which the token starts.
"""

import numpy as np

from chessmill.board.jit import Array, leaf
from chessmill.games.pgn.characters import (
    BACKSLASH,
    CARRIAGE_RETURN,
    CLOSE_BRACE,
    CLOSE_BRACKET,
    COLON,
    DASH,
    END,
    ENDS_WORD,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_DIGIT,
    IS_LETTER,
    IS_LINE_END,
    LINE_FEED,
    OPEN_BRACE,
    OPEN_BRACKET,
    PERCENT,
    QUOTE,
    SEMICOLON,
    SPACE,
    ZERO,
    character_class,
    peek,
)
from chessmill.games.pgn.seek import seek

WHITE_WINS, BLACK_WINS, DRAW, UNFINISHED, NO_RESULT = range(5)  # the first four index `schema.RESULTS`
ABSENT = -1
MAX_QUOTED_BYTES = 1 << 20  # how far a comment may go on after a line of tags before it counts as unclosed

_RESULT_SPELLINGS = {
    "1-0": WHITE_WINS,
    "0-1": BLACK_WINS,
    "1/2-1/2": DRAW,
    "*": UNFINISHED,
    "=-=": DRAW,
    "1/2": DRAW,
    "0.5-0.5": DRAW,
    "0,5-0,5": DRAW,
    "1 - 0": WHITE_WINS,
    "0 - 1": BLACK_WINS,
    "= - =": DRAW,
}
_SPELLINGS = np.array([list(spelling.encode().ljust(8, b"\0")) for spelling in _RESULT_SPELLINGS], np.uint8)
_SPELLED_RESULTS = np.array(list(_RESULT_SPELLINGS.values()))
MAY_START_RESULT = character_class("".join(spelling[0] for spelling in _RESULT_SPELLINGS))
_IS_IN_NAME = IS_ALPHANUMERIC | character_class("_-+#=:")
_MATTER_IN_COMMENT = (OPEN_BRACE, CLOSE_BRACE, LINE_FEED, CARRIAGE_RETURN)
_MATTER_IN_VALUE = (QUOTE, BACKSLASH, LINE_FEED, CARRIAGE_RETURN)
_NAME_HASH_BASE = 1_000_003
_LOWER_CASE_BIT = ord("a") - ord("A")
_MAX_NUMBER = 10**9


@leaf
def skip_blanks(text: Array, at: int) -> int:
    while IS_BLANK[peek(text, at)]:
        at += 1
    return at


@leaf
def line_end(text: Array, at: int) -> int:
    while at < len(text) and not IS_LINE_END[peek(text, at)]:
        at += 1
    return at


@leaf
def word_end(text: Array, at: int) -> int:
    at += 1
    while not ENDS_WORD[peek(text, at)]:
        at += 1
    return at


@leaf
def starts_line(text: Array, at: int) -> bool:
    """Whether only blanks come before this index on its line."""
    while IS_BLANK[peek(text, at - 1)]:
        at -= 1
    return at == 0 or bool(IS_LINE_END[peek(text, at - 1)])


@leaf
def starts_line_comment(text: Array, at: int) -> bool:
    letter = peek(text, at)
    return letter == SEMICOLON or (letter == PERCENT and starts_line(text, at))


@leaf
def read_number(text: Array, at: int) -> tuple[int, int]:
    """Read a run of digits. Returns its value, which is 0 if there are none, and the index after it."""
    number = 0
    while IS_DIGIT[peek(text, at)]:
        number = min(10 * number + peek(text, at) - ZERO, _MAX_NUMBER)
        at += 1
    return number, at


@leaf
def read_result(text: Array, at: int) -> tuple[int, int]:
    """Read a result marker such as `1-0` or `1:0`. Returns its code, or `NO_RESULT`, and the index after it."""
    if IS_DIGIT[peek(text, at + 1)]:
        return NO_RESULT, at
    for row in range(len(_SPELLINGS)):
        size = 0
        while _SPELLINGS[row, size] != END:
            letter = peek(text, at + size)
            if (DASH if letter == COLON else letter) != _SPELLINGS[row, size]:
                break
            size += 1
        following = peek(text, at + size)
        if _SPELLINGS[row, size] == END and not (IS_ALPHANUMERIC[following] or following == DASH):
            return int(_SPELLED_RESULTS[row]), at + size
    return NO_RESULT, at


@leaf
def read_name(text: Array, at: int) -> tuple[int, int]:
    """Read the name of a tag or command. Returns a case-insensitive hash of it, and the index after it."""
    name = 0
    while _IS_IN_NAME[peek(text, at)]:
        name = name * _NAME_HASH_BASE + (peek(text, at) | _LOWER_CASE_BIT)
        at += 1
    return name, at


def name_hash(name: str) -> int:
    """The hash that `read_name` returns for a name, computed in plain Python for use in constants."""
    total = 0
    for letter in name.encode():
        total = total * _NAME_HASH_BASE + (letter | _LOWER_CASE_BIT)
    return (total + (1 << 63)) % (1 << 64) - (1 << 63)


@leaf
def read_tag_name(text: Array, at: int) -> tuple[int, int]:
    """Read the `[Name "` that opens a tag.

    Returns:
        The name's hash, or 0 if no tag starts here, and the index of the value, or `ABSENT` if it has no quote.
    """
    first = skip_blanks(text, at + 1)
    if peek(text, at) != OPEN_BRACKET or not IS_LETTER[peek(text, first)]:
        return 0, ABSENT
    name, stop = read_name(text, first)
    quote = skip_blanks(text, stop)
    return name, quote + 1 if peek(text, quote) == QUOTE else ABSENT


@leaf
def read_tag_value(text: Array, at: int) -> tuple[int, int]:
    """Return the index of a value's closing quote (`ABSENT` if its line has none), and the index after the tag.

    Real files leave inner quotes unescaped and end values with a backslash. So a `"]` that comes after a backslash
    or an unpaired quote closes the tag only if another tag follows it, or if the line has no later `"]`.
    """
    doubtful, inner_quotes, escaped_at = (ABSENT, ABSENT), 0, ABSENT
    while at < len(text):
        at = seek(text, at, _MATTER_IN_VALUE)
        letter, escaped = peek(text, at), at == escaped_at
        if letter == QUOTE:
            bracket = skip_blanks(text, at + 1)
            if peek(text, bracket) == CLOSE_BRACKET:
                certain = not escaped and inner_quotes % 2 == 0
                if certain or read_tag_name(text, skip_blanks(text, bracket + 1))[1] != ABSENT:
                    return at, bracket + 1
                doubtful = at, bracket + 1
            inner_quotes += not escaped
        elif letter != BACKSLASH:
            break
        elif not escaped:
            escaped_at = at + 1
        at += 1
    return doubtful if doubtful[0] != ABSENT else (ABSENT, at)


@leaf
def comment_end(text: Array, at: int, final: bool) -> tuple[int, bool]:
    """Return the index after a `{` comment, and whether it is closed. `final` means that no more text will follow.

    A comment may quote a game's tags. But if no `}` follows such a line, or a `{` comes first, then the
    brace was left open and the next game starts at that line.
    """
    tags = ABSENT
    index = at
    while index < len(text):
        index = seek(text, index + 1, _MATTER_IN_COMMENT)
        letter = peek(text, index)
        if letter == CLOSE_BRACE:
            return index + 1, True
        if tags != ABSENT:
            if letter == OPEN_BRACE or index - tags > MAX_QUOTED_BYTES:
                return tags, False
        elif letter != OPEN_BRACE and read_tag_name(text, skip_blanks(text, index + 1))[1] != ABSENT:
            tags = index + 1
    return tags if final and tags != ABSENT else len(text), False


@leaf
def next_token(text: Array, at: int, final: bool) -> int:
    """The first index past spaces and comments. A brace that was left open counts as a token."""
    while at < len(text):
        if peek(text, at) <= SPACE:
            at += 1
        elif starts_line_comment(text, at):
            at = line_end(text, at)
        elif peek(text, at) == OPEN_BRACE:
            stop, closed = comment_end(text, at, final)
            if not closed and (final or stop < len(text)):
                break
            at = stop
        else:
            break
    return at

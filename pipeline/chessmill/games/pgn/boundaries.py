"""The kernel that finds where each game starts in PGN text.

Blank lines are not reliable separators in real files, and a comment may contain anything. So a new game starts:

- at a tag that follows moves, or that repeats the game's first tag or its White tag;
- after a result, at a new line or at `1.`;
- among games without tags, at a line that begins with `1.`.
"""

from chessmill.board.jit import Array, leaf
from chessmill.games.pgn.characters import (
    CARRIAGE_RETURN,
    CLOSE_PAREN,
    DOT,
    ENDS_WORD,
    IS_BLANK,
    IS_LETTER,
    LINE_FEED,
    OPEN_BRACE,
    OPEN_BRACKET,
    OPEN_PAREN,
    character_class,
    peek,
    variable,
)
from chessmill.games.pgn.tokens import (
    ABSENT,
    MAY_START_RESULT,
    NO_RESULT,
    comment_end,
    line_end,
    name_hash,
    next_token,
    read_number,
    read_result,
    read_tag_name,
    read_tag_value,
    skip_blanks,
    starts_line,
    starts_line_comment,
    word_end,
)

_WHITE_TAG = name_hash("White")
_LOOKAHEAD = 256  # a token this close to the end of the text read so far may be incomplete
_IS_STRUCTURE = character_class("{;%[()")
_IS_FILE = character_class("abcdefgh")  # most moves name one file, so counting these estimates plies
_MAY_PRECEDE_RESULT = ENDS_WORD | character_class("#+!?.,")


@leaf
def count_lines(text: Array, start: int, stop: int) -> int:
    """Count the line ends in `text[start:stop]`. LF, CR and CRLF each count as one."""
    span, following = text[start:stop], text[start + 1 : stop + 1]
    count = 0
    for index in range(len(following)):  # written for the compiler to vectorise
        lone_return = (span[index] == CARRIAGE_RETURN) & (following[index] != LINE_FEED)
        count += (span[index] == LINE_FEED) | lone_return
    return count + (len(span) > len(following) and span[len(following)] == LINE_FEED)


@leaf
def _is_first_move_number(text: Array, at: int) -> bool:
    """Whether `1.` or `1` stands here before a move by White. `1...` and `1. ...` do not count."""
    number, stop = read_number(text, at)
    if number != 1 or not (peek(text, stop) == DOT or IS_BLANK[peek(text, stop)]):
        return False
    return bool(IS_LETTER[peek(text, skip_blanks(text, stop + 1))])


@leaf
def _tags_end(text: Array, at: int, final: bool) -> tuple[int, bool]:
    """Return the index after a game's tags, and whether the next game's tags follow with no moves in between."""
    start = stop = at
    first = read_tag_name(text, at)[0]
    has_white = False
    gap = ABSENT  # the index of the first tag that follows both the White tag and a blank line
    while True:
        name, value = read_tag_name(text, at)
        if name == 0:
            return stop, False
        if has_white and gap == ABSENT and at - stop > 1 and count_lines(text, stop, at) > 1:
            gap = at
        if name == _WHITE_TAG and gap != ABSENT and value != ABSENT:
            return gap, True
        if name == first and at > start:
            return at, True
        has_white |= name == _WHITE_TAG
        stop = line_end(text, at) if value == ABSENT else read_tag_value(text, value)[1]
        at = next_token(text, stop, final)


@leaf
def _moves_end(text: Array, at: int, tagged: bool, final: bool) -> tuple[int, bool, int]:
    """Return where a game's moves end, whether they end in a result marker, and roughly how many plies they have."""
    start, depth, plies = at, 0, 0
    while at < len(text):
        letter = peek(text, at)
        plies += _IS_FILE[letter] & (depth == 0)
        if not _IS_STRUCTURE[letter] | MAY_START_RESULT[letter] & _MAY_PRECEDE_RESULT[peek(text, at - 1)]:
            at += 1
        elif letter == OPEN_BRACE:
            at, closed = comment_end(text, at, final)
            if not closed:
                break
        elif starts_line_comment(text, at):
            at = line_end(text, at)
        elif letter == OPEN_BRACKET and read_tag_name(text, at)[1] != ABSENT:
            break
        elif MAY_START_RESULT[letter] and depth == 0:
            result, stop = read_result(text, at)
            if result != NO_RESULT:
                return stop, True, plies
            if not tagged and at > start and starts_line(text, at) and _is_first_move_number(text, at):
                break
            at += 1
        else:
            depth = max(depth + (letter == OPEN_PAREN) - (letter == CLOSE_PAREN), 0)
            at += 1
    return at, False, plies


@leaf
def _tail_end(text: Array, stop: int, final: bool) -> int:
    """Return where the next game starts, skipping any remarks or stray moves that follow a result."""
    while stop < len(text):
        at = next_token(text, stop, final)
        if at == len(text) or peek(text, at) == OPEN_BRACE or read_tag_name(text, at)[0] != 0:
            return at
        if read_result(text, at)[0] == NO_RESULT:
            goes_on = peek(text, read_number(text, at)[1]) == DOT and count_lines(text, stop, at) == 1
            if _is_first_move_number(text, at) or (starts_line(text, at) and not goes_on):
                return at
        stop = word_end(text, at)
    return len(text)


@leaf
def find_games(text: Array, final: bool, starts: Array) -> tuple[int, int, int]:
    """Write the index at which each complete game starts to `starts`. `final` means that no more text will follow.

    Returns:
        The number of games, the index where the last one ends, and roughly how many plies they have in total.
    """
    count = at = total_plies = variable(0)
    while at < len(text):
        start = next_token(text, at, final)
        if start == len(text):
            break
        stop, has_no_moves = _tags_end(text, start, final)
        plies = 0
        if not has_no_moves:
            stop, has_result, plies = _moves_end(text, stop, stop > start, final)
            stop = _tail_end(text, stop, final) if has_result else stop
        if not final and stop + _LOOKAHEAD > len(text):
            break
        starts[count] = start
        count, at, total_plies = count + 1, stop, total_plies + plies
    return count, at, total_plies

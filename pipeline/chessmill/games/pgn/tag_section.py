"""Read the tags of PGN games, such as `[White "Tal"]`, into one Arrow column per tag.

Only the tags that the games table needs are kept. `games/tags.py` then normalises their values.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.columns import text_column
from chessmill.board.jit import Array, leaf
from chessmill.games.pgn.characters import (
    ASCII_END,
    BACKSLASH,
    MAX_UTF8_GROWTH,
    character_class,
    copy_as_utf8,
    peek,
)
from chessmill.games.pgn.problems import BAD_TAG, EXPLANATIONS, FINE, REPEATED_TAG, quotations
from chessmill.games.pgn.tokens import (
    ABSENT,
    name_hash,
    next_token,
    read_tag_name,
    read_tag_value,
)

# Two different values for one of these tags mean that two games have run together, which is an error.
# If any other tag is repeated, its last value is kept.
_DECISIVE_TAGS = ("White", "Black", "Result", "FEN", "Variant")
_TAGS = (
    *_DECISIVE_TAGS,
    *("Event", "Site", "Round", "Date", "UTCDate", "Time", "UTCTime", "TimeControl", "Termination"),
    *("WhiteElo", "BlackElo", "WhiteTitle", "BlackTitle", "ECO", "Opening", "PlyCount"),
)
_DECISIVE_COUNT = len(_DECISIVE_TAGS)
_NAMES = np.array([name_hash(name) for name in _TAGS], np.int64)
_START, _STOP = range(2)
_IS_ESCAPED = character_class('"\\')


@dataclass(frozen=True)
class TagSections:
    values: dict[str, pa.Array]  # by the tag's name; null where a game lacks it
    stops: Array  # where each game's movetext starts
    problems: dict[int, tuple[str, str]]  # the reason and detail of each rejected row


@leaf
def _same_text(text: Array, span: Array, start: int, stop: int) -> bool:
    same = span[_STOP] - span[_START] == stop - start
    for index in range(stop - start):
        same &= peek(text, span[_START] + index) == peek(text, start + index)
    return bool(same)


@leaf
def _note_value(text: Array, spans: Array, name: int, start: int, stop: int) -> bool:
    """Record where a wanted tag's value lies. Returns False if it contradicts an earlier decisive tag."""
    for tag in range(len(_NAMES)):
        if _NAMES[tag] == name:
            if tag < _DECISIVE_COUNT and spans[tag, _STOP] and not _same_text(text, spans[tag], start, stop):
                return False
            spans[tag, _START], spans[tag, _STOP] = start, stop
            break
    return True


@leaf
def _read_section(text: Array, at: int, final: bool, spans: Array) -> tuple[int, int]:
    """Record one game's tag values. Returns `FINE` and the index after the tags, or a problem and its index."""
    stop = at
    while True:
        name, start = read_tag_name(text, at)
        if name == 0:
            return FINE, stop
        quote, stop = (ABSENT, at) if start == ABSENT else read_tag_value(text, start)
        if quote == ABSENT:
            return BAD_TAG, at
        if not _note_value(text, spans, name, start, quote):
            return REPEATED_TAG, at
        at = next_token(text, stop, final)


@leaf
def _read_sections(text: Array, bounds: Array, final: bool, spans: Array, problems: Array, stops: Array) -> None:
    for row in range(len(spans)):
        problems[row], stops[row] = _read_section(text[: bounds[row + 1]], bounds[row], final, spans[row])


@leaf
def _copy_value(original: Array, at: int, stop: int, target: Array, size: int) -> int:
    """Copy one value to `target[size:]`, unescaped and in UTF-8. Returns the index after the copy."""
    while at < stop:
        letter = peek(original, at)
        if letter >= ASCII_END:
            at, size = copy_as_utf8(original, at, target, size)
            continue
        if letter == BACKSLASH and at + 1 < stop and _IS_ESCAPED[peek(original, at + 1)]:
            at += 1
        target[size] = peek(original, at)
        at, size = at + 1, size + 1
    return size


@leaf
def _copy_values(original: Array, spans: Array, target: Array, offsets: Array) -> None:
    """Copy each tag's values to its own region of `target`, which starts at `offsets[tag, 0]`.

    It goes game by game, so that each game's text is fetched from memory only once.
    """
    for row in range(len(spans)):
        for tag in range(len(offsets)):
            start, stop = spans[row, tag, _START], spans[row, tag, _STOP]
            offsets[tag, row + 1] = _copy_value(original, start, stop, target, offsets[tag, row])


def _columns(original: Array, spans: Array) -> dict[str, pa.Array]:
    """Return each tag's values as a string column, by the tag's name."""
    sizes = spans[:, :, _STOP] - spans[:, :, _START]
    room = MAX_UTF8_GROWTH * sizes.sum(0)
    target = np.empty(room.sum(), np.uint8)
    offsets = np.empty((len(_TAGS), len(spans) + 1), np.int64)
    offsets[:, 0] = np.cumsum(room) - room
    _copy_values(original, spans, target, offsets)
    texts = [text_column(target[own[0] : own[-1]], own - own[0]) for own in offsets]
    return {name: pc.if_else(sizes[:, tag] > 0, texts[tag], None) for tag, name in enumerate(_TAGS)}


def read_tag_sections(original: Array, text: Array, bounds: Array) -> TagSections:
    """Read the tags of the games `text[bounds[i]:bounds[i + 1]]`, where `text` is `folded(original)`."""
    spans = np.zeros((len(bounds) - 1, len(_TAGS), 2), np.int64)
    codes, stops = np.zeros((2, len(spans)), np.int64)
    _read_sections(text, bounds, True, spans, codes, stops)
    problems = {}
    for row in np.flatnonzero(codes).tolist():
        reason, sentence = EXPLANATIONS[codes[row]]
        problems[row] = reason, sentence.format(**quotations(original[: bounds[row + 1]], stops[row]))
    return TagSections(_columns(original, spans), stops, problems)

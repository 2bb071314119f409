"""The byte-level helpers of the PGN kernels: named characters, character classes and Unicode look-alikes.

People write moves with figurines and typographic dashes. `folded` replaces those with their ASCII equivalents, so
that the other kernels only need to understand ASCII. "Folded text" in this package means its result.
"""

import string
from collections.abc import Callable
from typing import cast

import numpy as np

from chessmill.board.jit import Array, leaf
from chessmill.games.decoding import WINDOWS_1252

# numba compiles a function again for each constant argument. `variable(0)` makes it an ordinary integer instead.
variable = cast(Callable[[int], int], np.int64)

END = 0  # what `peek` returns for an index outside the text
LINE_FEED, CARRIAGE_RETURN, SPACE = b"\n\r "
OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET, OPEN_PAREN, CLOSE_PAREN = b"{}[]()"
QUOTE, BACKSLASH, SEMICOLON, PERCENT, DOLLAR, HASH, STAR = b'"\\;%$#*'
DOT, COMMA, COLON, DASH, PLUS, EQUALS, SLASH, ZERO = b".,:-+=/0"


def character_class(characters: str) -> Array:
    """A table that says for each byte whether it is one of `characters`."""
    table = np.zeros(256, np.bool_)
    table[list(characters.encode())] = True
    return table


_CONTROLS = "".join(map(chr, range(SPACE)))
IS_DIGIT = character_class(string.digits)
IS_LETTER = character_class(string.ascii_letters)
IS_ALPHANUMERIC = IS_DIGIT | IS_LETTER
IS_BLANK = character_class(" \t")
IS_LINE_END = character_class("\r\n")
IS_SPACE = character_class(" \t\r\n")
ENDS_WORD = character_class(_CONTROLS + ' ;"{}[]()')

ASCII_END = 0x80
_PLANE_END = 0x10000
_UNICODE_END = 0x110000
_LOOKALIKES = {
    "K": "♔♚",
    "Q": "♕♛",
    "R": "♖♜",
    "B": "♗♝",
    "N": "♘♞",
    "P": "♙♟",
    "-": "‐‑‒–—―−",
    "x": "×✕",
    ".": "…",
    "=": "½",  # so a draw reads `=-=`
    "+": "†‡",
    "!": "‼⁇⁈⁉±∓⩲⩱∞□⨀○⟳↑→⇆⇄∆Δ⌓⯹",
    " ": "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000",
    "\n": "\u0085\u2028\u2029",
    "\b": "\ufeff\u200b\u200e\u200f\u2060\u00ad\ufe0e\ufe0f",  # invisible, so dropped
}
_INVISIBLE = ord("\b")
_SCAN_BYTES = 256
_FOLDED = np.zeros(_PLANE_END + 1, np.uint8)  # each code point's ASCII replacement, or 0 if it has none
for _plain, _fancy in _LOOKALIKES.items():
    _FOLDED[[ord(symbol) for symbol in _fancy]] = ord(_plain)

_WINDOWS_CODE_POINTS = np.array([ord(symbol) for symbol in WINDOWS_1252], np.int32)
MAX_UTF8_GROWTH = 3  # the most UTF-8 bytes that one Windows-1252 byte becomes
_WINDOWS_AS_UTF8 = np.array([list(s.encode().ljust(MAX_UTF8_GROWTH, b"\0")) for s in WINDOWS_1252], np.uint8)

# UTF-8 (RFC 3629): the length that a first byte announces, and the lowest code point of each length.
_UTF8_LENGTH = np.repeat(np.array([1, 0, 2, 3, 4, 0], np.int8), [128, 64, 32, 16, 8, 8])
_UTF8_LOWEST = np.array([_UNICODE_END, 0, ASCII_END, 0x800, _PLANE_END])
_CONTINUATION = 0x80
_PAYLOAD_BITS = 6
_FIRST_SURROGATE = 0xD800
_LAST_SURROGATE = 0xDFFF


@leaf
def peek(text: Array, at: int) -> int:
    """The byte at an index, or `END` outside the text. The kernels read through this to stay in bounds."""
    index = np.uint64(at)
    return variable(text[index]) if index < np.uint64(len(text)) else END


@leaf
def _decode(text: Array, at: int) -> tuple[int, int]:
    """Return one character's code point and length in bytes. This is `decoding.decode_text` for compiled code."""
    first = peek(text, at)
    length = int(_UTF8_LENGTH[first])
    point = first & (ASCII_END - 1) >> length
    for index in range(at + 1, at + length):
        payload = peek(text, index) ^ _CONTINUATION
        point = point << _PAYLOAD_BITS | payload if payload >> _PAYLOAD_BITS == 0 else _UNICODE_END
    valid = _UTF8_LOWEST[length] <= point < _UNICODE_END and not _FIRST_SURROGATE <= point <= _LAST_SURROGATE
    return (point, length) if valid and length > 1 else (int(_WINDOWS_CODE_POINTS[first]), 1)


@leaf
def _next_lookalike(text: Array, at: int) -> int:
    """The index of the next character that has an ASCII replacement, or the length of the text if there is none."""
    while at < len(text):
        block, bits = text[at : at + _SCAN_BYTES], np.uint8(0)
        for index in range(len(block)):  # written for the compiler to vectorise
            bits = np.uint8(bits | block[index])
        stop = at + len(block)
        while at < stop and bits >= ASCII_END:
            point, length = _decode(text, at)
            if _FOLDED[min(point, _PLANE_END)]:
                return at
            at += length
        at = max(at, stop)
    return len(text)


@leaf
def _fold_word(text: Array, read: int) -> int:
    """Replace the look-alikes in the rest of a word, in place, and return the index after the word."""
    write = read
    while not ENDS_WORD[peek(text, read)]:
        point, length = _decode(text, read)
        letter = _FOLDED[min(point, _PLANE_END)]
        for index in range(read, read + (length if not letter else letter != _INVISIBLE)):
            text[write] = letter or text[index]
            write += 1
        read += length
    for index in range(write, read):
        text[index] = SPACE
    return read


@leaf
def _fold(original: Array, text: Array, at: int) -> None:
    while at < len(text):
        at = _next_lookalike(original, _fold_word(text, at))


def folded(data: bytes) -> Array:
    """Return `data` with figurines replaced by letters, typographic dashes by plain ones, and so on.

    A word that shrinks is padded with spaces, so that every word, quote and bracket keeps its index.
    """
    original = np.frombuffer(data, np.uint8)
    if (first := _next_lookalike(original, 0)) == len(original):
        return original
    text = original.copy()
    _fold(original, text, first)
    text.flags.writeable = False
    return text


@leaf
def copy_as_utf8(text: Array, at: int, target: Array, size: int) -> tuple[int, int]:
    """Append a non-ASCII character to `target[:size]`. Returns the index after it, and the new size."""
    first = peek(text, at)
    length = _decode(text, at)[1]
    for index in range(length if length > 1 else MAX_UTF8_GROWTH):
        target[size] = peek(text, at + index) if length > 1 else _WINDOWS_AS_UTF8[first, index]
        size += target[size] != END
    return at + length, size

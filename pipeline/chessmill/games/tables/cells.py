"""Reading text and numbers from a table's cells, which may have types or may have been respelled by a spreadsheet."""

import math
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.games.tags import map_distinct

_MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "\\n")
_MISSING_SPELLINGS = pa.array([*_MISSING, *map(str.upper, _MISSING), *map(str.title, _MISSING), "NaN"])
_DASHES = dict.fromkeys(map(ord, "‐‑‒–—−"), "-") | {0x200B: None}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ,.'’])\d{3}(\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")
_ACCOUNTING = re.compile(r"^\((.+)\)$|^(.+)-$")  # negative numbers as `(3)` and `3-`
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")


def texts(column: pa.Array) -> pa.Array:
    """Return any column as trimmed text, with null for an empty cell. The items of a list are joined by spaces."""
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def symbols(column: pa.Array) -> pa.Array:
    """Return a column of FENs, moves or numbers as text.

    Characters that only look like ASCII become ASCII, and words for a missing value, such as `NaN`, become null.
    """
    text = texts(column)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = map_distinct(text, lambda cell: unicodedata.normalize("NFKC", cell).translate(_DASHES), pa.string())
    return pc.if_else(pc.is_in(text, _MISSING_SPELLINGS), None, text)


def words(column: pa.Array) -> tuple[pa.Array, Array]:
    """Split a column of lists, or of texts such as `a b` and `['a', 'b']`. Returns all items and the row of each."""
    if pa.types.is_list(column.type):
        return column.flatten(), pc.list_parent_indices(column).to_numpy()
    lists = pc.utf8_split_whitespace(texts(pc.replace_substring_regex(symbols(column), r"[,\[\]'\"]", " ")))
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


def number(text: str, grouped: bool = True) -> float:
    """Parse a number with a decimal point or comma, or return NaN. If `grouped`, it may have thousands separators.

    >>> number("0,35"), number("1,500"), number("1,500", grouped=False)
    (0.35, 1500.0, 1.5)
    """
    text = _ACCOUNTING.sub(r"-\1\2", text.removeprefix("'"))
    if grouped and (match := _GROUPED.fullmatch(text)):
        text = text.replace(match[1], "")
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else math.nan


def whole_numbers(column: pa.Array) -> tuple[Array, Array]:
    """Read a column of whole numbers.

    Returns:
        The numbers as float64, with NaN for every other cell, and which cells are neither empty nor a whole number.
    """
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = symbols(column)
        plain = pc.all(pc.ascii_is_decimal(column), min_count=0).as_py()
        values = _floats(column if plain else map_distinct(column, number, pa.float64()))
    else:
        values = _floats(column)
    values = np.where(np.isfinite(values) & (values == np.rint(values)), values, np.nan)
    return values, np.isnan(values) & ~np.asarray(column.is_null(nan_is_null=True))


def _floats(column: pa.Array) -> Array:
    """Return a numeric column as float64, with NaN for null."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def present(column: pa.Array) -> Array:
    """Return which cells are not null."""
    return np.asarray(column.is_valid().to_numpy(zero_copy_only=False))

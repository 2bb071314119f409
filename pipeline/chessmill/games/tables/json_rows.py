"""JSON as a table: JSON Lines, an array of objects, or an object that wraps such an array, as in `{"games": [...]}`.

Each object is a row. The fields of nested objects become columns that are named by their path, such as `white.rating`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.errors import InputError
from chessmill.games.batch import Rejection
from chessmill.games.streams import HEAD_BYTES, Member
from chessmill.games.tables.layout import Chunk, Layout
from chessmill.games.tables.text import TextBlocks, excerpt, tidy

MAX_DEPTH = 32
_MAX_DOCUMENT_BYTES = 128 << 20  # a document is parsed whole, which takes several times its size in memory
_DOCUMENT_CHUNK_ROWS = 10_000
_REMEMBERED_KEYS = 500
_WRAPPERS = ("games", "positions", "puzzles", "data", "rows", "records", "results", "items")

_OBJECT_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_DECORATION = re.compile(r"(?m)^[ \t]*(?://|```).*")  # comment lines, and the fence around code in Markdown
_DOCUMENT_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_WRAPPER_START = re.compile(rf'\s*\{{\s*"({"|".join(_WRAPPERS)})"\s*:\s*\[')
# A FEN, a PGN tag, or several moves from White's first, in SAN or UCI.
_GAME_OR_FEN = re.compile(r"\s*((\w+/){7}|\[\w+ |(1\. ?)?([a-h][12])?N?[a-h][34] +\S)")
_NOT_SPACE = re.compile(r"\S")


def is_json_lines(lines: list[str]) -> bool:
    """Whether one of a file's first three lines starts a JSON object."""
    return any(map(_OBJECT_START.match, [line for line in lines if line.strip()][:3]))


def is_json_document(head: bytes) -> bool:
    """Whether a file that starts with `head` is JSON that cannot be parsed line by line."""
    text = _DECORATION.sub("", tidy(head).decode())
    if not _DOCUMENT_START.match(text):
        return False
    lines = text.strip().split("\n", 3)[:3]
    has_whole_object = any(_OBJECT_START.match(line) and line.rstrip(", ").endswith("}") for line in lines)
    one_long_line = len(lines) == 1 and len(head) >= HEAD_BYTES
    if _WRAPPER_START.match(text) or re.match(r"\s*\[ *\{", text):
        return True
    return not (has_whole_object or one_long_line)


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (item for parent in level for item in _children(parent))
        if not (level := [item for item in children if isinstance(item, dict | list)]):
            return False
    return True


def _children(value: object) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def json_objects(block: bytes, file: str, first_line: int) -> tuple[dict[int, dict[str, Any]], list[Rejection]]:
    """Parse a block of JSON Lines. Returns the objects by line number, and the lines that hold anything else."""
    objects = {}
    rejected = []
    for number, line in enumerate(block.decode().split("\n"), first_line):
        if line.strip() in ("", "[", "]") or _DECORATION.match(line):
            continue
        try:
            value = json.loads(line.rstrip(", "), strict=False)
            too_deep = line.count("{") + line.count("[") > MAX_DEPTH and _is_too_deep(value)
        except ValueError:
            value, too_deep = None, False
        except RecursionError:
            value, too_deep = None, True
        if isinstance(value, dict) and not too_deep:
            objects[number] = value
        else:
            problem = f"JSON nested over {MAX_DEPTH} levels deep" if too_deep else "no JSON object"
            rejected.append(Rejection(file, number, "malformed_row", f"{problem}: {excerpt(line)}"))
    return objects, rejected


def json_text(value: object) -> str | None:
    """Spell a JSON value as a CSV file would. The items of a list are separated by spaces."""
    if value is None:
        return None
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()  # JSON allows lone surrogates


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name each field of a nested record by its path. A list of records gives one list for each of their fields.

    >>> flattened({"white": {"rating": 900}, "analysis": [{"eval": 20}, {"mate": 3}]})
    {'white.rating': 900, 'analysis.eval': [20, None], 'analysis.mate': [None, 3]}
    """
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= flattened(value, f"{prefix}{key}.")
        elif _is_list_of_records(value):
            names = list(dict.fromkeys(name for item in value for name in item))[:MAX_DEPTH]
            fields |= {f"{prefix}{key}.{name}": [item.get(name) for item in value] for name in names}
        elif value is not None or not prefix:
            fields[f"{prefix}{key}"] = value
    return fields


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _rows_of_columns(record: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the rows of a table that was saved column by column, or None if the object is not such a table.

    >>> _rows_of_columns({"moves": ["e4 e5", "d4 d5"]}), _rows_of_columns({"moves": {"0": "e4"}})
    ([{'moves': 'e4 e5'}, {'moves': 'd4 d5'}], [{'moves': 'e4'}])
    >>> _rows_of_columns({"moves": ["e4", "e5"]}), _rows_of_columns({"moves": ["1. e4 e5", "2. d4 d5"]})
    (None, None)
    """
    columns = list(record.values())
    if columns and all(isinstance(one, dict) and one and all(map(str.isdecimal, one)) for one in columns):
        return [{name: cells.get(row) for name, cells in record.items()} for row in columns[0]]  # pandas's default
    if not all(isinstance(one, list) and len(one) == len(columns[0]) for one in columns):
        return None
    # One game's list of moves looks like a column too, so some column must hold whole games or positions.
    if not any(one and all(isinstance(cell, str) and _GAME_OR_FEN.match(cell) for cell in one) for one in columns):
        return None
    return [dict(zip(record, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _unwrapped(value: object) -> Iterator[object]:
    """Yield the rows in a JSON value: one row, an array, an object around an array, or an object of columns."""
    if isinstance(value, dict):
        lists = (value[key] for key in _WRAPPERS if value.get(key) == [] or _is_list_of_records(value.get(key)))
        value = next(lists, _rows_of_columns(value) or value)
    if isinstance(value, list):
        for item in value:
            yield from _unwrapped(item)
    else:
        yield value


class _Columns:
    """Turns one file's objects into chunks. It remembers keys, because writers leave out the fields that are null."""

    def __init__(self, file: str, layout: Layout) -> None:
        self._file = file
        self._layout = layout
        self._keys: list[str] = []

    def chunk(self, objects: Sequence[dict[str, Any]], lines: Sequence[int], rejected: list[Rejection]) -> Chunk:
        rows = [flattened(record) for record in objects]
        header = list(dict.fromkeys(self._keys) | dict.fromkeys(key for row in rows for key in row))
        found = self._layout.bind(header, self._file) if rows else {}
        cells = {
            ours: pa.array([json_text(row.get(header[index])) for row in rows], pa.string())
            for ours, index in found.items()
        }
        self._keys = header[:_REMEMBERED_KEYS] + [header[index] for index in found.values()]
        return Chunk(self._file, header, found, cells, np.array(lines, np.int64), rejected)


def json_lines_chunks(blocks: TextBlocks, file: str, layout: Layout) -> Iterator[Chunk]:
    """Read JSON Lines, one chunk per block."""
    columns = _Columns(file, layout)
    for block in blocks:
        objects, rejected = json_objects(block, file, blocks.line)
        rows = [(line, row) for line, value in objects.items() for row in _unwrapped(value) if isinstance(row, dict)]
        yield columns.chunk([row for _, row in rows], [line for line, _ in rows], rejected)


def _document_values(member: Member) -> list[object]:
    """Parse a whole file. It may hold several JSON values in a row, as `jq` writes them."""
    data = member.stream.read(_MAX_DOCUMENT_BYTES + 1)
    if len(data) > _MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{member.name} is a JSON document of over {_MAX_DOCUMENT_BYTES >> 20} MB;"
            " save it as JSON Lines, with one object per line"
        )
    text = _DECORATION.sub("", tidy(data).decode())
    decoder = json.JSONDecoder(strict=False)
    too_deep = InputError(f"{member.name} has JSON nested over {MAX_DEPTH} levels deep; flatten it to a table")
    values = []
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except ValueError as error:
        raise InputError(f"{member.name} is not valid JSON ({error}); repair it, or export it again") from error
    except RecursionError:
        raise too_deep from None
    if any(map(_is_too_deep, values)):
        raise too_deep
    return values


def json_document_chunks(member: Member, layout: Layout) -> Iterator[Chunk]:
    """Read a JSON document. Its rows are numbered from 1, in place of line numbers."""
    columns = _Columns(member.name, layout)
    rows = list(enumerate(_unwrapped(_document_values(member)), 1))
    for start in range(0, len(rows), _DOCUMENT_CHUNK_ROWS):
        some = rows[start : start + _DOCUMENT_CHUNK_ROWS]
        objects = {number: row for number, row in some if isinstance(row, dict)}
        rejected = [
            Rejection(member.name, number, "malformed_row", f"no JSON object: {excerpt(row)}")
            for number, row in some
            if number not in objects
        ]
        yield columns.chunk(list(objects.values()), list(objects), rejected)

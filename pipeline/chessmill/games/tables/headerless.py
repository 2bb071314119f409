"""Tables of positions without a header, such as `FEN | 35 | 0.5`. Their columns are recognised by what they hold."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from chessmill.games import tags
from chessmill.games.tables.cells import number, symbols
from chessmill.games.tables.delimited import SEPARATORS, split_line
from chessmill.games.tables.formats import (
    CP_WORDS,
    HALF_POINTS,
    MATE_WORDS,
    POINTS,
    POSITION_FORMATS,
    SIGNED,
    PositionFormat,
)
from chessmill.games.tables.scores import UNREADABLE, read_scores

FEN = r"[1-8a-zA-Z]{1,8}(?:/[1-8a-zA-Z]{1,8}){7} +[wb] +[^\s,;|]+ +[^\s,;|]+(?: +\d+ +\d+)?"
MOVE = r"(?:[KQRBN]?[a-h]?[1-8]?x?[a-h][1-8]=?[QRBNqrbn]?|O-O(?:-O)?)[+#]?"

# Our name for a column of each shape. The three shapes with a scale are results written as numbers.
_NAMES = {"fen": "fen", "move": "move", "number": "score", "type": "score_type"} | dict.fromkeys(
    ("result", "points", "signed", "half_points", "zero_or_one"), "result"
)
_MAJORITY = 0.7  # the share of a column's cells that must fit a shape; the others may be damaged


@dataclass(frozen=True)
class Headerless:
    """What the first rows of a table without a header show."""

    names: list[str]  # our name for each column, or its number from 1 if it was not recognised
    format: PositionFormat | None

    @property
    def has_labels(self) -> bool:
        """Whether a column other than the FEN was recognised."""
        return any(name != "fen" and not name.isdecimal() for name in self.names)

    def implied_header(self, cells: list[str]) -> list[str] | None:
        """Return the column names if `cells` is a data row, for `Layout.implied_header`."""
        return self.names if _has_fen(cells) else None


def _has_fen(cells: list[str]) -> bool:
    """Whether one of several cells is meant as a FEN. It may be a bad one, whose row must still be counted."""
    return len(cells) > 1 and any(re.fullmatch(r"[^/,;|\t]+(/[^/,;|\t]+){7}", cell) for cell in cells)


def _result_shape(cells: list[str]) -> str | None:
    values = {value for cell in cells if not math.isnan(value := number(cell.strip("[]"), grouped=False))}
    if values and values <= set(POINTS):
        return "points" if any(re.search("[.,]", cell) for cell in cells) else "zero_or_one"
    if values and values <= set(HALF_POINTS):
        return "half_points"
    return "signed" if values and values <= set(SIGNED) else None


def _shape(column: list[str]) -> str | None:
    """Return what a column holds: one of the keys of `_NAMES`, or None."""
    given = symbols(pa.array(column, pa.string())).drop_null()
    cells = given.to_pylist()
    if shape := _result_shape(cells):
        return shape
    fitting = {
        "fen": sum(bool(re.fullmatch(FEN, cell)) for cell in cells),
        "move": sum(bool(re.fullmatch(MOVE, cell)) for cell in cells),
        "type": sum(cell.lower() in MATE_WORDS + CP_WORDS for cell in cells),
        "result": len(tags.results(given).drop_null()),
        "number": int((read_scores(given, pawns=True) != UNREADABLE).sum()),
    }
    return next((shape for shape, count in fitting.items() if count > _MAJORITY * len(cells)), None)


def find_headerless(lines: list[str], mapping: Mapping[str, str]) -> Headerless | None:
    """Recognise the columns of a table of positions that has no header.

    Args:
        lines: The first lines of the file.
        mapping: The user's `ingest.columns`, in which these columns go by their number.

    Returns:
        None if the lines are not rows with a FEN, or if a header stands above them.
    """
    tables = ([split_line(line, separator) for line in lines if line.strip()] for separator in SEPARATORS)
    table = max(tables, key=lambda rows: sum(map(_has_fen, rows)))
    rows = list(filter(_has_fen, table))
    if not any(re.fullmatch(FEN, cell) for row in rows for cell in row):
        return None
    above = table[: table.index(rows[0])]
    if above and sum(map(bool, above[-1])) >= max(2, sum(map(bool, rows[0])) - 1):
        return None
    width = max(len(row) - (not row[-1]) for row in rows[:3])
    shapes = [_shape([row[index] for row in rows if index < len(row)]) for index in range(width)]
    if "type" in shapes and "number" not in shapes:  # short mates look like results
        shapes = ["number" if _NAMES.get(shape or "") == "result" and shape != "result" else shape for shape in shapes]
    names = [_NAMES.get(shape or "") for shape in shapes]
    numbers = [str(index + 1) for index in range(width)]
    header = [
        name if name and names.count(name) == 1 and place not in mapping.values() else place
        for name, place in zip(names, numbers, strict=True)
    ]
    recognised = tuple(sorted(filter(None, shapes)))
    return Headerless(header, next((known for known in POSITION_FORMATS if known.shapes == recognised), None))

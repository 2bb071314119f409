"""What every reader of games or positions yields: the good rows, and the reason for each row that it set aside."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True)
class Rejection:
    """A game or position that could not be used. It becomes one line of `rejected.jsonl`."""

    file: str
    line: int  # the line on which it starts, from 1; in a file without lines, its row number
    reason: str  # a short and stable snake_case key, by which reports count rejections
    detail: str  # a sentence that names the cause


@dataclass(frozen=True)
class Batch:
    """The result of reading one stretch of a file."""

    table: pa.Table
    rejected: list[Rejection] = field(default_factory=list)
    # For each rejection, how many of the table's rows come before it in the file, if the reader knows.
    # This lets `max_games` leave out the rejections that lie beyond the last game that it keeps.
    rows_before: list[int] = field(default_factory=list)
    # What the reader concluded about the file, such as its unit. Each continues a sentence that starts with its name.
    notes: list[str] = field(default_factory=list)
    repaired: Counter[str] = field(default_factory=Counter)  # how many of the rows were corrected, by what was wrong

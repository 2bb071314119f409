"""Parsing CSV and other delimited text, as people really save it: with titles, empty rows and damaged lines.

A block in which every line is one whole row goes through Arrow's parser. Any other block is parsed line by line, so
that a bad row costs only itself and is reported with its line number.
"""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from chessmill.games.batch import Rejection
from chessmill.games.tables.layout import Chunk, Layout
from chessmill.games.tables.text import excerpt

SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # how far down a header is looked for
_MAX_HEADER_CHARACTERS = 1 << 16
_MAX_RECORD_BYTES = 1 << 22  # for a row that spans lines; a longer one is taken to have an unclosed quote

csv.field_size_limit(max(csv.field_size_limit(), 1 << 25))


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into its trimmed cells."""
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def first_lines(block: bytes) -> list[str]:
    """Return the lines of a block among which a header is looked for."""
    return [line.decode() for line in block.split(b"\n", _HEADER_LINES)[:-1]]


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    skip: int  # the number of lines above the first row


def _find_header(lines: list[str], layout: Layout) -> _Header | None:
    """Find the first line that names the most of the reader's columns or, if none names any, the widest line."""
    best = None
    best_rank = (False, 0, 0)
    for (index, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        if separator not in line and separator != SEPARATORS[0]:
            continue  # the first separator covers a line that is one cell
        cells = split_line(line[:_MAX_HEADER_CHARACTERS], separator)
        while cells and not cells[-1]:
            cells.pop()
        found = layout.find(cells)
        rank = (found.keys() >= set(layout.required), len(found), 0 if found else len(cells))
        if layout.implied_header and (implied := layout.implied_header(cells)):
            is_header = best and (best_rank[0] or (best_rank[1] and len(best.names) >= len(cells)))
            return best if is_header else _Header(implied, separator, index)
        if rank > best_rank:
            best = _Header(cells, separator, index + 1)
            best_rank = rank
    return best


def has_header(lines: list[str], layout: Layout) -> bool:
    """Whether one of a file's first lines names the columns that `layout` requires."""
    header = _find_header(lines, layout)
    return header is not None and layout.find(header.names).keys() >= set(layout.required)


class _Parser:
    """Turns the blocks below a header into chunks."""

    def __init__(self, file: str, header: _Header, layout: Layout) -> None:
        self._file = file
        self._header = header
        self._ragged = layout.ragged
        self._found = layout.bind(header.names, file)
        self._anchor = self._found[layout.required[0]]  # this column reveals empty rows and repeated headers
        self._line = header.skip + 1

    def parse(self, block: bytes, last: bool) -> tuple[Chunk, bytes]:
        """Return a block's rows, and the text of its last row if that goes on in the next block."""
        table = self._regular(block)
        if table is None:
            return self._irregular(block, last)
        cells = {ours: table[str(index)].combine_chunks() for ours, index in self._found.items()}
        lines = np.arange(self._line, self._line + len(table))
        self._line += len(table)
        return Chunk(self._file, self._header.names, self._found, cells, lines), b""

    def _regular(self, block: bytes) -> pa.Table | None:
        """Parse the block with Arrow. Returns None unless each of its lines is one whole row."""
        separator = self._header.separator
        if b'"' in block:
            last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
            if last_line.count(b'"') % 2 or f'{separator} "'.encode() in block:
                return None
        wanted = sorted({str(index) for index in self._found.values()})
        names = [str(index) for index in range(len(self._header.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
            )
        except pa.ArrowInvalid:
            return None
        blank_or_header = pa.array(["", self._header.names[self._anchor]])
        odd = pc.is_in(pc.utf8_trim_whitespace(table[str(self._anchor)]), blank_or_header)
        return table if len(table) == block.count(b"\n") and not pc.any(odd).as_py() else None

    def _fits(self, cells: list[str]) -> bool:
        width = len(self._header.names)
        return self._ragged or (len(cells) >= width and not "".join(cells[width:]).strip())

    def _record(self, lines: list[str], start: int) -> tuple[list[str] | None, int]:
        """Return the cells of the row at line `start` (None if its quotes are broken), and how many lines it took."""
        if '"' not in lines[start]:
            return lines[start].split(self._header.separator), 1
        following = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(following, delimiter=self._header.separator, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None, reader.line_num

    def _irregular(self, block: bytes, last: bool) -> tuple[Chunk, bytes]:
        lines = block.decode().split("\n")[:-1]
        names = self._header.names
        rows, numbers, rejected = [], [], []
        rest = b""
        at = 0
        while at < len(lines):
            if not lines[at].strip(f" {self._header.separator}"):
                at += 1
                continue
            cells, span = self._record(lines, at)
            if cells is None and at + span == len(lines) and not last:
                unfinished = "".join(line + "\n" for line in lines[at:]).encode()
                if len(unfinished) <= _MAX_RECORD_BYTES:
                    rest = unfinished
                    break
            problem = ""
            if cells is None or (span > 1 and not self._fits(cells)):
                cells, span = split_line(lines[at], self._header.separator), 1
                problem = "a quote is never closed" if lines[at].count('"') % 2 else ""
            if not problem and not self._fits(cells):
                problem = f"the row has {len(cells)} fields and the header {len(names)}"
            cells += [""] * (len(names) - len(cells))
            is_row = "".join(cells).strip("` \t\xa0\x1a") and cells[self._anchor].strip() != names[self._anchor]
            if is_row and problem:
                detail = f"{problem}: {excerpt(lines[at])}"
                rejected.append(Rejection(self._file, self._line + at, "malformed_row", detail))
            elif is_row:
                rows.append(cells)
                numbers.append(self._line + at)
            at += span
        self._line += at
        columns = {ours: pa.array([row[index] for row in rows], pa.string()) for ours, index in self._found.items()}
        return Chunk(self._file, names, self._found, columns, np.array(numbers, np.int64), rejected), rest


def delimited_chunks(blocks: Iterator[bytes], file: str, layout: Layout) -> Iterator[Chunk]:
    """Parse the rows below the header. Titles above the header, empty rows and repeated headers are skipped."""
    first = next(blocks, b"")
    header = _find_header(first_lines(first), layout)
    if header is None:
        return
    parser = _Parser(file, header, layout)
    rest = b""
    for block in itertools.chain([first.split(b"\n", header.skip)[-1]], blocks):
        if block:
            chunk, rest = parser.parse(rest + block, last=False)
            yield chunk
    if rest:
        yield parser.parse(rest, last=True)[0]

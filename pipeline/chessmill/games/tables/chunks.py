"""Reading any table, whether Parquet, JSON or delimited text, as chunks of the columns that a reader wants.

The helpers at the end assemble the batches that readers yield.
"""

import ast
import dataclasses
import itertools
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from chessmill.board.jit import Array
from chessmill.errors import InputError
from chessmill.games.batch import Batch, Rejection
from chessmill.games.streams import HEAD_BYTES, Member
from chessmill.games.tables.delimited import delimited_chunks, first_lines
from chessmill.games.tables.json_rows import (
    flattened,
    is_json_document,
    is_json_lines,
    json_document_chunks,
    json_lines_chunks,
    json_text,
)
from chessmill.games.tables.layout import Chunk, Layout
from chessmill.games.tables.text import TextBlocks, tidy

PARQUET_MAGIC = b"PAR1"
_RECORD_START = r"""^\s*\{\s*['"]"""
_MAX_RECORD_CELL = 10_000  # characters; the record of a player or a clock has a few hundred


def head_lines(head: bytes) -> list[str]:
    """Return the first lines of a text file, given its first bytes. The last line may be cut short."""
    return first_lines(tidy(head) + b"\n")


def _flat(table: pa.Table) -> pa.Table:
    """Replace each struct column by its fields, which are named by their path."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _parquet_chunks(source: Path | IO[bytes], file: str, layout: Layout, rows: int) -> Iterator[Chunk]:
    try:
        with pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True) as parquet:
            header = _flat(parquet.schema_arrow.empty_table()).column_names
            found = layout.bind(header, file)
            wanted = list({header[index]: None for index in found.values()})
            line = 1
            for batch in parquet.iter_batches(rows, columns=wanted, use_threads=False):
                table = _flat(pa.Table.from_batches([batch]))
                cells = {ours: _plain(table, header[index], file) for ours, index in found.items()}
                yield Chunk(file, header, found, cells, np.arange(line, line + len(batch)))
                line += len(batch)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file} is a truncated or damaged Parquet file ({cause}); fetch it again") from error


def _plain(table: pa.Table, name: str, file: str) -> pa.Array:
    """Return a Parquet column as numbers, times, text, or lists of those."""
    column = table[name].combine_chunks()
    kind = column.type
    if pa.types.is_nested(kind):
        if not hasattr(kind, "value_type") or pa.types.is_nested(kind.value_type):
            raise InputError(f"the column {name!r} of {file} holds nested records; flatten it to text or numbers")
        return column.cast(pa.list_(kind.value_type))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        return column
    return column.cast(pa.string())


def _record_fields(cell: str | None, name: str) -> dict[str, Any]:
    """Parse a cell that holds a record, as JSON or as Python prints it. Any other cell has no fields."""
    if cell and len(cell) <= _MAX_RECORD_CELL:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(record := parse(cell.strip()), dict):
                    return flattened(record, f"{name}.")
    return {}


def _with_records_expanded(chunk: Chunk, layout: Layout) -> Chunk:
    """Replace each text column of records, as pandas saves nested JSON, by a column for each of their fields."""
    header = list(chunk.header)
    records_of: dict[int, list[dict[str, Any]]] = {}  # by the index of each new column
    for ours in layout.nested:
        column = chunk.column(ours)
        if pa.types.is_string(column.type) and pc.any(pc.match_substring_regex(column, _RECORD_START)).as_py():
            records = [_record_fields(cell, header[chunk.found[ours]]) for cell in column.to_pylist()]
            header[chunk.found[ours]] = ""
            for name in dict.fromkeys(name for record in records for name in record):
                records_of[len(header)] = records
                header.append(name)
    if header == list(chunk.header):
        return chunk
    columns = {index: chunk.cells[ours] for ours, index in chunk.found.items()}
    found = {ours: index for ours, index in layout.find(header).items() if index in columns or index in records_of}
    for index in records_of.keys() & found.values():
        columns[index] = pa.array([json_text(record.get(header[index])) for record in records_of[index]], pa.string())
    cells = {ours: columns[index] for ours, index in found.items()}
    return dataclasses.replace(chunk, header=header, found=found, cells=cells)


def read_chunks(member: Member, layout: Layout, parquet_rows: int) -> Iterator[Chunk]:
    """Read a table in chunks. The format is recognised by the content.

    Args:
        member: The file.
        layout: The columns to read.
        parquet_rows: The size of a chunk of Parquet. A chunk of text is a few MB, and may have no rows.

    Raises:
        InputError: If the file is damaged, exceeds a limit, or lacks a required column.
    """
    return (_with_records_expanded(chunk, layout) for chunk in _raw_chunks(member, layout, parquet_rows))


def _raw_chunks(member: Member, layout: Layout, parquet_rows: int) -> Iterator[Chunk]:
    head = member.stream.peek(HEAD_BYTES)
    if head.startswith(PARQUET_MAGIC) and member.path:
        yield from _parquet_chunks(member.path, member.name, layout, parquet_rows)
    elif head.startswith(PARQUET_MAGIC):
        with tempfile.TemporaryFile() as copy:  # Parquet is read from its end, so a stream will not do
            shutil.copyfileobj(member.stream, copy)
            yield from _parquet_chunks(copy, member.name, layout, parquet_rows)
    elif is_json_document(head):
        yield from json_document_chunks(member, layout)
    else:
        blocks = TextBlocks(member)
        if is_json_lines(head_lines(head)):
            yield from json_lines_chunks(blocks, member.name, layout)
        else:
            yield from delimited_chunks(iter(blocks), member.name, layout)
        if blocks.cut:
            yield Chunk.of(member.name, {}, np.empty(0, np.int64), blocks.cut)


def batch_of(table: pa.Table, lines: Array, rejected: Iterable[Rejection]) -> Batch:
    """Make a batch of the rows that start on `lines`, with its rejections in the order of the file."""
    ordered = sorted(rejected, key=lambda rejection: rejection.line)
    return Batch(table, ordered, np.searchsorted(lines, [rejection.line for rejection in ordered]).tolist())


def _joined(batches: list[Batch]) -> Batch:
    starts = itertools.accumulate((len(batch.table) for batch in batches[:-1]), initial=0)
    return Batch(
        pa.concat_tables(batch.table for batch in batches).combine_chunks(),
        [rejection for batch in batches for rejection in batch.rejected],
        [start + rows for start, batch in zip(starts, batches, strict=True) for rows in batch.rows_before],
        [note for batch in batches for note in batch.notes],
        sum((batch.repaired for batch in batches), Counter[str]()),
    )


def regrouped(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    """Join consecutive batches until they have `rows` rows, counting rejected ones. No result is empty."""
    held = []
    count = 0
    for batch in batches:
        if size := len(batch.table) + len(batch.rejected):
            held.append(batch)
            count += size
        if count >= rows:
            yield _joined(held)
            held = []
            count = 0
    if held:
        yield _joined(held)

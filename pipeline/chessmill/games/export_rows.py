"""Exporting the positions table as CSV, JSON Lines, EPD or Parquet. `source=positions` reads each of them back."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import chess
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from chessmill.board.moves import uci_column
from chessmill.errors import require_choice
from chessmill.games.rows import ROWS
from chessmill.games.tables.epd import ce_of_mate
from chessmill.storage.files import by_rename
from chessmill.storage.manifest import FORMAT_VERSION
from chessmill.storage.parquet import ROW_GROUP_ROWS

_TEXT_ROWS = 8192  # how many rows become Python objects at a time


def _readable(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    """Write moves as UCI, and ids as hexadecimal text, because spreadsheets and JavaScript round 64-bit numbers."""
    columns = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name == "scored_moves":
            whole = pa.concat_arrays([column])  # Arrow refuses a null mask together with a slice's offsets
            column = pa.ListArray.from_arrays(whole.offsets, uci_column(whole.values), mask=whole.is_null())
        elif column.type == pa.uint64():
            ids = (None if value is None else f"0x{value:016x}" for value in column.to_pylist())
            column = pa.array(ids, pa.string())
        elif pa.types.is_floating(column.type):  # go through text, or float32's 0.1 becomes 0.10000000149
            column = pc.if_else(pc.is_finite(column), column, None).cast(pa.string()).cast(pa.float64())
        elif pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        columns[name] = column
    return columns


def _text_batches(tables: Iterable[pa.Table]) -> Iterator[dict[str, pa.Array]]:
    for table in tables:
        yield from map(_readable, table.to_batches(_TEXT_ROWS))


def _spreadsheet_cells(column: pa.Array) -> pa.Array:
    """Return the column in a form that a spreadsheet will not run as formulas."""
    if pa.types.is_list(column.type):
        return pc.binary_join_element_wise("[", pc.binary_join(column.cast(pa.list_(pa.string())), " "), "]", "")
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
    return column


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    with path.open("wb") as file:
        pyarrow.csv.write_csv(pa.table({name: pa.array([], pa.string()) for name in schema.names}), file)
        for columns in _text_batches(tables):
            cells = pa.table({name: _spreadsheet_cells(column) for name, column in columns.items()})
            pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False))


def _write_lines(tables: Iterable[pa.Table], path: Path, line: Callable[[dict[str, Any]], str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for columns in _text_batches(tables):
            file.writelines(line(row) + "\n" for row in pa.table(columns).to_pylist())


def _epd_line(row: dict[str, Any]) -> str:
    """Write a row as EPD. The standard demands SAN in `bm` and `sm`, and reserves capitals for private opcodes."""
    board = chess.Board(row["fen"])
    mate = row["mate"]
    best, played = (row[name] and board.san(chess.Move.from_uci(row[name])) for name in ("best_move", "played_move"))
    operations = {
        "acd": row["depth"],
        "bm": best,
        "ce": row["cp"] if mate is None else ce_of_mate(mate),
        "dm": mate if mate and mate > 0 else None,
        "fmvn": board.fullmove_number,
        "hmvc": board.halfmove_clock,
        "sm": played,
    }
    if len(row["scored_moves"] or ()) > 1:
        operations["Moves"] = '"{}"'.format(" ".join(row["scored_moves"]))
        operations["Scores"] = '"{}"'.format(" ".join(map(str, row["scores"])))
    given = (f"{opcode} {operand};" for opcode, operand in operations.items() if operand is not None)
    return " ".join([*row["fen"].split()[:4], *given])


def _json_line(row: dict[str, Any]) -> str:
    return json.dumps(row, separators=(",", ":"), default=str)


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    stamped = schema.with_metadata({"chessmill_format": str(FORMAT_VERSION)})
    with pq.ParquetWriter(path, stamped, compression="zstd", write_page_checksum=True) as writer:
        for table in tables:
            writer.write_table(table, ROW_GROUP_ROWS)


def write_rows(tables: Iterable[pa.Table], path: Path, format: str) -> int:
    """Write positions to one file, holding one table in memory at a time.

    Args:
        tables: Tables that share a schema: `ROWS`, perhaps with more columns.
        path: The file to write. It appears only when it is complete.
        format: `csv`, `jsonl`, `epd` or `parquet`. EPD keeps only the position, its moves and its labels.

    Returns:
        The number of rows written.

    Raises:
        ConfigError: If the format is unknown.
    """
    require_choice("the format", format, ("csv", "jsonl", "epd", "parquet"))
    rows = 0
    remaining = iter(tables)
    first = next(remaining, ROWS.empty_table())

    def counted() -> Iterator[pa.Table]:
        nonlocal rows
        for table in itertools.chain([first], remaining):
            rows += len(table)
            yield table

    with by_rename(path) as partial:
        if format == "parquet":
            _write_parquet(counted(), first.schema, partial)
        elif format == "csv":
            _write_csv(counted(), first.schema, partial)
        else:
            _write_lines(counted(), partial, _epd_line if format == "epd" else _json_line)
    return rows

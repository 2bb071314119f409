"""Joining, sorting and de-duplicating tables that do not fit in memory, with DuckDB, which spills to disk.

A typical use runs one query over all of a table's shards and saves its result with `save_by_part`. Each worker then
reads the rows that concern its own shard with `rows_of_part`.
"""

import bisect
import errno
import functools
import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from chessmill.errors import ChessmillError
from chessmill.runtime.resources import worker_count
from chessmill.storage.files import PARTIAL_SUFFIX

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MEGABYTES_PER_THREAD = 350
_MAX_THREADS = 16


def _literal(path: Path | str) -> str:
    """Quote a path as an SQL string."""
    return "'" + str(path).replace("'", "''") + "'"


def scan(files: Sequence[Path]) -> str:
    """Return an SQL table expression for some Parquet files. It also has `file_index` and `file_row_number`."""
    names = ", ".join(_literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{names}], hive_partitioning = false)"


@contextmanager
def spill_folder(work: Path) -> Iterator[Path]:
    """Yield a temporary folder inside `work`. If a kill leaves it behind, the next run in `work` deletes it."""
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spill", suffix=PARTIAL_SUFFIX, dir=work) as name:
        yield Path(name)


@contextmanager
def database(spill: Path) -> Iterator["DuckDBPyConnection"]:
    """Yield a DuckDB connection with a fixed memory limit, which writes what does not fit to the folder `spill`."""
    import duckdb

    threads = min(worker_count(), _MAX_THREADS)
    settings: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        "memory_limit": f"{_MEGABYTES_PER_THREAD * max(threads, 2)}MB",
        "temp_directory": str(spill / "duckdb"),
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            for number in (errno.ENOSPC, errno.EDQUOT):
                if os.strerror(number) in str(error):
                    raise OSError(number, os.strerror(number), str(spill.parent)) from error
            raise ChessmillError(f"cannot work in {spill.parent}: {str(error).splitlines()[0]}") from error


def save_by_part(connection: "DuckDBPyConnection", query: str, path: Path) -> int:
    """Save a query's result sorted by its columns `part` (a shard's index) and `row`, and return its row count."""
    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 32768"
    copy = f"COPY (SELECT * FROM ({query}) ORDER BY part, row) TO {_literal(path)} ({options})"
    return int(connection.execute(copy).fetchall()[0][0])


@functools.lru_cache(1)
def _row_groups(path: Path, version: tuple[int, int]) -> tuple[pq.FileMetaData, list[int], list[int]]:
    """Return a file's metadata, and the first and last part in each row group. `version` only keys the cache."""
    metadata = pq.read_metadata(path)
    column = [metadata.schema.column(index).path for index in range(metadata.num_columns)].index("part")
    spans = [metadata.row_group(group).column(column).statistics for group in range(metadata.num_row_groups)]
    return metadata, [span.min for span in spans], [span.max for span in spans]


@functools.lru_cache(2)
def _row_group(path: Path, version: tuple[int, int], group: int) -> pa.Table:
    """Read a row group. It is kept for the next call, as several small parts in a row may lie in it."""
    with pq.ParquetFile(path, metadata=_row_groups(path, version)[0]) as file:
        return file.read_row_group(group, use_threads=False)


def rows_of_part(path: Path, part: int) -> pa.Table:
    """Read one shard's rows from a file that `save_by_part` wrote, in a time that does not grow with the file."""
    status = path.stat()
    version = (status.st_size, status.st_mtime_ns)
    metadata, firsts, lasts = _row_groups(path, version)
    groups = range(bisect.bisect_left(lasts, part), bisect.bisect_right(firsts, part))
    if not groups:
        return metadata.schema.to_arrow_schema().empty_table()
    table = pa.concat_tables(_row_group(path, version, group) for group in groups)
    return table.filter(pc.equal(table["part"], part))

"""Reading and writing Parquet shards. All stages use the same options, so equal tables give equal bytes."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.storage.files import by_rename
from chessmill.storage.manifest import FORMAT_VERSION, Part

ROW_GROUP_ROWS = 65_536


def part_name(subfolder: str, index: int, suffix: str = ".parquet") -> str:
    """Return the name of a shard within its folder.

    >>> part_name("train", 12)
    'train/part-000012.parquet'
    """
    return f"{subfolder}/part-{index:06d}{suffix}"


def write_part(table: pa.Table, folder: Path, name: str) -> Part:
    """Write a table atomically as one shard, and return its entry for the manifest."""
    stamped = table.combine_chunks().replace_schema_metadata({"chessmill_format": str(FORMAT_VERSION)})
    repetitive = [column.name for column in table.schema if column.name not in ("fen", "game_id")]
    with by_rename(folder / name) as partial:
        pq.write_table(
            stamped,
            partial,
            row_group_size=ROW_GROUP_ROWS,
            compression="zstd",
            compression_level=1,
            use_dictionary=repetitive,
            write_statistics=False,
            write_page_checksum=True,
        )
    return Part.of(folder, name, len(table))


def read_part(part: Part, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a shard, or some of its columns, on one thread. Raises `DamagedError` if its checksum is wrong."""
    with pq.ParquetFile(part.verified()) as file:
        return file.read(columns, use_threads=False).replace_schema_metadata()

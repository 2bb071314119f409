"""Matching sampled rows to the label store. The joins run in DuckDB and spill to disk, so memory stays bounded."""

from collections.abc import Sequence
from pathlib import Path

from chessmill.labels.store import LabelStore
from chessmill.storage.spill import database, save_by_part, scan

_POSITION = r"regexp_replace(fen, ' \d+ \d+$', '')"
_UNLABELLED = "best_move IS NULL AND cp IS NULL AND mate IS NULL"


def _wanted(files: Sequence[Path], relabel: bool) -> str:
    columns = f"file_index::INTEGER AS part, file_row_number::INTEGER AS row, {_POSITION} AS position"
    return f"(SELECT {columns} FROM {scan(files)} WHERE {'true' if relabel else _UNLABELLED})"


def find_missing(store: LabelStore, files: Sequence[Path], relabel: bool, task_size: int, out: Path) -> tuple[int, int]:
    """Write the distinct positions of `files` that the store lacks to `out`, in batches of `task_size`.

    Returns the number of distinct positions, and how many of them are missing.
    """
    segments = store.segments()
    missing = "distinct_positions"
    if segments:
        missing += f" ANTI JOIN {scan(segments)} USING (position)"
    with database(out.parent) as connection:
        connection.execute(
            f"CREATE TABLE distinct_positions AS SELECT DISTINCT position FROM {_wanted(files, relabel)}"
        )
        distinct = connection.execute("SELECT count(*) FROM distinct_positions").fetchall()[0][0]
        # A fixed order gives the same batches on every run, and a hashed one spreads the hard positions evenly.
        numbered = f"SELECT row_number() OVER (ORDER BY hash(position), position) - 1 AS row, position FROM {missing}"
        return distinct, save_by_part(connection, f"SELECT row // {task_size} AS part, * FROM ({numbered})", out)


def find_labels(store: LabelStore, files: Sequence[Path], relabel: bool, out: Path) -> None:
    """Write the label of each row of `files` to `out`, with its shard and row number. A row may appear twice."""
    # Labels are much wider than rows, so the hash table is always built from the rows, even if they are more numerous.
    joined = f"{scan(store.segments())} JOIN {_wanted(files, relabel)} USING (position)"
    with database(out.parent) as connection:
        connection.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
        save_by_part(connection, f"SELECT * EXCLUDE (position) FROM {joined}", out)

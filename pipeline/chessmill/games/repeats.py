"""Finding duplicate games across all shards, with DuckDB, so that memory does not grow with the input."""

from pathlib import Path

from chessmill.storage.spill import database, save_by_part


def list_repeats(ids: str, path: Path) -> None:
    """Write the place of every copy of a game except its first to `path`, for `spill.rows_of_part` to read.

    `ids` is SQL for a table with the columns `part` (the shard's index), `row` and `game_id`.
    """
    later = "row_number() OVER (PARTITION BY game_id ORDER BY part, row) > 1"
    with database(path.parent) as connection:
        save_by_part(connection, f"SELECT part, row FROM {ids} QUALIFY {later}", path)

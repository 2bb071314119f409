"""Finding the copies of a game after its first."""

from pathlib import Path

from chessmill.storage.spill import database, save_by_part


def list_repeats(ids: str, path: Path) -> None:
    """Write them for `rows_of_part`. `ids` is SQL for a table with the columns `part`, `row` and `game_id`."""
    later = "row_number() OVER (PARTITION BY game_id ORDER BY part, row) > 1"
    with database(path.parent) as connection:
        save_by_part(connection, f"SELECT part, row FROM {ids} QUALIFY {later}", path)

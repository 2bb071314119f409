"""Count how often each move was played in a position, among the rows that a model was trained on.

The app shows these counts beside the model's probabilities, to tell what it has seen from what it generalises to.
"""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import chess
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from chessmill.storage.files import by_rename
from chessmill.storage.manifest import Part
from chessmill.storage.spill import database, scan, spill_folder
from chessmill.storage.work import work_folder

_VERSION = 1  # of the index's format
_ROW_GROUP_ROWS = 16_384  # a look-up reads one or two row groups
_COUNT = """
SELECT regexp_extract(fen, '^\\S+ \\S+ \\S+ \\S+') AS position, played_move::VARCHAR AS move, count(*) AS times
FROM {} GROUP BY ALL ORDER BY position
"""


class MoveCounts:
    """An index from positions to the moves played in them, built from dataset shards on a background thread.

    The index is a sorted Parquet file, so building and reading it both take bounded memory. It is kept in the work
    folder `work`. Without one, it is a temporary file that `close` removes. `close` also stops an unfinished build.
    """

    def __init__(self, parts: Sequence[Part], work: Path | None = None) -> None:
        self.rows = sum(part.rows for part in parts)
        self._scratch = ExitStack()
        self._closed = False
        self._connection: DuckDBPyConnection | None = None
        work = work or Path(self._scratch.enter_context(tempfile.TemporaryDirectory(prefix="chessmill-")))
        self._index = self._scratch.enter_context(ThreadPoolExecutor(1)).submit(self._build, parts, work)

    def _build(self, parts: Sequence[Part], work: Path) -> Path:
        with work_folder(work, "counts", [_VERSION, [part.checksum for part in parts]]) as folder:
            if not (index := folder / "moves.parquet").is_file():
                files = [part.verified() for part in parts if not self._closed]
                with spill_folder(folder) as spill, database(spill) as self._connection, by_rename(index) as partial:
                    if self._closed:
                        raise InterruptedError
                    rows = self._connection.sql(_COUNT.format(scan(files)))
                    rows.write_parquet(str(partial), compression="zstd", row_group_size=_ROW_GROUP_ROWS)
        return index

    def wait(self, seconds: float | None = None) -> bool:
        """Wait up to `seconds`, and return whether the index is ready. Raises any error that stopped the build."""
        with suppress(TimeoutError):
            return bool(self._index.result(seconds))
        return False

    def at(self, board: chess.Board) -> dict[str | None, int]:
        """Count the rows with this position, by the UCI move played. The key None counts rows with no move.

        Positions are equal if they have the same pieces, side to move, castling rights and en passant capture.
        """
        rows = pq.read_table(self._index.result(), filters=[("position", "=", board.epd())], partitioning=None)
        return dict(zip(rows["move"].to_pylist(), rows["times"].to_pylist(), strict=True))

    def close(self) -> None:
        self._closed = True
        while not self._index.done():
            with suppress(Exception):  # nobody waits for the index any more
                if self._connection:
                    self._connection.interrupt()
                self.wait(0.05)
        self._scratch.close()

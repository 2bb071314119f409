"""The counting experiment: how often a model's training rows played each move of a position."""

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

_VERSION = 1  # of the index
_ROW_GROUP_ROWS = 16_384  # a look-up reads one group, or two
_COUNT = """
SELECT regexp_extract(fen, '^\\S+ \\S+ \\S+ \\S+') AS position, played_move::VARCHAR AS move, count(*) AS times
FROM {} GROUP BY ALL ORDER BY position
"""


class MoveCounts:
    """The moves of dataset rows, by position. A thread builds the index; `close` abandons that.

    The index is a sorted Parquet file, so that memory grows with neither building nor reading it. It is kept in the
    work folder `work`, or without one until `close`.
    """

    def __init__(self, parts: Sequence[Part], work: Path | None = None) -> None:
        self.rows = sum(part.rows for part in parts)
        self._scratch, self._closed = ExitStack(), False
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
        """Whether the index is ready within this time. Raises what stopped it from being built."""
        with suppress(TimeoutError):
            return bool(self._index.result(seconds))
        return False

    def at(self, board: chess.Board) -> dict[str | None, int]:
        """How many rows have the position, by the UCI move played there; None for rows without one.

        Positions are equal if their pieces, turn, castling rights and possible en passant capture are.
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

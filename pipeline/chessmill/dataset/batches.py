"""Reads records from memory-mapped token files: in stored order for validation, and shuffled for training."""

from collections.abc import Iterator, Sequence

import numpy as np

from chessmill.board.jit import Array
from chessmill.storage.manifest import Part


def _open(part: Part) -> Array:
    records: Array = np.load(part.verified(), mmap_mode="r")
    return records


def in_order(parts: Sequence[Part], size: int) -> Iterator[Array]:
    """Every record of the shards once, in batches of at most `size`."""
    for part in parts:
        records = _open(part)
        for start in range(0, len(records), size):
            yield np.array(records[start : start + size])


class Epochs:
    """An endless stream of records, in which each epoch has every record once.

    The order depends only on the seed, so a resumed run reads the same records as an unbroken one. The dataset was
    shuffled as a whole when it was sharded. Each epoch therefore shuffles only the order of the shards and the rows
    within each, and needs one shard at a time.
    """

    def __init__(self, parts: Sequence[Part], seed: int) -> None:
        self._parts = parts
        self._seed = seed
        self._first_rows = np.cumsum([0, *(part.rows for part in parts)])
        self.rows = int(self._first_rows[-1])
        self._shard = 0  # the current shard
        self._span = range(0)  # the places in the stream that it covers
        self._order: Array = np.empty(0)  # the order of its rows
        self._records: Array | None = None  # its records, once they are needed

    def _seek(self, at: int) -> None:
        epoch, within = divmod(at, self.rows)
        shards = np.random.default_rng([self._seed, epoch]).permutation(len(self._parts))
        ends = np.cumsum([self._parts[shard].rows for shard in shards])
        place = int(np.searchsorted(ends, within, side="right"))
        self._shard = int(shards[place])
        rows = self._parts[self._shard].rows
        stop = epoch * self.rows + int(ends[place])
        self._span = range(stop - rows, stop)
        self._order = np.random.default_rng([self._seed, epoch, place + 1]).permutation(rows)
        self._records = None

    def _runs(self, start: int, stop: int) -> Iterator[Array]:
        """Make each shard between `start` and `stop` the current one in turn, and yield the rows to take from it."""
        while start < stop:
            if start not in self._span:
                self._seek(start)
            rows = self._order[start - self._span.start : stop - self._span.start]
            yield rows
            start += len(rows)

    def read(self, start: int, stop: int) -> Array:
        """The records from place `start` up to `stop` of the stream."""
        runs = []
        for rows in self._runs(start, stop):
            if self._records is None:
                self._records = np.asarray(_open(self._parts[self._shard]))
            runs.append(self._records.take(rows))
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    def row_numbers(self, start: int, stop: int) -> Array:
        """Where the records that `read` returns are among those of `stored`. It opens no file."""
        return np.concatenate([rows + self._first_rows[self._shard] for rows in self._runs(start, stop)])

    def stored(self, size: int) -> Iterator[Array]:
        """Every record once, unshuffled, in batches of at most `size`."""
        return in_order(self._parts, size)

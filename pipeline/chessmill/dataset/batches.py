"""Batches from memory-mapped tokens."""

from collections.abc import Iterator, Sequence

import numpy as np

from chessmill.board.jit import Array
from chessmill.storage.manifest import Part


def _open(part: Part) -> Array:
    records: Array = np.load(part.verified(), mmap_mode="r")
    return records


def in_order(parts: Sequence[Part], size: int) -> Iterator[Array]:
    """Every record once, in batches of at most `size`."""
    for part in parts:
        records = _open(part)
        for start in range(0, len(records), size):
            yield np.array(records[start : start + size])


class Epochs:
    """An endless stream of records in which each epoch has every record once.

    Any stretch of it is a function of the seed alone, which is what makes a resumed run exact. The shards
    are already shuffled globally, so an epoch reorders the shards and each one's rows, and maps one at a time.
    """

    def __init__(self, parts: Sequence[Part], seed: int) -> None:
        self._parts, self._seed = parts, seed
        self.rows = sum(part.rows for part in parts)
        self._span = range(0)  # the stretch of the stream that the open shard covers
        self._records: Array = np.empty(0)
        self._order: Array = np.empty(0)

    def _seek(self, at: int) -> None:
        epoch, within = divmod(at, self.rows)
        shards = np.random.default_rng([self._seed, epoch]).permutation(len(self._parts))
        ends = np.cumsum([self._parts[shard].rows for shard in shards])
        place = int(np.searchsorted(ends, within, side="right"))
        part, stop = self._parts[shards[place]], epoch * self.rows + int(ends[place])
        self._span, self._records = range(stop - part.rows, stop), _open(part)
        self._order = np.random.default_rng([self._seed, epoch, place + 1]).permutation(part.rows)

    def read(self, start: int, stop: int) -> Array:
        """The records from `start` up to `stop` of the stream."""
        pieces = []
        while start < stop:
            if start not in self._span:
                self._seek(start)
            rows = self._order[start - self._span.start : stop - self._span.start]
            pieces.append(self._records.take(rows))
            start += len(rows)
        return np.concatenate(pieces)

"""A torch `Dataset` over a dataset's shards or its tokens, for training loops outside chessmill."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, distributed
from torch.utils.data import IterableDataset, get_worker_info

from chessmill.board.jit import Array
from chessmill.dataset.batches import Epochs
from chessmill.dataset.config import SPLITS
from chessmill.errors import InputError, require, require_choice
from chessmill.storage.manifest import Part, read_manifest
from chessmill.storage.parquet import read_part

Batch: TypeAlias = dict[str, Tensor | list[str]]
_Rows: TypeAlias = pa.Table | Array  # rows of a dataset, or records of tokens

_ROWS_AT_ONCE = 1024  # how many rows are converted together when they are yielded one by one
_SIGNED = {"uint16": np.int32, "uint32": np.int64, "uint64": np.int64}  # torch has few operations for these types


def _tensor(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(_SIGNED.get(values.dtype.name, values.dtype)))


def _numbers(column: pa.Array) -> Array:
    """A column's numbers, with NaN for a missing one. Ids are never missing, and would not fit a float."""
    values = column.fill_null(0) if column.type == pa.uint64() else column.cast(pa.float32())
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _padded(column: pa.Array) -> Array:
    """A column of lists as [rows, longest], padded with 0. Lists of move codes stay integers."""
    lengths = column.value_lengths().fill_null(0).to_numpy()
    items = column.flatten()
    values = items.to_numpy() if items.type == pa.uint16() else _numbers(items)
    padded = np.zeros((len(column), lengths.max()), values.dtype)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = values
    return padded


def _converted(column: pa.Array) -> Tensor | list[str]:
    if pa.types.is_string(column.type):
        return list(column.fill_null("").to_pylist())
    return _tensor(_padded(column) if pa.types.is_list(column.type) else _numbers(column))


def _own_process() -> tuple[int, int]:
    """This process's rank and the number of processes. torchrun's variables tell before the process group starts."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def _share(items: int, index: int, shares: int) -> range:
    return range(items * index // shares, items * (index + 1) // shares)


class PositionDataset(IterableDataset[dict[str, Any]]):
    """One split of a dataset or of its tokens, as dicts by column name.

    Each epoch deals every row to exactly one `DataLoader` worker of one process, so it needs no sampler. A worker
    holds one shard at a time, and checks it against its checksum.

    Tokens come as tensors of their stored types, with unsigned types above 8 bits made signed. From a dataset, text
    comes as `str`, ids as int64, move codes as int32 and other numbers as float32. A missing value is "" or NaN.
    Lists are padded with 0 to the longest in their batch.

    Args:
        folder: A dataset or its tokens, such as `data/dataset` or `data/tokens`.
        split: `train`, `validation` or `test`.
        columns: The columns to read. By default all, except that a dataset's lists need a `batch_size`.
        batch_size: Yield whole batches, which is far faster, for a `DataLoader` with `batch_size=None`. Only the last
            batch of a process can be smaller. By default it yields single rows.
        shuffle: Whether each epoch has its own random order, chosen by `set_epoch`. Otherwise the order is as stored.
        seed: The seed of those orders. It must be the same in all processes.
        even_ranks: Whether all processes get equally many rows and batches, as DistributedDataParallel needs. An epoch
            then leaves out fewer rows than there are processes: the last ones of its order.
        rank: This process's number. By default, it is that of `torch.distributed`, or 0.
        world_size: The number of processes. By default, it is that of `torch.distributed`, or 1.

    Raises:
        ChessmillError: The folder holds no dataset or tokens, lacks the split or a column, or an argument is wrong.
    """

    def __init__(
        self,
        folder: str | Path,
        split: str = "train",
        columns: Sequence[str] | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        even_ranks: bool = True,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        require_choice("split", split, SPLITS)
        require(batch_size is None or batch_size > 0, f"batch_size is {batch_size}; it must be 1 or more")
        require(seed >= 0, f"seed is {seed}; it must be 0 or more")
        require((rank is None) == (world_size is None), "give both rank and world_size, or neither")
        if rank is None or world_size is None:
            rank, world_size = _own_process()
        require(0 <= rank < world_size, f"rank is {rank}; it must be from 0 to world_size - 1, or {world_size - 1}")
        folder = Path(folder).expanduser().absolute()
        self._is_tokens = any(folder.glob("*/*.npy"))
        self._parts = read_manifest(folder, "tokens" if self._is_tokens else "dataset").parts(split)
        if not self._parts:
            raise InputError(f"{folder} has no {split} rows")
        self.batch_size = batch_size
        self.columns = self._checked_columns(columns)
        self._seed = seed if shuffle else None
        self._first_rows = np.cumsum([0, *(part.rows for part in self._parts)])
        rows = int(self._first_rows[-1])
        self._places = _share(rows - rows % world_size if even_ranks else rows, rank, world_size)
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # so that persistent workers see it change

    def _checked_columns(self, columns: Sequence[str] | None) -> list[str]:
        path = self._parts[0].verified()
        if self._is_tokens:
            stored = np.load(path, mmap_mode="r").dtype.names
            unusable = []
        else:
            schema = pq.read_schema(path)
            stored = schema.names
            unusable = [column.name for column in schema if pa.types.is_list(column.type) and not self.batch_size]
        if columns is None:
            return [name for name in stored if name not in unusable]
        require(columns and not isinstance(columns, str), f"columns is {columns!r}; give a list of names")
        for name in columns:
            require_choice("a column", name, tuple(stored))
            require(name not in unusable, f"{name} holds lists of different lengths; give a batch_size to pad them")
        return list(dict.fromkeys(columns))

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass. Call it before each epoch, with the same number in all processes."""
        require(epoch >= 0, f"epoch is {epoch}; it must be 0 or more")
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        """The number of rows, or of batches, that this process gets in an epoch."""
        return len(self._places[:: self.batch_size or 1])

    def _row_numbers(self) -> Iterator[Array]:
        """Yield the stored numbers of this worker's rows, batch by batch. Its rows are one stretch of the epoch."""
        size = self.batch_size or _ROWS_AT_ONCE
        worker = get_worker_info()
        own = _share(len(self), worker.id, worker.num_workers) if worker else range(len(self))
        places = self._places[own.start * (self.batch_size or 1) : own.stop * (self.batch_size or 1)]
        epochs = None if self._seed is None else Epochs(self._parts, self._seed)
        earlier = int(self._epoch) * int(self._first_rows[-1])
        for start in places[::size]:
            stop = min(start + size, places.stop)
            yield epochs.row_numbers(earlier + start, earlier + stop) if epochs else np.arange(start, stop)

    def _read(self, part: Part) -> _Rows:
        if self._is_tokens:
            return np.load(part.verified(), mmap_mode="r")
        return read_part(part, self.columns).combine_chunks()

    def _batches(self) -> Iterator[Batch]:
        opened: dict[int, _Rows] = {}
        for numbers in self._row_numbers():
            shards = np.searchsorted(self._first_rows, numbers, side="right") - 1
            pieces = []
            for shard in dict.fromkeys(shards.tolist()):
                if shard not in opened:
                    opened.clear()
                    opened[shard] = self._read(self._parts[shard])
                pieces.append(opened[shard].take(numbers[shards == shard] - self._first_rows[shard]))
            if self._is_tokens:
                records = np.concatenate(pieces)
                yield {name: _tensor(records[name]) for name in self.columns}
            else:
                table = pa.concat_tables(pieces)
                yield {name: _converted(table[name].combine_chunks()) for name in self.columns}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            if self.batch_size:
                yield batch
            else:
                yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))

"""Gets each step's training data to the device.

A `Feed` sends batches that the host has built with `Family.collate`. That works for every architecture, but one host
thread cannot keep a fast GPU busy. A `DeviceFeed` sends only token rows, and the GPU builds the batches from them.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from chessmill.board.jit import Array
from chessmill.dataset.batches import Epochs
from chessmill.dataset.tensors.records import packed, unpack
from chessmill.models.family import Batch

DRAWS = "augmentation_draws"  # the field that a `DeviceFeed` adds, for `Family.augment_tensors`
_STEPS_AHEAD = 4  # enough to hide the time that opening the next shard takes
_BLOCK_ROWS = 65_536  # about 18 MB of board records


@dataclass(frozen=True)
class Share:
    """The rows of each step's batch that one process trains on."""

    batch_size: int
    seed: int
    rank: int = 0
    processes: int = 1

    @property
    def rows(self) -> range:
        """Their places in the batch."""
        return range(self.batch_size * self.rank // self.processes, self.batch_size * (self.rank + 1) // self.processes)

    def span(self, step: int) -> tuple[int, int]:
        """Where they start and stop in the stream of `Epochs`."""
        return step * self.batch_size + self.rows.start, step * self.batch_size + self.rows.stop

    def draws(self, step: int) -> Array:
        """Their random numbers for data augmentation, which do not depend on the number of processes."""
        return np.random.default_rng([step, self.seed]).random(self.rows.stop)[self.rows.start :]


class Feed:
    """Sends batches that are built on the host.

    Args:
        make: Returns a step's batches, one for each pass. It must depend on nothing but the step.
        device: Where to send them.
        prefetch: Whether a thread builds them before they are asked for.
        pinned: Whether to copy them from pinned memory, without waiting for the device. That is only for CUDA: on
            MPS, such a copy may read memory that has been freed.
    """

    def __init__(
        self, make: Callable[[int], list[Batch]], device: torch.device, prefetch: bool = False, pinned: bool = False
    ) -> None:
        self._make = make
        self._device = device
        self._pinned = pinned
        self._thread = ThreadPoolExecutor(1, "prefetch") if prefetch else None
        self._coming: dict[int, Future[list[Batch]]] = {}

    def _made(self, step: int) -> list[Batch]:
        batches = self._make(step)
        if not self._pinned:
            return batches
        with torch.accelerator.device_index(self._device.index):  # a new thread would claim memory on the first GPU
            return [{name: tensor.contiguous().pin_memory() for name, tensor in batch.items()} for batch in batches]

    def upload(self, batch: Batch) -> Batch:
        """Copy one batch to the device."""
        return {name: tensor.to(self._device, non_blocking=self._pinned) for name, tensor in batch.items()}

    def batches(self, step: int) -> list[Batch]:
        """A step's batches, on the device."""
        if self._thread is None:
            return [*map(self.upload, self._made(step))]
        steps = range(step, step + 1 + _STEPS_AHEAD)
        self._coming = {one: self._coming.get(one) or self._thread.submit(self._made, one) for one in steps}
        return [*map(self.upload, self._coming.pop(step).result())]

    def close(self) -> None:
        """Stop building batches ahead."""
        if self._thread:
            self._thread.shutdown(cancel_futures=True)


class DeviceFeed:
    """Gives each pass's records as tensors on the device, one for each field. The rows are those that a `Feed` has.

    If all the training records fit in `room` bytes, they are copied to the device once, and after that the host sends
    only row numbers. Otherwise it sends the records. Either way, it sends a block of many steps at a time.

    Args:
        stream: The training records.
        share: This process's rows of each step.
        passes: How many parts to split them into.
        steps: The length of the run, which no block needs to exceed.
        device: Where to send them.
        room: The bytes of device memory that the records may take.
        pinned: As for `Feed`.
    """

    def __init__(
        self, stream: Epochs, share: Share, passes: int, steps: int, device: torch.device, room: float, pinned: bool
    ) -> None:
        self._stream = stream
        self._share = share
        self._passes = passes
        self._layout = stream.read(0, 1).dtype
        self._block_steps = min(steps, max(1, _BLOCK_ROWS // len(share.rows)))
        self._blocks = Feed(self._make_block, device, prefetch=True, pinned=pinned)
        self._block_number: int | None = None
        self._block: Batch = {}
        self._resident = self._upload_all(device) if stream.rows * self._layout.itemsize <= room else None

    def _upload_all(self, device: torch.device) -> torch.Tensor:
        rows = torch.empty(self._stream.rows, self._layout.itemsize, dtype=torch.uint8, device=device)
        start = 0
        for records in self._stream.stored(_BLOCK_ROWS):
            rows[start : start + len(records)] = torch.from_numpy(packed(records))
            start += len(records)
        return rows

    def _make_block(self, number: int) -> list[Batch]:
        steps = range(number * self._block_steps, (number + 1) * self._block_steps)
        spans = map(self._share.span, steps)
        if self._resident is None:
            rows = [packed(self._stream.read(*span)) for span in spans]
        else:
            rows = [self._stream.row_numbers(*span) for span in spans]
        draws = [self._share.draws(step) for step in steps]
        return [{"rows": torch.from_numpy(np.concatenate(rows)), DRAWS: torch.from_numpy(np.concatenate(draws))}]

    def upload(self, batch: Batch) -> Batch:
        """Copy a batch from `collate` to the device, for validation."""
        return self._blocks.upload(batch)

    def batches(self, step: int) -> list[Batch]:
        """The fields of a step's records, and their DRAWS, for each pass."""
        number, within = divmod(step, self._block_steps)
        if number != self._block_number:
            [sent] = self._blocks.batches(number)
            rows = sent["rows"] if self._resident is None else self._resident.index_select(0, sent["rows"])
            self._block = unpack(rows, self._layout) | {DRAWS: sent[DRAWS]}
            self._block_number = number
        count = len(self._share.rows)
        split = (values.narrow(0, within * count, count).tensor_split(self._passes) for values in self._block.values())
        return [dict(zip(self._block, fields, strict=True)) for fields in zip(*split, strict=True)]

    def close(self) -> None:
        """Stop reading blocks ahead."""
        self._blocks.close()

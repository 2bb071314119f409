"""What feeding a GPU costs the host, beside the release. It needs no GPU: torch's meta device stands in for one.

So it counts reading, shuffling, augmentation's random numbers, a copy in place of pinning, and slicing each step's
rows. It cannot count the time that CUDA's driver takes to launch a step's kernels.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch

from benchmarks.release import NAME, SCRIPTS, run_script
from benchmarks.table import Row, rounded
from chessmill.dataset.batches import Epochs
from chessmill.models.family import Batch
from chessmill.storage.manifest import Manifest
from chessmill.training.feed import DeviceFeed, Feed, Share

_BATCH_SIZE = 1024  # as in experiment=gpu
_STEPS = 8192
_RELEASE_STEPS = 60
_MOST_SECONDS_PER_MILLION = 1
_MOST_BYTES = 2000


def measure(tokens: Manifest, steps: int, resident: bool) -> tuple[float, float]:
    """The host's CPU-seconds per million samples, over all its threads, and the bytes that it sends per sample."""
    sent: list[tuple[int, int]] = []
    upload = Feed.upload

    def counted(feed: Feed, block: Batch) -> Batch:
        sent.append((sum(tensor.nbytes for tensor in block.values()), len(block["rows"])))
        return upload(feed, block)

    stream = Epochs(tokens.parts("train"), 0)
    room = math.inf if resident else 0
    with mock.patch.object(torch.Tensor, "pin_memory", torch.Tensor.clone), mock.patch.object(Feed, "upload", counted):
        feed = DeviceFeed(stream, Share(_BATCH_SIZE, 0), 1, steps, torch.device("meta"), room, pinned=True)
        feed.batches(0)  # the meta device's first operation imports much of torch
        started = time.process_time()
        for step in range(1, steps + 1):
            feed.batches(step)
        seconds = time.process_time() - started
        feed.close()
    total_bytes, rows = map(sum, zip(*sent, strict=True))
    return 1e6 * seconds / (steps * _BATCH_SIZE), total_bytes / rows


def rows(tokens: Manifest, release: Path, scale: float) -> Iterator[Row]:
    one_thread = {"OMP_NUM_THREADS": "1"}
    arguments = (tokens.folder, max(1, round(_RELEASE_STEPS * scale)))
    its_rate, its_bytes = run_script(SCRIPTS / "host_batches.py", *arguments, release=release, env=one_thread)
    for resident, way in ((True, "rows kept on the device"), (False, "rows streamed")):
        seconds, sent = measure(tokens, max(1, round(_STEPS * scale)), resident)
        work = f"GPU feed with {way}"
        limit = _MOST_SECONDS_PER_MILLION
        result = f"{rounded(seconds, 2)} s"
        yield Row(
            f"{work}, host CPU-seconds per million samples",
            *(seconds, result, f"at most {limit} s", seconds <= limit, NAME, 1e6 / its_rate),
        )
        yield Row(
            f"{work}, bytes sent per sample",
            *(sent, f"{sent:.0f} B", f"at most {_MOST_BYTES:,} B", sent <= _MOST_BYTES, NAME, its_bytes),
        )

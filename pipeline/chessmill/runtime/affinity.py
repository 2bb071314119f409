"""How threads use the cores: which cores they may run on, and what they do when they have no work.

macOS cannot restrict a thread to some cores, so there `on_cores` and `on_own_core` do nothing.
"""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from chessmill.runtime.resources import usable_cores


def sleep_when_idle() -> None:
    """Make OpenMP's threads sleep soon after they run out of work. This must be called before torch is imported.

    By default they spin for milliseconds. On a busy machine, that takes the core from the very thread that they are
    waiting for, and torch becomes many times slower. Child processes inherit the setting, and the user's own wins.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # GNU's library: tens of microseconds
        os.environ.setdefault("KMP_BLOCKTIME", "0")  # Intel's and LLVM's


@contextmanager
def on_cores(count: int, first: int = 0) -> Iterator[None]:
    """Restrict this thread, and the threads and processes that it starts, to `count` of its cores."""
    if not hasattr(os, "sched_getaffinity"):
        yield
        return
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(usual)[first : first + count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


def on_own_core(workers: int) -> AbstractContextManager[None]:
    """Give this worker process a core of its own, if its pool has exactly one of its `workers` per core."""
    number = multiprocessing.current_process().name.rpartition("-")[2]  # a pool numbers its workers consecutively
    return on_cores(1, int(number) % workers) if number.isdecimal() and workers == usable_cores() else nullcontext()

"""Running a stage's tasks in worker processes on this machine. This is the executor when no cluster is chosen."""

import itertools
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any

from chessmill.errors import ChessmillError
from chessmill.executors.base import Executor, Result, Task
from chessmill.runtime.memory import keep_freed_memory
from chessmill.runtime.processes import exit_with_parent
from chessmill.runtime.resources import worker_count
from chessmill.runtime.startup import skip_pandas

_NO_START = (
    "the workers could not start; each imports your script, so keep it in a file with its work under"
    ' `if __name__ == "__main__":`, or set CHESSMILL_WORKERS=1'
)
_TASKS_PER_WORKER = 2  # how many tasks are handed out at once: one that is running, and the next


class _RecordingContext(SpawnContext):
    """Spawns a pool's workers and keeps a list of them, as `ProcessPoolExecutor` offers no way to end busy workers."""

    def __init__(self) -> None:
        self.processes: list[SpawnProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self.processes.append(SpawnProcess(*arguments, **options))
        return self.processes[-1]


def _start_worker(parent: int) -> None:
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and ends its workers
    os.environ["OMP_NUM_THREADS"] = "1"
    skip_pandas()
    exit_with_parent(parent)


class LocalExecutor(Executor):
    """Runs tasks in spawned processes. With one worker or one task, it runs them in this process instead.

    Args:
        workers: How many processes to use. By default `CHESSMILL_WORKERS`, or else one per core.

    >>> with LocalExecutor(1) as executor:
    ...     list(executor.stream(abs, [-1, -2]))
    [1, 2]
    """

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or worker_count()
        self._pool: ProcessPoolExecutor | None = None

    def stream(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield the results in order. Only two tasks per worker are in memory at a time, so tasks may be large."""
        remaining = iter(tasks)
        first = list(itertools.islice(remaining, min(self.workers, 2)))
        if len(first) < 2:
            yield from map(function, itertools.chain(first, remaining))
            return
        if self._pool is None:
            self._context = _RecordingContext()
            self._pool = ProcessPoolExecutor(self.workers, self._context, _start_worker, (os.getpid(),))
            self._greeting = self._pool.submit(os.getpid)  # it succeeds if a worker was able to start
        running: deque[Future[Result]] = deque()
        try:
            for task in itertools.chain(first, remaining):
                running.append(self._pool.submit(function, task))
                if len(running) >= _TASKS_PER_WORKER * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenProcessPool as error:
            self.close()  # only then are the workers' exit codes known
            if self._greeting.exception() and any(worker.exitcode == 1 for worker in self._context.processes):
                raise ChessmillError(_NO_START) from error
            raise ChessmillError(
                "a worker was killed, perhaps for lack of memory; run again to resume,"
                " with a lower CHESSMILL_WORKERS if it recurs"
            ) from error
        finally:
            if running:  # abandoned tasks must not write into a folder that is about to be unlocked
                self.close()

    def close(self) -> None:
        if self._pool is not None:
            for worker in self._context.processes:
                if worker.pid is not None:  # it has been started
                    worker.terminate()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

"""Running a stage's tasks in worker processes on this machine."""

import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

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


def _start_worker(parent: int) -> None:
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends its workers
    os.environ["OMP_NUM_THREADS"] = "1"
    skip_pandas()
    exit_with_parent(parent)


class LocalExecutor(Executor):
    """Spawned processes on this machine. They start only when there is work for more than one."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or worker_count()
        self._pool: ProcessPoolExecutor | None = None

    def stream(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Draws only two tasks a worker ahead, so `tasks` may be a long generator of large things."""
        remaining = iter(tasks)
        first = list(itertools.islice(remaining, min(self.workers, 2)))
        if len(first) < 2:
            yield from map(function, itertools.chain(first, remaining))
            return
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self.workers, context, _start_worker, (os.getpid(),))
            self._greeting = self._pool.submit(os.getpid)
        running: deque[Future[Result]] = deque()
        try:
            for task in itertools.chain(first, remaining):
                running.append(self._pool.submit(function, task))
                if len(running) >= 2 * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenProcessPool as error:
            processes = list(self._pool._processes.values())
            self.close()  # only then are their exit codes known
            if self._greeting.exception() and any(one.exitcode == 1 for one in processes):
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
            for process in list(self._pool._processes.values()):
                process.terminate()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

"""Running a stage's portable tasks as Ray tasks. Its other tasks mostly read and write files, and stay here."""

import functools
import pickle
import queue
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from chessmill.executors.local import LocalExecutor
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.portable import PortableTask
from chessmill.executors.ray.config import RayConfig
from chessmill.executors.ray.connection import connected, explained, on_checked_node
from chessmill.executors.ray.transfer import Parcel, pickled_for_nodes
from chessmill.runtime.console import progress, say
from chessmill.runtime.memory import keep_freed_memory

# Tasks are exported only this far ahead, to bound the memory. The surplus also tells an autoscaler to add nodes.
_TASKS_PER_CORE = 2
_RECOUNT_SECONDS = 1  # how soon a node that joins is noticed


def _compute(check: bytes, files: Parcel, call: bytes) -> Any:
    keep_freed_memory()
    with on_checked_node(check):
        files.unpack_on_node()
        return pickle.loads(call)()


class RayExecutor(LocalExecutor):
    """Sends portable tasks to Ray, which places them and repeats those of a worker that has died."""

    def __init__(self, config: RayConfig, check: NodeCheck) -> None:
        super().__init__()
        self._config = config
        self._check = pickle.dumps(check)
        self._connection = ExitStack()
        self._cores = 0
        self._counted_at: float | None = None

    def _cluster_cores(self) -> int:
        """Connect if need be, and return how many cores the cluster has now."""
        if self._counted_at is None:
            self._connection.enter_context(connected(self._config))
        if self._counted_at is None or time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            cores = int(ray.cluster_resources().get("CPU", 0))
            if cores != self._cores or self._counted_at is None:
                say(f"The Ray cluster has {cores:,} core(s)" + ("" if cores else "; waiting for a node to join"))
            self._cores = cores
            self._counted_at = time.monotonic()
        return self._cores

    @property
    def portable_workers(self) -> int:
        return max(1, self._cluster_cores())

    def map_portable(self, tasks: Sequence[PortableTask[Any]], label: str) -> None:
        compute = ray.remote(num_cpus=1, max_retries=self._config.retries)(_compute)
        waiting = iter(tasks)
        running: dict[Future[Any], PortableTask[Any]] = {}
        ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

        @functools.cache
        def packed(files: tuple[Path, ...]) -> Any:
            return ray.put(Parcel.of(files))

        with progress(label, len(tasks)) as advance:
            while True:
                has_room = not running or len(running) < _TASKS_PER_CORE * self.portable_workers
                if has_room and (task := next(waiting, None)):
                    if export := task.export():
                        self._cluster_cores()
                        call = pickled_for_nodes(export.call)
                        future = compute.remote(self._check, packed(tuple(export.files)), call).future()
                        running[future] = task
                        future.add_done_callback(ended.put)
                    else:
                        advance(1)
                elif not running:
                    return
                elif done := self._next_ended(ended):
                    running.pop(done).finish(self._result(done))
                    advance(1)

    @staticmethod
    def _next_ended(ended: "queue.SimpleQueue[Future[Any]]") -> Future[Any] | None:
        try:
            return ended.get(timeout=_RECOUNT_SECONDS)
        except queue.Empty:
            return None

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except RayError as error:
            raise explained(error, self._config.retries) from error

    def close(self) -> None:
        super().close()
        self._connection.close()
        self._counted_at = None

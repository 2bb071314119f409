"""A process for measurements that may fail, hang or take the device down with them."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from chessmill.runtime.processes import exit_with_parent

Result = TypeVar("Result")


class Failure(Exception):
    """Why a measurement has no result, in one line."""


class Worker:
    """Runs calls in a process that is replaced when one fails. Each may take `seconds_a_call`, and all `seconds`."""

    def __init__(self, seconds: float, seconds_a_call: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._seconds_a_call = seconds_a_call
        self._others = set(multiprocessing.active_children())  # child processes that are not this worker's
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        if (seconds := min(self._deadline - time.monotonic(), self._seconds_a_call)) <= 0:
            raise Failure("no time was left")
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), exit_with_parent, (os.getpid(),))
        try:
            return self._pool.submit(function, *arguments).result(seconds)
        except Exception as error:
            self.close()
            reasons = {TimeoutError: f"it took over {seconds:.0f} s", BrokenProcessPool: "its process died"}
            reason = reasons.get(type(error)) or str(error).strip().partition("\n")[0] or type(error).__name__
            raise Failure(reason) from error

    def close(self) -> None:
        if self._pool is not None:
            for process in set(multiprocessing.active_children()) - self._others:
                process.kill()
            self._pool.shutdown()
            self._pool = None

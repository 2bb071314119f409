"""Run the work behind each request on a thread, and abandon it when nobody is waiting for the answer.

A search can take ten seconds, and a model handles one request at a time. So the number of requests under way is
limited, and each gets a `stop` event that is set when its client disconnects or the server shuts down.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

# The server has two queues. Together they must stay below the 40 threads of Starlette's pool.
MAX_PENDING = 16
_POLL_SECONDS = 0.05
_Result = TypeVar("_Result")


class UnavailableError(Exception):
    """The server will not finish this request: it is too busy, it is stopping, or the client has gone."""


def raise_if_stopped(stop: Event | None) -> None:
    if stop is not None and stop.is_set():
        raise UnavailableError("the server is stopping")  # in every other case, nobody reads the message


@contextmanager
def holding(lock: Lock, stop: Event | None) -> Iterator[None]:
    """Hold a lock, but give up waiting for it, with `UnavailableError`, once `stop` is set."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        raise_if_stopped(stop)
    try:
        raise_if_stopped(stop)
        yield
    finally:
        lock.release()


async def _set_on_disconnect(receive: Receive, stop: Event) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    stop.set()


class WorkQueue:
    """Admits at most `MAX_PENDING` requests at a time, running or waiting. Use it from one event loop."""

    def __init__(self) -> None:
        self._pending = 0

    async def run(self, work: Callable[[Event], _Result], receive: Receive) -> _Result:
        """Call `work` on a thread with its `stop` event. `receive` is the request's ASGI channel.

        Raises:
            UnavailableError: The queue is full, or the work was stopped and its result may be incomplete.
        """
        if self._pending >= MAX_PENDING:
            raise UnavailableError(f"the server is busy with {MAX_PENDING} other requests; try again in a moment")
        stop = Event()
        watcher = asyncio.create_task(_set_on_disconnect(receive, stop))
        self._pending += 1
        try:
            result = await run_in_threadpool(work, stop)
            raise_if_stopped(stop)
            return result
        finally:
            self._pending -= 1
            stop.set()
            watcher.cancel()

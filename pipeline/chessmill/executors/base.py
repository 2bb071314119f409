"""The interface through which a stage runs its tasks in parallel.

Results always come back in the order of the tasks, so no output depends on how many workers there are, or where.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import methodcaller
from typing import Any, Self, TypeVar

from chessmill.executors.portable import PortableTask
from chessmill.runtime.console import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor(ABC):
    """Calls a picklable function on each of many picklable tasks. Use it in a `with` block, which ends its workers.

    Attributes:
        workers: How many tasks may run at once.
    """

    workers: int

    @abstractmethod
    def stream(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield `function(task)` for each task, in order. Tasks are read lazily, so they may come from a generator."""

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> list[Result]:
        """Return `function(task)` for each task, in order, while showing a progress bar that is titled `label`."""
        results = []
        with progress(label, len(tasks)) as advance:
            for result in self.stream(function, tasks):
                results.append(result)
                advance(1)
        return results

    @property
    def portable_workers(self) -> int:
        """How many portable tasks may run at once."""
        return self.workers

    def map_portable(self, tasks: Sequence[PortableTask[Any]], label: str) -> None:
        """Run tasks that store their own results, and whose workers need not see the project's folders."""
        self.map(methodcaller("run"), tasks, label)

    @abstractmethod
    def close(self) -> None:
        """End the workers, including any that are still running a task."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""The interface for running a stage's tasks. Results come back in order, so no output depends on the worker count."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self, TypeVar

from chessmill.runtime.console import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor(ABC):
    """Runs picklable functions on picklable tasks. Use it in a `with` block."""

    workers: int  # how many tasks may run at once

    @abstractmethod
    def stream(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield each task's result, in order."""

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> list[Result]:
        """Every task's result, in order, behind a progress bar."""
        results = []
        with progress(label, len(tasks)) as advance:
            for result in self.stream(function, tasks):
                results.append(result)
                advance(1)
        return results

    @abstractmethod
    def close(self) -> None:
        """End whatever is still running."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""Tasks that can run on a machine which does not see the project's folders.

Such a task has three steps. `export` reads its input from the project, a worker anywhere computes the result, and
`finish` writes that result into the project. An executor whose workers do see the project simply calls `run`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Export(Generic[Result]):
    """The computation of one task.

    Attributes:
        call: A picklable function. On another machine, every absolute `Path` inside it is changed to point to that
            machine's copy. A path that is held as a string is left as it is.
        files: The files and folders that it reads. They are copied to each machine once, however many tasks list them.
    """

    call: Callable[[], Result]
    files: Sequence[Path] = ()


class PortableTask(ABC, Generic[Result]):
    """A picklable task whose computation is worth far more than sending its input and its result."""

    @abstractmethod
    def export(self) -> Export[Result] | None:
        """Read the task's input. Returns None if an earlier run has finished the task."""

    @abstractmethod
    def finish(self, result: Result) -> None:
        """Store the result."""

    def run(self) -> None:
        """Do the whole task in this process."""
        if export := self.export():
            self.finish(export.call())

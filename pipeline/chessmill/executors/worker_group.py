"""The interface through which training uses processes on machines that do not see the project's folders.

A back end offers its group with `offering` while the `train` stage runs, and `training.launch` finds it there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Link(ABC):
    """A process's connection to the machine that has the project.

    Attributes:
        processes: How many processes the group has, on all machines together.
    """

    processes: int

    @abstractmethod
    def send(self, message: object) -> None:
        """Send a picklable message. One process's messages and folders arrive in the order in which it sent them."""

    @abstractmethod
    def send_folder(self, folder: Path) -> None:
        """Copy a folder to its place in the project, where it replaces any folder of that name."""


class WorkerGroup(ABC):
    """Processes that have joined one `torch.distributed` group."""

    @abstractmethod
    def run(
        self, function: Callable[[Link], None], inputs: Sequence[Path], state: Path, receive: Callable[[Any], None]
    ) -> None:
        """Call a picklable function in every process. If a process dies, all of them start again.

        Args:
            function: Its absolute paths point to each machine's own copies, as in `portable.Export`.
            inputs: The files and folders that it reads.
            state: The folder of its checkpoints. After a restart, this holds the subfolder that was sent last.
            receive: Called in this process with each message.
        """


_offered: list[WorkerGroup] = []


@contextmanager
def offering(group: WorkerGroup) -> Iterator[None]:
    """Make `group` the `offered_group` during the block."""
    _offered.append(group)
    try:
        yield
    finally:
        _offered.pop()


def offered_group() -> WorkerGroup | None:
    """Return the group that training should use, or None if it should start its own processes."""
    return _offered[-1] if _offered else None

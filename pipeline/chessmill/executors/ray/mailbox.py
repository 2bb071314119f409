"""The way back from a training's processes to the project.

Ray Train expects storage that all nodes share. Here the processes send their messages and checkpoints to an actor on
the project's machine instead, from which the stage collects them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from chessmill.executors.ray.transfer import Parcel, project_path
from chessmill.executors.worker_group import Link
from chessmill.storage.files import by_rename


@dataclass(frozen=True)
class SentFolder:
    """A folder on its way to the project."""

    path: Path  # on the project's machine
    content: Parcel

    def write(self) -> None:
        with by_rename(self.path) as unfinished:
            self.content.unpack(lambda file: unfinished / file.relative_to(self.path))


class Mailbox:
    """An actor that holds what the processes have sent, and the newest checkpoint for a restart."""

    def __init__(self, state: Parcel) -> None:
        self._items: list[Any] = []
        self._state = state

    def post(self, item: object) -> None:
        self._items.append(item)

    def post_folder(self, folder: SentFolder, is_state: bool) -> None:
        content = folder.content.adopted()
        self._items.append(SentFolder(folder.path, content))
        if is_state:
            self._state = content

    def state(self) -> Parcel:
        return self._state

    def take(self) -> list[Any]:
        items, self._items = self._items, []
        return items


@dataclass
class MailboxLink(Link):
    """What a process sends through."""

    mailbox: Any
    state: Path  # on the project's machine
    processes: int

    def send(self, message: object) -> None:
        ray.get(self.mailbox.post.remote(message))

    def send_folder(self, folder: Path) -> None:
        sent = SentFolder(project_path(folder), Parcel.of([folder], project_path))
        ray.get(self.mailbox.post_folder.remote(sent, sent.path.is_relative_to(self.state)))

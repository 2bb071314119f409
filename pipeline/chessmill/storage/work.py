"""Making work resumable, so that a stage that was killed goes on where it stopped.

A stage works in a locked folder that is named after a hash of its settings, code and inputs (`work_folder`). Running
the same stage again therefore finds the same folder. Inside it, each task that finishes leaves a completion marker,
a JSON file with the checksums of what the task wrote, and is skipped from then on (`resume_piece`).
"""

import itertools
import multiprocessing
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from chessmill.runtime.console import say
from chessmill.storage.files import PARTIAL_SUFFIX, digest_of, read_json, remove, write_json
from chessmill.storage.heartbeat import Holder, Listener, announced
from chessmill.storage.manifest import Part


def lock_of(path: Path) -> FileLock:
    """Return the lock that guards a file or folder. The operating system releases it if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f"{path.name}.lock"))


def _wait_for(lock: FileLock, path: Path, listener: Listener) -> None:
    """Acquire a lock. If another host holds it and its heartbeat has stopped, take the lock over."""
    for attempt in itertools.count():
        with suppress(Timeout):
            lock.acquire(timeout=1)
            return
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            # This is a starting worker that imports a script with no `__main__` guard, and so repeats its parent's
            # work. It would wait for ever for the lock that its parent holds.
            sys.exit(1)
        holder = listener.listen().holder
        if attempt == 0:
            where = f" (process {holder.pid} on {holder.host})" if holder else ""
            say(f"Waiting for another run that is using {path}{where}")
        if holder and holder.host != socket.gethostname() and listener.silent:
            with FileLock(f"{lock.lock_file}.{holder.token}"):  # so that only the first of several waiters does it
                if listener.listen().silent:
                    say(f"{holder.host} has stopped answering; taking over {path}")
                    write_json(listener.note, asdict(replace(holder, token=Holder().token)))
                    Path(lock.lock_file).unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of a file or folder during the block. If another live process has it, wait for that first."""
    lock = lock_of(path)
    note = path.with_name(f"{path.name}.holder")
    _wait_for(lock, path, Listener(note))
    try:
        with announced(note):
            yield
    finally:
        lock.release()


@contextmanager
def work_folder(root: Path, kind: str, key: object) -> Iterator[Path]:
    """Lock and yield a folder that holds whatever earlier runs with the same key have finished.

    Args:
        root: The work folder, or a folder inside it.
        kind: The subfolder for this kind of work. The yielded folder is `root/kind/HASH`.
        key: Any JSON value. It must cover everything that decides the result: settings, code and the inputs' content.
    """
    folder = root / kind / digest_of(key)[:24]
    with locked(folder):
        folder.mkdir(exist_ok=True)
        for partial in list(folder.rglob(f".*{PARTIAL_SUFFIX}")):
            remove(partial)
        yield folder


@dataclass(frozen=True)
class Piece:
    """The output of one task: the files that it wrote, and any JSON values that it reported, such as counts."""

    parts: list[Part]
    facts: dict[str, Any]


def finished_piece(receipt: Path, folder: Path) -> Piece | None:
    """Return the output that the completion marker `receipt` records, or None unless all its files are intact."""
    try:
        record = read_json(receipt)
        piece = Piece([Part(folder, *fields) for fields in record["parts"]], record["facts"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    return piece if all(part.intact() for part in piece.parts) else None


def resume_piece(receipt: Path, folder: Path, build: Callable[[], Piece]) -> Piece:
    """Return a task's output, and run the task only if no earlier run has left that output intact.

    Args:
        receipt: The path of the task's completion marker.
        folder: The folder that the task writes its files in.
        build: Runs the task.
    """
    piece = finished_piece(receipt, folder)
    if piece is None:
        piece = build()
        parts = [(part.name, part.rows, part.checksum) for part in piece.parts]
        write_json(receipt, {"parts": parts, "facts": piece.facts})
    return piece

"""Resumable work: locked folders named after everything that decides their content, and finished pieces."""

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
    """The lock that guards a file or folder. The operating system frees it when its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f"{path.name}.lock"))


def _wait_for(lock: FileLock, path: Path, listener: Listener) -> None:
    """Acquire a lock. One that a silent host holds is broken, as a file server may never free it."""
    for attempt in itertools.count():
        with suppress(Timeout):
            lock.acquire(timeout=1)
            return
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            sys.exit(1)  # a worker is rerunning an unguarded script, and would wait for its parent's lock for ever
        holder = listener.listen().holder
        if attempt == 0:
            where = f" (process {holder.pid} on {holder.host})" if holder else ""
            say(f"Waiting for another run that is using {path}{where}")
        if holder and holder.host != socket.gethostname() and listener.silent:
            with FileLock(f"{lock.lock_file}.{holder.token}"):  # only the first of several waiters breaks it
                if listener.listen().silent:
                    say(f"{holder.host} has stopped answering; taking over {path}")
                    write_json(listener.note, asdict(replace(holder, token=Holder().token)))
                    Path(lock.lock_file).unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of `path`, waiting for any other live run that has it."""
    lock, note = lock_of(path), path.with_name(f"{path.name}.holder")
    _wait_for(lock, path, Listener(note))
    try:
        with announced(note):
            yield
    finally:
        lock.release()


@contextmanager
def work_folder(root: Path, kind: str, key: object) -> Iterator[Path]:
    """Lock and yield `root/kind/HASH`, with whatever an earlier run of the same key finished there.

    `key` must cover all that decides the content: parameters, code and the content of the inputs.
    """
    folder = root / kind / digest_of(key)[:24]
    with locked(folder):
        folder.mkdir(exist_ok=True)
        for partial in list(folder.rglob(f".*{PARTIAL_SUFFIX}")):
            remove(partial)
        yield folder


@dataclass(frozen=True)
class Piece:
    """The files that one task wrote, and the facts (counts, say) that it reported."""

    parts: list[Part]
    facts: dict[str, Any]


def finished_piece(receipt: Path, folder: Path) -> Piece | None:
    """The piece that `receipt` records, if all its files are still whole in `folder`."""
    try:
        record = read_json(receipt)
        piece = Piece([Part(folder, *fields) for fields in record["parts"]], record["facts"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    return piece if all(part.intact() for part in piece.parts) else None


def resume_piece(receipt: Path, folder: Path, build: Callable[[], Piece]) -> Piece:
    """Run `build`, which writes parts in `folder`, unless an earlier run finished it. Damage is redone."""
    piece = finished_piece(receipt, folder)
    if piece is None:
        piece = build()
        parts = [(part.name, part.rows, part.checksum) for part in piece.parts]
        write_json(receipt, {"parts": parts, "facts": piece.facts})
    return piece

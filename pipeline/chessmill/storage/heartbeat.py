"""Heartbeats, by which processes on other hosts can tell whether the holder of a lock is still alive.

A file lock alone is not enough on a cluster, for two reasons:

1. If a host dies, its file server may keep the host's locks for ever.
2. A cluster job writes into folders that the submitting process has locked, and must stop if that process dies.

So whoever holds a lock also writes a small JSON file beside it, called its note, and updates the note's modification
time every few seconds. A process that waits for the lock takes it over once the heartbeat has stopped (see
`work.locked`). A job watches the heartbeat of its submitter (see `exit_with_lender`). The watcher only looks for
changes in the modification time, and times the silence with its own clock, so the hosts' clocks need not agree.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NoReturn

from chessmill.runtime.console import say
from chessmill.storage.files import write_json

_BEAT_SECONDS = 2.0  # how often a note is updated, and how often a job looks at it
_SILENCE_SECONDS = 120.0  # a holder whose note has not changed for this long counts as dead


@dataclass(frozen=True)
class Holder:
    """The content of a note: which process holds the lock. By default it describes this process."""

    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # new each time that the lock is acquired
    has_jobs: bool = False  # whether cluster jobs may be working under this lock


_held: dict[Path, Holder] = {}  # the locks that this process holds, by the path of their notes


class Listener:
    """Watches the heartbeat in one note.

    Attributes:
        note: The path of the note.
        holder: Who held the lock at the last call of `listen`, or None if there was no note.
    """

    def __init__(self, note: Path) -> None:
        self.note = note
        self.holder: Holder | None = None
        self._modified: int | None = None
        self._last_change = time.monotonic()

    def listen(self) -> "Listener":
        """Read the note again, and return this listener."""
        try:
            with self.note.open("rb") as file:  # unlike a plain `stat`, opening the file makes NFS ask its server
                holder = Holder(**json.load(file))
                modified = os.fstat(file.fileno()).st_mtime_ns
        except (FileNotFoundError, ValueError, TypeError):
            holder = None
            modified = None
        except OSError:  # the file server did not answer, which says nothing about the holder
            return self
        if (holder, modified) != (self.holder, self._modified):
            self.holder = holder
            self._modified = modified
            self._last_change = time.monotonic()
        return self

    @property
    def silent(self) -> bool:
        """Whether `listen` has seen no change in the note for so long that its holder counts as dead."""
        return time.monotonic() - self._last_change > _SILENCE_SECONDS

    def names(self, token: str) -> bool:
        """Whether the holder with this token had the lock at the last call of `listen`."""
        return self.holder is not None and self.holder.token == token


def _stop(reason: str) -> NoReturn:
    """End the whole process at once, from any thread, so that it writes nothing more without a lock."""
    say(f"chessmill: {reason}")
    os._exit(1)


def _beat(note: Path, token: str, released: threading.Event) -> None:
    """Update a note until its lock is released. After a long pause, first check that the lock was not taken over."""
    last = time.time()
    while not released.wait(_BEAT_SECONDS):
        with suppress(OSError):
            if time.time() - last > _SILENCE_SECONDS / 2 and not Listener(note).listen().names(token):
                _stop(f"another run took over {note.with_suffix('')} while this one was suspended; run again")
            os.utime(note)
            last = time.time()


@contextmanager
def announced(note: Path) -> Iterator[None]:
    """Write the note of a lock that this process has just acquired, and keep its heartbeat going during the block."""
    previous = Listener(note).listen().holder
    holder = Holder()
    orphaned_jobs = previous is not None and previous.has_jobs
    write_json(note, asdict(replace(holder, has_jobs=orphaned_jobs)))
    if orphaned_jobs:
        time.sleep(3 * _BEAT_SECONDS)  # long enough for the dead holder's jobs to read the new note, and exit
    released = threading.Event()
    threading.Thread(target=_beat, args=(note, holder.token, released), daemon=True).start()
    _held[note] = holder
    try:
        yield
    finally:
        del _held[note]
        released.set()
        if Listener(note).listen().names(holder.token):
            note.unlink(missing_ok=True)


def lend_locks() -> dict[Path, str]:
    """Allow cluster jobs to work under all the locks that this process holds.

    Returns:
        The token of each lock, by the path of its note. Each job must pass this to `exit_with_lender`.
    """
    for note, holder in list(_held.items()):
        if not holder.has_jobs:
            _held[note] = replace(holder, has_jobs=True)
            write_json(note, asdict(_held[note]))
    return {note.absolute(): holder.token for note, holder in _held.items()}


def exit_with_lender(loans: Mapping[Path, str]) -> None:
    """Make this job exit when the process that submitted it releases or loses a lock, or its heartbeat stops.

    Args:
        loans: What `lend_locks` returned in the submitting process.
    """
    listeners = [Listener(note) for note in loans]

    def check() -> None:
        if any(not each.listen().names(loans[each.note]) or each.silent for each in listeners):
            _stop("the run that submitted this job has ended")

    def watch() -> None:
        while True:
            time.sleep(_BEAT_SECONDS)
            check()

    check()
    threading.Thread(target=watch, daemon=True).start()

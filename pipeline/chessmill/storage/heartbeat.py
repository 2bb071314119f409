"""The note that a lock's holder keeps beside the lock, for processes on other hosts to read.

A file server may keep a dead host's lock for ever, and a job outlives the run that submitted it. So the note says who
holds the lock, and is touched every few seconds. Silence is timed by whoever listens: clocks need not agree.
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

_BEAT_SECONDS = 2.0
_SILENCE_SECONDS = 120.0  # after which a holder counts as dead


@dataclass(frozen=True)
class Holder:
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    has_jobs: bool = False  # cluster jobs work under this lock


_held: dict[Path, Holder] = {}  # by this process


class Listener:
    """Follows a note. After `listen`, `holder` is whom it names, or None if there is no note."""

    def __init__(self, note: Path) -> None:
        self.note = note
        self.holder: Holder | None = None
        self._beat: int | None = None
        self._heard = time.monotonic()

    def listen(self) -> "Listener":
        try:
            with self.note.open("rb") as file:  # opening makes NFS ask the server
                holder, beat = Holder(**json.load(file)), os.fstat(file.fileno()).st_mtime_ns
        except (FileNotFoundError, ValueError, TypeError):
            holder, beat = None, None
        except OSError:
            return self
        if (holder, beat) != (self.holder, self._beat):
            self.holder, self._beat, self._heard = holder, beat, time.monotonic()
        return self

    @property
    def silent(self) -> bool:
        return time.monotonic() - self._heard > _SILENCE_SECONDS

    def names(self, token: str) -> bool:
        return self.holder is not None and self.holder.token == token


def _stop(reason: str) -> NoReturn:
    say(f"chessmill: {reason}")
    os._exit(1)


def _beat(note: Path, token: str, released: threading.Event) -> None:
    last = time.time()
    while not released.wait(_BEAT_SECONDS):
        with suppress(OSError):
            if time.time() - last > _SILENCE_SECONDS / 2 and not Listener(note).listen().names(token):
                _stop(f"another run took over {note.with_suffix('')} while this one was suspended; run again")
            os.utime(note)
            last = time.time()


@contextmanager
def announced(note: Path) -> Iterator[None]:
    """Keep the note of a lock that has just been acquired."""
    before, holder = Listener(note).listen().holder, Holder()
    orphans = before is not None and before.has_jobs
    write_json(note, asdict(replace(holder, has_jobs=orphans)))
    if orphans:
        time.sleep(3 * _BEAT_SECONDS)  # until the dead holder's jobs have read the new note, and ended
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
    """Let jobs work under every lock that this process holds. They must call `exit_with_lender` on the result."""
    for note, holder in list(_held.items()):
        if not holder.has_jobs:
            _held[note] = replace(holder, has_jobs=True)
            write_json(note, asdict(_held[note]))
    return {note.absolute(): holder.token for note, holder in _held.items()}


def exit_with_lender(loans: Mapping[Path, str]) -> None:
    """End this process, now or later, once the lender has given up a lock, lost one, or fallen silent."""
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

"""Freeing the locks that DVC keeps on a running stage's files, after a host has died.

DVC notes only a process id, so any process here that happens to have that id would block the project.
"""

from typing import Any

import psutil
from filelock import FileLock

from chessmill.project.folder import Project
from chessmill.storage.files import read_json


def _is_running(holder: dict[str, Any]) -> bool:
    try:
        command = " ".join(psutil.Process(holder["pid"]).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
    return command.split()[-1:] == str(holder["cmd"]).split()[-1:]  # DVC does not note the interpreter


def clear_stale_rwlock(project: Project) -> None:
    """Delete `.dvc/tmp/rwlock` if it is cut short, or if none of the commands in it is running."""
    path = project.root / ".dvc" / "tmp" / "rwlock"
    if not path.exists():
        return
    with FileLock(path.with_suffix(".lock")):  # DVC holds this while it edits the file
        try:
            locks = read_json(path)
            readers = [reader for group in locks.get("read", {}).values() for reader in group]
            in_use = any(map(_is_running, [*locks.get("write", {}).values(), *readers]))
        except (FileNotFoundError, ValueError):
            in_use = False
        if not in_use:
            path.unlink(missing_ok=True)

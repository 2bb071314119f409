"""DVC's `.dvc/tmp/rwlock`, the file in which it notes the process that is running a stage.

DVC notes only a process id. After a crash or on another host, an unrelated process with the same id would block the
project, so the command line is compared too.
"""

from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from chessmill.project.folder import Project
from chessmill.storage.files import read_json


def _rwlock(project: Project) -> Path:
    return project.root / ".dvc" / "tmp" / "rwlock"


def _is_running(holder: dict[str, Any]) -> bool:
    try:
        command = " ".join(psutil.Process(holder["pid"]).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
    return command.split()[-1:] == str(holder["cmd"]).split()[-1:]  # DVC does not note the interpreter


def runs_a_stage(project: Project) -> bool:
    """Whether DVC may be running a stage in the project. DVC releases its main lock while a stage runs."""
    try:
        writers = read_json(_rwlock(project)).get("write", {}).values()
    except (FileNotFoundError, ValueError):
        return False
    return any(psutil.pid_exists(writer["pid"]) for writer in writers)


def clear_stale_rwlock(project: Project) -> None:
    """Delete the file if it is truncated, or if none of the commands that it names is running."""
    path = _rwlock(project)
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

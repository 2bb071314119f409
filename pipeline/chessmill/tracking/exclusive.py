"""Letting only one run at a time use a project.

DVC has its own lock, but takes it too late: by then a second run has replaced `params.yaml` under the first.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from chessmill.errors import ChessmillError
from chessmill.project.folder import Project
from chessmill.tracking.rwlock import clear_stale_rwlock, runs_a_stage


@contextmanager
def exclusive(project: Project) -> Iterator[None]:
    """Hold the project for this block.

    Raises:
        ChessmillError: Another `chessmill run`, or a plain `dvc repro`, is using the project.
    """
    busy = ChessmillError(
        "another run is using this project, so nothing was changed; wait for it to end, or use `chessmill sweep`,"
        " which runs in a copy"
    )
    folder = project.root / ".dvc" / "tmp"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "chessmill-run.lock").acquire(blocking=False)
    except Timeout:
        raise busy from None
    with held:
        clear_stale_rwlock(project)
        if runs_a_stage(project):
            raise busy
        yield

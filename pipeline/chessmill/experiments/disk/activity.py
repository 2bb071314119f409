"""Whether anything is running in the projects that share a cache or a work folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from chessmill.errors import DamagedError
from chessmill.experiments.sweep.folder import Sweep
from chessmill.experiments.sweep.status import statuses
from chessmill.project.folder import Project
from chessmill.storage.files import read_json

_LOCKS = ("stages/*/*.lock", "downloads/*.lock", "ingested/*.lock", "scid/*.lock", "labels/*.lock")


def snapshots(project: Project) -> list[Project]:
    """The copies of a project that `dvc exp run --temp` and `--queue` are working in."""
    top = project.root / ".dvc" / "tmp" / "exps"
    return [Project(path.parent) for pattern in ("*/.dvc", "*/*/.dvc") for path in top.glob(pattern)]


def sweeps_in(work: Path) -> list[Sweep]:
    """The sweeps of every project that uses a work folder."""
    found = []
    for plan in sorted(work.glob("sweeps/*/sweep.json")):
        with suppress(DamagedError):  # or it is a user's file of that name
            found.append(Sweep.load(plan.parent))
    return found


def is_done(sweep: Sweep) -> bool:
    return all(sweep.outcome(job).get("state") == "done" for job in sweep.jobs)


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except (Timeout, PermissionError):  # another user's lock may be held for all that we can tell
        return True


def runs_a_stage(project: Project) -> bool:
    """DVC lets go of its own lock while a stage runs, and notes its process in this file."""
    with suppress(FileNotFoundError, ValueError):
        writers = read_json(project.root / ".dvc" / "tmp" / "rwlock").get("write", {}).values()
        return any(psutil.pid_exists(writer["pid"]) for writer in writers)
    return False


def _is_in_use(work: Path) -> bool:
    """A sweep's job that waits in a queue holds no lock, so the sweep is asked."""
    return any(_is_held(lock) for pattern in _LOCKS for lock in work.glob(pattern)) or any(
        status.active for sweep in sweeps_in(work) for status in statuses(sweep, sweep.jobs)
    )


@contextmanager
def keeping_dvc_out(projects: list[Project], works: set[Path]) -> Iterator[bool]:
    """Yield whether nothing runs in these projects and work folders. If so, DVC cannot start in the block."""
    projects = [copy for project in projects for copy in (project, *snapshots(project))]
    with ExitStack() as stack:
        idle = not (any(map(runs_a_stage, projects)) or any(map(_is_in_use, works)))
        try:
            for lock in (project.root / ".dvc" / "tmp" / "lock" for project in projects):
                if idle and lock.exists():
                    stack.enter_context(FileLock(lock, blocking=False))
        except (Timeout, PermissionError):
            idle = False
        if not idle or any(map(runs_a_stage, projects)):  # one may have begun since the first look
            idle = False
            stack.close()  # a live run needs its lock back after each stage
        yield idle

"""Finding out whether anything is running in the projects that share a cache or a work folder.

`chessmill clean` and `chessmill scratch` delete and move files, which is safe only while nothing uses them.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from chessmill.errors import DamagedError
from chessmill.experiments.sweep.folder import Sweep
from chessmill.experiments.sweep.status import statuses
from chessmill.project.folder import Project
from chessmill.tracking.rwlock import runs_a_stage
from chessmill.tracking.usage import dvc_lock, temporary_copies

# The locks in a work folder that a running stage or command may hold.
_LOCKS = ("stages/*/*.lock", "downloads/*.lock", "ingested/*.lock", "scid/*.lock", "labels/*.lock")


def sweeps_in(work: Path) -> list[Sweep]:
    """Return the sweeps of every project that uses a work folder."""
    found = []
    for plan in sorted(work.glob("sweeps/*/sweep.json")):
        with suppress(DamagedError):  # it may also be a user's own file that happens to have this name
            found.append(Sweep.load(plan.parent))
    return found


def is_done(sweep: Sweep) -> bool:
    """Whether every job of a sweep has succeeded, so that nothing is left to retry."""
    return all(sweep.outcome(job).get("state") == "done" for job in sweep.jobs)


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except (Timeout, PermissionError):  # another user's lock cannot be tested, so it counts as held
        return True


def _is_in_use(work: Path) -> bool:
    """Whether a work folder has a lock that is held, or a sweep with a job that is waiting or running."""
    return any(_is_held(lock) for pattern in _LOCKS for lock in work.glob(pattern)) or any(
        status.active for sweep in sweeps_in(work) for status in statuses(sweep, sweep.jobs)
    )


@contextmanager
def keeping_dvc_out(projects: list[Project], works: set[Path]) -> Iterator[bool]:
    """Yield whether these projects and work folders are idle. If so, DVC cannot start in them during the block."""
    projects = [copy for project in projects for copy in (project, *temporary_copies(project))]
    with ExitStack() as stack:
        idle = not (any(map(runs_a_stage, projects)) or any(map(_is_in_use, works)))
        try:
            for project in projects if idle else []:
                stack.enter_context(dvc_lock(project))
        except (Timeout, PermissionError):
            idle = False
        if not idle or any(map(runs_a_stage, projects)):  # a stage may have started since the first look
            idle = False
            stack.close()  # a running DVC needs its lock back after each stage
        yield idle

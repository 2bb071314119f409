"""A sweep and its jobs, as they are stored in the folder `sweeps/NAME` of the work folder.

No process keeps a sweep's state. The jobs and the `chessmill sweep` commands communicate only through these files.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from chessmill.errors import DamagedError, InputError, require
from chessmill.executors.backend import DEFAULT_BACKEND
from chessmill.project.folder import Project
from chessmill.storage.files import read_json, write_json
from chessmill.storage.work import locked
from chessmill.tracking.usage import experiment_names

_PLAN = "sweep.json"

# The files in a job's folder:
PARAMS = "params.yaml"
LOG = "log.txt"
TICKET = "ticket.json"  # who is to run the job; see `Sweep.ticket`
OUTCOME = "outcome.json"  # the state that the job itself last recorded
PROGRESS = "progress.json"  # the step that its training has reached, and its latest losses
TRIAL = "trial.json"  # in a search: the settings that the job has chosen, and how they did
CANCELLED = "cancelled"  # exists if the user has cancelled the job


def _read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(read_json(path))
    return {}


@dataclass(frozen=True)
class Job:
    """A job of a sweep: a download (`fetch`), the data stages (`data`), or training and evaluation (`point`)."""

    name: str
    kind: Literal["fetch", "data", "point"]
    needs: str | None  # the name of the job that must be done first
    overrides: list[str]
    swept: list[str]  # the overrides that distinguish it from the other jobs of its kind


@dataclass(frozen=True)
class Search:
    """What a sweep searches for, if its points are trials and not a grid."""

    trials: int
    metric: str  # a figure of the `train` report, such as validation_loss
    better: str  # higher or lower
    arguments: list[str]  # Hydra overrides, some of which give several values


@dataclass(frozen=True)
class Sweep:
    """A sweep's plan, which never changes, and access to the files of its jobs."""

    folder: Path
    project: Project  # the user's checkout
    cluster: str | None  # the name of a file in conf/cluster/, or None for this machine
    jobs: list[Job]  # each job comes after the one that it needs
    trackers: Sequence[str] = ()  # those that get the points' curves
    search: Search | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @functools.cached_property
    def by_name(self) -> dict[str, Job]:
        return {job.name: job for job in self.jobs}

    def file(self, job: Job, name: str) -> Path:
        return self.folder / "jobs" / job.name / name

    def tickets_locked(self) -> AbstractContextManager[None]:
        """Return the lock that must be held in order to change who is to run a job."""
        return locked(self.folder / "tickets")

    def ticket(self, job: Job) -> dict[str, Any]:
        """Return who is to run a job: `launch` names a launch on this machine, or `backend` and `id` a cluster's job.

        A launch adds `started` once the job is running. The ticket is empty if nobody is to run the job.
        """
        ticket = _read(self.file(job, TICKET))
        if "array" in ticket:  # written by a release that had only one back end
            return {"backend": DEFAULT_BACKEND, "id": f"{ticket['array']}_{ticket['index']}", "log": ticket["log"]}
        return ticket

    def outcome(self, job: Job) -> dict[str, Any]:
        """Return the `state`, `detail` and `seconds` that a job last recorded, or nothing if it has not started."""
        return _read(self.file(job, OUTCOME))

    def progress(self, job: Job) -> dict[str, Any]:
        """Return a job's `step`, planned `steps`, `loss` and `validation_loss`, or nothing before it trains."""
        return _read(self.file(job, PROGRESS))

    def trial(self, job: Job) -> dict[str, Any]:
        """Return the fields of a job's `search.TrialRecord`, or nothing if it has not chosen any settings."""
        return _read(self.file(job, TRIAL)) if self.search else {}

    def save(self) -> None:
        """Write the plan. Do this last, because a folder counts as a sweep once it has a plan."""
        jobs = [asdict(job) for job in self.jobs]
        plan = {"project": str(self.project.root), "cluster": self.cluster, "jobs": jobs, "trackers": self.trackers}
        write_json(self.folder / _PLAN, plan | {"search": self.search and asdict(self.search)})

    @classmethod
    def load(cls, folder: Path) -> "Sweep":
        try:
            plan = read_json(folder / _PLAN)
            jobs = [Job(**job) for job in plan["jobs"]]
            search = Search(**plan["search"]) if plan.get("search") else None
            trackers = tuple(plan.get("trackers", ()))
            return cls(folder, Project(Path(plan["project"])), plan["cluster"], jobs, trackers, search)
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"{folder / _PLAN} is damaged; delete its folder, and start a new sweep") from error


def _sweeps(project: Project) -> list[Sweep]:
    """Return the project's sweeps, oldest first, without those of other projects that share its work folder."""
    plans = sorted((project.work.resolve() / "sweeps").glob(f"*/{_PLAN}"), key=lambda plan: plan.stat().st_mtime_ns)
    return [sweep for plan in plans if (sweep := Sweep.load(plan.parent)).project == project]


def find(project: Project, names: Sequence[str]) -> tuple[Sweep, list[Job]]:
    """Return a sweep and the jobs that the user means by some names.

    Args:
        project: The project to look in.
        names: The name of a sweep, or the names of some jobs of one sweep. With no names, the latest sweep is meant.

    Raises:
        InputError: No sweep matches.
    """
    sweeps = _sweeps(project)
    if not sweeps:
        raise InputError(f"there is no sweep in {project.work}; start one with `chessmill sweep KEY=A,B`")
    if not names:
        return sweeps[-1], sweeps[-1].jobs
    for sweep in sweeps:
        if list(names) == [sweep.name]:
            return sweep, sweep.jobs
        if all(name in sweep.by_name for name in names):
            return sweep, [job for job in sweep.jobs if job.name in names]
    known = ", ".join(sweep.name for sweep in sweeps)
    raise InputError(f"{' '.join(names)} is neither a sweep nor jobs of one sweep; the sweeps are {known}")


def new_folder(project: Project, name: str | None) -> Path:
    """Choose the folder for a new sweep, without creating it. Its points' names will clash with no experiment's."""
    root = project.work.resolve() / "sweeps"
    taken = {match[1] for one in experiment_names(project) if (match := re.fullmatch(r"(.+)-\d+", one))}
    taken |= {path.name for path in root.glob("*")}
    if name is None:
        return root / next(name for number in itertools.count(1) if (name := f"sweep{number}") not in taken)
    require(
        re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name) and not re.search(r"-(data|fetch)?\d+$", name),
        f"{name!r} cannot name a sweep; use letters, digits, - and _, and do not end it in -NUMBER",
    )
    require(name not in taken, f"there is already a sweep {name}, or experiments of one; choose another name")
    return root / name

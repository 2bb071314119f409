"""A sweep's folder, `WORK/sweeps/NAME`, through which its jobs and its commands talk to each other."""

import functools
import itertools
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from chessmill.errors import DamagedError, InputError, require
from chessmill.project.folder import Project
from chessmill.storage.files import read_json, write_json
from chessmill.storage.work import locked
from chessmill.tracking.commands import git

_PLAN = "sweep.json"

# In a job's folder:
LOG = "log.txt"
TICKET = "ticket.json"  # who is to run the job: a launch on this machine, or a Slurm job
OUTCOME = "outcome.json"  # what the job last said of itself
CANCELLED = "cancelled"


def _read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(read_json(path))
    return {}


@dataclass(frozen=True)
class Job:
    name: str
    kind: Literal["fetch", "data", "point"]
    needs: str | None  # the job that must be done first
    overrides: list[str]
    swept: list[str]  # the overrides that tell it from the others of its kind


@dataclass(frozen=True)
class Sweep:
    folder: Path
    project: Project  # the user's checkout
    cluster: str | None
    jobs: list[Job]  # each after the one that it needs

    @property
    def name(self) -> str:
        return self.folder.name

    @functools.cached_property
    def by_name(self) -> dict[str, Job]:
        return {job.name: job for job in self.jobs}

    def file(self, job: Job, name: str) -> Path:
        return self.folder / "jobs" / job.name / name

    def tickets_locked(self) -> AbstractContextManager[None]:
        """Hold this to change who is to run a job."""
        return locked(self.folder / "tickets")

    def ticket(self, job: Job) -> dict[str, Any]:
        return _read(self.file(job, TICKET))

    def outcome(self, job: Job) -> dict[str, Any]:
        return _read(self.file(job, OUTCOME))

    def save(self) -> None:
        """Write this last: a folder without it is no sweep."""
        jobs = [asdict(job) for job in self.jobs]
        write_json(self.folder / _PLAN, {"project": str(self.project.root), "cluster": self.cluster, "jobs": jobs})

    @classmethod
    def load(cls, folder: Path) -> "Sweep":
        try:
            plan = read_json(folder / _PLAN)
            return cls(folder, Project(Path(plan["project"])), plan["cluster"], [Job(**job) for job in plan["jobs"]])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"{folder / _PLAN} is damaged; delete its folder, and start a new sweep") from error


def _sweeps(project: Project) -> list[Sweep]:
    """The project's sweeps, oldest first. Other projects may share its work folder."""
    plans = sorted((project.work.resolve() / "sweeps").glob(f"*/{_PLAN}"), key=lambda plan: plan.stat().st_mtime_ns)
    return [sweep for plan in plans if (sweep := Sweep.load(plan.parent)).project == project]


def find(project: Project, names: Sequence[str]) -> tuple[Sweep, list[Job]]:
    """The jobs that `names` mean: a sweep's, some of one sweep's, or with no name the latest sweep's."""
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
    """The folder for a new sweep, not yet made. No experiment has a name that one of its points could get."""
    root = project.work.resolve() / "sweeps"
    refs = git(project.root, "for-each-ref", "--format=%(refname)", "refs/exps").stdout.split()
    taken = {match[1] for ref in refs if (match := re.search(r"/([^/]+)-\d+$", ref))}
    taken |= {path.name for path in root.glob("*")}
    if name is None:
        return root / next(name for number in itertools.count(1) if (name := f"sweep{number}") not in taken)
    require(
        re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name) and not re.search(r"-(data|fetch)?\d+$", name),
        f"{name!r} cannot name a sweep; use letters, digits, - and _, and do not end as its jobs do, in -NUMBER",
    )
    require(name not in taken, f"there is already a sweep {name}, or experiments of one; choose another name")
    return root / name

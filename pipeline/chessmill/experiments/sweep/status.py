"""Working out the state of a sweep's jobs, and showing it as a table.

A job records its own outcome, but a job that is killed records nothing. So its state also depends on whether the
process or the cluster that was to run it still has it in hand.
"""

import fcntl
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chessmill.executors.backend import BACKENDS, JobState
from chessmill.experiments.sweep.folder import CANCELLED, LOG, TICKET, Job, Sweep


@dataclass(frozen=True)
class Status:
    """The state of one job of a sweep."""

    job: Job
    state: str  # waiting, running, done, failed, cancelled, or skipped because the job that it needs is not done
    detail: str = ""  # why it is waiting, failed or was skipped
    seconds: float | None = None
    slurm_id: str | None = None  # the job's id on the cluster, whichever back end runs it

    @property
    def active(self) -> bool:
        """Whether the job is waiting or running."""
        return self.state in ("waiting", "running")


def _is_alive(sweep: Sweep, launch: str) -> bool:
    """Whether any process of a launch on this machine still holds the launch's lock."""
    with (sweep.folder / "launches" / launch).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _scheduled_states(sweep: Sweep, tickets: Mapping[str, dict[str, Any]]) -> dict[str, JobState]:
    """Return the state of each job, by name, according to the launch or the cluster that its ticket names."""
    states = {}
    names_by_backend: dict[str, dict[str, str]] = defaultdict(dict)
    for name, ticket in tickets.items():
        if "backend" in ticket:
            names_by_backend[ticket["backend"]][ticket["id"]] = name
        elif ticket and _is_alive(sweep, ticket["launch"]):
            states[name] = JobState("running" if "started" in ticket else "waiting")
    for backend, names in names_by_backend.items():
        folders = {job_id: sweep.file(sweep.by_name[name], TICKET).parent for job_id, name in names.items()}
        states |= {names[job_id]: state for job_id, state in BACKENDS.load(backend).status(folders).items()}
    return states


def _ending(outcome: dict[str, Any], cancelled: bool, scheduled: JobState) -> tuple[str, str]:
    """Return the state and the detail of a job that has ended and is not done."""
    if cancelled or scheduled.phase == "cancelled":
        return "cancelled", ""
    if scheduled.detail:
        return "failed", scheduled.detail
    if outcome.get("state") in ("failed", "skipped"):
        return outcome["state"], outcome["detail"]
    return "failed", "it was killed, or crashed" if outcome else "it never started"


def _status(sweep: Sweep, job: Job, ticket: dict[str, Any], scheduled: JobState) -> Status:
    outcome = sweep.outcome(job)  # read after the scheduler has answered, as the job may have ended in between
    job_id = ticket.get("id")
    if outcome.get("state") == "done":
        return Status(job, "done", "", outcome["seconds"], job_id)
    if scheduled.phase in ("waiting", "running"):
        return Status(job, scheduled.phase, scheduled.detail, None, job_id)
    if sweep.ticket(job) != ticket:  # it changed hands meanwhile, so the scheduler's answer is out of date
        return Status(job, "running" if "started" in ticket else "waiting", "", None, job_id)
    state, detail = _ending(outcome, sweep.file(job, CANCELLED).exists(), scheduled)
    return Status(job, state, detail, outcome.get("seconds"), job_id)


def statuses(sweep: Sweep, jobs: Sequence[Job]) -> list[Status]:
    """Return the status of each job. The cluster is asked only about the jobs that are not done.

    Raises:
        ClusterError: The cluster did not answer.
    """
    tickets = {job.name: sweep.ticket(job) for job in jobs}
    undone = {job.name: tickets[job.name] for job in jobs if sweep.outcome(job).get("state") != "done"}
    scheduled = _scheduled_states(sweep, undone)
    return [_status(sweep, job, tickets[job.name], scheduled.get(job.name, JobState("ended"))) for job in jobs]


def log_files(sweep: Sweep, job: Job) -> list[Path]:
    """Return a job's logs: the cluster's, with the output of the set-up lines, and its own log of all attempts."""
    paths = [Path(sweep.ticket(job).get("log", "")), sweep.file(job, LOG)]
    return [path for path in paths if path.is_file()]


def tally(found: Sequence[Status]) -> str:
    """Count the points by state, as in "4 points: 3 done, 1 failed". If no job is a point, count the jobs."""
    points = [status for status in found if status.job.kind == "point"]
    counts = Counter(status.state for status in points or found)
    noun = ("point" if points else "job") + "s" * (counts.total() != 1)
    return f"{counts.total()} {noun}: " + ", ".join(f"{count} {state}" for state, count in counts.items())


def table(found: Sequence[Status]) -> Iterator[str]:
    """Yield the lines of a table of jobs, without its empty columns. A job's detail gets a line under its row."""
    rows = [["JOB", "STATE", "SECONDS", "CLUSTER ID", "SETTINGS"]]
    for status in found:
        seconds = "" if status.seconds is None else f"{status.seconds:,.0f}"
        rows.append([status.job.name, status.state, seconds, status.slurm_id or "", " ".join(status.job.swept)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    details = ["", *(status.detail for status in found)]
    for row, detail in zip(zip(*columns, strict=True), details, strict=True):
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        if detail:
            yield f"    {detail}"

"""Working out the state of a sweep's jobs, and showing it as a table.

A job records its own outcome, but a job that is killed records nothing. So its state also depends on whether the
process or the cluster that was to run it still has it in hand.
"""

import fcntl
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chessmill.executors.backend import JobState, queueing_backend
from chessmill.experiments.sweep.folder import CANCELLED, LOG, TICKET, Job, Sweep


@dataclass(frozen=True)
class Status:
    """The state of one job of a sweep."""

    job: Job
    state: str  # waiting, running, done, failed, cancelled, or skipped because the job that it needs is not done
    detail: str = ""  # why it is waiting, failed, was skipped or was stopped early
    seconds: float | None = None
    slurm_id: str | None = None  # the job's id on the cluster, whichever back end runs it
    step: int | None = None  # how far a point's training has come
    steps: int | None = None
    loss: float | None = None  # the latest on the training rows
    validation_loss: float | None = None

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
        states |= {names[job_id]: state for job_id, state in queueing_backend(backend).status(folders).items()}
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
        return Status(job, "done", outcome.get("detail", ""), outcome["seconds"], job_id)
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
    found = [_status(sweep, job, tickets[job.name], scheduled.get(job.name, JobState("ended"))) for job in jobs]
    return [replace(one, job=_as_tried(sweep, one.job), **sweep.progress(one.job)) for one in found]


def _as_tried(sweep: Sweep, job: Job) -> Job:
    """Return a job with the settings that it has chosen, if it is a trial of a search."""
    trial = sweep.trial(job)
    return replace(job, overrides=trial["overrides"], swept=trial["swept"]) if trial else job


def best_trial(sweep: Sweep) -> tuple[Job, float] | None:
    """Return the trial of a search that has the best score so far, with that score."""
    scored = [(job, score) for job in sweep.jobs if (score := sweep.trial(job).get("score")) is not None]
    if not (scored and sweep.search):
        return None
    job, score = (max if sweep.search.better == "higher" else min)(scored, key=lambda pair: pair[1])
    return _as_tried(sweep, job), score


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
    rows = [["JOB", "STATE", "STEP", "LOSS", "VALIDATION", "SECONDS", "CLUSTER ID", "SETTINGS"]]
    for status in found:
        seconds = "" if status.seconds is None else f"{status.seconds:,.0f}"
        step = "" if status.step is None else f"{status.step:,}/{status.steps:,}"
        losses = ["" if loss is None else f"{loss:.4f}" for loss in (status.loss, status.validation_loss)]
        settings = " ".join(status.job.swept)
        rows.append([status.job.name, status.state, step, *losses, seconds, status.slurm_id or "", settings])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    details = ["", *(status.detail for status in found)]
    for row, detail in zip(zip(*columns, strict=True), details, strict=True):
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        if detail:
            yield f"    {detail}"

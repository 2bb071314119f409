"""The state of each job: what it said of itself, and whether anything is still to run it."""

import fcntl
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chessmill.executors.slurm import commands as slurm
from chessmill.experiments.sweep.folder import CANCELLED, LOG, Job, Sweep
from chessmill.storage.files import write_text

_SLURM_CAUSES = {
    "TIMEOUT": "it ran out of time; raise the cluster's `time`",
    "OUT_OF_MEMORY": "it ran out of memory; raise the cluster's `memory`",
    "NODE_FAIL": "its node failed",
    "PREEMPTED": "it was preempted",
}


@dataclass(frozen=True)
class Status:
    job: Job
    state: str  # waiting, running, done, failed, cancelled, or skipped as the job that it needs is not done
    detail: str = ""
    seconds: float | None = None
    slurm_id: str | None = None

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")


def _is_alive(sweep: Sweep, launch: str) -> bool:
    """Whether a launch on this machine still holds its lock."""
    with (sweep.folder / "launches" / launch).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _slurm_state(sweep: Sweep, job: Job, slurm_id: str, state: str | None) -> str | None:
    """`state`, or once Slurm has forgotten the job, the end that it was last seen to have."""
    memo = sweep.file(job, f"slurm-{slurm_id}")
    with suppress(OSError):
        if state is None:
            return memo.read_text()
        if not slurm.is_active(state) and not memo.exists():
            write_text(memo, state)
    return state


def _ending(outcome: dict[str, Any], cancelled: bool, slurm_state: str | None) -> tuple[str, str]:
    if cancelled or slurm_state == "CANCELLED":
        return "cancelled", ""
    if slurm_state in _SLURM_CAUSES:
        return "failed", _SLURM_CAUSES[slurm_state]
    if outcome.get("state") in ("failed", "skipped"):
        return outcome["state"], outcome["detail"]
    return "failed", "it was killed, or crashed" if outcome else "it never started"


def _status(sweep: Sweep, job: Job, states_of: Callable[[str], dict[int | None, str]]) -> Status:
    ticket, outcome = sweep.ticket(job), sweep.outcome(job)
    slurm_id = f"{ticket['array']}_{ticket['index']}" if "array" in ticket else None
    active, started, slurm_state = False, "started" in ticket, None
    if outcome.get("state") != "done":
        if slurm_id:
            slurm_state = _slurm_state(sweep, job, slurm_id, states_of(ticket["array"]).get(ticket["index"]))
            active, started = slurm.is_active(slurm_state), slurm_state != "PENDING"
        elif ticket:
            active = _is_alive(sweep, ticket["launch"])
        outcome = sweep.outcome(job)  # read after the scheduler's word, as the job may have ended in between
        active |= sweep.ticket(job) != ticket
    if outcome.get("state") == "done":
        return Status(job, "done", "", outcome["seconds"], slurm_id)
    if active:
        return Status(job, "running" if started else "waiting", slurm_id=slurm_id)
    state, detail = _ending(outcome, sweep.file(job, CANCELLED).exists(), slurm_state)
    return Status(job, state, detail, outcome.get("seconds"), slurm_id)


def statuses(sweep: Sweep, jobs: Sequence[Job]) -> list[Status]:
    """Slurm is asked once an array, and not at all about jobs that are done."""
    states_of = functools.cache(slurm.states)
    return [_status(sweep, job, states_of) for job in jobs]


def log_files(sweep: Sweep, job: Job) -> list[Path]:
    """A job's logs: Slurm's, which has what the set-up lines said, and its own over every attempt."""
    paths = [Path(sweep.ticket(job).get("log", "")), sweep.file(job, LOG)]
    return [path for path in paths if path.is_file()]


def tally(found: Sequence[Status]) -> str:
    """The points by state, or the jobs where none is a point."""
    points = [status for status in found if status.job.kind == "point"]
    counts = Counter(status.state for status in points or found)
    noun = ("point" if points else "job") + "s" * (counts.total() != 1)
    return f"{counts.total()} {noun}: " + ", ".join(f"{count} {state}" for state, count in counts.items())


def table(found: Sequence[Status]) -> Iterator[str]:
    rows = [["JOB", "STATE", "SECONDS", "SLURM", "SETTINGS"]]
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

"""Starting, waiting for and cancelling a sweep's jobs, here or on Slurm."""

import time
from collections.abc import Sequence
from contextlib import ExitStack

from chessmill.executors.slurm import commands as slurm
from chessmill.experiments.clusters import load_cluster
from chessmill.experiments.sweep import cluster, local
from chessmill.experiments.sweep.folder import CANCELLED, LOG, OUTCOME, TICKET, Job, Sweep
from chessmill.experiments.sweep.status import Status, statuses
from chessmill.runtime.console import say
from chessmill.storage.files import remove, write_json

_CANCEL_SECONDS = 60  # Slurm's KillWait is 30 by default
_SLURM_SILENCES = 20  # how often in a row a busy controller may fail to answer


def _with_needs(sweep: Sweep, jobs: Sequence[Job]) -> list[Job]:
    names = {job.name for job in jobs}
    for job in reversed(sweep.jobs):
        if job.name in names and job.needs:
            names.add(job.needs)
    return [job for job in sweep.jobs if job.name in names]


def launch(sweep: Sweep, wanted: Sequence[Job], parallel: int | None = None) -> list[Job]:
    """Start those of `wanted`, and of the jobs that they need, that are neither done nor under way. Return them.

    For a cluster, this first downloads what the jobs need.
    """
    settings = load_cluster(sweep.project, sweep.cluster) if sweep.cluster else None
    with ExitStack() as stack:
        with sweep.tickets_locked():
            found = statuses(sweep, _with_needs(sweep, wanted))
            jobs = [status.job for status in found if status.state != "done" and not status.active]
            if not jobs:
                return []
            for job in jobs:
                remove(sweep.file(job, CANCELLED))
                remove(sweep.file(job, OUTCOME))
            claim = stack.enter_context(local.claim(sweep, jobs))
        if settings is None:
            local.start_supervisor(sweep, claim, parallel)
            return jobs
        for job in jobs:
            if job.kind == "fetch":
                say(f"{job.name}: downloading on this machine; the log is {sweep.file(job, LOG)}")
                local.run_here(sweep, [job], claim, [{}])
        after = [s.slurm_id for s in found if s.active and s.slurm_id and s.job.kind == "data"]
        with sweep.tickets_locked():
            ours = [job for job in jobs if sweep.ticket(job) == {"launch": claim.name}]
            cluster.submit(sweep, settings, _worth_queueing(sweep, ours), after)
    return jobs


def _worth_queueing(sweep: Sweep, jobs: Sequence[Job]) -> list[Job]:
    """`jobs`, less those whose download failed, which are marked as skipped."""
    hopeless = {job.name for job in sweep.jobs if job.kind == "fetch" and sweep.outcome(job).get("state") != "done"}
    for job in jobs:
        if job.needs in hopeless:
            hopeless.add(job.name)
            write_json(sweep.file(job, OUTCOME), {"state": "skipped", "detail": f"{job.needs} did not finish"})
    return [job for job in jobs if job.name not in hopeless]


def wait(sweep: Sweep, jobs: Sequence[Job]) -> None:
    """Return once none of the jobs is under way, and meanwhile say when each starts and ends."""
    seen: dict[str, str] = {}
    pause, silences = 0.5, 0
    while jobs:
        try:
            found = statuses(sweep, jobs)
        except slurm.SlurmError as error:
            silences += 1
            if not seen or silences == _SLURM_SILENCES:
                raise
            say(f"Warning: {error}")
        else:
            silences = 0
            for status in found:
                if status.state not in (seen.get(status.job.name), "waiting"):
                    say(" ".join([status.job.name, status.state, *status.job.swept]))
                seen[status.job.name] = status.state
            jobs = [status.job for status in found if status.active]
        time.sleep(pause if jobs else 0)
        pause = min(pause * 1.05, 30 if sweep.cluster else 2)


def cancel(sweep: Sweep, jobs: Sequence[Job]) -> list[Status]:
    """Cancel those of the jobs that are under way, give them time to end, and return their states."""
    with sweep.tickets_locked():
        active = [status for status in statuses(sweep, jobs) if status.active]
        for status in active:
            sweep.file(status.job, CANCELLED).touch()
            if set(sweep.ticket(status.job)) == {"launch"}:  # not started, so nothing is to be ended
                write_json(sweep.file(status.job, TICKET), {})
        slurm.cancel(*(status.slurm_id for status in reversed(active) if status.slurm_id))
    deadline = time.monotonic() + _CANCEL_SECONDS
    while True:
        found = statuses(sweep, [status.job for status in active])
        if not any(status.active for status in found) or time.monotonic() > deadline:
            return found
        time.sleep(1 if sweep.cluster else 0.2)

"""Starting, waiting for and cancelling a sweep's jobs, on this machine or on a cluster."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

from chessmill.executors.backend import ClusterError, backend_for, queueing_backend
from chessmill.experiments.clusters import download_for_training, load_cluster
from chessmill.experiments.sweep import cluster, local
from chessmill.experiments.sweep.folder import CANCELLED, LOG, OUTCOME, PARAMS, TICKET, Job, Sweep
from chessmill.experiments.sweep.status import Status, statuses
from chessmill.runtime.console import say
from chessmill.storage.files import remove, write_json

_CANCEL_SECONDS = 60  # how long to wait for cancelled jobs to end
_MOST_SILENCES = 20  # how many times in a row a busy cluster may fail to answer


def _with_needs(sweep: Sweep, jobs: Sequence[Job]) -> list[Job]:
    """Return `jobs` together with all the jobs that they need, in the sweep's order."""
    names = {job.name for job in jobs}
    for job in reversed(sweep.jobs):
        if job.name in names and job.needs:
            names.add(job.needs)
    return [job for job in sweep.jobs if job.name in names]


def launch(sweep: Sweep, wanted: Sequence[Job], parallel: int | None = None) -> list[Job]:
    """Start some of a sweep's jobs, and the jobs that they need. Jobs that are done, waiting or running are left out.

    Before it queues jobs on a cluster, this runs the downloads on this machine, because nodes may have no network.

    Args:
        sweep: A sweep that has been written to disk.
        wanted: The jobs to run.
        parallel: How many points run at once on this machine. By default one per GPU, or else one.

    Returns:
        The jobs that were started.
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
        if settings is None or not cluster.queues_jobs(settings):
            usual = backend_for(settings).parallel_points if settings else None
            local.start_supervisor(sweep, claim, parallel or usual)
            return jobs
        for job in jobs:
            if job.kind == "fetch":
                say(f"{job.name}: downloading on this machine; the log is {sweep.file(job, LOG)}")
                local.run_here(sweep, [job], claim, [{}])
        # Points that share a data job share their encoding, which is what names a pretrained model.
        for point in {job.needs: job for job in jobs if job.kind == "point"}.values():
            download_for_training(sweep.project, sweep.file(point, PARAMS))
        after = [one.slurm_id for one in found if one.active and one.slurm_id and one.job.kind == "data"]
        with sweep.tickets_locked():
            ours = [job for job in jobs if sweep.ticket(job) == {"launch": claim.name}]
            cluster.submit(sweep, settings, _worth_queueing(sweep, ours), after)
    return jobs


def _worth_queueing(sweep: Sweep, jobs: Sequence[Job]) -> list[Job]:
    """Mark the jobs whose download failed as skipped, and return the others."""
    hopeless = {job.name for job in sweep.jobs if job.kind == "fetch" and sweep.outcome(job).get("state") != "done"}
    for job in jobs:
        if job.needs in hopeless:
            hopeless.add(job.name)
            write_json(sweep.file(job, OUTCOME), {"state": "skipped", "detail": f"{job.needs} did not finish"})
    return [job for job in jobs if job.name not in hopeless]


def wait(sweep: Sweep, jobs: Sequence[Job]) -> None:
    """Wait until none of the jobs is waiting or running. Report each start and end, and each new reason to wait."""
    seen: dict[str, str] = {}
    reasons_told = {""}
    pause = 0.5
    silences = 0
    while jobs:
        try:
            found = statuses(sweep, jobs)
        except ClusterError as error:
            silences += 1
            if not seen or silences == _MOST_SILENCES:
                raise
            say(f"Warning: {error}")
        else:
            silences = 0
            for status in found:
                if status.state not in (seen.get(status.job.name), "waiting"):
                    say(" ".join([status.job.name, status.state, *status.job.swept]))
                if status.state == "waiting" and status.detail not in reasons_told:
                    say(f"{status.job.name} is waiting. {status.detail}")
                    reasons_told.add(status.detail)
                seen[status.job.name] = status.state
            jobs = [status.job for status in found if status.active]
        time.sleep(pause if jobs else 0)
        pause = min(pause * 1.05, 30 if sweep.cluster else 2)


def cancel(sweep: Sweep, jobs: Sequence[Job]) -> list[Status]:
    """Cancel those of the jobs that are waiting or running, give them time to end, and return their statuses."""
    with sweep.tickets_locked():
        active = [status for status in statuses(sweep, jobs) if status.active]
        ids_by_backend: dict[str, list[str]] = defaultdict(list)
        for status in reversed(active):  # last first, since ending a job lets the jobs that wait for it start
            sweep.file(status.job, CANCELLED).touch()
            ticket = sweep.ticket(status.job)
            if "backend" in ticket:
                ids_by_backend[ticket["backend"]].append(ticket["id"])
            elif set(ticket) == {"launch"}:  # it has not started, so there is no process to end
                write_json(sweep.file(status.job, TICKET), {})
        for backend, ids in ids_by_backend.items():
            queueing_backend(backend).cancel(ids)
    deadline = time.monotonic() + _CANCEL_SECONDS
    while True:
        found = statuses(sweep, [status.job for status in active])
        if not any(status.active for status in found) or time.monotonic() > deadline:
            return found
        time.sleep(1 if sweep.cluster else 0.2)

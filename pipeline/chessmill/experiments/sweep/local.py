"""Running a sweep's jobs on this machine.

`chessmill sweep` claims the jobs and hands them to a supervisor process, which survives the closing of the terminal.
The supervisor starts each job as a process of its own, with its share of the GPUs or cores.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from chessmill.errors import require
from chessmill.experiments.sweep.folder import CANCELLED, LOG, TICKET, Job, Sweep
from chessmill.experiments.sweep.job import job_arguments
from chessmill.runtime.resources import CLUSTER_VARIABLE, chosen_device, count_from_environment, usable_cores
from chessmill.storage.files import write_json
from chessmill.storage.work import locked

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10  # how long a job has to end after SIGTERM, before it is killed


@dataclass(frozen=True)
class Launch:
    """A claim on the jobs that one `sweep start` or `sweep retry` is to run.

    It lasts as long as any process keeps its locked file open, so a crash cannot leave a stale claim behind.
    """

    name: str  # of the file, in the sweep's folder `launches`
    descriptor: int  # of the open file, which the supervisor and the jobs inherit


@contextmanager
def claim(sweep: Sweep, jobs: Sequence[Job]) -> Iterator[Launch]:
    """Begin a launch, and write its name into the tickets of `jobs`."""
    path = sweep.folder / "launches" / uuid.uuid4().hex
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for job in jobs:
            write_json(sweep.file(job, TICKET), {"launch": path.name})
        yield Launch(path.name, file.fileno())


def _gpus() -> list[str]:
    """Return this machine's GPUs, in the form that `CUDA_VISIBLE_DEVICES` takes."""
    if chosen_device() in ("cpu", "mps"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.replace(" ", "").split(",") if gpu not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if done.returncode else done.stdout.split()


def slots(parallel: int | None) -> list[dict[str, str]]:
    """Divide this machine among the points that run at once, and return the environment variables for each share.

    Args:
        parallel: How many points run at once. By default one per GPU, or one if there is no GPU.
    """
    gpus = _gpus()
    each = count_from_environment("CHESSMILL_PROCESSES") or 1  # processes per point
    require(not gpus or each <= len(gpus), f"CHESSMILL_PROCESSES is {each}, but there are {len(gpus)} GPUs")
    groups = [",".join(gpus[start : start + each]) for start in range(0, len(gpus) - each + 1, each)]
    count = parallel or len(groups) or 1
    shared = {}
    if count > 1:
        # Left to itself, each point's training would choose enough processes and threads to fill the whole machine.
        shared["CHESSMILL_PROCESSES"] = str(each)
        shared["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS") or str(max(1, usable_cores() // (count * each)))
    return [shared | ({"CUDA_VISIBLE_DEVICES": groups[slot % len(groups)]} if groups else {}) for slot in range(count)]


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a job and whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _start(sweep: Sweep, job: Job, launch: Launch, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    with sweep.file(job, LOG).open("ab") as log:
        return subprocess.Popen(
            [sys.executable, *job_arguments(sweep, [job])],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[launch.descriptor],
            start_new_session=True,
        )


def run_here(sweep: Sweep, jobs: Sequence[Job], launch: Launch, places: Sequence[dict[str, str]]) -> None:
    """Run jobs in order, one at a time in each of `places` (see `slots`), and end any job that is cancelled."""
    waiting = deque(jobs)
    running: dict[int, tuple[Job, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for place, (job, process) in list(running.items()):
                if process.poll() is not None or sweep.file(job, CANCELLED).exists():
                    _end(process)
                    del running[place]
                    write_json(sweep.file(job, TICKET), {})
            free = [place for place in range(len(places)) if place not in running]
            if not (waiting and free):
                time.sleep(_POLL_SECONDS)
                continue
            job = waiting.popleft()
            with sweep.tickets_locked():  # a cancel or a retry may have taken the job meanwhile
                if sweep.ticket(job) == {"launch": launch.name}:
                    write_json(sweep.file(job, TICKET), {"launch": launch.name, "started": True})
                    running[free[0]] = job, _start(sweep, job, launch, places[free[0]])
    finally:
        for _, process in running.values():
            _end(process)


def start_supervisor(sweep: Sweep, launch: Launch, parallel: int | None) -> None:
    """Hand a launch to a new process that runs `supervise`, and that outlives this process and its terminal."""
    command = [sys.executable, str(sweep.folder / "code" / "run.py"), "sweep", "supervise"]
    command += [str(sweep.folder), launch.name, str(launch.descriptor), str(parallel or 0)]
    with (sweep.folder / LOG).open("ab") as log:
        subprocess.Popen(
            command,
            cwd=sweep.project.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[launch.descriptor],
            start_new_session=True,
        )


def supervise(sweep: Sweep, launch: Launch, parallel: int | None) -> None:
    """Run a launch's data jobs one by one, so that each reuses what the others made, and then its points."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if sweep.cluster:
        os.environ[CLUSTER_VARIABLE] = sweep.cluster
    with locked(sweep.folder):  # the supervisor of a retry waits here until the GPUs are free
        run_here(sweep, [job for job in sweep.jobs if job.kind != "point"], launch, [{}])
        run_here(sweep, [job for job in sweep.jobs if job.kind == "point"], launch, slots(parallel))

"""Running one job of a sweep, in the process that this machine or a cluster has started for it.

The job clones the sweep's snapshot of the project, runs its stages there through DVC, and records its outcome.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import psutil

from chessmill.errors import ChessmillError, InputError, TrainingError
from chessmill.experiments.sweep.folder import CANCELLED, LOG, OUTCOME, PARAMS, PROGRESS, Job, Sweep
from chessmill.experiments.sweep.plan import STAGES_OF
from chessmill.project.folder import Project
from chessmill.runtime.console import say
from chessmill.runtime.resources import PROGRESS_VARIABLE
from chessmill.storage.files import copy_tree, read_json, remove, write_json
from chessmill.tracking import snapshot
from chessmill.tracking.commands import environment
from chessmill.tracking.record import record
from chessmill.training.trackers import TRACKERS_VARIABLE

if TYPE_CHECKING:
    from chessmill.experiments.sweep.search import Trial

_WATCH_SECONDS = 1  # between two looks at a trial's training
_LOG_TAIL_BYTES = 8192  # how much of a log is searched for the cause of a failure

# A function that deletes the work folders of some stages, once DVC has cached their outputs.
Release: TypeAlias = Callable[[Project, Iterable[str]], None]


def job_arguments(sweep: Sweep, jobs: Iterable[Job]) -> list[str]:
    """Return Python's arguments for running a job. With no job, the caller appends a job's name."""
    return [str(sweep.folder / "code" / "run.py"), "sweep", "job", str(sweep.folder), *(job.name for job in jobs)]


def _end_with_parent(parent: int) -> None:
    """End this job and its stages if the process that could cancel them is gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGTERM)


def _enter(sweep: Sweep, job: Job, site_cache: str) -> None:
    """Send all of this process's output to the job's log, and set the environment variables for its stages."""
    with sweep.file(job, LOG).open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ.update(
        snapshot.clone_variables(sweep.project, job.name, site_cache),
        CHESSMILL_WORK=str(sweep.folder.parents[1]),
        # All jobs import one copy of the code, because numba would compile its kernels again for each copy.
        PYTHONSAFEPATH="1",
        PYTHONPATH=os.pathsep.join(filter(None, [str(sweep.folder / "code"), os.environ.get("PYTHONPATH")])),
    )
    os.environ.update({PROGRESS_VARIABLE: str(sweep.file(job, PROGRESS)), TRACKERS_VARIABLE: ",".join(sweep.trackers)})


def _cause(log: Path, start: int) -> str:
    """Return why a command failed: the last line that it logged from byte `start` on, other than DVC's own report."""
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - _LOG_TAIL_BYTES))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    own = [line for line in lines if not line.startswith(snapshot.FAILURE_REPORT)]
    silent = not own or own[-1].startswith(snapshot.COMMAND_ECHO)  # the stage was killed before it said anything
    return (lines or ["it logged nothing"])[-1] if silent else own[-1].removeprefix("chessmill: ")


class _Hopeless(Exception):
    """A trial of a search is not worth finishing. The message says why."""


def _kill_tree(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        tree = [process, *process.children(recursive=True)]
        for one in tree:
            with suppress(psutil.NoSuchProcess):
                one.kill()
        psutil.wait_procs(tree, _WATCH_SECONDS)


def _call(clone: Project, log: Path, command: list[str], reason_to_stop: Callable[[], str] | None = None) -> None:
    """Run a command in a clone. If `reason_to_stop` gives a reason, end the command and raise `_Hopeless`."""
    start = log.stat().st_size
    with subprocess.Popen(command, cwd=clone.root, env=environment(clone), stdin=subprocess.DEVNULL) as process:
        try:
            while process.returncode is None:
                if reason_to_stop and (reason := reason_to_stop()):
                    raise _Hopeless(reason)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_WATCH_SECONDS if reason_to_stop else None)
        except _Hopeless:
            _kill_tree(psutil.Process(process.pid))
            raise
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        cause = _cause(log, start)
        if reason_to_stop and TrainingError.DIVERGED in cause:
            raise _Hopeless(TrainingError.DIVERGED)
        raise ChessmillError(cause)


def _data_inputs(fingerprints: Path) -> dict[str, str]:
    """Return the checksums of the user's files that the data stages read."""
    files = (fingerprints / f"{stage}.json" for stage in STAGES_OF["data"])
    found = (read_json(file).get("inputs", {}) for file in files if file.is_file())
    return {name: checksum for inputs in found for name, checksum in inputs.items()}


def _require_same_data(clone: Project, log: Path, theirs: Path) -> None:
    """Raise if an input file has changed since the point's data job ran. The points would not be comparable."""
    ours = clone.fingerprint("download").parent
    copy_tree(theirs, ours)  # if this node has no engine, `prepare` keeps the one that is recorded here
    _call(clone, log, [sys.executable, "pipeline/run.py", "stage", "prepare"])
    before = _data_inputs(theirs)
    now = _data_inputs(ours)
    if changed := [name for name in before | now if before.get(name) != now.get(name)]:
        raise InputError(f"{changed[0]} changed after the sweep's data was made; put it back, or start a new sweep")


def _trial(sweep: Sweep, job: Job, clone: Project) -> "Trial | None":
    if not sweep.search or job.kind != "point":
        return None
    from chessmill.experiments.sweep.search import Trial

    return Trial(sweep, job, clone)


def _build(sweep: Sweep, job: Job, release: Release) -> str:
    """Run a job's stages. Returns a remark for its outcome, if there is one."""
    clone = snapshot.clone_snapshot(sweep.project, sweep.folder, sweep.file(job, "checkout"))
    log = sweep.file(job, LOG)
    stages = STAGES_OF[job.kind]
    trial = _trial(sweep, job, clone)
    shutil.copyfile(sweep.file(job, PARAMS), clone.root / "params.yaml")
    if job.kind == "point" and job.needs:
        _require_same_data(clone, log, sweep.file(sweep.by_name[job.needs], "fingerprints"))
    command = snapshot.repro_command([] if job.kind == "point" else stages[-1:])
    try:
        _call(clone, log, command, trial.reason_to_stop if trial else None)
    except _Hopeless as reason:
        assert trial is not None
        trial.stop(str(reason))
        return f"stopped early, and not recorded: {reason}"
    release(clone, stages)
    if job.kind == "point":
        trained = read_json(clone.report("train"))  # also if the model came from the cache, and nothing trained
        losses = {"loss": trained.get("train_loss"), "validation_loss": trained.get("validation_loss")}
        write_json(sweep.file(job, PROGRESS), {"step": trained["steps"], "steps": trained["steps"], **losses})
        snapshot.hand_over(clone, sweep.project, record(clone, job.name))
        if trial:
            trial.finish()
    else:
        copy_tree(clone.fingerprint("download").parent, sweep.file(job, "fingerprints"))
    return ""


def run_job(sweep: Sweep, job: Job, release: Release) -> bool:
    """Run a job in a fresh clone, record its outcome, and return whether it succeeded.

    This redirects the output of the whole process and changes its environment. A job that is killed records nothing,
    because only its scheduler knows the reason. Its stages resume when it is run again.
    """
    if sweep.file(job, CANCELLED).exists():
        return False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if os.getpgrp() == os.getpid():
        threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    started = time.time()

    def record_state(state: str, detail: str = "") -> bool:
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {job.name} {state}" + (f": {detail}" if detail else ""))
        seconds = None if state in ("running", "skipped") else round(time.time() - started, 1)
        write_json(sweep.file(job, OUTCOME), {"state": state, "detail": detail, "seconds": seconds})
        return state == "done"

    with tempfile.TemporaryDirectory(prefix="chessmill-dvc-", ignore_cleanup_errors=True) as site_cache:
        _enter(sweep, job, site_cache)
        if job.needs and sweep.outcome(sweep.by_name[job.needs]).get("state") != "done":
            return record_state("skipped", f"{job.needs} did not finish")
        record_state("running", f"on {socket.gethostname()}")
        try:
            remark = _build(sweep, job, release)
        except (ChessmillError, OSError) as error:
            return record_state("failed", str(error))
        finally:
            remove(sweep.file(job, "checkout"))
        return record_state("done", remark)

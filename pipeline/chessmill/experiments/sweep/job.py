"""Running one job of a sweep, wherever it was started."""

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
from pathlib import Path
from typing import TypeAlias

from chessmill.errors import ChessmillError, InputError
from chessmill.experiments.sweep.folder import CANCELLED, LOG, OUTCOME, Job, Sweep
from chessmill.experiments.sweep.plan import STAGES_OF
from chessmill.experiments.sweep.snapshot import clone_snapshot, hand_over
from chessmill.project.folder import Project
from chessmill.runtime.console import say
from chessmill.storage.files import copy_tree, read_json, remove, write_json
from chessmill.tracking.commands import environment
from chessmill.tracking.record import record

# Deletes the work folders of stages whose outputs DVC has cached.
Release: TypeAlias = Callable[[Project, Iterable[str]], None]


def job_arguments(sweep: Sweep, jobs: Iterable[Job]) -> list[str]:
    """What Python is given to run a job, or for several the one at Slurm's array index."""
    return [str(sweep.folder / "code" / "run.py"), "sweep", "job", str(sweep.folder), *(job.name for job in jobs)]


def _end_with_parent(parent: int) -> None:
    """End this job and its stages if the process that could cancel them is gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGTERM)


def _enter(sweep: Sweep, job: Job, site_cache: str) -> None:
    """Send all output to the job's log, and set what its stages must see."""
    with sweep.file(job, LOG).open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ.update(
        DVC_ROOT=str(sweep.project.root),  # where relative input paths start
        DVC_EXP_NAME=job.name,  # names its TensorBoard run
        CHESSMILL_WORK=str(sweep.folder.parents[1]),
        DVC_SITE_CACHE_DIR=site_cache,  # SQLite files, which DVC would keep for each clone for ever
        # All jobs import one copy of the code, as numba compiles anew for each path.
        PYTHONSAFEPATH="1",
        PYTHONPATH=os.pathsep.join(filter(None, [str(sweep.folder / "code"), os.environ.get("PYTHONPATH")])),
    )


def _cause(log: Path, start: int) -> str:
    """Why a command failed: the last line that it logged, other than DVC's own report of the failure."""
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - 8192))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    own = [line for line in lines if not line.startswith("ERROR: failed to reproduce")]
    silent = not own or own[-1].startswith("> ")  # the stage was killed before it said anything
    return (lines or ["it logged nothing"])[-1] if silent else own[-1].removeprefix("chessmill: ")


def _python(clone: Project, log: Path, *arguments: str) -> None:
    start = log.stat().st_size
    if subprocess.call([sys.executable, *arguments], cwd=clone.root, env=environment(clone), stdin=subprocess.DEVNULL):
        raise ChessmillError(_cause(log, start))


def _data_inputs(fingerprints: Path) -> dict[str, str]:
    """The checksums of the user's files that the data stages read."""
    found = (read_json(fingerprints / f"{stage}.json").get("inputs", {}) for stage in STAGES_OF["data"])
    return {name: checksum for inputs in found for name, checksum in inputs.items()}


def _require_same_data(clone: Project, log: Path, theirs: Path) -> None:
    """Refuse to train on other data than the point's data job made, which would spoil the comparison."""
    ours = clone.fingerprint("download").parent
    copy_tree(theirs, ours)  # a node with no engine takes the data job's word for it
    _python(clone, log, "pipeline/run.py", "stage", "prepare")
    before, now = _data_inputs(theirs), _data_inputs(ours)
    if changed := [name for name in before | now if before.get(name) != now.get(name)]:
        raise InputError(f"{changed[0]} changed after the sweep's data was made; put it back, or start a new sweep")


def _build(sweep: Sweep, job: Job, release: Release) -> None:
    clone, log = clone_snapshot(sweep.project, sweep.folder, sweep.file(job, "checkout")), sweep.file(job, LOG)
    stages = STAGES_OF[job.kind]
    shutil.copyfile(sweep.file(job, "params.yaml"), clone.root / "params.yaml")
    if job.kind == "point" and job.needs:
        _require_same_data(clone, log, sweep.file(sweep.by_name[job.needs], "fingerprints"))
    _python(clone, log, "-m", "dvc", "repro", *([] if job.kind == "point" else stages[-1:]))
    release(clone, stages)
    if job.kind == "point":
        hand_over(clone, sweep.project, record(clone, job.name))
    else:
        copy_tree(clone.fingerprint("download").parent, sweep.file(job, "fingerprints"))


def run_job(sweep: Sweep, job: Job, release: Release) -> bool:
    """Run a job in a fresh clone, write down how it went, and return whether it is done. It takes over the process.

    A job that is killed writes nothing, since only its scheduler knows why; its stages resume when it is run again.
    """
    if sweep.file(job, CANCELLED).exists():
        return False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if os.getpgrp() == os.getpid():
        threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    started = time.time()

    def tell(state: str, detail: str = "") -> bool:
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {job.name} {state}" + (f": {detail}" if detail else ""))
        seconds = None if state in ("running", "skipped") else round(time.time() - started, 1)
        write_json(sweep.file(job, OUTCOME), {"state": state, "detail": detail, "seconds": seconds})
        return state == "done"

    with tempfile.TemporaryDirectory(prefix="chessmill-dvc-", ignore_cleanup_errors=True) as site_cache:
        _enter(sweep, job, site_cache)
        if job.needs and sweep.outcome(sweep.by_name[job.needs]).get("state") != "done":
            return tell("skipped", f"{job.needs} did not finish")
        tell("running", f"on {socket.gethostname()}")
        try:
            _build(sweep, job, release)
        except (ChessmillError, OSError) as error:
            return tell("failed", str(error))
        finally:
            remove(sweep.file(job, "checkout"))
        return tell("done")

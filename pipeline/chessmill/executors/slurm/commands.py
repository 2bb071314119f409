"""Submitting, watching and cancelling Slurm jobs. Nothing here needs `sacct`, which many clusters lack."""

import os
import re
import subprocess
from collections.abc import Sequence

from chessmill.errors import ChessmillError
from chessmill.executors.cluster_config import ClusterConfig
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, NODES_VARIABLE
from chessmill.executors.slurm.script import Job, render
from chessmill.hints import SLURM_HINT
from chessmill.storage.files import write_text

_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"}
_ENDED |= {"NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"}

# Variables that describe the job we may be in, or that would narrow what squeue and scancel see.
_NOT_INHERITED = re.compile(rf"SLURM_(?!CONF|JWT|CLUSTERS)|SQUEUE_|SCANCEL_|{FOLDER_VARIABLE}|{NODES_VARIABLE}")


class SlurmError(ChessmillError):
    """Slurm is missing, did not answer, refused a job, or lost it."""


def _call(*command: str) -> str:
    variables = {name: value for name, value in os.environ.items() if not _NOT_INHERITED.match(name)}
    try:
        done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise SlurmError(f"{command[0]} was not found; {SLURM_HINT}") from None
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def array_limit(cluster: ClusterConfig) -> int:
    """The most elements that an array may have. Its indices must be under this too."""
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _call("scontrol", "show", "config"), re.MULTILINE)
    limit = min(cluster.array_size, int(found[1])) if found else cluster.array_size
    if not limit:
        raise SlurmError("this cluster allows no job arrays (MaxArraySize is 0)")
    return limit


def submit(cluster: ClusterConfig, job: Job, array: Sequence[int] | None = None, after: Sequence[str] = ()) -> str:
    """Submit what `render` gives, and return the job's id. If a job in `after` fails, Slurm cancels this one."""
    script = job.folder.absolute() / f"{job.name}.sbatch"
    write_text(script, render(cluster, job, array, after))
    return _call("sbatch", "--parsable", str(script)).splitlines()[-1].partition(";")[0]


def states(job_id: str) -> dict[int | None, str]:
    """Slurm's state (PENDING, RUNNING, CANCELLED...) of each element of an array, or of a plain job under None.

    Slurm forgets a job some minutes after its end, and it is then absent here: keep your own record of success.
    """
    try:
        lines = _call("squeue", "--noheader", "--array", "--states=all", f"--jobs={job_id}", "--format=%K %T")
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return {}
        raise
    found: dict[int | None, str] = {}
    for indices, state in re.findall(r"^(N/A|[0-9]\S*) (\S+)$", lines, re.MULTILINE):
        if indices == "N/A":
            found[None] = state
        # Elements that were cancelled together before they started stay on one line.
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", indices.partition("%")[0]):
            found |= dict.fromkeys(range(int(first), int(last or first) + 1), state)
    return found


def is_active(state: str | None) -> bool:
    """Whether a job in this state may still run. None stands for a job that Slurm has forgotten."""
    return state is not None and state not in _ENDED


def cancel(*job_ids: str) -> None:
    """Cancel jobs, whole arrays, or elements given as `ID_INDEX`. Those that have ended are left alone."""
    if job_ids:
        _call("scancel", "--quiet", *job_ids)


def cancel_named(name: str) -> None:
    """Cancel this user's jobs of a name. Unlike an id, a name is known before submission, and is never reused."""
    _call("scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}")

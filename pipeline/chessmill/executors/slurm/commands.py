"""Calling Slurm's programs to submit, watch and cancel jobs. `sacct` is never used, because many clusters lack it."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from chessmill.executors.backend import ClusterError
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, NODES_VARIABLE
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.script import Job, render, sbatch_options
from chessmill.hints import SLURM_HINT
from chessmill.storage.files import write_text

_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"}
_ENDED |= {"NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"}

# Environment variables that are hidden from Slurm's programs.
_NOT_INHERITED = re.compile(
    "|".join(
        [
            rf"SLURM_(?!CONF|JWT|CLUSTERS)|{FOLDER_VARIABLE}|{NODES_VARIABLE}",  # they describe the job we may be in
            r"SQUEUE_|SCANCEL_",  # they would hide some of our jobs
            r"SBATCH_(ARRAY_INX|WAIT|ERROR|SIGNAL)$",  # they would change how a job starts, logs or stops
        ]
    )
)
_GPU_VARIABLE = re.compile(r"SBATCH_(GPUS|GPU_|GRES_FLAGS|\w+_PER_GPU)\w*=|SBATCH_GRES=(.*,)?gpu\b")


class SlurmError(ClusterError):
    """Slurm is missing, did not answer, refused a job, or lost it."""


@dataclass(frozen=True)
class QueueEntry:
    """What `squeue` says about a job, or about one element of a job array."""

    state: str  # such as PENDING, RUNNING or CANCELLED
    reason: str  # why it is in that state, such as Priority or PartitionTimeLimit


def _call(*command: str, hide_gpu_variables: bool = False) -> str:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not _NOT_INHERITED.match(name) and not (hide_gpu_variables and _GPU_VARIABLE.match(f"{name}={value}"))
    }
    try:
        done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise SlurmError(f"{command[0]} was not found; {SLURM_HINT}") from None
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def array_limit(cluster: ClusterConfig) -> int:
    """Return how many elements a job array may have. Their indices must be below this number too."""
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _call("scontrol", "show", "config"), re.MULTILINE)
    limit = min(cluster.array_size, int(found[1])) if found else cluster.array_size
    if not limit:
        raise SlurmError("this cluster allows no job arrays (MaxArraySize is 0)")
    return limit


def submit(cluster: ClusterConfig, job: Job, array: Sequence[int] | None = None, after: Sequence[str] = ()) -> str:
    """Write a job's script into its folder, submit it, and return the job's id.

    Args:
        cluster: The cluster's settings.
        job: What to run.
        array: The indices of the elements, if the job is a job array.
        after: The ids of jobs that must succeed first. If one of them fails, Slurm cancels this job.

    Raises:
        SlurmError: Slurm is missing or refused the job.
    """
    script = job.folder.absolute() / f"{job.name}.sbatch"
    write_text(script, render(cluster, job, array, after))
    # SBATCH_* variables override a script's #SBATCH lines, and only the command line overrides the variables.
    options = sbatch_options(cluster, job, array, after)
    # A variable may still ask for a training job's GPUs, as long as the settings ask for none.
    hide_gpu_variables = not job.training or cluster.job_gpus(job.training) > 0
    printed = _call("sbatch", "--parsable", *options, str(script), hide_gpu_variables=hide_gpu_variables)
    return printed.splitlines()[-1].partition(";")[0]


def queue_entries(job_id: str) -> dict[int | None, QueueEntry]:
    """Return the entry of each element of a job array by its index, or the entry of a plain job under None.

    Slurm forgets a job some minutes after it has ended, and the result is then empty. A caller that needs to know
    whether a job succeeded must therefore keep its own record.
    """
    try:
        lines = _call("squeue", "--noheader", "--array", "--states=all", f"--jobs={job_id}", "--format=%K %T %r")
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return {}
        raise
    found: dict[int | None, QueueEntry] = {}
    for indices, state, reason in re.findall(r"^(N/A|[0-9]\S*) (\S+) ?(.*)$", lines, re.MULTILINE):
        entry = QueueEntry(state, reason.strip())
        if indices == "N/A":
            found[None] = entry
        # Elements that were cancelled together before they started share one line, such as `0-3,7%2`.
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", indices.partition("%")[0]):
            found |= dict.fromkeys(range(int(first), int(last or first) + 1), entry)
    return found


def states(job_id: str) -> dict[int | None, str]:
    """Return only the states from `queue_entries`."""
    return {index: entry.state for index, entry in queue_entries(job_id).items()}


def is_active(state: str | None) -> bool:
    """Whether a job in this state is running or may still run. None stands for a job that Slurm has forgotten."""
    return state is not None and state not in _ENDED


def cancel(*job_ids: str) -> None:
    """Cancel jobs, whole arrays, or elements given as `ID_INDEX`. Those that have ended are left alone."""
    if job_ids:
        _call("scancel", "--quiet", *job_ids)


def cancel_named(name: str) -> None:
    """Cancel this user's jobs that have a name. Unlike an id, a name is known before the job is submitted."""
    _call("scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}")

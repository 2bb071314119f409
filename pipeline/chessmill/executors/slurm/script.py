"""Describing a Slurm job, and writing the bash script that runs it.

The cluster's `setup` lines are the only text that is run as bash. Every other value is quoted.
"""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chessmill.errors import require
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, JOIN, JOIN_FAILED, NODES_VARIABLE, TIME_UP
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.runtime.resources import DEVICE_VARIABLE


@dataclass(frozen=True)
class Job:
    """A command to run on Slurm, either once or as the elements of a job array."""

    name: str
    command: Sequence[str]  # an element of an array finds its index in SLURM_ARRAY_TASK_ID
    cwd: Path
    folder: Path  # for the script and the logs; every node must see it
    environment: Mapping[str, str] = field(default_factory=dict)  # added to the submitter's variables
    training: bool = False  # whether it gets the cluster's nodes and GPUs, which a `train` stage in it then uses
    requeue: bool = True  # whether it starts again when its time limit is near; its command must be able to resume
    last_arguments: Sequence[str] = ()  # for an array: one more argument of the command for each index
    options: Sequence[str] = ()  # further sbatch options, which override all others

    def log(self, index: int | None = None) -> Path:
        """Return the log of the job, or of one element of its array. A requeued job appends to the same log."""
        return self.folder / f"{self.name}{'' if index is None else f'-{index}'}.log"


def python_of(cluster: ClusterConfig) -> str:
    """Return the Python interpreter for a job's command: the image's if there is an image, and else this one."""
    return "python" if cluster.image else sys.executable


def _directive(option: str) -> str:
    """Return the `#SBATCH` line for an option. Slurm reads these lines itself, and not by bash's rules of quoting."""
    name, equals, value = option.partition("=")
    require(value.isprintable() and "\\" not in value, f"Slurm cannot take {option!r}; use a plainer name")
    if shlex.quote(value) != value and equals:
        value = '"' + value.replace('"', '\\"') + '"'
    return f"#SBATCH {name}{equals}{value}"


def sbatch_options(cluster: ClusterConfig, job: Job, array: Sequence[int] | None, after: Sequence[str]) -> list[str]:
    """Return a job's options for sbatch. Where an option appears twice, sbatch uses the later one."""
    stem = str(job.folder.absolute() / job.name).replace("%", "%%")
    values = {
        "job-name": job.name,
        "output": f"{stem}.log" if array is None else f"{stem}-%a.log",
        "open-mode": "append",
        "partition": cluster.partition if job.training else cluster.data_partition or cluster.partition,
        "account": cluster.account,
        "nodes": cluster.nodes if job.training else 1,
        "ntasks-per-node": 1,
        "cpus-per-task": cluster.job_cpus(job.training),
        "gres": f"gpu:{cluster.gpus}" if job.training and cluster.gpus else None,
        "mem": cluster.memory,
        "time": cluster.time,
        "export": "ALL",
        "signal": f"B:USR1@{cluster.warning_seconds}" if job.requeue else None,
        "array": None if array is None else f"{_ranges(array)}%{cluster.array_parallel}",
        "dependency": "afterok:" + ":".join(after) if after else None,
        "kill-on-invalid-dep": "yes" if after else None,
    }
    given = [f"--{name}={value}" for name, value in values.items() if value is not None]
    return [*given, "--requeue" if job.requeue else "--no-requeue", *cluster.job_options(job.training), *job.options]


def _ranges(indices: Sequence[int]) -> str:
    """Write indices as sbatch's `--array` takes them: 0, 1, 2 and 5 become `0-2,5`."""
    chosen = set(indices)
    firsts = sorted(index for index in chosen if index - 1 not in chosen)
    lasts = sorted(index for index in chosen if index + 1 not in chosen)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def _in_image(cluster: ClusterConfig, job: Job) -> list[str]:
    """Return the words that make the command after them run inside the cluster's image, if there is one."""
    if cluster.image is None:
        return []
    gpu = ["--nv"] if cluster.job_gpus(job.training) else []
    return ["apptainer", "exec", *gpu, *cluster.image_options, cluster.image]


def _other_nodes(cluster: ClusterConfig, job: Job) -> str:
    """Return the bash that serves `Allocation.call_on_other_nodes`. Slurm runs a script on the first node only."""
    cpus = cluster.job_cpus(job.training)
    return f"""
# The other nodes join in when training starts.
(
    until [ -e "${FOLDER_VARIABLE}/{JOIN}" ]; do sleep 1; done
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes=$others --ntasks=$others --cpus-per-task={cpus} --exclude="$SLURMD_NODENAME" --kill-on-bad-exit \\
        {shlex.join([*_in_image(cluster, job), "bash"])} "${FOLDER_VARIABLE}/{JOIN}" ||
        touch "${FOLDER_VARIABLE}/{JOIN_FAILED}"
) &"""


def _requeueing(cluster: ClusterConfig, command: str) -> str:
    """Return the bash that runs a command, and requeues the job if the time-limit signal comes before it succeeds."""
    return f"""
# Near the time limit, training saves a checkpoint and fails. Other work runs until the deadline, and resumes too.
{command} &
command=$!
while kill -0 $command 2>/dev/null && [ "${{deadline:-$SECONDS}}" -ge $SECONDS ]; do sleep 0.5 || true; done
status=1
if ! kill -0 $command 2>/dev/null; then
    wait $command && exit
    status=$?
fi
if [ -n "${{deadline:-}}" ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {cluster.max_requeues} ]; then
    echo "The time limit is near; requeueing"
    scontrol requeue "${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}}${{SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}"
    sleep {cluster.warning_seconds}  # until Slurm ends this start
fi
exit $status"""


def render(cluster: ClusterConfig, job: Job, array: Sequence[int] | None = None, after: Sequence[str] = ()) -> str:
    """Return the script of a job. The arguments are those of `commands.submit`."""
    folder = shlex.quote(str(job.folder.absolute()))
    lines = ["#!/bin/bash", *map(_directive, sbatch_options(cluster, job, array, after)), "set -e"]
    lines += [f'export {FOLDER_VARIABLE}={folder}/".start-$SLURM_JOB_ID-${{SLURM_RESTART_COUNT:-0}}"']
    if job.requeue:
        grace = cluster.warning_seconds * 3 // 4
        lines += [f"""trap 'deadline=$((SECONDS + {grace})); touch "${FOLDER_VARIABLE}/{TIME_UP}"' USR1"""]
    lines += [f'mkdir -p "${FOLDER_VARIABLE}"', f"""trap 'rm -rf "${FOLDER_VARIABLE}"' EXIT"""]
    variables = {"CHESSMILL_WORKERS": str(cluster.job_cpus(job.training))}
    if job.training and cluster.job_gpus(job.training):
        variables[DEVICE_VARIABLE] = "cuda"  # otherwise training would fall back to the CPU if torch cannot use them
    variables |= job.environment
    lines += [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
    if job.training:
        lines += [f"export {NODES_VARIABLE}=$SLURM_JOB_NUM_NODES"]
    lines += [*cluster.setup, f"cd {shlex.quote(str(job.cwd.absolute()))}"]
    if job.training and cluster.nodes > 1:
        lines += [_other_nodes(cluster, job)]
    command = shlex.join([*_in_image(cluster, job), *job.command])
    if job.last_arguments:
        lines += [f"last_arguments=({shlex.join(job.last_arguments)})"]
        command += ' "${last_arguments[$SLURM_ARRAY_TASK_ID]}"'
    return "\n".join([*lines, _requeueing(cluster, command) if job.requeue else command, ""])

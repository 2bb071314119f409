"""A Slurm job, and its script. Only a cluster's set-up lines are bash: all else is quoted."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chessmill.errors import require
from chessmill.executors.cluster_config import ClusterConfig
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, JOIN, NODES_VARIABLE, TIME_UP


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str]  # an array's element finds its index in SLURM_ARRAY_TASK_ID
    cwd: Path
    folder: Path  # for the script and the logs; every node must see it
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of the submitter's
    training: bool = False  # it gets the cluster's nodes and GPUs, and a `train` stage in it uses them
    requeue: bool = True  # near its time limit it starts again, so its command must resume

    def log(self, index: int | None = None) -> Path:
        """All that the job, or one element of its array, has printed, over every start."""
        return self.folder / f"{self.name}{'' if index is None else f'-{index}'}.log"


def python_of(cluster: ClusterConfig) -> str:
    """The interpreter for a job's command: this one, or the image's."""
    return "python" if cluster.image else sys.executable


def _directive(option: str) -> str:
    name, equals, value = option.partition("=")
    require(value.isprintable() and "\\" not in value, f"Slurm cannot take {option!r}; use a plainer name")
    if shlex.quote(value) != value and equals:
        value = '"' + value.replace('"', '\\"') + '"'
    return f"#SBATCH {name}{equals}{value}"


def _options(cluster: ClusterConfig, job: Job, array: Sequence[int] | None, after: Sequence[str]) -> list[str]:
    stem = str(job.folder.absolute() / job.name).replace("%", "%%")
    values = {
        "job-name": job.name,
        "output": f"{stem}.log" if array is None else f"{stem}-%a.log",
        "open-mode": "append",
        "partition": cluster.partition if job.training else cluster.data_partition or cluster.partition,
        "account": cluster.account,
        "nodes": cluster.nodes if job.training else 1,
        "ntasks-per-node": 1,
        "cpus-per-task": cluster.cpus,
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
    return [*given, "--requeue" if job.requeue else "--no-requeue", *cluster.options]


def _ranges(indices: Sequence[int]) -> str:
    """0, 1, 2 and 5 as `0-2,5`."""
    chosen = set(indices)
    firsts = sorted(index for index in chosen if index - 1 not in chosen)
    lasts = sorted(index for index in chosen if index + 1 not in chosen)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def _in_image(cluster: ClusterConfig, job: Job) -> list[str]:
    if cluster.image is None:
        return []
    gpu = ["--nv"] if job.training and cluster.gpus else []
    return ["apptainer", "exec", *gpu, *cluster.image_options, cluster.image]


def _other_nodes(cluster: ClusterConfig, job: Job) -> str:
    return f"""
# The other nodes join in when training starts.
(
    until [ -e "${FOLDER_VARIABLE}/{JOIN}" ]; do sleep 1; done
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes=$others --ntasks=$others --cpus-per-task={cluster.cpus} --exclude="$SLURMD_NODENAME" \\
        {shlex.join([*_in_image(cluster, job), "bash"])} "${FOLDER_VARIABLE}/{JOIN}"
) &"""


def _requeueing(cluster: ClusterConfig, command: str) -> str:
    return f"""
# Near the time limit, training saves a checkpoint and fails. Other work gets as long, and resumes too.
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
    """The script of a job, or of an array with these indices, that starts once the jobs `after` have succeeded."""
    folder = shlex.quote(str(job.folder.absolute()))
    lines = ["#!/bin/bash", *map(_directive, _options(cluster, job, array, after)), "set -e"]
    lines += [f'export {FOLDER_VARIABLE}={folder}/".start-$SLURM_JOB_ID-${{SLURM_RESTART_COUNT:-0}}"']
    if job.requeue:
        grace = cluster.warning_seconds * 3 // 4
        lines += [f"""trap 'deadline=$((SECONDS + {grace})); touch "${FOLDER_VARIABLE}/{TIME_UP}"' USR1"""]
    lines += [f'mkdir -p "${FOLDER_VARIABLE}"', f"""trap 'rm -rf "${FOLDER_VARIABLE}"' EXIT"""]
    variables = {"CHESSMILL_WORKERS": str(cluster.cpus), **job.environment}
    lines += [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
    if job.training:
        lines += [f"export {NODES_VARIABLE}=$SLURM_JOB_NUM_NODES"]
    lines += [*cluster.setup, f"cd {shlex.quote(str(job.cwd.absolute()))}"]
    if job.training and cluster.nodes > 1:
        lines += [_other_nodes(cluster, job)]
    command = shlex.join([*_in_image(cluster, job), *job.command])
    return "\n".join([*lines, _requeueing(cluster, command) if job.requeue else command, ""])

"""The settings of a Slurm cluster, as a file in `conf/cluster/` gives them, and the resources of each kind of job.

There are two kinds. A training job gets the cluster's `nodes` and `gpus`. A data job gets one node and no GPU.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from chessmill.errors import require, require_at_least
from chessmill.executors.backend import BackendConfig

_EARLY_SECONDS = 60  # Slurm may send the time-limit signal this much sooner than it was asked to
_CPUS_PER_GPU = 2  # one for the GPU's training process, and one for the thread that makes its batches
_GPU_OPTION = re.compile(r"--(gpus|gpus-per-\w+|gpu-\w+|\w+-per-gpu|gres-flags)(=.*)?")


def _seconds(time: str) -> int | None:
    """Return the length of a time limit in any of sbatch's six formats, or None if it is in none of them."""
    match = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", time)
    if match is None:
        return None
    numbers = [int(number) for number in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(numbers) == 3 else (60, 1)
    return int(match[1] or 0) * 86_400 + sum(number * unit for number, unit in zip(numbers, units, strict=False))


def _is_gpu(resource: str) -> bool:
    """Whether an item of `--gres`, such as `gpu:a100:2` or `tmp:10G`, asks for GPUs."""
    return resource.partition(":")[0] == "gpu"


def _count(request: str) -> int:
    """Return the number that ends a request such as `gpu:a100:2`. Slurm reads a request without one as 1."""
    last = request.rpartition(":")[2]
    return int(last) if last.isdecimal() else 1


def _without_gpus(option: str) -> str | None:
    """Return what is left of an sbatch option once its request for GPUs is removed."""
    name, _, value = option.partition("=")
    if name == "--gres":
        others = [resource for resource in value.split(",") if not _is_gpu(resource)]
        return f"--gres={','.join(others)}" if others else None
    return None if _GPU_OPTION.fullmatch(option) else option


def _mount(folder: Path) -> str:
    """Return the Apptainer option that shows a folder inside the image. Unlike `--bind`, it accepts any name."""
    quoted = str(folder).replace('"', '""')
    return f'--mount=type=bind,"source={quoted}","destination={quoted}"'


@dataclass
class ClusterConfig(BackendConfig):
    """A Slurm cluster. `conf/cluster/slurm.yaml` lists the same settings."""

    partition: str | None = None  # by default the cluster's default partition
    data_partition: str | None = None  # for data jobs; by default `partition`
    account: str | None = None
    nodes: int = 1  # nodes per training job
    gpus: int = 0  # GPUs per node of a training job; data jobs get none
    cpus: int = 4  # CPUs per node
    memory: str | None = None  # memory per node, such as 32G
    time: str = "04:00:00"  # the time limit of every job, in a format that sbatch accepts
    warning_seconds: int = 120  # how long before its time limit a job saves its state and requeues itself
    max_requeues: int = 50
    setup: list[str] = field(default_factory=list)  # bash lines that run at the start of every job
    array_parallel: int = 32  # how many elements of a job array may run at once
    array_size: int = 1000  # how many elements a job array may have; the cluster's MaxArraySize applies too
    local_seconds: float = 60  # work that takes about this long or less runs locally, without waiting in the queue
    retries: int = 2  # how many times in a row lost tasks are submitted again while none of them finishes
    image: str | None = None  # an Apptainer image to run every job in
    image_options: list[str] = field(default_factory=list)  # for `apptainer exec`, such as --bind=/scratch
    options: list[str] = field(default_factory=list)  # sbatch options for every job; they override the settings above
    training_options: list[str] = field(default_factory=list)  # likewise for training jobs only
    data_options: list[str] = field(default_factory=list)  # likewise for data jobs only
    training_cpus: int | None = None  # CPUs per node of a training job; by default `cpus`, and at least two per GPU

    def __post_init__(self) -> None:
        for key in ("nodes", "cpus", "training_cpus", "warning_seconds", "array_parallel", "array_size"):
            require_at_least(1, "cluster", **{key: getattr(self, key)})
        for key in ("gpus", "max_requeues", "local_seconds", "retries"):
            require_at_least(0, "cluster", **{key: getattr(self, key)})
        require(_seconds(self.time), f"cluster.time is {self.time!r}; write HOURS:MINUTES:SECONDS or DAYS-HOURS")
        require(
            self.seconds > self.warning_seconds + _EARLY_SECONDS,
            f"cluster.time ({self.time}) is {self.seconds} seconds, which leaves no time to work;"
            f" it must exceed cluster.warning_seconds ({self.warning_seconds}) by more than {_EARLY_SECONDS}",
        )
        require(
            self.memory is None or re.fullmatch(r"0|[0-9]+[KMGT]B?", self.memory, re.IGNORECASE),
            f"cluster.memory is {self.memory!r}; write a whole number and a unit, such as 32G",
        )
        for key in ("options", "training_options", "data_options"):
            for option in getattr(self, key):
                require(
                    re.fullmatch(r"--[a-z][a-z-]*(=.*)?", option),
                    f"cluster.{key} has {option!r}; write each as --NAME or --NAME=VALUE",
                )

    def resolve_paths(self, root: Path, project_folders: Callable[[], list[Path]]) -> None:
        """Give the image its full path, and mount the project's folders in it."""
        if self.image is not None:
            image = root / Path(self.image).expanduser()
            require(image.exists(), f"there is no image {image}; build it from chessmill's chessmill.def")
            self.image = str(image)
            self.image_options += map(_mount, project_folders())

    @property
    def seconds(self) -> int:
        """The time limit of a job, in seconds."""
        return _seconds(self.time) or 0

    def job_options(self, training: bool) -> list[str]:
        """Return the user's sbatch options for a training or a data job. Data jobs never get the GPUs in `options`.

        >>> ClusterConfig(options=["--gres=gpu:a100:1", "--qos=long"]).job_options(training=False)
        ['--qos=long']
        """
        if training:
            return [*self.options, *self.training_options]
        return [*filter(None, map(_without_gpus, self.options)), *self.data_options]

    def job_gpus(self, training: bool) -> int:
        """Return the GPUs per node of a training or a data job, whether `gpus` or an sbatch option asks for them."""
        gpus = self.gpus if training else 0
        for option in self.job_options(training):
            name, _, value = option.partition("=")
            requests = value.split(",")
            if name == "--gres" and any(map(_is_gpu, requests)):
                gpus = sum(map(_count, filter(_is_gpu, requests)))
            elif name in ("--gpus-per-node", "--gpus-per-task", "--gpus-per-socket"):  # a job has one task per node
                gpus = sum(map(_count, requests))
            elif name == "--gpus":
                gpus = -(-sum(map(_count, requests)) // (self.nodes if training else 1))
        return gpus

    def job_cpus(self, training: bool) -> int:
        """Return the CPUs per node of a training or a data job."""
        if not training:
            return self.cpus
        return self.training_cpus or max(self.cpus, _CPUS_PER_GPU * self.job_gpus(training))

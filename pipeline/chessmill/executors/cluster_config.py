"""The settings of a Slurm cluster, from `conf/cluster/`. They are resources, so they change no hash."""

import re
from dataclasses import dataclass, field

from chessmill.errors import require, require_at_least

_EARLY_SECONDS = 60  # Slurm may send the time-limit signal this much sooner than asked


def _seconds(time: str) -> int | None:
    """The length of a time limit in one of sbatch's six spellings."""
    match = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", time)
    if match is None:
        return None
    numbers = [int(number) for number in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(numbers) == 3 else (60, 1)
    return int(match[1] or 0) * 86_400 + sum(number * unit for number, unit in zip(numbers, units, strict=False))


@dataclass
class ClusterConfig:
    partition: str | None = None  # by default the cluster's own
    data_partition: str | None = None  # for jobs that do not train; by default `partition`
    account: str | None = None
    nodes: int = 1  # of a training job
    gpus: int = 0  # on each node of a training job; other jobs get none
    cpus: int = 4  # on each node of any job
    memory: str | None = None  # on each node, such as 32G
    time: str = "04:00:00"  # of any job, as sbatch reads it
    warning_seconds: int = 120  # how long before its time limit a job saves its state and requeues
    max_requeues: int = 50
    setup: list[str] = field(default_factory=list)  # bash lines that start every job
    array_parallel: int = 32  # the most elements of an array that run at once
    array_size: int = 1000  # the most elements in an array; the cluster's MaxArraySize holds too
    local_seconds: float = 60  # work that ends in about this long never waits in the queue
    retries: int = 2  # how often lost work is sent again while nothing finishes
    image: str | None = None  # an Apptainer image to run every job in
    image_options: list[str] = field(default_factory=list)  # for `apptainer exec`, such as --bind=/scratch
    options: list[str] = field(default_factory=list)  # for sbatch, such as --qos=long; they win over the above

    def __post_init__(self) -> None:
        for key in ("nodes", "cpus", "warning_seconds", "array_parallel", "array_size"):
            require_at_least(1, "cluster", **{key: getattr(self, key)})
        for key in ("gpus", "max_requeues", "local_seconds", "retries"):
            require_at_least(0, "cluster", **{key: getattr(self, key)})
        require(_seconds(self.time), f"cluster.time is {self.time!r}; write HOURS:MINUTES:SECONDS or DAYS-HOURS")
        require(
            self.seconds > self.warning_seconds + _EARLY_SECONDS,
            f"cluster.time ({self.time}) is {self.seconds} seconds, which leaves none to work in;"
            f" it must exceed cluster.warning_seconds ({self.warning_seconds}) by more than {_EARLY_SECONDS}",
        )
        require(
            self.memory is None or re.fullmatch(r"0|[0-9]+[KMGT]B?", self.memory, re.IGNORECASE),
            f"cluster.memory is {self.memory!r}; write a whole number and a unit, such as 32G",
        )
        for option in self.options:
            require(
                re.fullmatch(r"--[a-z][a-z-]*(=.*)?", option),
                f"cluster.options has {option!r}; write each as --NAME or --NAME=VALUE",
            )

    @property
    def seconds(self) -> int:
        """The time limit."""
        return _seconds(self.time) or 0

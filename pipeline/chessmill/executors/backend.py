"""The interface to a cluster's scheduler, and the registry of the schedulers that chessmill supports.

A file in `conf/cluster/` chooses a back end with its `backend` key: a name from `BACKENDS`, or the dotted path of
your own class. Stages, sweeps and `chessmill doctor` reach a cluster only through this interface. To add a
scheduler, write one class and give it a line in `BACKENDS`: a `Backend` if its nodes see the project's folders, and
a `StageBackend` if they do not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from chessmill.errors import ChessmillError
from chessmill.executors.base import Executor, Result
from chessmill.executors.node_check import NodeCheck
from chessmill.runtime.targets import Registry

DEFAULT_BACKEND = "slurm"


class ClusterError(ChessmillError):
    """A cluster did not answer, refused a job or lost it, or one of its nodes is unfit for the work."""


@dataclass
class BackendConfig:
    """The settings in a `conf/cluster/` file. Each back end adds its own in a subclass.

    They say where work runs and never change its result, so they are part of no hash.
    """

    backend: str = field(default=DEFAULT_BACKEND, kw_only=True)

    def resolve_paths(self, root: Path, project_folders: Callable[[], list[Path]]) -> None:
        """Complete the settings that name files, if there are any. This is called once the file has been read.

        Args:
            root: The folder that relative paths start from.
            project_folders: Returns the folders that jobs read and write: the project, its work folder and its cache.
        """


Config = TypeVar("Config", bound=BackendConfig)


@dataclass(frozen=True)
class JobGroup:
    """Similar jobs of a sweep. The job for each of the `items` runs `python *arguments ITEM`."""

    name: str
    arguments: Sequence[str]
    items: Sequence[str]
    cwd: Path
    folder: Path  # where the back end may keep scripts and logs
    environment: Mapping[str, str]  # added to the submitter's environment variables
    training: bool  # whether each job gets the nodes and GPUs of a training job
    one_at_a_time: bool


@dataclass(frozen=True)
class SubmittedJob:
    """One job of a `JobGroup` that the scheduler has accepted."""

    item: str
    id: str  # all that another process needs in order to watch or cancel the job
    log: Path  # the scheduler's log of the job


@dataclass(frozen=True)
class JobState:
    """What the scheduler knows about a submitted job. Whether a job succeeded is recorded by the job itself."""

    phase: Literal["waiting", "running", "cancelled", "ended"]
    detail: str = ""  # why the job is waiting, or why the scheduler ended it; in words for the user


class StageBackend(ABC, Generic[Config]):
    """One kind of cluster. It runs a stage's tasks and a training stage.

    The jobs of a sweep run on the project's machine, and their stages use the cluster.

    The class methods get no settings. They must still work after the `conf/cluster/` file has been edited or deleted,
    so that jobs can always be watched and cancelled.

    Attributes:
        title: The scheduler's name in messages.
        config_class: The dataclass that this back end's `conf/cluster/` files are checked against.
    """

    title: ClassVar[str]
    config_class: ClassVar[type[BackendConfig]]

    def __init__(self, config: Config) -> None:
        self.config = config

    @property
    def parallel_points(self) -> int | None:
        """How many of a sweep's points the project's machine should run at once. None leaves it to that machine."""
        return None

    @classmethod
    @abstractmethod
    def find_client(cls) -> str:
        """Describe the program or library that submits jobs, without contacting the cluster.

        Raises:
            ConfigError: It is not installed on this machine.
        """

    @classmethod
    @abstractmethod
    def in_job(cls) -> bool:
        """Whether this process runs inside a job that this back end started."""

    @abstractmethod
    def check_connection(self) -> None:
        """Raise `ClusterError` unless the scheduler answers and could take a sweep's jobs."""

    @abstractmethod
    def executor(self, folder: Path, check: NodeCheck) -> Executor:
        """Return an executor that spreads a stage's tasks over the cluster.

        Args:
            folder: A folder of the back end's own, for scripts, tasks and logs. It may not exist yet.
            check: Every node must call this before it does any work.
        """

    @abstractmethod
    def train(self, folder: Path, check: NodeCheck, function: Callable[[], Result]) -> Result:
        """Call a picklable function that trains, and return its result.

        Either call it on the nodes and GPUs of a training job, or call it here while offering it a `WorkerGroup`.
        The function resumes from its checkpoint if it is called again. `folder` and `check` are as for `executor`.
        """

    @classmethod
    @abstractmethod
    def end_leftovers(cls, folder: Path) -> None:
        """End the jobs that a killed run left behind, and delete the `folder` that it gave to `executor` or `train`."""


class Backend(StageBackend[Config]):
    """A cluster whose nodes see the project's folders, so that it can also queue whole jobs of a sweep."""

    @abstractmethod
    def preview(self, groups: Sequence[JobGroup]) -> list[str]:
        """Return what `submit` would send to the scheduler, as text for a dry run. This must not need the cluster."""

    @abstractmethod
    def submit(self, groups: Sequence[JobGroup], after: Sequence[str], record: Callable[[SubmittedJob], None]) -> None:
        """Submit all the jobs of a sweep, or none of them. They go on running after this process has ended.

        Args:
            groups: Each group starts once every job of the group before it has ended, successfully or not.
            after: The ids of earlier jobs that the first group waits for in the same way.
            record: To be called for each job as soon as the scheduler has accepted it.

        Raises:
            ClusterError: The scheduler refused a job. Those that it had accepted are cancelled again.
        """

    @classmethod
    @abstractmethod
    def status(cls, jobs: Mapping[str, Path]) -> dict[str, JobState]:
        """Return the state of each job by its id. A job that the scheduler no longer knows has ended.

        Args:
            jobs: The ids of the jobs, each with a folder in which the back end may keep notes about that job.
        """

    @classmethod
    @abstractmethod
    def cancel(cls, ids: Sequence[str]) -> None:
        """Cancel jobs, in the given order. Those that have already ended are left alone."""


BACKENDS: Registry[StageBackend[Any]] = Registry(
    StageBackend,
    {"slurm": "chessmill.executors.slurm.backend.SlurmBackend", "ray": "chessmill.executors.ray.backend.RayBackend"},
)


def backend_for(config: BackendConfig) -> StageBackend[Any]:
    """Return the back end that the settings of a cluster choose."""
    return BACKENDS.load(config.backend)(config)


def queueing_backend(name: str) -> type[Backend[Any]]:
    """Return the back end that has queued a sweep's job, by the name in the job's ticket."""
    return cast(type[Backend[Any]], BACKENDS.load(name))

"""The settings of a Ray cluster. `conf/cluster/ray.yaml` has the same keys and defaults."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chessmill.errors import require_at_least
from chessmill.executors.backend import BackendConfig

ADDRESS_VARIABLE = "RAY_ADDRESS"
_NOT_THE_USERS = ("chessmill", "hydra_plugins", "run.py", "__pycache__")  # in a project's `pipeline/`


def cluster_address() -> str | None:
    """Return the address of the user's cluster, or None if chessmill should start one on this machine."""
    address = os.environ.get(ADDRESS_VARIABLE, "").strip()
    return None if address in ("", "local") else address


@dataclass
class RayConfig(BackendConfig):
    """What chessmill asks of a Ray cluster."""

    processes: int = 1  # of one training, on all nodes together
    gpu: bool | None = None  # whether each of them gets a GPU; by default, if the cluster has any
    cpus: int | None = None  # the cores of each; by default up to 4, as far as the nodes have them
    retries: int = 3  # how often a task or a training starts again after its worker has died
    parallel_points: int = 4  # how many points of a sweep run at once

    def __post_init__(self) -> None:
        require_at_least(1, "cluster", processes=self.processes, cpus=self.cpus, parallel_points=self.parallel_points)
        require_at_least(0, "cluster", retries=self.retries)
        self.own_modules: list[Path] = []  # the user's modules in `pipeline/`, which Ray copies to the workers

    def resolve_paths(self, root: Path, project_folders: Callable[[], list[Path]]) -> None:
        # A sweep's job works in a clone of the project, and must send the clone's code.
        entries = sorted(path for path in Path("pipeline").absolute().glob("[!.]*") if path.name not in _NOT_THE_USERS)
        self.own_modules = [path for path in entries if path.suffix == ".py" or any(path.glob("**/*.py"))]

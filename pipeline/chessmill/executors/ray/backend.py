"""Ray as a cluster back end. The command that the user starts keeps the project, and the nodes only compute."""

import importlib.metadata
import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from chessmill.errors import require, require_extra
from chessmill.executors.backend import ClusterError, StageBackend
from chessmill.executors.base import Executor, Result
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.ray.config import ADDRESS_VARIABLE, RayConfig, cluster_address
from chessmill.executors.worker_group import offering
from chessmill.storage.files import remove

_CONNECT_SECONDS = 10
_OWN_TOKEN = secrets.token_hex()  # one for every cluster that this process starts, as Ray reads it only once


class RayBackend(StageBackend[RayConfig]):
    """The Ray cluster at `RAY_ADDRESS`, or else one that is started on this machine for each stage that needs it."""

    title = "Ray"
    config_class = RayConfig

    @classmethod
    def find_client(cls) -> str:
        require_extra("ray", "a Ray cluster")
        return f"ray {importlib.metadata.version('ray')}"

    @classmethod
    def in_job(cls) -> bool:
        return False

    @property
    def parallel_points(self) -> int | None:
        return self.config.parallel_points if cluster_address() else None

    def check_connection(self) -> None:
        """Ray itself would retry a wrong address for many minutes."""
        self.find_client()
        address = cluster_address()
        if address in (None, "auto"):
            return
        host, _, port = str(address).rpartition(":")
        require(
            host and port.isdecimal() and "://" not in host,
            f"{ADDRESS_VARIABLE} is {address!r}; give the HOST:PORT that `ray start --head` printed, and run chessmill"
            " on a node of the cluster",
        )
        try:
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except (OSError, OverflowError) as error:
            raise ClusterError(
                f"no Ray cluster answers at {address} ({error}); start one, or unset {ADDRESS_VARIABLE}"
            ) from error

    def _prepare(self) -> None:
        """Check the address, and set the variables that Ray reads when it is imported."""
        self.check_connection()
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # under `uv run`, Ray would upload the whole project
        if cluster_address() is None:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
            os.environ["RAY_AUTH_MODE"] = "token"  # which keeps this machine's other users out
            os.environ["RAY_AUTH_TOKEN"] = _OWN_TOKEN

    def executor(self, folder: Path, check: NodeCheck) -> Executor:
        self._prepare()
        from chessmill.executors.ray.executor import RayExecutor

        return RayExecutor(self.config, check)

    def train(self, folder: Path, check: NodeCheck, function: Callable[[], Result]) -> Result:
        if cluster_address() is None:  # Ray Train would only add a port that listens on every network interface
            return function()
        self._prepare()
        from chessmill.executors.ray.group import RayGroup

        with offering(RayGroup(self.config, check)):
            return function()

    @classmethod
    def end_leftovers(cls, folder: Path) -> None:
        remove(folder)  # Ray ends a job's tasks when the process that submitted them has died

"""Connecting to a Ray cluster, and reporting what goes wrong on its nodes."""

import functools
import logging
import os
import pickle
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import psutil
import ray
from ray.exceptions import RayError, RayTaskError

from chessmill.errors import ChessmillError
from chessmill.executors.backend import ClusterError
from chessmill.executors.ray.config import ADDRESS_VARIABLE, RayConfig, cluster_address
from chessmill.executors.ray.transfer import remove_copies
from chessmill.runtime.resources import worker_count

_CLEANUP_SECONDS = 15


def _worker_setup() -> Callable[[], None]:
    """Return what each worker process runs first. Ray sends a nested function whole, so it needs no chessmill."""

    def use_rays_network() -> None:
        # torch would use the address of the host name, which Debian and Ubuntu map to loopback.
        own = ray.util.get_node_ip_address()
        for interface, addresses in psutil.net_if_addrs().items():
            if any(one.address == own for one in addresses):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)

    return use_rays_network


def live_nodes() -> list[dict[str, Any]]:
    """Return Ray's description of each node that is alive and offers cores."""
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def on_node(node_id: str) -> dict[str, Any]:
    """Return the options that put a task or an actor on one node, without taking any of its cores."""
    return {"num_cpus": 0, "label_selector": {"ray.io/node-id": node_id}}


@contextmanager
def connected(config: RayConfig) -> Iterator[None]:
    """Be a Ray job during the block. At its end, Ray stops whatever the job still has running."""
    address = cluster_address()
    own_cluster = {} if address else {"num_cpus": worker_count(), "include_dashboard": False}
    environment = {"py_modules": list(map(str, config.own_modules)), "worker_process_setup_hook": _worker_setup()}
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            ray.init(
                address or "local",
                runtime_env={key: value for key, value in environment.items() if value},
                log_to_driver=False,
                logging_level=logging.ERROR,
                **own_cluster,
            )
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = " ".join(str(error).split())
        if address is None:
            raise ClusterError(f"Ray could not start on this machine: {cause}") from error
        raise ClusterError(
            f"cannot join the Ray cluster at {address}: {cause} This machine must be one of its nodes:"
            f" `ray start --address ${ADDRESS_VARIABLE} --num-cpus 0` makes it one that takes no work"
        ) from error
    try:
        yield
    finally:
        try:
            cleanup = ray.remote(remove_copies)
            started = [cleanup.options(**on_node(node["NodeID"])).remote() for node in live_nodes()]
            if started:
                ray.wait(started, num_returns=len(started), timeout=_CLEANUP_SECONDS)
        finally:
            ray.shutdown()


@functools.cache
def _pass_once(check: bytes) -> None:
    pickle.loads(check)()


@contextmanager
def on_checked_node(check: bytes) -> Iterator[None]:
    """Run a worker's block after the pickled `NodeCheck`. An error in either gets the name of the node."""
    try:
        _pass_once(check)
        yield
    except (ChessmillError, OSError, ImportError) as error:
        node = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        raise ClusterError(f"on the Ray node {node}: {error}") from error


def explained(error: RayError, retries: int) -> Exception:
    """Return the error to show for a failed task. Only a bug keeps Ray's traceback."""
    if not isinstance(error, RayTaskError):
        cause = str(error).strip().splitlines()[0]
        return ClusterError(f"Ray gave up on a task, after up to {retries} retries: {cause} Run again to resume")
    if isinstance(error.cause, ChessmillError):
        return error.cause
    if missing := [line for line in str(error).splitlines() if line.startswith(("ModuleNotFoundError", "ImportError"))]:
        return ClusterError(f"on the Ray node {error.ip}: {missing[-1]}; install the same chessmill on every node")
    return cast(Exception, error)

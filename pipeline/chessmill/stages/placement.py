"""Deciding where a stage runs: on this machine, or on the cluster that `CHESSMILL_CLUSTER` names."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from chessmill.engine.find import find_stockfish, stockfish_identity
from chessmill.errors import ConfigError, EngineError
from chessmill.executors.backend import (
    BACKENDS,
    DEFAULT_BACKEND,
    BackendConfig,
    ClusterError,
    StageBackend,
    backend_for,
)
from chessmill.executors.base import Executor, Result
from chessmill.executors.local import LocalExecutor
from chessmill.executors.node_check import NodeCheck, requiring
from chessmill.experiments.clusters import backend_class, download_for_training, load_cluster
from chessmill.fingerprints.code import code_fingerprint
from chessmill.project.folder import Project
from chessmill.runtime.resources import CLUSTER_VARIABLE
from chessmill.storage.files import digest_of, write_text


def chosen_cluster(project: Project) -> BackendConfig | None:
    """Return the settings of the cluster that stages submit their work to, or None if they work on this machine.

    A job that cannot submit other jobs, such as one inside a container, does its work itself.

    Raises:
        ConfigError: The cluster's file has an error, or this machine cannot submit jobs.
    """
    name = os.environ.get(CLUSTER_VARIABLE)
    if not name:
        return None
    backend = backend_class(project, name)
    try:
        backend.find_client()
    except ConfigError as error:
        if backend.in_job():
            return None
        raise ConfigError(f"{CLUSTER_VARIABLE} is {name}, but {error}") from error
    return load_cluster(project, name)


def jobs_folder(project: Project) -> Path:
    """Return the folder for the scripts, tasks and logs of the jobs that this project's running stage submits."""
    return project.work / "jobs" / digest_of(str(project.root))[:24]


def _backend_note(project: Project) -> Path:
    """Return the file that says which back end last used the project's jobs folder."""
    return jobs_folder(project).with_suffix(".backend")


def _chosen_backend(project: Project) -> StageBackend[Any] | None:
    cluster = chosen_cluster(project)
    if cluster is None:
        return None
    write_text(_backend_note(project), cluster.backend)
    return backend_for(cluster)


def prepare_cluster(project: Project) -> None:
    """Begin a run: report any error in the cluster's file now, and end the jobs that a killed run left behind."""
    chosen_cluster(project)
    if jobs_folder(project).exists():
        note = _backend_note(project)
        BACKENDS.load(note.read_text("utf-8") if note.exists() else DEFAULT_BACKEND).end_leftovers(jobs_folder(project))


def _check_node(fingerprint: dict[str, Any], with_engine: bool) -> None:
    """Raise unless this node has the code, library versions and engine that a stage's fingerprint records."""
    found: dict[str, dict[str, str]] = code_fingerprint(fingerprint["code"])
    if with_engine:
        found["engine"] = stockfish_identity()
    for kind, values in found.items():
        for name, expected in fingerprint[kind].items():
            if values.get(name) != expected:
                what = (
                    f"the code of {name}" if kind == "code" else f"{kind} {name} ({values.get(name)}, not {expected})"
                )
                raise ClusterError(
                    f"{what} on {socket.gethostname()} is not what this run started with;"
                    " if you changed it meanwhile, run again; if not, give the nodes or the image the same versions"
                )


def _node_check(fingerprint: dict[str, Any]) -> NodeCheck:
    with_engine = False
    if fingerprint.get("engine"):
        with suppress(EngineError):  # the stage reports a missing engine itself, if it turns out to need one
            with_engine = bool(find_stockfish())
    return partial(_check_node, fingerprint, with_engine)


def executor_for(project: Project, fingerprint: dict[str, Any]) -> Executor:
    """Return the executor for the tasks of the stage that has this fingerprint."""
    backend = _chosen_backend(project)
    return LocalExecutor() if backend is None else backend.executor(jobs_folder(project), _node_check(fingerprint))


def _train_here(check: NodeCheck, function: Callable[[Executor], Result]) -> Result:
    with requiring(check), LocalExecutor() as executor:
        return function(executor)


def run_placed(
    project: Project, fingerprint: dict[str, Any], function: Callable[[Executor], Result], *, training: bool
) -> Result:
    """Run a stage in the right place, and return its result.

    Args:
        project: The project that the stage belongs to.
        fingerprint: The stage's fingerprint, which every node that works for the stage is checked against.
        function: Runs the stage with the executor that it is given. It must be picklable.
        training: Whether the whole function runs in a training job of the cluster. Otherwise it runs in this
            process, and only its executor's tasks go to the cluster.
    """
    if not training:
        with executor_for(project, fingerprint) as executor:
            return function(executor)
    check = _node_check(fingerprint)
    train = partial(_train_here, check, function)
    backend = _chosen_backend(project)
    if backend is None:
        return train()
    if not backend.in_job():
        download_for_training(project, project.root / "params.yaml")
    return backend.train(jobs_folder(project), check, train)

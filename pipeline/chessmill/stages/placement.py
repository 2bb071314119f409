"""Where a stage runs: here, or on the cluster that `CHESSMILL_CLUSTER` names."""

import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.errors import EngineError, require
from chessmill.executors.base import Executor
from chessmill.executors.cluster_config import ClusterConfig
from chessmill.executors.local import LocalExecutor
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE
from chessmill.executors.slurm.commands import SlurmError
from chessmill.executors.slurm.executor import SlurmExecutor
from chessmill.experiments.clusters import load_cluster
from chessmill.fingerprints.code import code_fingerprint
from chessmill.hints import SLURM_HINT
from chessmill.project.folder import Project
from chessmill.storage.files import digest_of


def chosen_cluster(project: Project) -> ClusterConfig | None:
    """The cluster to submit to. A job that cannot submit others, as in an image, does the work itself."""
    name, can_submit = os.environ.get("CHESSMILL_CLUSTER"), shutil.which("sbatch")
    if not name or (FOLDER_VARIABLE in os.environ and not can_submit):
        return None
    cluster = load_cluster(project, name)
    require(can_submit, f"CHESSMILL_CLUSTER is {name}, but there is no sbatch here; {SLURM_HINT}")
    return cluster


def jobs_folder(project: Project) -> Path:
    """The scripts, tasks and logs of the jobs that this project's running stage has submitted."""
    return project.work / "jobs" / digest_of(str(project.root))[:24]


def _check_node(fingerprint: dict[str, Any], engine: str | None) -> None:
    """Refuse to work for a stage where the code, a library or the engine is not the one in its fingerprint."""
    found: dict[str, dict[str, str]] = code_fingerprint(fingerprint["code"])
    if engine is not None:
        with Engine([engine]) as running:
            found["engine"] = running.identity
    for kind, values in found.items():
        for name, expected in fingerprint[kind].items():
            if values.get(name) != expected:
                what = (
                    f"the code of {name}" if kind == "code" else f"{kind} {name} ({values.get(name)}, not {expected})"
                )
                raise SlurmError(
                    f"{what} on {os.uname().nodename} is not what this run started with;"
                    " if you changed it meanwhile, run again; if not, give the nodes or the image the same versions"
                )


def executor_for(project: Project, fingerprint: dict[str, Any]) -> Executor:
    cluster, engine = chosen_cluster(project), None
    if cluster is None:
        return LocalExecutor()
    if fingerprint.get("engine"):
        with suppress(EngineError):  # the stage says so, if it comes to need one
            engine = find_stockfish()
    return SlurmExecutor(cluster, jobs_folder(project), partial(_check_node, fingerprint, engine))

"""Running one stage, as `dvc.yaml` asks."""

import importlib
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from filelock import Timeout

from chessmill.errors import ConfigError, require_choice
from chessmill.executors.local import LocalExecutor
from chessmill.executors.slurm.allocation import Allocation
from chessmill.executors.slurm.executor import SlurmExecutor, end_leftovers
from chessmill.project.folder import STAGES, Project
from chessmill.project.params import read_params, select
from chessmill.project.summary import describe
from chessmill.runtime.console import say
from chessmill.runtime.processes import exit_with_parent
from chessmill.runtime.startup import skip_pandas
from chessmill.stages.context import PUBLISHED, Report, Stage
from chessmill.stages.placement import chosen_cluster, executor_for, jobs_folder
from chessmill.storage.files import read_json, remove, write_json
from chessmill.storage.work import lock_of


def release_work(project: Project, stages: Iterable[str]) -> None:
    """Delete the work folders that these stages published to this project. DVC must have cached them."""
    for stage in stages:
        for marker in (project.work / "stages" / stage).glob(f"*/{PUBLISHED}"):
            with suppress(Timeout, FileNotFoundError), lock_of(marker.parent).acquire(blocking=False):
                if read_json(marker)["project"] == str(project.root):
                    remove(marker.parent)


def _run(stage: Stage) -> Report:
    started = time.monotonic()
    skip_pandas()
    report: Report = importlib.import_module(f"chessmill.stages.{stage.name}").run(stage)
    report.setdefault("seconds", round(time.monotonic() - started, 1))
    return report


def run_stage(project: Project, name: str) -> None:
    require_choice("the stage", name, ("prepare", *STAGES))
    exit_with_parent()  # a stage that outlived DVC could write over a later run's outputs
    if name == "prepare":
        chosen_cluster(project)  # a fault in its file must not wait for a later stage
        end_leftovers(jobs_folder(project))
        importlib.import_module("chessmill.stages.prepare").prepare(project)
        return
    if not project.fingerprint(name).is_file():
        raise ConfigError(f"{name} runs after `prepare`; use `dvc repro {name}`")
    release_work(project, takewhile(lambda stage: stage != name, project.stages(name)))
    params = select(read_params(project.root / "params.yaml"), project.declared_params(name))
    fingerprint = read_json(project.fingerprint(name))
    with executor_for(project, fingerprint) as executor:
        if name == "train" and isinstance(executor, SlurmExecutor) and Allocation.current() is None:
            report = executor.train(_run, Stage(name, project, params, fingerprint, LocalExecutor(1)))
        else:
            report = _run(Stage(name, project, params, fingerprint, executor))
    write_json(project.report(name), report)
    for line in describe(name, report):
        say(line)

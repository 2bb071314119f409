"""Running one stage. This is what each command in `dvc.yaml` calls."""

import os
import pkgutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import Timeout

from chessmill.errors import ConfigError, require_choice
from chessmill.executors.base import Executor
from chessmill.executors.local import LocalExecutor
from chessmill.project.folder import STAGES, Project
from chessmill.project.params import flatten, read_params, select
from chessmill.project.stage_table import STAGE_TABLE, upstream
from chessmill.project.summary import describe
from chessmill.runtime.console import say
from chessmill.runtime.processes import exit_with_parent
from chessmill.runtime.resources import STAGES_VARIABLE
from chessmill.runtime.startup import skip_pandas
from chessmill.stages.context import PUBLISHED, Report, Stage
from chessmill.stages.guard import guarded
from chessmill.stages.placement import prepare_cluster, run_placed
from chessmill.stages.prepare import prepare
from chessmill.storage.files import read_json, remove, write_json
from chessmill.storage.work import lock_of


def release_work(project: Project, stages: Iterable[str]) -> None:
    """Delete the work folders that these stages published to this project. DVC must have cached them."""
    for stage in stages:
        for marker in (project.work / "stages" / stage).glob(f"*/{PUBLISHED}"):
            with suppress(Timeout, FileNotFoundError), lock_of(marker.parent).acquire(blocking=False):
                if read_json(marker)["project"] == str(project.root):
                    remove(marker.parent)


def _run(stage: Stage, executor: Executor) -> Report:
    started = time.monotonic()
    skip_pandas()
    report: Report = pkgutil.resolve_name(STAGE_TABLE[stage.name].run)(replace(stage, executor=executor))
    report.setdefault("seconds", round(time.monotonic() - started, 1))
    return report


def _write_headline(project: Project, name: str, report: Report) -> None:
    """Write the stage's metrics file, unless the project's `dvc.yaml` is from before there were such files."""
    path = project.headline(name)
    if path.relative_to(project.root).as_posix() in str(project.declared_stages()[name].get("metrics")):
        figures = dict(flatten(report))
        write_json(path, {column: figures[key] for column, key in STAGE_TABLE[name].headline.items() if key in figures})


def _announce(name: str, report: Report) -> None:
    """Print a stage's report, or leave that to the `chessmill run` that started it."""
    if listing := os.environ.get(STAGES_VARIABLE):
        with Path(listing).open("a") as file:
            print(name, file=file)
        return
    for line in describe(name, report):
        say(line)


def run_stage(project: Project, name: str) -> None:
    """Run a stage, here or on the chosen cluster, and write its report."""
    require_choice("the stage", name, ("prepare", *STAGES))
    exit_with_parent()  # a stage that outlived DVC could overwrite a later run's outputs
    if name == "prepare":
        prepare_cluster(project)
        prepare(project)
        return
    if not project.fingerprint(name).is_file():
        raise ConfigError(f"{name} runs after `prepare`; use `dvc repro {name}`")
    release_work(project, upstream(name))
    params = read_params(project.root / "params.yaml")
    own_params = select(params, project.declared_params(name))
    stage = Stage(name, project, own_params, read_json(project.fingerprint(name)), LocalExecutor(1))
    with guarded(stage, params):
        report = run_placed(project, stage.fingerprint, partial(_run, stage), training=name == "train")
    write_json(project.report(name), report)
    _write_headline(project, name, report)
    _announce(name, report)

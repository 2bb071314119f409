"""The commands that make, run and read a project."""

import json
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessmill.errors import ConfigError, InputError, require_choice
from chessmill.runtime.console import say
from chessmill.storage.group import share_with_group

if TYPE_CHECKING:
    from chessmill.project.folder import Project
    from chessmill.project.params import Params

Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Hydra overrides, for this run only.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_WHAT_NEXT = """
The model is in data/model, its dataset in data/dataset, and each stage's report in data/reports.
Next:
  chessmill run experiment=lichess                        train on human games, and score puzzles
  chessmill run source=files 'source.paths=[games.pgn]'   train on your own games
  chessmill run train.lr=0.003                            change a setting; only what it affects reruns
  chessmill compare                                       compare the runs"""


def require_work(project: "Project") -> None:
    """Refuse to run while the scratch disk is away, as when it is unmounted or was purged."""
    if project.work.is_symlink() and not project.work.exists():
        raise ConfigError(
            f"the work folder {project.work.readlink()} is gone; mount its disk, or start afresh with"
            " `chessmill scratch DIR`"
        )
    share_with_group(project.work)  # `main` did this only for a work folder in the current folder


def _compose(project: "Project", overrides: list[str] | None) -> "Params":
    from chessmill.project import compose as composing
    from chessmill.stages.resume import describe_released_checkpoints
    from chessmill.stages.validate import validate

    require_work(project)
    params = composing.compose(project, overrides or [])
    validate(params, project.work)
    describe_released_checkpoints(project)
    for change in composing.write_params(project, params):
        say(change)
    return params


def _dry_run(project: "Project", overrides: list[str] | None, stages: list[str], as_json: bool) -> None:
    from chessmill.cli.dry_run import as_record, as_text
    from chessmill.project.compose import compose as compose_params
    from chessmill.stages.planning.estimate import estimate
    from chessmill.stages.planning.plan import plan

    params = compose_params(project, overrides or [])
    steps = plan(project, params, stages)
    costs = estimate(project, params, steps)
    print(json.dumps(as_record(project, steps, costs), indent=2) if as_json else as_text(project, steps, costs))


def _discard_damaged(project: "Project") -> bool:
    from chessmill.tracking.repair import discard_damaged

    damaged = discard_damaged(project, thorough=False)
    for file in damaged:
        say(f"{file.relative_to(project.root)} is damaged, and will be built again")
    return bool(damaged)


def _reproduce(project: "Project", until: str | None) -> None:
    from chessmill.tracking import members
    from chessmill.tracking.cache import Cache
    from chessmill.tracking.commands import run_dvc

    members.join(project, Cache.of(project))
    _discard_damaged(project)
    command = ["repro", *([until] if until else [])]
    status = run_dvc(project, command)
    if _discard_damaged(project):  # DVC may have restored damaged outputs of an earlier run
        status = run_dvc(project, command)
    if status:
        raise typer.Exit(status)


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    scratch: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the DVC cache and the work folder there.")
    ] = None,
) -> None:
    """Make a project folder, ready for `dvc repro`."""
    from chessmill.experiments.disk.scratch import check_scratch, use_scratch
    from chessmill.tracking.scaffold import create_project

    if scratch is not None:
        scratch = check_scratch(folder, scratch)
        scratch.mkdir(parents=True, exist_ok=True)
    project = create_project(folder)
    if scratch is not None:
        use_scratch(project, scratch)
    print(f"Made a project. Next: cd {shlex.quote(str(folder))} && chessmill run")


def compose(overrides: Overrides = None) -> None:
    """Compose params.yaml from conf/, and run nothing."""
    from chessmill.project.folder import Project
    from chessmill.tracking.exclusive import exclusive

    project = Project.find()
    with exclusive(project):
        _compose(project, overrides)


def run(
    overrides: Overrides = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")] = None,
    name: Annotated[str | None, typer.Option(help="The experiment's name; DVC picks one by default.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show which stages would run, why, and about what they would cost.")
    ] = False,
    as_json: AsJson = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Resume training from a checkpoint that other code or versions wrote.")
    ] = False,
) -> None:
    """Compose params.yaml, rebuild what is out of date, and record the experiment."""
    from chessmill.project.folder import Project
    from chessmill.project.publish import end_loans
    from chessmill.project.summary import summarise
    from chessmill.stages.guard import require_recordable
    from chessmill.stages.resume import RESUME_VARIABLE
    from chessmill.stages.runner import release_work
    from chessmill.tracking.exclusive import exclusive
    from chessmill.tracking.record import check_name, record

    project = Project.find()
    if until is not None:
        require_choice("--until", until, ("prepare", *project.stages()))
    stages = project.stages(until)
    whole = stages == project.stages()
    check_name(project, name)
    if dry_run:
        _dry_run(project, overrides, stages, as_json)
        return
    if resume:
        os.environ[RESUME_VARIABLE] = "1"
    recorded = None
    with exclusive(project):
        params = _compose(project, overrides)
        _reproduce(project, None if whole else until)
        release_work(project, stages)
        end_loans(project)
        reports = {stage: found for stage, found in project.reports().items() if stage in stages}
        if whole:  # a run that stops early is not recorded, because the later stages' reports belong to other settings
            require_recordable(project, params)
            recorded = record(project, name)
    if as_json:
        print(json.dumps({"experiment": recorded, **reports}, indent=2))
    else:
        print(
            summarise(reports)
            + (f"\nRecorded as the experiment {recorded}; see `chessmill compare`." if recorded else "")
        )


def report(as_json: AsJson = False) -> None:
    """Show what the last run made."""
    from chessmill.project.folder import Project
    from chessmill.project.summary import summarise

    reports = Project.find().reports()
    if not reports:
        raise InputError("nothing has run here yet; start with `chessmill run`")
    print(
        json.dumps(reports, indent=2) if as_json else summarise(reports) + "\n" + _WHAT_NEXT * ("evaluate" in reports)
    )


def stage(name: str) -> None:
    """Run one stage. DVC calls this."""
    from chessmill.project.folder import Project
    from chessmill.stages.runner import run_stage

    project = Project.find()
    require_work(project)
    run_stage(project, name)

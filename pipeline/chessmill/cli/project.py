"""The commands that make, run and read a project."""

import json
import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessmill.errors import ConfigError, InputError, require_choice
from chessmill.runtime.console import say
from chessmill.runtime.resources import NAME_VARIABLE, STAGES_VARIABLE
from chessmill.storage.group import share_with_group

if TYPE_CHECKING:
    from chessmill.project.folder import Project
    from chessmill.project.params import Params
    from chessmill.stages.context import Report

Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Hydra overrides, for this run only.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
From = Annotated[
    str | None, typer.Option("--from", metavar="RUN", help="Start from a recorded run's settings, not the defaults.")
]
Track = Annotated[
    list[str] | None,
    typer.Option(metavar="TRACKER", help="Send the curves to wandb, mlflow or tensorboard. This never trains again."),
]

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


def overrides_from(project: "Project", start: str | None, overrides: list[str] | None) -> list[str]:
    """Return a command's overrides, after those that give the settings of the run that its `--from` names."""
    if start is None:
        return overrides or []
    from chessmill.project.repeat import inherit
    from chessmill.tracking.runs import find_run
    from chessmill.tracking.saved_model import EXPERIMENT_PREFIX

    return inherit(project, find_run(project, start.removeprefix(EXPERIMENT_PREFIX)).params, overrides or [])


def _write_params(project: "Project", params: "Params") -> None:
    from chessmill.project.compose import write_params
    from chessmill.stages.resume import describe_released_checkpoints
    from chessmill.stages.validate import validate

    require_work(project)
    validate(params, project.work)
    describe_released_checkpoints(project)
    for change in write_params(project, params):
        say(change)


def _dry_run(project: "Project", params: "Params", stages: list[str], as_json: bool) -> None:
    from chessmill.cli.dry_run import as_record, as_text
    from chessmill.stages.planning.estimate import estimate
    from chessmill.stages.planning.plan import plan

    steps = plan(project, params, stages)
    costs = estimate(project, params, steps)
    print(json.dumps(as_record(project, steps, costs), indent=2) if as_json else as_text(project, steps, costs))


def _discard_damaged(project: "Project") -> bool:
    from chessmill.tracking.repair import discard_damaged

    damaged = discard_damaged(project, thorough=False)
    for file in damaged:
        say(f"{file.relative_to(project.root)} is damaged, and will be built again")
    return bool(damaged)


def _reproduce(project: "Project", until: str | None, variables: dict[str, str]) -> list[str]:
    """Bring the stages up to date, and return those that ran. If one fails, print the reports so far and exit."""
    from chessmill.project.summary import summarise
    from chessmill.tracking import members
    from chessmill.tracking.cache import Cache
    from chessmill.tracking.commands import run_dvc

    members.join(project, Cache.of(project))
    _discard_damaged(project)
    command = ["repro", *([until] if until else [])]
    with tempfile.NamedTemporaryFile("r", prefix="chessmill-stages-") as listing:
        variables = variables | {STAGES_VARIABLE: listing.name}
        status = run_dvc(project, command, variables)
        if _discard_damaged(project):  # DVC may have restored damaged outputs of an earlier run
            status = run_dvc(project, command, variables)
        ran = listing.read().split()
    if status:
        if finished := summarise({stage: found for stage, found in project.reports().items() if stage in ran}):
            print(finished)
        raise typer.Exit(status)
    return ran


def run_params(
    project: "Project", params: "Params", name: str | None, until: str | None = None, trackers: Sequence[str] = ()
) -> "tuple[str | None, dict[str, Report]]":
    """Check and write composed settings, rebuild what is out of date, and record a whole run.

    Args:
        project: The project to run in.
        params: The composed settings.
        name: The experiment's name, which must have passed `check_name`. DVC picks one if it is None.
        until: The stage to stop after. A run that stops early is not recorded, because the later stages' reports
            belong to other settings.
        trackers: Trackers for the curves, besides those in `CHESSMILL_TRACKERS`.

    Returns:
        The name that the run was recorded under, if it was, and the report of each of its stages.
    """
    from chessmill.project.params import without_tracker
    from chessmill.project.publish import end_loans
    from chessmill.stages.guard import require_recordable
    from chessmill.stages.runner import release_work
    from chessmill.tracking.exclusive import exclusive
    from chessmill.tracking.record import record
    from chessmill.tracking.runs import find_run
    from chessmill.training.trackers import TRACKERS_VARIABLE, chosen_trackers

    params, from_settings = without_tracker(params)
    trackers = chosen_trackers([*trackers, *from_settings])
    variables = {TRACKERS_VARIABLE: ",".join(trackers)} | ({NAME_VARIABLE: name} if name else {})
    stages = project.stages(until)
    whole = stages == project.stages()
    with exclusive(project):
        _write_params(project, params)
        ran = _reproduce(project, None if whole else until, variables)
        release_work(project, stages)
        end_loans(project)
        reports = {stage: found for stage, found in project.reports().items() if stage in stages}
        if not whole:
            return None, reports
        require_recordable(project, params)
        recorded = record(project, name)
    if trackers and "train" not in ran:  # the model was reused, so no training has sent its curves
        from chessmill.experiments.send_curves import send_curves

        send_curves(project, find_run(project, recorded), trackers)
    return recorded, reports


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


def compose(overrides: Overrides = None, start: From = None) -> None:
    """Compose params.yaml from conf/, and run nothing."""
    from chessmill.project import compose as composing
    from chessmill.project.folder import Project
    from chessmill.tracking.exclusive import exclusive

    project = Project.find()
    overrides = overrides_from(project, start, overrides)
    with exclusive(project), composing.blaming_experiment(project, overrides):
        _write_params(project, composing.compose(project, overrides))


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
    start: From = None,
    track: Track = None,
) -> None:
    """Compose params.yaml, rebuild what is out of date, and record the experiment."""
    from chessmill.project import compose as composing
    from chessmill.project.folder import Project
    from chessmill.project.overrides import STUDY_OPENINGS
    from chessmill.project.summary import summarise
    from chessmill.stages.resume import RESUME_VARIABLE
    from chessmill.tracking.record import check_name

    project = Project.find()
    if until is not None:
        require_choice("--until", until, ("prepare", *project.stages()))
    check_name(project, name)
    overrides = overrides_from(project, start, overrides)
    params = composing.compose(project, [*overrides, f"{STUDY_OPENINGS}=true"] if until == "openings" else overrides)
    if resume:
        os.environ[RESUME_VARIABLE] = "1"
    with composing.blaming_experiment(project, overrides):
        if dry_run:
            _dry_run(project, params, project.stages(until), as_json)
            return
        recorded, reports = run_params(project, params, name, until, track or [])
    if as_json:
        print(json.dumps({"experiment": recorded, **reports}, indent=2))
    else:
        print(summarise(reports))
        if recorded:
            print(f"Recorded as the experiment {recorded}; see `chessmill show {recorded}` or `chessmill compare`.")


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

"""`chessmill show`, `track` and `push`: the commands that read or share recorded runs."""

import json
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from chessmill.cli.project import AsJson
from chessmill.cli.results import listing
from chessmill.errors import require
from chessmill.runtime.pages import as_text

_Names = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="Experiments, globs of experiments, or Git revisions.")
]


def _describe(about: dict[str, Any]) -> Iterator[str]:
    from chessmill.fingerprints.code import first_few
    from chessmill.project.summary import summarise

    train = about["reports"]["train"]
    yield about["name"] + (f", recorded {about['date']} as commit {about['commit']:.7}" if about["commit"] else "")
    yield (
        f"A {about['architecture']} of {train['parameters']:,} parameters, trained for {train['steps']:,} steps"
        f" ({train['epochs']:g} epochs) on {train['device']} in {train['precision']}."
    )
    settings = list(about["groups"].items())
    settings += [
        (key, f"{as_text(pair['value'])}  (default {as_text(pair['default'])})")
        for key, pair in about["differences"].items()
    ]
    yield from listing("Settings that differ from the defaults", settings) if settings else ["\nIt has the defaults."]
    yield "\nResults"
    yield from (f"  {line}" for line in summarise(about["reports"]).splitlines())
    if about["edited_modules"]:
        yield f"\nThe code of its network has changed since: {first_few(about['edited_modules'])}"
    yield "\nTo run these settings again"
    yield f"  {about['command']}"
    if about["commit"]:
        yield "To rebuild it exactly, with its own code" + (" and at its own pace" if "pace" in train else "")
        yield f"  {shlex.join(['chessmill', 'verify', about['name']])}"


def show(
    name: Annotated[str, typer.Argument(metavar="RUN", help="An experiment, a Git revision or workspace.")],
    as_json: AsJson = False,
) -> None:
    """Show a run: how it differs from the defaults, its results, and the command that repeats it."""
    from chessmill.project.folder import Project
    from chessmill.project.repeat import differences_from_defaults, overrides_for
    from chessmill.runtime.targets import TARGET
    from chessmill.tracking.runs import find_run
    from chessmill.tracking.saved_model import EXPERIMENT_PREFIX, edited_modules

    project = Project.find()
    run = find_run(project, name.removeprefix(EXPERIMENT_PREFIX))
    choices, differences = differences_from_defaults(project, run.params)
    about = {
        "name": run.name,
        "commit": run.commit,
        "date": run.date,
        "architecture": run.params["model"][TARGET].rpartition(".")[2],
        "groups": dict(choice.split("=", 1) for choice in choices),
        "differences": {key: {"default": default, "value": value} for key, (default, value) in differences.items()},
        "command": shlex.join(["chessmill", "run", *overrides_for(project, run.params)]),
        "edited_modules": edited_modules(project, run),
        "params": run.params,
        "reports": run.reports,
    }
    lines = (as_text(line) for block in _describe(about) for line in block.split("\n"))
    print(json.dumps(about, indent=2) if as_json else "\n".join(lines))


def track(
    names: _Names,
    to: Annotated[
        list[str] | None, typer.Option(metavar="TRACKER", help="wandb, mlflow or tensorboard. It may be repeated.")
    ] = None,
) -> None:
    """Send the curves of recorded runs to Weights & Biases, MLflow or TensorBoard."""
    from chessmill.experiments.send_curves import send_curves
    from chessmill.project.folder import Project
    from chessmill.tracking.runs import find_runs
    from chessmill.training.trackers import chosen_trackers

    trackers = chosen_trackers(to or [])
    require(trackers, "name a tracker with --to: wandb, mlflow or tensorboard")
    project = Project.find()
    for run in find_runs(project, names)[0]:
        if send_curves(project, run, trackers):
            raise typer.Exit(1)
        print(f"Sent the curves of {run.name} to {', '.join(trackers)}")


def push(
    names: _Names,
    remote: Annotated[str | None, typer.Option(help="The DVC remote, if it is not the default one.")] = None,
    git_remote: Annotated[str | None, typer.Option(help="The Git remote for the records. Default: origin.")] = None,
    data: Annotated[bool, typer.Option("--data", help="Push every stage's output, and not only the model.")] = False,
) -> None:
    """Share recorded runs and their models, also those from before the DVC remote was added."""
    from chessmill.project.folder import Project
    from chessmill.tracking.commands import default_git_remote
    from chessmill.tracking.push import push_outputs, push_record
    from chessmill.tracking.runs import find_runs

    project = Project.find()
    git_remote = git_remote or default_git_remote(project)
    for run in find_runs(project, names)[0]:
        files = push_outputs(project, run, list(run.hashes) if data else ["train"], remote)
        print(f"{run.name}: {files:,} new file(s) in the DVC remote")
        if git_remote is None:
            print(f"{run.name}: its record stays here, as there is no Git remote origin; name one with --git-remote")
        elif push_record(project, run, git_remote):
            pull = shlex.join(
                ["dvc", "exp", "pull", "origin", run.name.removesuffix(f"@{run.commit:.7}"), "--no-cache"]
            )
            print(f"{run.name}: its record is at {git_remote}; a clone gets it with `{pull}`")

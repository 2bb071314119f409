"""`chessmill verify`: rebuild a recorded run from scratch."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from chessmill.cli.project import AsJson


def verify(
    name: Annotated[str, typer.Argument(metavar="EXPERIMENT", help="An experiment or a Git revision.")],
    remote: Annotated[
        str | None, typer.Option(help="The Git remote to fetch it from, if it is not here. Default: origin.")
    ] = None,
    inputs: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Where relative input paths start."),
    ] = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Rebuild in this new or empty folder, and keep it.")
    ] = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Go on after a difference.")] = False,
    as_json: AsJson = False,
) -> None:
    """Rebuild a recorded run from scratch, and name the first input, version or stage that differs."""
    from chessmill.experiments.verification import rebuild as verifying
    from chessmill.project.folder import Project
    from chessmill.runtime.pages import as_text
    from chessmill.tracking.commands import default_git_remote
    from chessmill.tracking.runs import find_run

    project = Project.find()
    run = find_run(project, name, remote or default_git_remote(project))
    result = verifying.verify(project, run, inputs=inputs, keep=keep, keep_going=keep_going)
    if as_json:
        first = result.first_difference
        about = {"experiment": run.name, "commit": run.commit, "first_difference": first and asdict(first)}
        print(json.dumps(about | asdict(result), indent=2))
    else:
        print("\n".join(map(as_text, verifying.describe(run.name, result))))
    if result.verdict == "different":
        raise typer.Exit(1)

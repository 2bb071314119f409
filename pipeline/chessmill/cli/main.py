"""The `chessmill` command. Each command imports what it needs only when it runs, so `--help` is quick."""

import errno
import inspect
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from chessmill.cli import (
    compare,
    disk,
    doctor,
    evaluate,
    export,
    ingest,
    model,
    openings,
    play,
    project,
    rounds,
    runs,
    serve,
    strength,
    sweep,
    tournament,
    verify,
)
from chessmill.errors import ChessmillError
from chessmill.runtime.affinity import sleep_when_idle
from chessmill.runtime.memory import keep_freed_memory
from chessmill.storage.group import share_with_group

app = typer.Typer(
    help="From chess games to a trained, measured neural network.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(project.init, project.run, rounds.rounds, project.compose, project.report, ingest.ingest, openings.openings),
    *(strength.puzzles, strength.match, tournament.tournament, strength.ladder, evaluate.evaluate),
    *(runs.show, compare.compare, verify.verify, model.model, runs.track, runs.push),
    *(play.uci, play.play, serve.serve),
    *(disk.scratch, disk.clean, disk.repair, doctor.doctor),
):
    app.command()(command)
app.command(hidden=True)(project.stage)
export.app.command()(play.launcher)
app.add_typer(export.app, name="export")
app.add_typer(sweep.app, name="sweep")

# Without a short help of its own, a list of commands cuts each summary off at the width of the terminal.
for group in app.registered_groups:
    group.short_help = group.typer_instance.info.help if group.typer_instance else None
for commands in (app, *(group.typer_instance for group in app.registered_groups if group.typer_instance)):
    for entry in commands.registered_commands:
        entry.short_help = " ".join((inspect.getdoc(entry.callback) or "").partition("\n\n")[0].split())


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"chessmill {version('chessmill')}")
        raise typer.Exit


@app.callback()
def _common_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def _explain(error: OSError) -> str:
    """Turn an error of the operating system into one line for the user."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" at {error.filename}" if error.filename else ""
        return f"the disk is full{where}; free some space (see `chessmill clean`), and run again to resume"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def main() -> None:
    """Run the command line. An error that the user can fix is printed as one line, with no traceback."""
    keep_freed_memory()
    sleep_when_idle()
    # No command opens a window, and Matplotlib fails to load if a notebook has set a backend that is not installed.
    os.environ["MPLBACKEND"] = "agg"
    share_with_group(Path(os.environ.get("CHESSMILL_WORK") or ".work").expanduser())
    try:
        app(prog_name="chessmill")
    except (ChessmillError, OSError) as error:
        message = _explain(error) if isinstance(error, OSError) else str(error)
        sys.exit(f"chessmill: {' '.join(message.splitlines())}")

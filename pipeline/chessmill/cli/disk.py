"""The commands that move, free and repair what a project keeps on disk."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from chessmill.runtime.console import say


def size_text(size: float) -> str:
    """Write a number of bytes in decimal units.

    >>> size_text(2_500_000)
    '2.5 MB'
    """
    power = next((power for power in (4, 3, 2) if size >= 1000**power), 1)
    return f"{size / 1000**power:,.1f} {' kMGT'[power]}B"


def scratch(
    folder: Annotated[Path, typer.Argument(help="A folder on the scratch disk; projects may share it.")],
) -> None:
    """Move the DVC cache, the work folder and its spill files to another disk."""
    from chessmill.experiments.disk.scratch import use_scratch
    from chessmill.project.folder import Project

    project = Project.find()
    print(f"The cache and the work folder are in {use_scratch(project, folder)}")
    if os.environ.get("CHESSMILL_WORK"):
        say(f"Warning: CHESSMILL_WORK is set, so work still goes to {project.work}; unset it to use the scratch disk")


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be freed.")] = False,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also free stopped stages, which then start over.")
    ] = False,
    sweeps: Annotated[bool, typer.Option("--sweeps", help="Also free ended sweeps' logs and retries.")] = False,
    downloads: Annotated[bool, typer.Option("--downloads", help="Also free downloads and earlier raw games.")] = False,
    models: Annotated[bool, typer.Option("--models", help="Also free experiments' models. Metrics stay.")] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Also free the label store: analysis starts over.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what the work folder and the DVC cache hold, and free finished work and earlier runs' data."""
    from chessmill.experiments.disk import clean as cleaning
    from chessmill.experiments.disk.inventory import KINDS
    from chessmill.project.folder import Project

    flags = {"unfinished": unfinished, "sweeps": sweeps, "downloads": downloads, "models": models, "labels": labels}
    kinds = [*cleaning.FREED_BY_DEFAULT, *(kind for kind, chosen in flags.items() if chosen)]
    result = cleaning.clean(Project.find(), kinds, dry_run=dry_run)
    freed = sum(result.sizes[kind] for kind in result.freed)
    if as_json:
        found = {kind: {"bytes": size, "freed": kind in result.freed} for kind, size in result.sizes.items()}
        places = {"work": str(result.work), "cache": str(result.cache), "dry_run": dry_run}
        print(json.dumps({**places, "kinds": found, "freed_bytes": freed, "notes": result.notes}, indent=2))
        return
    print(f"Work:  {result.work}\nCache: {result.cache}\n")
    for kind, meaning in KINDS.items():
        fate = ("would go" if dry_run else "freed") if kind in result.freed else "kept"
        hint = f" (--{kind})" if kind in flags and kind not in result.freed else ""
        print(f"{size_text(result.sizes[kind]):>10}  {fate:8}  {meaning}{hint}")
    print("", *result.notes, f"{'Would free' if dry_run else 'Freed'} {size_text(freed)}.", sep="\n")


def repair() -> None:
    """Check every output against dvc.lock, and discard the damaged files so that DVC builds them again."""
    from chessmill.errors import ChessmillError
    from chessmill.project.folder import Project
    from chessmill.tracking.repair import discard_damaged
    from chessmill.tracking.rwlock import runs_a_stage

    project = Project.find()
    if runs_a_stage(project):
        raise ChessmillError("a run is using this project; wait for it to end, or stop it")
    damaged = discard_damaged(project, thorough=True)
    for file in damaged:
        print(f"{file.relative_to(project.root)} was damaged, and is discarded")
    outcome = "Next: `dvc repro` rebuilds what is missing, or `dvc pull` fetches it from a remote."
    print(outcome if damaged else f"No file is damaged. {outcome}")

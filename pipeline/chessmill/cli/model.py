"""`chessmill model`: find or copy out the model of a recorded run."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from chessmill.errors import InputError
from chessmill.storage.files import copy_tree, require_empty


def model(
    model_dir: Annotated[
        str, typer.Argument(help="exp:NAME, for an experiment or a Git revision; hf:OWNER/NAME; or a folder.")
    ],
    out: Annotated[Path | None, typer.Option(help="Copy the model to this new or empty folder.")] = None,
) -> None:
    """Print the folder of a recorded run's model, or copy the model out."""
    from chessmill.models.leela import is_leela_file
    from chessmill.project.folder import Project
    from chessmill.storage.manifest import read_manifest
    from chessmill.tracking.saved_model import EXPERIMENT_PREFIX, copy_recorded_model, recorded_run, resolve_model

    if out is not None:
        require_empty(out)
    with tempfile.TemporaryDirectory() as scratch:
        if out is not None and model_dir.startswith(EXPERIMENT_PREFIX):
            project = Project.find()
            folder = Path(scratch, "model")  # not the work folder, as the project may be read-only
            copy_recorded_model(project, recorded_run(model_dir, project), folder)
        else:
            folder = resolve_model(model_dir)
        if is_leela_file(folder):
            raise InputError(f"{folder} is a Leela weights file, which commands take as it is; it has no folder")
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; for an experiment's model, write exp:{model_dir}")
        for part in read_manifest(folder, "model").all_parts:
            part.verified()
        if out is not None:
            copy_tree(folder, out)
    print(out or folder)

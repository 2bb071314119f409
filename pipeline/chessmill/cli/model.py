"""`chessmill model`: get at the model of a recorded run."""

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
    from chessmill.storage.manifest import read_manifest
    from chessmill.tracking.saved_model import resolve_model

    if out is not None:
        require_empty(out)
    folder = resolve_model(model_dir)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; for an experiment's model, write exp:{model_dir}")
    for part in read_manifest(folder, "model").all_parts:
        part.verified()
    if out is not None:
        copy_tree(folder, out)
    print(out or folder)

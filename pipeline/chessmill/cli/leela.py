"""`chessmill export leela`: write a model as a weights file for lc0."""

import json
from pathlib import Path
from typing import Annotated

import typer

from chessmill.cli.destinations import require_free
from chessmill.errors import require


def export_leela(
    model_dir: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, exp:NAME or hf:OWNER/NAME.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as network.pb.gz.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Write a model that was trained with model=leela as a weights file for lc0."""
    from chessmill.models.leela.writing import write_network
    from chessmill.models.model import Model
    from chessmill.tracking.saved_model import resolve_model

    require(out.name.endswith(".pb.gz"), f"--out is {out}; name a file that ends in .pb.gz")
    require_free([out], force)
    write_network(Model.from_pretrained(resolve_model(model_dir)).network, out)
    size = out.stat().st_size
    print(json.dumps({"file": str(out), "bytes": size}) if as_json else f"Wrote {out} ({size:,} bytes)")

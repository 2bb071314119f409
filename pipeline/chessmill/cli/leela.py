"""`chessmill export leela`: write a model as a weights file for lc0."""

import json
from pathlib import Path
from typing import Annotated

import typer

from chessmill.errors import require
from chessmill.models.leela import is_leela_file


def export_leela(
    model_dir: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, exp:NAME or hf:OWNER/NAME.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as network.pb.gz.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Write a model that was trained with model=leela as a weights file for lc0."""
    from chessmill.models.leela.writing import write_network
    from chessmill.models.model import Model
    from chessmill.tracking.saved_model import resolve_model

    require(out.name.endswith(".pb.gz") and not out.is_dir(), f"--out is {out}; name a file that ends in .pb.gz")
    source = resolve_model(model_dir)
    require(
        not (is_leela_file(source) and source.resolve() == out.resolve()),
        f"--out is {out}, which is the model itself; name another file",
    )
    write_network(Model.from_pretrained(source).network, out)
    size = out.stat().st_size
    print(json.dumps({"file": str(out), "bytes": size}) if as_json else f"Wrote {out} ({size:,} bytes)")

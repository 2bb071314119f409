"""The second table of `make bench`: training, search and ingest beside an earlier release, measured in one run.

`python -m benchmarks.beside_release DATA PGN` measures only this table. It needs two idle cores.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import cpu_training, gpu_feed, inference, ingest, table
from benchmarks.release import checkout
from chessmill.storage.manifest import read_manifest

MARKER = "make bench: beside the release"


def markdown(data: Path, pgn: Path, scratch: Path, scale: float, release: Path | None = None) -> str:
    """Measure the table. `data` holds the folders `dataset` and `tokens`, which must have engine labels."""
    scratch.mkdir(exist_ok=True)
    release = release.resolve() if release else checkout(scratch)
    dataset = read_manifest(data.resolve() / "dataset", "dataset")
    tokens = read_manifest(data.resolve() / "tokens", "tokens")
    rows = [
        *table.told(cpu_training.rows(tokens.folder, release, scratch, scale)),
        *table.told(gpu_feed.rows(tokens, release, scale)),
        *table.told(inference.rows(dataset, release, scratch, scale)),
        *table.told([ingest.beside_release(pgn, release, scratch, scale)]),
    ]
    inputs = f"Training reads {tokens.rows('train'):,} labelled positions, and ingest reads `{pgn.name}`."
    return f"Measured on {table.hardware()}. {inputs}\n\n{table.markdown(rows)}"


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="A project's data folder, after a run with labels.")],
    pgn: Annotated[Path, typer.Argument(exists=True, help="Games for the ingest row.")],
    write: Annotated[Path | None, typer.Option(exists=True, help="A page whose table is to be replaced.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="A factor for the amount of work.")] = 1,
    release: Annotated[
        Path | None, typer.Option(exists=True, help="A checkout of the release, whose compiled kernels are reused.")
    ] = None,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = markdown(data, pgn, Path(folder), scale, release)
    print(text)
    if write:
        table.write_into(write, text, MARKER)


if __name__ == "__main__":
    typer.run(main)

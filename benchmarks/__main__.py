"""`make bench`: each stage beside its best alternative, in one run. It needs two idle cores for about 18 minutes."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import annotate, beside_release, commands, ingest, month, nnue, table, tokenize, training
from benchmarks.generate import write_games
from benchmarks.positions import sampled
from chessmill.dataset.config import ShardConfig
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.shard import shard
from chessmill.dataset.tokenize import tokenize as write_tokens
from chessmill.executors.local import LocalExecutor
from chessmill.project.folder import Project
from chessmill.runtime.affinity import on_cores
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.tracking.scaffold import create_project

_LEAST_TRAINING_SHARE = 0.95


def _labelled_tokens(labelled: Path, scratch: Path) -> Manifest:
    """Adds a dataset and its tokens to `labelled`."""
    serial = LocalExecutor(1)
    shard(read_manifest(labelled / "out", "positions"), labelled / "dataset", ShardConfig(), serial, scratch / "shard")
    dataset = read_manifest(labelled / "dataset", "dataset")
    write_tokens(dataset, labelled / "tokens", BoardEncoding(), serial, scratch / "tokenize")
    return read_manifest(labelled / "tokens", "tokens")


def _training_row(tokens: Manifest, scratch: Path, scale: float) -> table.Row:
    rates = training.measure(tokens, scratch / "training", 30 * scale)
    ours, theirs = rates["chessmill"], rates["baseline"]
    result, target, met = f"{ours / theirs:.1%}", f"{_LEAST_TRAINING_SHARE:.0%}", ours >= _LEAST_TRAINING_SHARE * theirs
    return table.Row("Training, samples a second", ours, result, target, met, "A batch already in memory", theirs)


def _measure(project: Project, pgn: Path, dump: Path, scratch: Path, scale: float) -> list[str]:
    labelled = scratch / "labelled"
    waiting = table.told(commands.waiting_rows(project, scale))
    whole = commands.GamesToTokens.measure(project, pgn, int(commands.MOST_GAMES * scale))
    waiting = [*table.told([whole.row()]), *waiting]
    reading = table.told(ingest.rows(dump, scratch, scale))
    games = read_manifest(project.output("filter"), "games")
    positions = sampled(games, int(annotate.POSITIONS * scale), scratch)
    labelling = table.told(annotate.rows(positions, labelled, scale))
    with on_cores(1):
        encoding = table.told(tokenize.rows(read_manifest(project.output("shard"), "dataset"), scratch, scale))
        learning = table.told([_training_row(_labelled_tokens(labelled, scratch), scratch, scale)])
    labelled_bytes = commands.bytes_under(labelled) / positions.rows("train")
    return [
        table.markdown([*reading, *labelling, *encoding, *learning, *waiting]),
        whole.markdown(),
        month.markdown(whole, reading[0].rate, labelling[0].rate, labelled_bytes),
    ]


def main(
    pgn: Annotated[Path | None, typer.Argument(exists=True, help="Distinct games. By default, generated ones.")] = None,
    dump: Annotated[Path | None, typer.Option(exists=True, help="Other games for the ingest rows alone.")] = None,
    write: Annotated[Path | None, typer.Option(exists=True, help="A page whose table is to be replaced.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="A factor for the amount of work.")] = 1,
) -> None:
    source = f"`{pgn.name}`" if pgn else "generated games"
    lead = f"Measured on {table.hardware()}. The input is {source}{f', and for ingest `{dump.name}`' if dump else ''}."

    def show(text: str, marker: str) -> None:
        print(text, end="\n\n")
        if write:
            table.write_into(write, text, marker)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        games = pgn or write_games(scratch / "games.pgn.zst", int(commands.MOST_GAMES * scale))
        project = create_project(scratch / "project")
        show("\n\n".join([lead, *_measure(project, games, dump or games, scratch, scale)]), "make bench")
        show(nnue.markdown(read_manifest(project.output("filter"), "games"), scratch / "nnue", scale), nnue.MARKER)
        beside = beside_release.markdown(scratch / "labelled", dump or games, scratch / "beside", scale)
        show(beside, beside_release.MARKER)


if __name__ == "__main__":
    typer.run(main)

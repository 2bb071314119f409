"""Record what a release offers and stores: `python -m tests.released.record FOLDER`, in that release's checkout."""

import importlib
import inspect
import re
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import chess
import chess.pgn
import numpy as np
import torch
import typer

import chessmill
from chessmill.cli.main import app
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.models.model import Model
from chessmill.project.compose import compose, write_params
from chessmill.project.folder import Project
from chessmill.project.params import build
from chessmill.stages.settings.architecture import build_family
from chessmill.stages.settings.encoding import build_encoding
from chessmill.storage.files import digest_of, write_json
from chessmill.storage.inputs import input_files
from chessmill.storage.manifest import read_manifest
from chessmill.storage.parquet import read_part
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import SERIAL, annotated, sampled, sharded, tokenized
from tests.support import ROOT, random_game

FENS = [random_game(0, plies).fen() for plies in (0, 31)]
SAMPLE = {"max_rows": 12, "validation_share": 0.3, "test_share": 0.3, "validation_rows": 4, "test_rows": 4}
_SETTINGS = (
    "experiment=smoke model.layers=1 model.width=4 model.heads=1 model.feed_forward=4 model.relation_width=2"
    " model.attention_every=1 train.steps=6 train.batch_size=4 train.log_every=3 train.precision=fp32"
    " train.checkpoint_seconds=0"
)
_FAMILIES = ("squareformer", "rated_squareformer", "chessformer", "cls_encoder", "geographical", "functional")


def parameters(thing):
    """The names that a function or a class takes, in order; `*` stands before those that are only given by name."""
    try:
        found = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    keywords = [one.name for one in found if one.kind is one.KEYWORD_ONLY]
    return [one.name for one in found if one.kind is not one.KEYWORD_ONLY] + ["*"] * bool(keywords) + keywords


def public_names():
    """The public names that the manual lists, by module."""
    section = (ROOT / "docs" / "reference" / "api.md").read_text().partition("## Public names")[2]
    rows = [re.findall(r"`([\w.]+)`", line) for line in section.splitlines() if line.startswith("| `")]
    return {"chessmill": [name for name in chessmill.__all__ if name[0] != "_"]} | {row[0]: row[1:] for row in rows}


def _names():
    """Each public module, and below it each of its public names with their arguments. Internal names are not pinned."""
    for module, names in public_names().items():
        yield module
        for name in names:
            thing = getattr(importlib.import_module(module), name)
            yield " ".join([f"  {name}", *parameters(thing)])
            for member, value in vars(thing).items() if inspect.isclass(thing) else ():
                if member[0] != "_" and (inspect.isroutine(value) or isinstance(value, property)):
                    yield " ".join([f"  {name}.{member}", *parameters(getattr(thing, member))])


def flags(command=None, path="chessmill"):
    """Each command, and each of its flags."""
    command = command or typer.main.get_command(app)
    yield path
    yield from (f"{path} {flag}" for parameter in command.params for flag in parameter.opts if flag[0] == "-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def content(folder, kind):
    """The values of a stored folder's tables, as a hash of each column."""
    tables = [read_part(part) for part in read_manifest(folder, kind).all_parts]
    return {name: digest_of(repr([table[name].to_pylist() for table in tables])) for name in tables[0].column_names}


def answers(model):
    """The probability of each position's first legal moves, and its value."""
    found = model.predict(FENS)
    return [number for one in found for number in (*map(one.moves.get, sorted(one.moves)[:4]), one.value or 0)]


def stand_in(sections):
    """A model whose weights follow from their names and shapes, so that none need be stored."""
    family, config = build_family(sections["model"])
    network = family(config, build_encoding(sections["encoding"]))
    for name, weight in network.stored.state_dict().items():
        generator = np.random.RandomState(zlib.crc32(name.encode()))  # whose stream NumPy never changes
        weight.copy_(torch.from_numpy(generator.normal(0, 0.2, tuple(weight.shape))))
    return Model(network)


def job_of(params, tokens, work):
    config = build(TrainConfig, "train", params["train"])
    return TrainingJob(
        *build_family(params["model"]), build_encoding(params["encoding"]), config, tokens, work / "out", work
    )


def _games():
    for seed in range(8):
        game = chess.pgn.Game.from_board(random_game(seed, 12))
        game.headers.update(White="Zoë", WhiteElo="1500", Date=f"2024.01.0{seed + 1}", TimeControl="60+0", Result="1-0")
        game.next().set_clock(59.5)
        game.next().comments.append("[%eval 0.25]")
        yield f"{game}\n\n"


def record(out, work):
    project = Project(ROOT)
    params = compose(project, _SETTINGS.split())
    write_params(Project(out), params)
    (work / "games.pgn").write_text("".join(_games()), "utf-8")
    ingest(input_files(["games.pgn"], work, work), out / "games", IngestConfig(), SERIAL, work)
    positions, _ = sampled(work, read_manifest(out / "games", "games"), **SAMPLE)
    labels = StockfishTeacher(depth=1, multipv=3, held_out_depth=1, held_out_multipv=3)
    dataset = sharded(work, annotated(work, positions, labels)[0])
    tokens = tokenized(work, dataset)
    job = job_of(params, tokens, work / "training")
    history = train(job, 1).history
    checkpoint, store = min((job.work / "checkpoints").glob("step-*")), next(work.glob("labels/*/_store.json")).parent
    folders = {"dataset": dataset.folder, "tokens": tokens.folder, "model": job.out}
    for name, folder in (
        folders | {f"checkpoints/{checkpoint.name}": checkpoint, f"labels/{store.name}": store}
    ).items():
        shutil.copytree(folder, out / name)

    families = [compose(project, [f"model={name}", "model.size=tiny"]) for name in _FAMILIES]
    families = [{section: one[section] for section in ("model", "encoding")} for one in families]
    expected = {
        "games": content(out / "games", "games"),
        "dataset": content(out / "dataset", "dataset"),
        "losses": [one["train/loss"] for one in history],
        "answers": answers(Model.from_pretrained(job.out)),
        "families": [{**one, "answers": answers(stand_in(one))} for one in families],
    }
    write_json(out / "expected.json", expected)
    for name, lines in (("names", _names()), ("flags", flags())):
        (out / f"{name}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).absolute(), Path(scratch))

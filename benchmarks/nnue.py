"""The three costs of an NNUE engine, on one core: labelling, training and search. Each stands beside a baseline.

`make bench` includes this table, and `python -m benchmarks.nnue DATA` measures it alone.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated
from unittest import mock

import torch
import typer
from torch import Tensor

from benchmarks import table
from benchmarks.alphabeta import search_rows
from benchmarks.clock import in_turns
from benchmarks.positions import sampled
from benchmarks.table import Row, compared
from chessmill.dataset.config import ShardConfig
from chessmill.dataset.encodings.nnue import NnueEncoding
from chessmill.dataset.shard import shard
from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.labels.annotate import annotate
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.models.losses import Averages
from chessmill.models.nnue import network
from chessmill.runtime.affinity import on_cores
from chessmill.runtime.resources import DEVICE_VARIABLE
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.loop import Trainer

MARKER = "make bench: NNUE"
_FAST_POSITIONS = 300_000  # at full size
_EXACT_POSITIONS = 30_000
_SERIAL = LocalExecutor(1)
_BATCH = 8192
_ROUNDS = 6
_STEPS_A_ROUND = {"sparse": 80, "dense": 8}


def _dense_layers(
    weights: Tensor, bias: Tensor, output_weights: Tensor, features: Tensor, counts: Tensor, buckets: Tensor
) -> Tensor:
    """The same function as the sparse layers, from a matrix of ones and zeros and an ordinary linear layer."""
    in_use = (torch.arange(features.shape[2]) < counts[:, None, None]).expand_as(features)
    inputs = torch.zeros(len(features), 2, len(weights)).scatter_add_(2, features.long(), in_use.float())
    hidden = torch.nn.functional.linear(inputs, weights.T, bias).clamp(0, 1).square().flatten(1)
    return (hidden @ output_weights.flatten(1).T).gather(1, buckets[:, None])[:, 0]


def _label(positions: Manifest, out: Path, fast: bool) -> int:
    """Run the whole `annotate` stage, from an empty label store."""
    work = Path(tempfile.mkdtemp(dir=out.parent))
    teacher = StockfishTeacher(depth=1, multipv=1, fast=fast)
    return int(annotate(positions, out, teacher, _SERIAL, work, work / "labels")["analysed"])


def training_row(tokens: Manifest, scratch: Path, scale: float) -> tuple[Row, network.Nnue]:
    """Time whole steps of the training loop with either kind of layer. Also returns the network that they trained."""
    torch.set_num_threads(1)
    steps = {name: max(1, round(count * scale)) for name, count in _STEPS_A_ROUND.items()}
    total = (_ROUNDS + 1) * sum(steps.values())
    config = TrainConfig(
        steps=total, batch_size=_BATCH, accumulation=1, optimizer="adamw", clip_norm=None, precision="fp32"
    )
    shape = network.NnueConfig("medium")
    with mock.patch.dict(os.environ, {DEVICE_VARIABLE: "cpu"}):
        trainer = Trainer(TrainingJob(network.Nnue, shape, NnueEncoding(), config, tokens, scratch / "out", scratch), 1)
    numbers = iter(range(total))

    def train(name: str) -> int:
        with mock.patch.object(network, "kernel_layers", _dense_layers if name == "dense" else network.kernel_layers):
            for _ in range(steps[name]):
                trainer.step(next(numbers), Averages())
        return steps[name] * _BATCH

    sides = {name: partial(train, name) for name in steps}
    in_turns(sides, 1)  # compiles the kernels
    sparse, dense = in_turns(sides, _ROUNDS).values()
    work = f"NNUE training, {shape.hidden} units, samples a CPU-second"
    return compared(work, 1 / sparse.total, "A dense torch layer", 1 / dense.total, 4), trainer.network


def _rows(many: Manifest, few: Manifest, scratch: Path, scale: float) -> Iterator[Row]:
    """Label `many` positions fast and `few` exactly, train on the many, and search with the result."""
    sides = {
        "fast": partial(_label, many, scratch / "fast", True),
        "exact": partial(_label, few, scratch / "exact", False),
    }
    fast, exact = in_turns(sides, 1).values()
    yield compared("NNUE labels at depth 1, positions a CPU-second", 1 / fast.total, "Exact labels", 1 / exact.total, 6)
    shard(read_manifest(scratch / "fast", "positions"), scratch / "dataset", ShardConfig(), _SERIAL, scratch / "shard")
    dataset = read_manifest(scratch / "dataset", "dataset")
    tokenize(dataset, scratch / "tokens", NnueEncoding(), _SERIAL, scratch / "tokenize")
    row, trained = training_row(read_manifest(scratch / "tokens", "tokens"), scratch, scale)
    yield row
    yield from search_rows(trained.quantised(), scale)


def markdown(games: Manifest, scratch: Path, scale: float) -> str:
    """Measure the table on positions from these games."""
    scratch.mkdir(exist_ok=True)
    many = sampled(games, int(_FAST_POSITIONS * scale), scratch / "many")
    few = sampled(games, int(_EXACT_POSITIONS * scale), scratch / "few")
    with on_cores(1):
        rows = table.told(_rows(many, few, scratch, scale))
    return f"Measured on {table.hardware()}. Each row uses one core.\n\n{table.markdown(rows)}"


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="A project's data folder, after a run.")],
    write: Annotated[Path | None, typer.Option(exists=True, help="A page whose table is to be replaced.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="A factor for the amount of work.")] = 1,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = markdown(read_manifest(data / "filtered", "games"), Path(folder), scale)
    print(text)
    if write:
        table.write_into(write, text, MARKER)


if __name__ == "__main__":
    typer.run(main)

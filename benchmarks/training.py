"""The training loop on one core, beside the same steps on batches that are already in memory."""

import contextlib
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.models.losses import Averages
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.runtime.resources import DEVICE_VARIABLE
from chessmill.storage.manifest import Manifest
from chessmill.training.config import TrainConfig
from chessmill.training.feed import Feed
from chessmill.training.job import Record, TrainingJob
from chessmill.training.loop import Trainer

_STEPS_A_TURN = 4


class _Over(Exception):
    pass


def endless(**settings: object) -> TrainConfig:
    """Settings for steps and their logging alone, with no validation or checkpoint."""
    steps = 1_000_000
    config = TrainConfig(steps=steps, warmup=100 / steps, validate_every=steps, checkpoint_seconds=math.inf)
    return replace(config, **settings)


def run_while(trainer: Trainer, goes_on: Callable[[int, Averages], bool]) -> None:
    """Call `trainer.run()`, and stop it before the first step for which `goes_on` returns False."""
    take_step = trainer.step

    def step(number: int, averages: Averages) -> None:
        if not goes_on(number, averages):
            raise _Over
        take_step(number, averages)

    with mock.patch.object(trainer, "step", step), contextlib.suppress(_Over):
        trainer.run()


def _logger(scratch: Path) -> Callable[[Record], None]:
    from chessmill.stages.train import live_logger

    folder = scratch.absolute() / "live"
    with contextlib.chdir(scratch):  # DVCLive would open the current repository
        return live_logger(folder)


def measure(tokens: Manifest, scratch: Path, seconds: float = 30) -> dict[str, float]:
    """Samples per second of the real loop, which also reads, augments, collates and logs, and of a baseline.

    Every few steps the loop pauses, and a second trainer takes the same steps on batches that were built untimed.
    """
    torch.set_num_threads(1)
    scratch.mkdir(parents=True, exist_ok=True)
    config = endless()
    job = TrainingJob(Squareformer, SquareformerConfig(), BoardEncoding(), config, tokens, scratch / "out", scratch)
    with mock.patch.dict(os.environ, {DEVICE_VARIABLE: "cpu"}):
        ours, twin = Trainer(replace(job, make_logger=lambda: _logger(scratch)), 1), Trainer(job, 1)
    turns: dict[str, list[float]] = {"chessmill": [], "baseline": []}
    resumed, twins_averages = 0.0, Averages()

    def take_turns(step: int, _: Averages) -> bool:
        nonlocal resumed
        if step and step % _STEPS_A_TURN == 0:
            turns["chessmill"].append(time.perf_counter() - resumed)
            ready = {number: twin.make_batches(number) for number in range(step - _STEPS_A_TURN, step)}
            twin.feed = Feed(ready.__getitem__, twin.accelerator.device)
            started = time.perf_counter()
            for number in ready:
                twin.step(number, twins_averages)
            turns["baseline"].append(time.perf_counter() - started)
            if sum(sum(times[1:]) for times in turns.values()) > seconds:  # the first turn warms up
                return False
            resumed = time.perf_counter()
        return True

    run_while(ours, take_turns)
    if not all(map(torch.equal, ours.network.parameters(), twin.network.parameters())):
        raise AssertionError("the two did not take the same steps")
    samples = _STEPS_A_TURN * config.batch_size
    return {name: samples * len(times[1:]) / sum(times[1:]) for name, times in turns.items()}

"""The start of a `cpu_hour` run on two cores beside the release: its speed, its learning curve, and a busy machine."""

import json
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from benchmarks.release import NAME, SCRIPTS, run_script
from benchmarks.table import Row, compared
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.runtime.affinity import on_cores
from chessmill.training.devices import choose_precision

_CORES = 2
_STEPS = 240
_RECORDS = 12
_WARMUP = 0.002  # 22 steps, so that most of the steps are at the full learning rate
_BUSY_SECONDS = 10
_MOST_SECONDS = 90
_LEAST_SPEEDUP = 2
_LEAST_BUSY_SHARE = 0.3
_PEAK_SIDE = 1024

Records = list[dict[str, Any]]


def _rate(records: Records) -> float:
    """Samples per second by the wall clock. Start-up and compiling come before the first record."""
    return (records[-1]["samples"] - records[0]["samples"]) / (records[-1]["clock"] - records[0]["clock"])


def _gap(ours: Records, theirs: Records) -> float:
    """The mean distance between two curves of the training loss."""
    pairs = zip(ours, theirs, strict=False)  # a slow run is cut short
    return statistics.mean(abs(one["train/loss"] - other["train/loss"]) for one, other in pairs)


def _peak() -> float:
    """The FLOP/s of one core's fastest large matrix product, in the precision that training chooses."""
    torch.set_num_threads(1)
    dtype = torch.bfloat16 if choose_precision("auto", "cpu") == "bf16" else torch.float32
    matrix = torch.randn(_PEAK_SIDE, _PEAK_SIDE, dtype=dtype)
    times = []
    for _ in range(30):
        started = time.thread_time()
        torch.mm(matrix, matrix)
        times.append(time.thread_time() - started)
    return 2 * _PEAK_SIDE**3 / min(times)


@contextmanager
def _busy_processes() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(_CORES):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def rows(tokens: Path, release: Path, scratch: Path, scale: float) -> list[Row]:
    interval = max(1, round(_STEPS * scale / _RECORDS))

    def run(code: Path | None, seed: int = 0, log_every: int = interval, seconds: float = _MOST_SECONDS) -> Records:
        train = {"seed": seed, "log_every": log_every, "warmup": _WARMUP}
        settings = {"steps": interval * _RECORDS, "seconds": seconds, "train": train}
        arguments = (tokens, scratch / uuid.uuid4().hex, json.dumps(settings))
        return run_script(SCRIPTS / "train.py", *arguments, release=code, env={"CHESSMILL_DEVICE": "cpu"})

    with on_cores(_CORES):
        ours, theirs, other_seed = run(None), run(release), run(None, seed=1)
        with _busy_processes():
            busy = _rate(run(None, seconds=_BUSY_SECONDS * scale))
            its_busy = _rate(run(release, log_every=1, seconds=_BUSY_SECONDS * scale))  # one step can take seconds
    rate = statistics.mean([_rate(ours), _rate(other_seed)])
    its_rate = _rate(theirs)
    gigaflops = Squareformer.cost(SquareformerConfig("medium")) / 1e9
    peak = _CORES * _peak() / 1e9
    gap, noise = _gap(ours, theirs), _gap(ours, other_seed)
    return [
        compared("Training `medium` on two cores, samples a second", rate, NAME, its_rate, _LEAST_SPEEDUP),
        Row(
            "The same in GFLOP/s",
            *(rate * gigaflops, f"{rate * gigaflops / peak:.0%}", "", None, "The cores' matrix-product peak", peak),
        ),
        Row(
            "Mean gap between its loss curve and the release's",
            *(gap, f"{gap / noise:.2g}x", "at most 1x", gap <= noise, "The gap between two seeds", noise),
        ),
        Row(
            "Training beside two busy processes, samples a second",
            busy,
            f"{busy / rate:.0%} of idle; the release keeps {its_busy / its_rate:.0%}",
            *(f"{_LEAST_BUSY_SHARE:.0%}", busy >= _LEAST_BUSY_SHARE * rate, NAME, its_busy),
        ),
    ]

"""Times labelling through Ray beside labelling here, and what a task costs the process that hands it out.

`python -m benchmarks.ray_labels DATA` takes the `data` folder of a run on 20,000 games or more.
"""

import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from benchmarks.positions import sampled
from benchmarks.table import hardware
from chessmill.executors.base import Executor
from chessmill.executors.local import LocalExecutor
from chessmill.executors.ray.backend import RayBackend
from chessmill.executors.ray.config import RayConfig
from chessmill.fingerprints.dependencies import Locations
from chessmill.labels.annotate import annotate
from chessmill.labels.config import TYPICAL_LEGAL_MOVES
from chessmill.labels.label import Label
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.storage.manifest import Manifest, read_manifest

_TASKS_TIMED = 200  # enough that the start of the workers, during which the driver polls, counts for little


@dataclass
class InstantTeacher(StockfishTeacher):
    """Makes up labels of the usual size, in tasks of the size that Stockfish gets on a large run."""

    def task_size(self, positions: int, held_out: bool, workers: int) -> int:
        return super().task_size(10**9, held_out, workers)

    def analyse(self, positions: Sequence[str], held_out: bool, locations: Locations) -> Iterator[Label]:
        draw = random.Random(positions[0]).choices
        for position in positions:
            yield Label(position, 2, *(draw(range(limit), k=TYPICAL_LEGAL_MOVES) for limit in (4096, 1000)))


def _rate(positions: Manifest, teacher: StockfishTeacher, executor: Executor, work: Path) -> float:
    """Positions a second by the wall clock, from an empty store, with the start and the end of the workers."""
    work.mkdir()
    started = time.perf_counter()
    with executor:
        analysed: int = annotate(positions, work / "out", teacher, executor, work, work / "labels")["analysed"]
    return analysed / (time.perf_counter() - started)


def _on_ray(scratch: Path) -> Executor:
    return RayBackend(RayConfig()).executor(scratch, dict)  # `dict` is a check that every node passes


def _seconds_per_task(positions: Manifest, scratch: Path) -> float:
    from benchmarks.ray_labels import InstantTeacher  # under the name by which the workers can import it

    executor: Any = _on_ray(scratch)
    usual = executor.map_portable
    spent = []

    def timed(tasks: Sequence[Any], label: str) -> None:
        started = time.process_time()
        usual(tasks, label)
        spent.append((time.process_time() - started) / len(tasks))

    executor.map_portable = timed
    _rate(positions, InstantTeacher(), executor, scratch / "instant")
    return spent[0]


def main(data: Path, positions: int = 200_000) -> None:
    games = read_manifest(data / "filtered", "games")
    task_size = InstantTeacher().task_size(0, False, 1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cost = _seconds_per_task(sampled(games, _TASKS_TIMED * task_size, scratch / "many", "position"), scratch)
        rows = sampled(games, positions, scratch / "some", "position")
        local = _rate(rows, StockfishTeacher(), LocalExecutor(), scratch / "local")
        on_ray = _rate(rows, StockfishTeacher(), _on_ray(scratch), scratch / "ray")
    task_seconds = task_size * LocalExecutor().workers / local
    print(f"Measured on {hardware()}.")
    print(f"{positions:,} positions: {local:,.0f} a second here, and {on_ray:,.0f} through Ray ({on_ray / local:.0%})")
    print(f"A task of {task_size:,} positions takes a worker {task_seconds:.1f} s, and the driver {cost * 1e3:.1f} ms")
    print(f"So one core of the driver can feed about {task_seconds / cost:,.0f} workers")


if __name__ == "__main__":
    typer.run(main)

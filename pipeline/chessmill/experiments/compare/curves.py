"""The comparison page's learning curves: reading DVCLive's logs from Git, and scaling them to charts."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from matplotlib.ticker import EngFormatter, MaxNLocator

from chessmill.project.folder import Project
from chessmill.project.params import flatten
from chessmill.tracking.runs import Run, read_files

Log: TypeAlias = dict[str, dict[int, float]]  # each logged name's values by step

_AXES = {"samples": "training samples", "seconds": "training time in seconds"}
_MOST_POINTS = 150  # a curve is averaged down to this many, to keep the page small


@dataclass(frozen=True)
class Line:
    run: str
    row: int  # the run's row in the table, which decides the colour
    points: list[tuple[float, float]]  # as shares of the two axes, from 0 to 1


@dataclass(frozen=True)
class Chart:
    x_title: str
    x_ticks: dict[float, str]  # labels by their place on the axis, from 0 to 1
    y_ticks: dict[float, str]
    lines: list[Line]
    diagonal: bool = False  # whether to draw the line y = x


def _values(table: bytes | None) -> Iterator[tuple[int, float]]:
    for line in (table or b"").splitlines()[1:]:
        with suppress(ValueError):
            *_, step, value = line.split(b"\t")
            if math.isfinite(float(value)):
                yield int(step), float(value)


def read_logs(project: Project, runs: Sequence[Run]) -> list[Log]:
    """What each run logged during training. A log is empty if the run was recorded without `data/live`."""
    names: list[list[str]] = []
    for summary in read_files(project, [(run.commit, "data/live/metrics.json") for run in runs]):
        names.append([])
        with suppress(ValueError, AttributeError):
            names[-1] = [key.replace(".", "/") for key, _ in flatten(json.loads(summary or "")) if key.isprintable()]
    paths = [
        (run.commit, f"data/live/plots/metrics/{name}.tsv")
        for run, some in zip(runs, names, strict=True)
        for name in some
    ]
    tables = iter(read_files(project, paths))
    return [{name: dict(_values(next(tables))) for name in some} for some in names]


def _curve(log: Log, name: str, axis: str) -> list[tuple[float, float]]:
    along = log.get(axis, {})
    points = [(along[step], value) for step, value in sorted(log.get(name, {}).items()) if step in along]
    size = max(1, math.ceil(len(points) / _MOST_POINTS))
    bins = [points[start : start + size] for start in range(0, len(points), size)]
    return [(sum(x for x, _ in some) / len(some), sum(y for _, y in some) / len(some)) for some in bins]


def round_ticks(low: float, high: float) -> list[float]:
    """A few round numbers, from `low` or less to `high` or more."""
    if math.isclose(low, high, abs_tol=1e-9):
        low, high = low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20
    return [round(float(tick), 12) + 0.0 for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)]


def _chart(name: str, axis: str, logs: Sequence[tuple[str, int, Log]]) -> Chart | None:
    curves = [(run, row, curve) for run, row, log in logs if (curve := _curve(log, name, axis))]
    if not curves:
        return None
    xs, ys = zip(*(point for *_, curve in curves for point in curve), strict=True)
    x_ticks, y_ticks = round_ticks(0, max(xs)), round_ticks(min(ys), max(ys))

    def place(value: float, ticks: list[float]) -> float:
        return (value - ticks[0]) / (ticks[-1] - ticks[0])

    return Chart(
        _AXES[axis],
        {place(x, x_ticks): EngFormatter(sep="")(x) if x >= 1000 else f"{x:g}" for x in x_ticks},
        {place(y, y_ticks): f"{y * 100:g}%" if name.endswith("accuracy") else f"{y:g}" for y in y_ticks},
        [Line(run, row, [(place(x, x_ticks), place(y, y_ticks)) for x, y in curve]) for run, row, curve in curves],
    )


def charts(logs: Sequence[tuple[str, int, Log]]) -> dict[str, list[Chart]]:
    """Two charts for each logged measure, against samples and against time, from (run name, table row, log) triples.

    Validation measures come first, and measures that were logged only once come last.
    """
    names = {name: None for *_, log in logs for name in log if name not in _AXES}
    lone = {name for name in names if all(len(log.get(name, {})) <= 1 for *_, log in logs)}
    ordered = sorted(names, key=lambda name: (name in lone, not name.startswith("validation/"), "/" not in name))
    found = {name: [chart for axis in _AXES if (chart := _chart(name, axis, logs))] for name in ordered}
    return {name: some for name, some in found.items() if some}

"""A comparison's learning curves: reading DVCLive's logs from Git, and scaling them to charts."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from chessmill.charts.lines import Axis, Chart, Line, Points, abbreviated, line_chart, percent, plain
from chessmill.experiments.compare.comparison import Comparison
from chessmill.project.folder import Project
from chessmill.project.params import flatten
from chessmill.tracking.runs import Run, read_files

Log: TypeAlias = dict[str, dict[int, float]]  # each logged name's values by step

_AXES = {"samples": "training samples", "seconds": "training time in seconds"}
_MOST_POINTS = 150  # a curve is averaged down to this many, to keep the page small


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


def _curve(log: Log, name: str, axis: str) -> Points:
    along = log.get(axis, {})
    points = [(along[step], value) for step, value in sorted(log.get(name, {}).items()) if step in along]
    size = max(1, math.ceil(len(points) / _MOST_POINTS))
    bins = [points[start : start + size] for start in range(0, len(points), size)]
    return [(sum(x for x, _ in some) / len(some), sum(y for _, y in some) / len(some)) for some in bins]


def _chart(name: str, axis: str, logs: Sequence[tuple[str, int, Log]]) -> Chart | None:
    lines = [Line(run, row, curve) for run, row, log in logs if (curve := _curve(log, name, axis))]
    if not lines:
        return None
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    y_axis = Axis.over(ys, name, percent if name.endswith("accuracy") and max(ys) <= 1 else plain)
    return line_chart(Axis.over([0, *xs], _AXES[axis], abbreviated), y_axis, lines)


def charts(logs: Sequence[tuple[str, int, Log]]) -> dict[str, list[Chart]]:
    """Two charts for each logged measure, against samples and against time, from (run name, table row, log) triples.

    Validation measures come first, and measures that were logged only once come last.
    """
    names = {name: None for *_, log in logs for name in log if name not in _AXES}
    lone = {name for name in names if all(len(log.get(name, {})) <= 1 for *_, log in logs)}
    ordered = sorted(names, key=lambda name: (name in lone, not name.startswith("validation/"), "/" not in name))
    found = {name: [chart for axis in _AXES if (chart := _chart(name, axis, logs))] for name in ordered}
    return {name: some for name, some in found.items() if some}


def learning_curves(project: Project, comparison: Comparison) -> dict[str, list[Chart]]:
    """The `charts` of all the runs that count in a comparison."""
    groups = [row.group for row in comparison.rows]
    counted = [(index, run) for index, group in enumerate(groups) if not group.is_outside for run in group.runs]
    logs = read_logs(project, [run for _, run in counted])
    return charts([(run.name, index, log) for (index, run), log in zip(counted, logs, strict=True)])

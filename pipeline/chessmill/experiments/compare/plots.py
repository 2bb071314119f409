"""Saving a comparison's plots as PDF or SVG files, each the width of one column of a paper."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from chessmill.charts.figures import COLOURS, QUIET, render
from chessmill.charts.lines import Axis, Chart
from chessmill.experiments.compare.by_setting import metric_axis, setting_charts
from chessmill.experiments.compare.comparison import Comparison
from chessmill.experiments.compare.curves import learning_curves
from chessmill.experiments.compare.statistics import Estimate
from chessmill.experiments.compare.strength import strength_charts
from chessmill.experiments.compare.table import row_labels
from chessmill.project.folder import Project
from chessmill.runtime.pages import as_text
from chessmill.storage.files import by_rename

# Sizes in inches. A figure grows with the number and the length of its labels.
_WIDTH = 3.5
_CHART_HEIGHT = 2.4
_LINE_HEIGHT = 0.19
_LETTER_WIDTH = 0.07


def ranking_estimates(comparison: Comparison) -> tuple[list[Estimate | None], Axis]:
    """Each row's estimate of the ranking metric, and an axis that holds them all."""
    metric = comparison.metric
    estimates = [row.group.estimate(metric) if metric else None for row in comparison.rows]
    ends = [value for one in estimates if one for value in (*one.values, *(one.interval() or ()))]
    if metric is None:
        return estimates, Axis.over(ends)
    return estimates, metric_axis(metric, ends, as_text(metric.title))


def _colour(row: int) -> str:
    return COLOURS[row % len(COLOURS)]


def _ranking(comparison: Comparison, labels: Sequence[str]) -> Figure:
    estimates, axis = ranking_estimates(comparison)
    if metric := comparison.metric:  # as in the table, a letter marks the data that a score was measured on
        letters = [comparison.letter(row.group, metric) for row in comparison.rows]
        labels = [f"{label} {letter or ''}".strip() for label, letter in zip(labels, letters, strict=True)]
    labels = [label.replace(" (", "\n(", 1) for label in labels]
    longest = max(len(line) for label in labels for line in label.splitlines())
    figure = Figure((max(_WIDTH, 2.3 + _LETTER_WIDTH * longest), 0.7 + 2 * _LINE_HEIGHT * len(labels)))
    axes = figure.subplots()
    for row, estimate in enumerate(estimates):
        if estimate:
            ends = [axis.place(end) for end in estimate.interval() or ()]
            seeds = [axis.place(value) for value in estimate.values]
            for places, marks in ((ends, "-"), (seeds, "|"), ([axis.place(estimate.mean)], "o")):
                axes.plot(places, [row] * len(places), marks, color=_colour(row), clip_on=False)
    axes.set(xlabel=axis.title, xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
    axes.set_xticks(list(axis.labels), list(axis.labels.values()), fontsize=7)
    axes.set_yticks(range(len(labels)), labels)
    axes.grid(axis="x")
    return figure


def _lines(chart: Chart, labels: Sequence[str]) -> Figure:
    rows = {line.row: labels[line.row] for line in chart.lines}
    longest = max(map(len, rows.values()))
    figure = Figure((max(_WIDTH, 0.6 + _LETTER_WIDTH * longest), _CHART_HEIGHT + _LINE_HEIGHT * len(rows)))
    axes = figure.subplots()
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], ":", color=QUIET, linewidth=1)
    handles = {}
    for line in chart.lines:
        style = "o" if len(line.points) == 1 else "--" if line.row // len(COLOURS) % 2 else "-"
        xs, ys = zip(*line.points, strict=True)
        [handles[line.row]] = axes.plot(xs, ys, style, color=_colour(line.row), linewidth=1.1, clip_on=False)
    axes.set(xlabel=chart.x_title, ylabel=as_text(chart.y_title), xlim=(0, 1), ylim=(0, 1))
    axes.set_xticks(list(chart.x_ticks), list(chart.x_ticks.values()))
    axes.set_yticks(list(chart.y_ticks), list(chart.y_ticks.values()))
    axes.grid(axis="y")
    figure.legend(list(handles.values()), list(rows.values()), loc="outside lower center", fontsize=8)
    return figure


def save_plots(project: Project, comparison: Comparison, folder: Path, file_format: str = "pdf") -> list[Path]:
    """Save the ranking with its intervals, and every chart of the comparison page.

    Args:
        project: The project that recorded the runs.
        comparison: What to plot.
        folder: Where the files go. Those of the same names are replaced, and others are left alone.
        file_format: `pdf` or `svg`.

    Returns:
        The files, with names such as `ranking.pdf` and `validation-loss-by-training-samples.pdf`.
    """
    labels = row_labels(comparison)
    curves = [chart for pair in learning_curves(project, comparison).values() for chart in pair]
    drawings = {"ranking": functools.partial(_ranking, comparison, labels)} if comparison.metric else {}
    for chart in (
        *curves,
        *setting_charts(comparison),
        *strength_charts([row.group for row in comparison.rows]).values(),
    ):
        name = "-".join(re.findall(r"\w+", f"{chart.y_title} by {chart.x_title}".lower()))
        drawings[name] = functools.partial(_lines, chart, labels)
    files = [folder / f"{name}.{file_format}" for name in drawings]
    for file, draw in zip(files, drawings.values(), strict=True):
        with by_rename(file) as partial:
            partial.write_bytes(render(draw, file_format))
    return files

"""Charts of the ranking metric against each setting that the runs vary, as after a search or a sweep."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from chessmill.charts.lines import Axis, Chart, Line, percent, plain
from chessmill.experiments.compare.comparison import Comparison
from chessmill.experiments.compare.metrics import Metric

_FEWEST_ROWS = 3
_MOST_CHARTS = 8  # runs that differ in more settings than this are not one study
_LOG_RATIO = 10  # positive values that span this factor get a log scale
_MOST_LOG_TICKS = 7
_LABEL_LENGTH = 14

_Scale = tuple[dict[float, str], Callable[[Any], float]]  # the labels by their place, and the place of a value


def _log_scale(values: Sequence[float]) -> _Scale:
    """From one power of ten to another, with the threes in between if there is room."""
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    ticks = [factor * 10.0**power for power in range(low, high + 1) for factor in (1, 3)][:-1]
    if len(ticks) > _MOST_LOG_TICKS:
        ticks = ticks[:: 2 * math.ceil((high - low + 1) / _MOST_LOG_TICKS)]

    def place(value: float) -> float:
        return (math.log10(value) - low) / (high - low)

    return {place(tick): plain(tick) for tick in ticks}, place


def _choice_scale(values: Sequence[Any]) -> _Scale:
    names = sorted(set(map(str, values)))
    places = {name: (index + 0.5) / len(names) for index, name in enumerate(names)}
    labels = {
        place: name if len(name) <= _LABEL_LENGTH else f"…{name[-_LABEL_LENGTH:]}" for name, place in places.items()
    }
    return labels, lambda value: places[str(value)]


def _scale(key: str, values: Sequence[Any]) -> tuple[str, _Scale]:
    """Return the title and the scale of a setting's axis."""
    if not all(type(value) in (int, float) for value in values):
        return key, _choice_scale(values)
    if min(values) > 0 and max(values) >= _LOG_RATIO * min(values):
        return f"{key} (log scale)", _log_scale(values)
    axis = Axis.over(values)
    return key, (axis.labels, axis.place)


def metric_axis(metric: Metric, values: Iterable[float], title: str) -> Axis:
    """An axis that spans these values, and is labelled in percent if the metric is."""
    return Axis.over(values, title, percent if metric.style.endswith("%") else plain)


def setting_charts(comparison: Comparison) -> list[Chart]:
    """One chart for each setting that differs, with a dot for each run that is ranked together with the best."""
    metric = comparison.metric
    if metric is None or len(comparison.keys) > _MOST_CHARTS:
        return []
    test = comparison.rows[0].group.test(metric)
    ranked = {row: one.group for row, one in enumerate(comparison.rows) if one.group.test(metric) == test}
    charts = []
    for key in comparison.keys:
        settings = {row: group.differences[key] for row, group in ranked.items() if key in group.differences}
        if "." not in key or len(settings) < _FEWEST_ROWS or len(set(map(str, settings.values()))) < 2:
            continue
        scores = [(run, row, score) for row in settings for run in ranked[row].runs if (score := metric.read(run))]
        title, (labels, place) = _scale(key, list(settings.values()))
        y_axis = metric_axis(metric, (one.value for *_, one in scores), metric.title)
        dots = [Line(run.name, row, [(place(settings[row]), y_axis.place(one.value))]) for run, row, one in scores]
        charts.append(Chart(title, labels, y_axis.labels, dots, y_title=y_axis.title))
    return [chart for chart in charts if chart.lines]

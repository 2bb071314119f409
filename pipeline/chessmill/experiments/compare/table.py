"""A comparison as columns of plain-text cells, with a legend. Each output format escapes them in its own way."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chessmill.experiments.compare.comparison import Comparison, Row
from chessmill.experiments.compare.groups import Group
from chessmill.experiments.compare.metrics import Metric
from chessmill.runtime.pages import as_text


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | str | None  # the value that the page sorts by; None goes last
    interval: str = ""
    letter: str | None = None  # marks its test data, if that differs between rows

    def __str__(self) -> str:
        return " ".join(part for part in (self.text, self.interval, self.letter) if part)


@dataclass(frozen=True)
class Column:
    title: str
    kind: str  # name, setting, count, score or verdict
    cells: list[Cell]

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("count", "score")


_EMPTY = Cell("", None)
_LEADING_SETTINGS = 4  # with more differing settings than this, they go after the scores


def _setting_column(key: str, groups: list[Group]) -> Column:
    values = [group.differences.get(key, _EMPTY) for group in groups]
    if key.endswith("._target_"):  # show only the class name, unless two classes share it
        short = {value: value.rpartition(".")[2] for value in values if isinstance(value, str)}
        if len(set(short.values())) == len(short):
            key, values = key.removesuffix("._target_"), [short.get(value, value) for value in values]
    cells = [
        value if value is _EMPTY else Cell(as_text(value), value if type(value) in (int, float) else as_text(value))
        for value in values
    ]
    return Column(as_text(key), "setting", cells)


def _score(comparison: Comparison, group: Group, metric: Metric) -> Cell:
    if (estimate := group.estimate(metric)) is None:
        return _EMPTY
    interval = ""
    if ends := estimate.interval():
        interval = ", ".join(metric.format(end).removesuffix("%") for end in ends)
        interval = f"[{interval}]" if estimate.basis == "seeds" else f"({interval})"
    return Cell(metric.format(estimate.mean), estimate.mean, interval, comparison.letter(group, metric))


def _verdict(row: Row, metric: Metric) -> Cell:
    verdict = row.verdict
    if verdict.difference is None:
        return Cell(verdict.outcome, 0.0 if verdict.outcome in ("best", "baseline") else None)
    caveat = "?" if verdict.one_seed and verdict.outcome in ("better", "worse") else ""
    gap = metric.format(verdict.difference, signed=True).removesuffix("%")
    return Cell(f"{gap} {verdict.outcome}{caveat}", verdict.difference)


def training_mean(group: Group, key: str) -> float | None:
    """The mean over a group's seeds of a figure in the `train` report, or None for an outside player."""
    return None if group.is_outside else statistics.fmean(run.reports["train"][key] for run in group.runs)


def columns(comparison: Comparison) -> list[Column]:
    """The table's columns. The ranking metric and its verdict come first among the scores."""
    groups = [row.group for row in comparison.rows]
    ranking = comparison.metric

    def count(title: str, number: Callable[[Group], float | None]) -> Column:
        numbers = map(number, groups)
        return Column(title, "count", [_EMPTY if one is None else Cell(f"{one:,.0f}", one) for one in numbers])

    found = [Column("Runs", "name", [Cell(as_text(group.name), as_text(group.name)) for group in groups])]
    settings = [_setting_column(key, groups) for key in comparison.keys]
    before, after = (settings, []) if len(settings) <= _LEADING_SETTINGS else ([], settings)
    found += before
    found.append(count("Seeds", lambda group: len(group.seeds) or None))
    for metric in sorted(comparison.metrics, key=lambda metric: metric is not ranking):
        found.append(Column(metric.title, "score", [_score(comparison, group, metric) for group in groups]))
        if metric is ranking:
            found.append(Column("Verdict", "verdict", [_verdict(row, metric) for row in comparison.rows]))
    found.append(count("Weights", lambda group: training_mean(group, "parameters")))
    found.append(count("Train s", lambda group: training_mean(group, "seconds")))
    if all("cpu_seconds" in run.reports["train"] for run in comparison.runs):
        found.append(count("CPU s", lambda group: training_mean(group, "cpu_seconds")))
    return found + after


def legend(comparison: Comparison) -> Iterator[str]:
    """The sentences that explain this table's notation."""
    if comparison.evaluation:
        yield (
            f"The scores are from `chessmill evaluate` on the test set {as_text(comparison.evaluation)};"
            " --evaluation none shows the runs' own."
        )
    if any(metric.is_rating for metric in comparison.metrics):
        yield "Rating is in Elo, from games against the ladder; 0 is Stockfish at one node."
    estimates = [row.group.estimate(metric) for row in comparison.rows for metric in comparison.metrics]
    bases = {estimate.basis for estimate in estimates if estimate}
    if "seeds" in bases:
        yield "[a, b] is the 95% interval of the mean over seeds, on this test data."
    if "sampling" in bases:
        yield "(a, b) is the 95% interval of the test's sampling error alone: there is one seed, or the seeds tie."
    judged = [row.verdict for row in comparison.rows if row.verdict.difference is not None]
    if judged and comparison.metric:
        has_baseline = any(row.verdict.outcome == "baseline" for row in comparison.rows)
        reference = "the baseline" if has_baseline else "the best on the same test data"
        yield f"The verdict compares {comparison.metric.title} with {reference}, allowing for multiple comparisons."
    if any(verdict.paired for verdict in judged):
        yield "Differences are paired, item by item, so overlapping intervals can still differ."
    if any(verdict.one_seed and verdict.outcome in ("better", "worse") for verdict in judged):
        yield "? marks a verdict that rests on one seed; run more with train.seed=1, 2, ... to confirm it."

"""A comparison as columns of plain-text cells, with a legend. Each output format escapes them in its own way."""

import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from chessmill.experiments.compare.comparison import ALL_COLUMNS, COSTS, Comparison, Row
from chessmill.experiments.compare.groups import Group
from chessmill.experiments.compare.metrics import Metric
from chessmill.experiments.compare.reported import VALIDATION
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
    name: str = ""  # what `--columns` calls it
    meaning: str = ""  # a definition for the reader
    highest_first: bool = False  # whether sorting with the best first puts the highest value first

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("count", "score")


_EMPTY = Cell("", None)
LEADING_SETTINGS = 4  # with more differing settings than this, they go after the scores
_LABEL_LETTERS = 60  # a row's label leaves its settings out if they take more
_COST_TERMS = {
    "parameters": ("Weights", "The number of the network's parameters."),
    "seconds": ("Train s", "The seconds that training took on the clock."),
    "cpu_seconds": ("CPU s", "The seconds of CPU time that the training steps took."),
}
_RUNS = "A row is one configuration. Runs that differ only in their seed share it: a +2 means that run and two more."
_SEEDS = "How many times the configuration was trained, each time from another random seed."


def _setting_column(key: str, groups: list[Group]) -> Column:
    values = [group.settings.get(key, _EMPTY) for group in groups]
    title = key
    if key.endswith("._target_"):  # show only the class name, unless two classes share it
        short = {value: value.rpartition(".")[2] for value in values if isinstance(value, str)}
        if len(set(short.values())) == len(short):
            title = key.removesuffix("._target_")
            values = [short.get(value, value) for value in values]
    cells = [
        value if value is _EMPTY else Cell(as_text(value), value if type(value) in (int, float) else as_text(value))
        for value in values
    ]
    return Column(as_text(title), "setting", cells, key)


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
    """The mean over a group's seeds of a figure in the `train` report, or None if a run lacks it."""
    reports = [run.reports.get("train", {}) for run in group.runs]
    return statistics.fmean(report[key] for report in reports) if all(key in report for report in reports) else None


def _score_column(comparison: Comparison, metric: Metric) -> Column:
    cells = [_score(comparison, row.group, metric) for row in comparison.rows]
    direction = "" if metric.better == "unknown" else f" {'Higher' if metric.higher_is_better else 'Lower'} is better."
    meaning = as_text(metric.meaning + direction)
    return Column(as_text(metric.title), "score", cells, metric.name, meaning, metric.higher_is_better)


def _every_column(comparison: Comparison) -> list[Column]:
    groups = [row.group for row in comparison.rows]

    def count(name: str, title: str, meaning: str, number: Callable[[Group], float | None]) -> Column:
        cells = [_EMPTY if one is None else Cell(f"{one:,.0f}", one) for one in map(number, groups)]
        return Column(title, "count", cells, name, meaning)

    names = [Cell(as_text(group.name), as_text(group.name)) for group in groups]
    found = [Column("Runs", "name", names, "runs", _RUNS)]
    settings = [_setting_column(key, groups) for key in comparison.keys]
    before, after = (settings, []) if len(settings) <= LEADING_SETTINGS else ([], settings)
    found += before
    found.append(count("seeds", "Seeds", _SEEDS, lambda group: len(group.seeds) or None))
    if ranking := comparison.metric:
        verdicts = [_verdict(row, ranking) for row in comparison.rows]
        found.append(_score_column(comparison, ranking))
        found.append(Column("Verdict", "verdict", verdicts, "verdict", highest_first=ranking.higher_is_better))
    found += [_score_column(comparison, metric) for metric in comparison.metrics if metric is not ranking]
    for key in COSTS:
        cost = count(key, *_COST_TERMS[key], functools.partial(training_mean, key=key))
        if any(cell.text for cell in cost.cells) and not (ranking and ranking.name == key):
            found.append(cost)
    return found + after


def columns(comparison: Comparison) -> list[Column]:
    """The runs' names and the columns that were asked for, or else all. The ranking metric is the first score."""
    every = {column.name: column for column in _every_column(comparison)}
    if comparison.columns in ((), (ALL_COLUMNS,)):
        return list(every.values())
    groups = [row.group for row in comparison.rows]
    return [every.get(name) or _setting_column(name, groups) for name in dict.fromkeys(["runs", *comparison.columns])]


def narrowed(comparison: Comparison, fits: Callable[[Sequence[Column]], bool]) -> list[Column]:
    """The most useful columns that together `fits` accepts, unless certain columns were asked for.

    The ranking metric and the verdict are always kept. The other scores lose their intervals, and those of the other
    split are left out, so that settings can be chosen on validation data without a look at the test scores.
    """
    table = columns(comparison)
    if comparison.columns:
        return table
    ranking = comparison.metric.name if comparison.metric else ""
    kept = {"runs", ranking, "verdict"}
    table = [
        column if column.name in kept else replace(column, cells=[replace(cell, interval="") for cell in column.cells])
        for column in table
        if column.kind != "score" or column.name.startswith(VALIDATION) == ranking.startswith(VALIDATION)
    ]
    for column in table:
        if fits([one for one in table if one.name in kept or one is column]):
            kept.add(column.name)
    return [column for column in table if column.name in kept]


def legend(comparison: Comparison, table: Sequence[Column] | None = None) -> Iterator[str]:
    """The sentences that explain the notation of a table of these columns; by default, of all."""
    table = columns(comparison) if table is None else table
    cells = [cell for column in table for cell in column.cells]
    if comparison.evaluation:
        yield (
            f"The scores are from `chessmill evaluate` on the test set {as_text(comparison.evaluation)};"
            " --evaluation none shows the runs' own."
        )
    if any(column.name == "ladder_rating" for column in table):
        yield "Rating is in Elo, from games against the ladder; 0 is Stockfish at one node."
    if any(cell.interval.startswith("[") for cell in cells):
        yield "[a, b] is the 95% interval of the mean over seeds, on this data."
    if any(cell.interval.startswith("(") for cell in cells):
        yield "(a, b) is the 95% interval of the test's sampling error alone: there is one seed, or the seeds tie."
    if any(cell.letter for cell in cells):
        yield "Within a column, scores with the same letter were measured alike, on the same data."
    judged = [row.verdict for row in comparison.rows if row.verdict.difference is not None]
    if not (judged and comparison.metric and any(column.kind == "verdict" for column in table)):
        return
    has_baseline = any(row.verdict.outcome == "baseline" for row in comparison.rows)
    reference = "the baseline" if has_baseline else "the best on the same data"
    title = as_text(comparison.metric.title)
    yield f"The verdict compares {title} with {reference}, allowing for multiple comparisons."
    scores = [score for run in comparison.runs if (score := comparison.metric.read(run))]
    if not any(verdict.paired for verdict in judged) and not any(score.items or score.margins for score in scores):
        yield f"For {title}, only the noise between seeds is known, and not that of the finite data."
    if any(verdict.paired for verdict in judged):
        yield "Differences are paired, item by item, so overlapping intervals can still differ."
    if any(verdict.one_seed and verdict.outcome in ("better", "worse") for verdict in judged):
        yield "? marks a verdict that rests on one seed; run more with train.seed=1, 2, ... to confirm it."


def row_labels(comparison: Comparison) -> list[str]:
    """Each row's name, with the settings that tell it apart if those are few."""
    groups = [row.group for row in comparison.rows]
    settings = [_setting_column(key, groups) for key in comparison.keys]
    labels = []
    for index, group in enumerate(groups):
        own = [f"{one.title}={one.cells[index]}" for one in settings if one.cells[index] is not _EMPTY]
        details = ", ".join(own)
        labels.append(as_text(group.name) + (f" ({details})" if 0 < len(details) <= _LABEL_LETTERS else ""))
    return labels

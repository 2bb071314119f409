"""Ranking groups of runs by one metric, and judging which differences are larger than noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from chessmill.errors import require, require_choice
from chessmill.experiments.compare.evaluations import OutsidePlayer
from chessmill.experiments.compare.groups import Group, group_runs
from chessmill.experiments.compare.metrics import METRICS, Metric
from chessmill.experiments.compare.reported import available_metrics, checked_better, reported_name
from chessmill.experiments.compare.statistics import noise
from chessmill.tracking.runs import Run

ALL_COLUMNS = "all"
COSTS = ("parameters", "seconds", "cpu_seconds")  # the figures of the train report that every table can show
_STANDARD_METRICS = tuple(metric.name for metric in METRICS)
_LETTERS = "only scores with the same letter compare"
_USUAL_METRICS = (*_STANDARD_METRICS, "validation_loss", "validation_accuracy")
_NAMES_SHOWN = 4


@dataclass(frozen=True)
class Verdict:
    """How a group's score compares with its reference: the baseline, or else the best group on the same test data."""

    outcome: str  # best, baseline, better, worse, within noise, noise unknown, other test data or not scored
    reference: str | None = None  # the name of the reference's first run
    difference: float | None = None
    noise: float | None = None  # the largest difference that noise explains
    one_seed: bool = False  # whether a side has one seed, so that the noise between its seeds is unknown
    paired: bool = False  # whether the two were compared item by item


@dataclass(frozen=True)
class Row:
    group: Group
    verdict: Verdict


@dataclass(frozen=True)
class Comparison:
    """The result that every output format presents."""

    rows: list[Row]  # sorted by test data, and then best first
    keys: list[str]  # the settings that differ between the rows
    metric: Metric | None  # the metric that ranks the rows; None if no run has a score
    metrics: list[Metric]  # the usual metrics that some row has, and any others that were asked for
    tests: dict[str, dict[str, str]]  # for each metric whose test data differs between rows, a letter per test data
    warnings: list[str]
    test_set: str | None = None  # the test set of `chessmill evaluate` that the scores come from, if any
    evaluation: str | None = None  # that test set in words
    columns: tuple[str, ...] = ()  # the names of the columns that were asked for; by default, each format chooses

    @property
    def runs(self) -> list[Run]:
        """The recorded runs, without the outside players."""
        groups = [row.group for row in self.rows if not row.group.is_outside]
        return [run for group in groups for run in (*group.runs, *group.repeats)]

    def letter(self, group: Group, metric: Metric) -> str | None:
        return self.tests.get(metric.name, {}).get(group.test(metric) or "")


def _named_metric(available: Mapping[str, Metric], name: str, better: str | None) -> Metric:
    name = reported_name(name)
    require(name in available or name not in _USUAL_METRICS, f"none of these runs has {name}; choose another --metric")
    require_choice("--metric", name, tuple(available))
    metric = available[name]
    return replace(metric, better=checked_better(name, better)) if better or metric.better == "unknown" else metric


def _checked_columns(names: Sequence[str], groups: Sequence[Group], available: Mapping[str, Metric]) -> tuple[str, ...]:
    """The names of `--columns` as the reports spell them, each once."""
    names = tuple(dict.fromkeys(map(reported_name, names)))
    settings = {key: None for group in groups for key in group.settings}
    others = ("runs", "seeds", "verdict", *available)
    for name in names if names != (ALL_COLUMNS,) else ():
        if name not in settings:
            section = [key for key in settings if key.partition(".")[0] == name.partition(".")[0]]
            require_choice("a name in --columns", name, (*section, *others))
    return names


def _default_metric(groups: Sequence[Group], available: Mapping[str, Metric]) -> Metric | None:
    """A rating or accuracy that all groups measured alike, or else any usual metric that they have."""
    metrics = [available[name] for name in _USUAL_METRICS if name in available]
    common = [metric for metric in metrics if all(group.test(metric) for group in groups)]
    preferred = [metric for metric in common if metric.is_rating or metric.name.endswith("accuracy")]
    alike = [metric for metric in preferred if len({group.test(metric) for group in groups}) == 1]
    return next(iter([*alike, *common, *metrics]), None)


def _judge(group: Group, reference: Group, metric: Metric, comparisons: int) -> Verdict:
    own, other = group.estimate(metric), reference.estimate(metric)
    assert own is not None and other is not None
    difference = own.mean - other.mean
    limit = noise(own, other, comparisons)
    if limit is None:
        outcome = "noise unknown"
    elif abs(difference) <= limit:
        outcome = "within noise"
    else:
        outcome = "better" if (difference > 0) == metric.higher_is_better else "worse"
    one_seed = 1 in (len(group.seeds), len(reference.seeds))  # an outside player has no seeds to vary
    paired = own.outcomes is not None and other.outcomes is not None
    return Verdict(outcome, reference.runs[0].name, difference, limit, one_seed, paired)


def _rank(groups: Sequence[Group], metric: Metric, baseline: Group | None) -> Iterator[Row]:
    def badness(group: Group) -> float:
        estimate = group.estimate(metric)
        return (-estimate.mean if metric.higher_is_better else estimate.mean) if estimate else 0

    by_test: dict[str | None, list[Group]] = {}
    for group in sorted(groups, key=badness):
        by_test.setdefault(group.test(metric), []).append(group)
    for test, peers in sorted(by_test.items(), key=lambda item: (item[0] is None, -len(item[1]))):
        reference = baseline or peers[0]
        # The best group is chosen by its score, so every pair counts as a comparison.
        comparisons = len(peers) - 1 if baseline else len(peers) * (len(peers) - 1) // 2
        for group in peers:
            if test is None:
                yield Row(group, Verdict("not scored"))
            elif group is baseline:
                yield Row(group, Verdict("baseline"))
            elif test != reference.test(metric) or (len(peers) == 1 and len(by_test.keys() - {None}) > 1):
                yield Row(group, Verdict("other test data"))
            else:
                yield Row(
                    group, Verdict("best") if group is reference else _judge(group, reference, metric, comparisons)
                )


def _letter(index: int) -> str:
    return (_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _varying(runs: Sequence[Run], kind: str) -> list[str]:
    """The names in the fingerprints that have more than one value among these runs."""
    first: dict[str, object] = {}
    pairs = [pair for run in runs for pair in run.merged(kind).items()]
    return sorted({name for name, value in pairs if first.setdefault(name, value) != value})


def name_a_few(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _warnings(groups: Sequence[Group], tests: Mapping[str, object], left_out: Mapping[str, str]) -> Iterator[str]:
    if tests.keys() & {"best_move_accuracy", "played_move_accuracy"}:
        yield f"The runs were scored on different test data: {_LETTERS}. `chessmill evaluate` scores all on one set."
    elif "test_loss" in tests:
        yield f"The runs' losses are defined differently, or on different test data: {_LETTERS}."
    if "puzzle_accuracy" in tests:
        yield f"The runs were scored on different puzzles: {_LETTERS}."
    if "ladder_rating" in tests:
        yield f"The runs were rated against different opponents: {_LETTERS}."
    runs = [run for group in groups for run in group.runs]
    for kind, title in (("inputs", "content"), ("code", "code"), ("libraries", "versions")):
        if names := _varying(runs, kind):
            yield f"The runs had different {title} in {name_a_few(names)}."
    if _varying(runs, "engine"):
        yield "The runs used different engines."
    if repeats := [run.name for group in groups for run in group.repeats]:
        yield f"Not counted, for repeating another run's settings and seed: {name_a_few(repeats)}."
    for name, reason in left_out.items():
        yield f"The run {name} is left out: {reason}."


def _is_same(first: Run, second: Run) -> bool:
    if isinstance(first, OutsidePlayer) or isinstance(second, OutsidePlayer):
        return first == second
    return first.commit == second.commit


def compare_runs(
    runs: Sequence[Run],
    metric: str | None = None,
    baseline: Run | None = None,
    left_out: Mapping[str, str] | None = None,
    better: str | None = None,
    columns: Sequence[str] = (),
) -> Comparison:
    """Group runs by their settings, rank the groups, and judge each against a reference.

    Args:
        runs: The runs and outside players to compare.
        metric: The name of the metric to rank by. By default, the first in `METRICS` that suits all the runs.
        baseline: The run whose group is the reference. By default, the best group is.
        left_out: The names of runs that could not be read, each with the reason, to mention in the warnings.
        better: Whether a `higher` or a `lower` value of that metric is better. By default, its name decides.
        columns: The names of the columns to show: metrics, settings, `seeds` and `verdict`; or only `all`.

    Raises:
        ConfigError: A metric or column is unknown, the baseline lacks the metric, or its direction is unclear.
    """
    if baseline is not None and not any(_is_same(run, baseline) for run in runs):
        runs = [*runs, baseline]
    groups, keys = group_runs(runs)
    available = available_metrics([run for group in groups for run in group.runs])
    ranking = _named_metric(available, metric, better) if metric else _default_metric(groups, available)
    require(metric or not better, "--better says which way --metric is better; give --metric too")
    if ranking:
        available[ranking.name] = ranking
    columns = _checked_columns(columns, groups, available)
    wanted = {*_USUAL_METRICS, *columns} - set(COSTS)
    metrics = [one for one in available.values() if one.name in wanted or one is ranking]
    reference = None
    if baseline is not None:
        reference = next(g for g in groups if any(_is_same(run, baseline) for run in (*g.runs, *g.repeats)))
        if ranking is not None:
            require(reference.test(ranking), f"the baseline {baseline.name} has no {ranking.name}; set --metric")
    rows = list(_rank(groups, ranking, reference)) if ranking else [Row(g, Verdict("not scored")) for g in groups]
    tests = {}
    for one in metrics:
        ways = [test for test in dict.fromkeys(row.group.test(one) for row in rows) if test]
        if len(ways) > 1:
            tests[one.name] = {test: _letter(index) for index, test in enumerate(ways)}
    warnings = list(_warnings(groups, tests, left_out or {}))
    if ranking and ranking.name in tests and ranking.name not in _STANDARD_METRICS:
        warnings.insert(0, f"The runs' {ranking.name} is defined differently, or on different data: {_LETTERS}.")
    return Comparison(rows, keys, ranking, metrics, tests, warnings, columns=columns)

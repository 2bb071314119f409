"""Ranking groups of runs, and saying which differences mean something."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from chessmill.errors import require, require_choice
from chessmill.experiments.compare.groups import Group, group_runs
from chessmill.experiments.compare.metrics import METRICS, Metric
from chessmill.experiments.compare.statistics import noise
from chessmill.tracking.runs import Run


@dataclass(frozen=True)
class Verdict:
    """How a group's score stands to its reference: the baseline, or else the best on the same test data."""

    outcome: str  # best, baseline, better, worse, within noise, noise unknown, other test data or not scored
    reference: str | None = None  # the name of the reference's first run
    difference: float | None = None
    noise: float | None = None  # the largest difference that noise explains
    one_seed: bool = False  # whether a side has one seed, so that the noise between its seeds is unknown
    paired: bool = False  # whether the two were set against each other item by item


@dataclass(frozen=True)
class Row:
    group: Group
    verdict: Verdict


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]  # by test data, then best first
    keys: list[str]  # what differs between the rows
    metric: Metric | None  # that ranks them; None if no run has a score
    metrics: list[Metric]  # that any row has
    tests: dict[str, dict[str, str]]  # for each metric that was not measured alike in all rows, a letter for each way
    warnings: list[str]

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in (*row.group.runs, *row.group.repeats)]

    def letter(self, group: Group, metric: Metric) -> str | None:
        return self.tests.get(metric.name, {}).get(group.test(metric) or "")


def _choose_metric(groups: Sequence[Group], metrics: Sequence[Metric], name: str | None) -> Metric | None:
    """The named one. Else the first that all have, an accuracy on the same data if there is one."""
    if name is not None:
        require_choice("--metric", name, tuple(metric.name for metric in METRICS))
        require(name in [metric.name for metric in metrics], f"none of these runs has {name}; choose another --metric")
        return next(metric for metric in metrics if metric.name == name)
    common = [metric for metric in metrics if all(group.test(metric) for group in groups)]
    alike = [m for m in common if m.name.endswith("accuracy") and len({group.test(m) for group in groups}) == 1]
    return next(iter([*alike, *common, *metrics]), None)


def _judge(group: Group, reference: Group, metric: Metric, comparisons: int) -> Verdict:
    own, other = group.estimate(metric), reference.estimate(metric)
    assert own is not None and other is not None
    difference, limit = own.mean - other.mean, noise(own, other, comparisons)
    if limit is None:
        outcome = "noise unknown"
    elif abs(difference) <= limit:
        outcome = "within noise"
    else:
        outcome = "better" if (difference > 0) == metric.is_share else "worse"
    one_seed, paired = (
        1 in (len(own.values), len(other.values)),
        own.outcomes is not None and other.outcomes is not None,
    )
    return Verdict(outcome, reference.runs[0].name, difference, limit, one_seed, paired)


def _rank(groups: Sequence[Group], metric: Metric, baseline: Group | None) -> Iterator[Row]:
    def badness(group: Group) -> float:
        estimate = group.estimate(metric)
        return (-estimate.mean if metric.is_share else estimate.mean) if estimate else 0

    by_test: dict[str | None, list[Group]] = {}
    for group in sorted(groups, key=badness):
        by_test.setdefault(group.test(metric), []).append(group)
    for test, peers in sorted(by_test.items(), key=lambda item: (item[0] is None, -len(item[1]))):
        reference = baseline or peers[0]
        # The best is known only after looking, so every pair was a candidate.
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


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")


def _warnings(groups: Sequence[Group], tests: Mapping[str, object], left_out: Mapping[str, str]) -> Iterator[str]:
    letters = "only scores with the same letter compare"
    if tests.keys() & {"best_move_accuracy", "played_move_accuracy"}:
        yield f"The runs were scored on different test data: {letters}. Set evaluate.dataset to score all on one."
    elif "test_loss" in tests:
        yield f"The runs' losses are defined differently, or on different test data: {letters}."
    if "puzzle_accuracy" in tests:
        yield f"The runs were scored on different puzzles: {letters}."
    runs = [run for group in groups for run in group.runs]
    for kind, title in (("inputs", "content"), ("code", "code"), ("libraries", "versions")):
        if names := _varying(runs, kind):
            yield f"The runs had different {title} in {_few(names)}."
    if _varying(runs, "engine"):
        yield "The runs used different engines."
    if repeats := [run.name for group in groups for run in group.repeats]:
        yield f"Not counted, for repeating another run's settings and seed: {_few(repeats)}."
    for name, reason in left_out.items():
        yield f"The run {name} is left out: {reason}."


def compare_runs(
    runs: Sequence[Run],
    metric: str | None = None,
    baseline: Run | None = None,
    left_out: Mapping[str, str] | None = None,
) -> Comparison:
    """Group and rank runs. Each group is judged against the baseline's, or else against the best."""
    if baseline is not None and all(run.commit != baseline.commit for run in runs):
        runs = [*runs, baseline]
    groups, keys = group_runs(runs)
    metrics = [one for one in METRICS if any(group.test(one) for group in groups)]
    ranking, reference = _choose_metric(groups, metrics, metric), None
    if baseline is not None:
        reference = next(g for g in groups if baseline.commit in [run.commit for run in (*g.runs, *g.repeats)])
        if ranking is not None:
            require(reference.test(ranking), f"the baseline {baseline.name} has no {ranking.name}; set --metric")
    rows = list(_rank(groups, ranking, reference)) if ranking else [Row(g, Verdict("not scored")) for g in groups]
    tests = {}
    for one in metrics:
        ways = [test for test in dict.fromkeys(row.group.test(one) for row in rows) if test]
        if len(ways) > 1:
            tests[one.name] = {test: _letter(index) for index, test in enumerate(ways)}
    return Comparison(rows, keys, ranking, metrics, tests, list(_warnings(groups, tests, left_out or {})))

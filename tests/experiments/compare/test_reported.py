"""Ranking by any reported number, the limits of intervals, and the conclusion in words."""

import json
import math
import random

import pytest

from chessmill.errors import ConfigError
from chessmill.experiments.compare import formats
from chessmill.experiments.compare.comparison import compare_runs
from chessmill.experiments.compare.summary import summary
from tests.experiments.recorded import make_run, seeds


def trained(name, key, values, params=None, validation="v1"):
    """One run for each of the `values` of a key in the train report."""
    reports = [{"train": {key: value}, "shard": {"validation_hash": validation}} for value in values]
    settings = {"train.lr": name} | (params or {})
    return [make_run(f"{name}-{seed}", seed=seed, params=settings, reports=one) for seed, one in enumerate(reports)]


def order(comparison):
    return [(row.group.runs[0].name, row.verdict.outcome) for row in comparison.rows]


@pytest.mark.parametrize(
    ("key", "asked", "better", "best"),
    [
        ("validation_loss", "validation_loss", None, "low"),
        ("validation_my_loss", "validation/my_loss", None, "low"),
        ("validation_accuracy", "validation_accuracy", None, "high"),
        ("train_value_error", "train_value_error", None, "low"),
        ("seconds", "seconds", None, "low"),
        ("validation_top3", "validation_top3", "higher", "high"),
        ("validation_top3", "validation_top3", "lower", "low"),
        ("validation_loss", "validation_loss", "higher", "high"),
    ],
)
def test_any_number_of_the_train_report_ranks_in_its_own_direction(key, asked, better, best):
    runs = [*trained("low", key, [0.20, 0.21, 0.22]), *trained("high", key, [0.60, 0.61, 0.62])]
    comparison = compare_runs(runs, asked, better=better)
    assert order(comparison)[0] == (f"{best}-0", "best") and order(comparison)[1][1] == "worse"
    document = json.loads(formats.to_json(comparison))
    assert (document["metric"], document["higher_is_better"]) == (key, best == "high")


@pytest.mark.parametrize(("metric", "best"), [("test_value_error", "b"), ("puzzle_rating.elo", "a")])
def test_any_number_of_the_evaluate_report_ranks(metric, best):
    def run(name, error, elo):
        puzzles = {"puzzles": 9, "puzzles_hash": "p", "puzzle_rating": {"elo": elo}}
        return make_run(name, params={"train.lr": name}, evaluate={"test": {"value_error": error}, **puzzles})

    assert order(compare_runs([run("a", 0.2, 1500), run("b", 0.1, 1400)], metric))[0] == (best, "best")


def test_ranking_on_validation_shows_no_test_score_and_keeps_small_losses_apart():
    runs = [*trained("a", "validation_loss", [0.00421]), *trained("b", "validation_loss", [0.00434])]
    table = formats.to_terminal(compare_runs(runs, "validation_loss")).split("\n\n")[0]
    assert "0.004210" in table and "+0.000130" in table and "Best move" not in table and "Test" not in table


@pytest.mark.parametrize("other", [{"validation": "v2"}, {"params": {"model.value_weight": 2}}])
def test_validation_losses_on_other_rows_or_of_another_definition_are_not_ranked_together(other):
    runs = [*trained("a", "validation_loss", [2.0]), *trained("b", "validation_loss", [1.0], **other)]
    comparison = compare_runs(runs, "validation_loss")
    assert {outcome for _, outcome in order(comparison)} == {"other test data"}
    assert "validation_loss is defined differently" in comparison.warnings[0]
    assert "cannot be ranked" in summary(comparison)[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "validation_top3"}, "add --better higher or --better lower"),
        ({"metric": "validation_top"}, "validation_top3"),
        ({"metric": "validation_top3", "better": "up"}, "higher"),
        ({"better": "lower"}, "give --metric too"),
        ({"columns": ["train.lrr"]}, r"train\.lr\b"),
    ],
)
def test_a_mistake_names_the_fix(arguments, message):
    with pytest.raises(ConfigError, match=message):
        compare_runs(trained("a", "validation_top3", [0.5]), **arguments)


def test_no_interval_leaves_its_metrics_range():
    generator = random.Random(0)
    shares = ("best_move_accuracy", "win_probability_lost", "illegal_probability", "value_error")
    highest = {"test_loss": math.inf, "validation_loss": math.inf}
    for count in (2, 3) * 10:
        runs = []
        for seed in range(count):
            test = {"rows": 50} | {name: generator.random() for name in (*shares, "loss")}
            train = {f"validation_{name}": generator.random() for name in ("loss", "accuracy", "top3")}
            runs.append(make_run(f"run-{seed}", seed=seed, evaluate={"test": test}, reports={"train": train}))
        comparison = compare_runs(runs, columns=["test_value_error", "validation_top3"])
        [group] = json.loads(formats.to_json(comparison))["groups"]
        assert len(group["scores"]) == 8
        for name, score in group["scores"].items():
            assert 0 <= score["low"] <= score["mean"] <= score["high"] <= highest.get(name, 1), name


def test_two_seeds_that_give_away_10_and_16_percent():
    tests = [{"test": {"win_probability_lost": lost}} for lost in (0.10, 0.16)]
    runs = [make_run(f"run-{seed}", seed=seed, evaluate=test) for seed, test in enumerate(tests)]
    assert "13.0% [0.0, 51.1]" in formats.to_terminal(compare_runs(runs))


@pytest.mark.parametrize(("key", "values"), [("validation_loss", [-0.1, 0.3]), ("validation_accuracy", [40.0, 60.0])])
def test_a_range_that_the_values_leave_is_not_imposed(key, values):
    comparison = compare_runs(trained("a", key, values), key)
    low, high = comparison.rows[0].group.estimate(comparison.metric).interval()
    assert low < values[0] and values[1] < high


HIGH = seeds("high", [0.40, 0.41, 0.405])
NEAR = seeds("near", [0.39, 0.41, 0.40], params={"train.lr": 0.003})
LOW = seeds("low", [0.30, 0.31, 0.305], params={"train.lr": 0.0001})


@pytest.mark.parametrize(
    ("runs", "arguments", "words"),
    [
        (HIGH + LOW, {}, "10.0 points over the next, low-0 +2 (train.lr=0.0001), is more than noise"),
        (HIGH + NEAR + LOW, {}, "0.5 points over the next, near-0 +2 (train.lr=0.003), could be noise"),
        (HIGH + NEAR + LOW, {"baseline": LOW[0]}, "over the baseline, low-0 +2 (train.lr=0.0001), is more than noise"),
        ([HIGH[0], LOW[0]], {}, "rests on one seed"),
        ([HIGH[0], LOW[0]], {"metric": "test_loss"}, "may or may not be noise"),
        (HIGH + LOW + [make_run("apart", 0.9, test="t2")], {}, "leaves out 1 of the 3 rows"),
        (HIGH, {}, "no other configuration"),
    ],
)
def test_the_conclusion_names_the_best_and_says_whether_its_lead_is_noise(runs, arguments, words):
    first, *rest = summary(compare_runs(runs, **arguments))
    assert first.startswith("high-0") and words in " ".join(rest)

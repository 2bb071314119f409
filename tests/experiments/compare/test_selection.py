"""`compare` with the scores of `chessmill evaluate`, outside players, ratings, and records that are wrong."""

import csv
import hashlib
import io
import json
from dataclasses import replace

import pytest
import yaml

from chessmill.errors import InputError
from chessmill.evaluation.outcomes import pack_outcomes
from chessmill.evaluation.stored import Evaluation, file_checksums, write_evaluation
from chessmill.experiments.compare import formats
from chessmill.experiments.compare.comparison import compare_runs
from chessmill.experiments.compare.page import to_html
from chessmill.experiments.compare.selection import compare_named
from chessmill.tracking.cache import Cache
from tests.experiments.recorded import make_run, new_repository, record_run

MAIA = "nets/maia-1100.pb.gz"


def rating(elo, low, high, scale="Stockfish 16"):
    return {"ladder_rating": {"elo": elo, "low": low, "high": high, "games": 200, "scale": scale}}


def puzzles(solved, test="common"):
    outcomes = [{"metric": "puzzle_accuracy", "items": pack_outcomes([n < solved for n in range(100)])}]
    return {"puzzles": 100, "puzzles_hash": test, "puzzle_accuracy": solved / 100, "outcomes": outcomes}


def with_model(run):
    return replace(run, hashes=run.hashes | {"train": hashlib.md5(run.name.encode()).hexdigest() + ".dir"})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Runs `a`, `b` and `c`. The set `both` has a, b and Maia, and the newer set `only-a` has a."""
    project = new_repository(tmp_path_factory.mktemp("selection"))
    own = {"puzzle_overlap": {"puzzles_in_train": 3}, **puzzles(90, "own")}
    runs = {
        name: with_model(make_run(name, params={"train.lr": lr}, test=name, evaluate=own))
        for name, lr in [("a", 0.1), ("b", 0.2), ("c", 0.3)]
    }
    for run in runs.values():
        record_run(project, run)
    scored = [
        ("both", "a", puzzles(60) | rating(-300, -360, -250), []),
        ("both", "b", puzzles(40) | rating(-100, -150, -50), ["it saw 2 puzzles"]),
        ("both", MAIA, puzzles(45) | rating(-90, -140, None), []),
        ("only-a", "a", puzzles(10, "other"), []),
    ]
    for day, (test_set, name, report, warnings) in enumerate(scored, 1):
        model = runs[name].hashes["train"] if name in runs else None
        evaluation = Evaluation(name, name, model, test_set, "100 puzzles", f"2026-01-0{day}", warnings, report)
        write_evaluation(project.root, evaluation)
    return project


def scores(comparison, metric="puzzle_accuracy"):
    groups = json.loads(formats.to_json(comparison))["groups"]
    return {group["runs"][0]: group["scores"].get(metric, {}).get("mean") for group in groups}


def verdicts(comparison):
    return [(row.group.name, row.verdict.outcome) for row in comparison.rows]


def test_the_newest_test_set_that_has_all_the_runs_is_shown(project):
    assert scores(compare_named(project, ["a"])) == {"a": 0.1}
    assert scores(compare_named(project, ["a", "b"])) == {"a": 0.6, "b": 0.4}
    assert scores(compare_named(project, ["a", "b"], evaluation="none")) == {"a": 0.9, "b": 0.9}
    everything = compare_named(project)
    assert scores(everything) == {"a": 0.9, "b": 0.9, "c": 0.9}
    assert "--evaluation shows: both (100 puzzles), only-a (100 puzzles)" in everything.warnings[0]


def test_an_evaluation_replaces_only_the_parts_that_it_measured(project):
    comparison = compare_named(project, ["a"], evaluation="both")
    report = comparison.runs[0].reports["evaluate"]
    assert "puzzle_overlap" not in report and report["outcomes"] == puzzles(60)["outcomes"]
    assert scores(comparison, "best_move_accuracy") == {"a": 0.3}


def test_a_named_test_set_brings_its_outside_players_and_warnings(project):
    comparison = compare_named(project, evaluation="both")
    assert verdicts(comparison) == [(MAIA, "best"), ("b", "within noise"), ("a", "worse")]
    assert comparison.metric.name == "ladder_rating" and comparison.keys == ["train.lr"]
    assert comparison.warnings[0] == "b: it saw 2 puzzles"
    with_unscored = compare_named(project, ["a", "c"], "ladder_rating", evaluation="both")
    assert verdicts(with_unscored) == [("a", "best"), ("c", "not scored")]
    assert with_unscored.warnings[0] == "Not scored on this test set, and shown with their own scores: c."


def test_a_leela_file_is_a_baseline_with_paired_differences(project):
    comparison = compare_named(project, ["a", "b"], "puzzle_accuracy", MAIA)
    assert verdicts(comparison) == [("a", "better"), (MAIA, "baseline"), ("b", "within noise")]
    assert comparison.rows[0].verdict.paired
    assert verdicts(compare_named(project, [MAIA])) == [(MAIA, "best")]


def test_every_format_shows_an_outside_player_and_an_open_ended_rating(project):
    comparison = compare_named(project, ["a", "b", MAIA])
    assert "-90 (-140, inf)" in formats.to_terminal(comparison)
    document = json.loads(formats.to_json(comparison), parse_constant=pytest.fail)
    assert document["groups"][0]["scores"]["ladder_rating"]["high"] is None
    assert [one["player"] for one in document["outside_players"]] == [MAIA]
    assert [run["name"] for run in document["runs"]] == ["b", "a"]
    first = next(csv.DictReader(io.StringIO(formats.to_csv(comparison))))
    assert (first["runs"], first["parameters"], first["ladder_rating.low"]) == (MAIA, "", "-140.0")
    page = to_html(project, comparison)
    assert "and 1 outside player" in page and "inf%" not in page
    assert all(MAIA in text for text in (page, formats.to_markdown(comparison), formats.to_latex(comparison)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"baseline": "new.pb.gz"}, "new.pb.gz has no scores yet; run `chessmill evaluate"),
        ({"baseline": f"./{MAIA}"}, f"or name a player that has: .*{MAIA}"),
        ({"evaluation": "none", "baseline": MAIA}, "drop --evaluation none"),
        ({"evaluation": "nope"}, r"choose from only-a \(100 puzzles\), both"),
        ({"evaluation": "only-a", "baseline": MAIA}, "was not scored on the same test set"),
    ],
)
def test_a_mistake_says_what_to_run(project, arguments, message):
    with pytest.raises(InputError, match=message):
        compare_named(project, **arguments)


@pytest.mark.parametrize(
    ("weaker", "outcome"),
    [
        (rating(-70, -130, -10), "within noise"),  # the margins of 60 and 50 combine to 78
        (rating(-80, -140, -20), "worse"),
        (rating(-400, None, -200), "worse"),
        (rating(-400, -500, None), "noise unknown"),
        (rating(-400, -450, -350, "Stockfish 17"), "other test data"),
    ],
)
def test_ratings_differ_by_their_intervals_and_only_on_one_scale(weaker, outcome):
    runs = [make_run("weak", params={"train.lr": 1}, evaluate=weaker), make_run("strong", evaluate=rating(0, -50, 50))]
    assert verdicts(compare_runs(runs, "ladder_rating"))[1] == ("weak", outcome)


def cache_model(project, run, model, train):
    """Put a model's config and card in the DVC cache, as the run's model."""
    files = {
        "config.json": json.dumps({"model": run.params["model"] | model, "encoding": run.params["encoding"]}),
        "README.md": f"## Provenance\n\n```yaml\n{yaml.safe_dump({'train': run.params['train'] | train})}```\n",
    }
    hashes = {name: hashlib.md5(text.encode()).hexdigest() for name, text in files.items()}
    contents = {hashes[name]: text for name, text in files.items()}
    contents[run.hashes["train"]] = json.dumps([{"relpath": name, "md5": md5} for name, md5 in hashes.items()])
    for digest, text in contents.items():
        path = Cache.of(project).path(digest)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def test_a_model_that_was_trained_with_other_settings_than_recorded_is_noticed(tmp_path):
    project = new_repository(tmp_path)
    settings = {"model.width": None, "train.init_from": "/home/me/base"}
    honest = with_model(make_run("honest", params=settings))
    wrong = with_model(make_run("wrong", params=settings | {"train.lr": 0.001, "model.dropout": 0.1}))
    for run in (honest, wrong):
        record_run(project, run)
    filled_in = {"width": 48, "size": "small", "newer_setting": 1}
    cache_model(project, honest, filled_in, {"init_from": "base"})
    cache_model(project, wrong, filled_in | {"dropout": 0.0}, {"lr": 0.005})
    comparison = compare_named(project)
    [warning] = comparison.warnings
    assert "wrong: its model was trained with model.dropout=0.0 (recorded as 0.1), train.lr=0.005 (recorded" in warning
    assert [run.params["train"]["lr"] for run in comparison.runs] == [0.005, 0.005]


def test_an_outside_players_file_that_changed_after_it_was_scored_is_noticed(tmp_path):
    project = new_repository(tmp_path)
    weights = tmp_path / "net.pb.gz"
    weights.write_text("first")
    files = file_checksums(project.root, [weights])
    write_evaluation(project.root, Evaluation("net", weights.name, None, "set", "", "2026", [], puzzles(45), files))
    assert list(files) == ["net.pb.gz"] and compare_named(project, ["net"]).warnings == []
    weights.write_text("second")
    [warning] = compare_named(project, ["net"]).warnings
    assert warning == "net was scored before net.pb.gz changed; run `chessmill evaluate` on it again."
    weights.unlink()  # as in a clone
    assert compare_named(project, ["net"]).warnings == []

"""The README's own commands and Python, at smoke size."""

import re

import pytest

from tests.docs.pages import README, examples
from tests.docs.readme import SHARED, follow_readme

pytestmark = [SHARED, pytest.mark.slow]


@pytest.fixture
def project(tmp_path_factory):
    return follow_readme(tmp_path_factory)[0]


@pytest.fixture
def step(tmp_path_factory):
    """The step whose line has some text."""
    return lambda text: next(step for line, step in follow_readme(tmp_path_factory)[1].items() if text in line)


def test_make_trains_on_self_play_and_prints_lines_like_those_shown(step):
    def shapes(text):
        return {re.sub(r"\d[\d,.]*", "N", line.partition(" (")[0]) for line in text.splitlines()}

    [shown] = examples(README, "text")
    assert shapes(shown) <= shapes(step("make").printed)
    assert step("make").reports["annotate"]["analysed"] > 0


def test_the_model_is_served_and_plays_a_match(step):
    assert "<title>chessmill" in step("serve").printed
    assert sum(map(int, re.search(r"(\d+) wins, (\d+) draws, (\d+) losses", step("match").printed).groups())) == 20


def test_the_lichess_run_has_every_report_with_its_keys(step):
    reports = step("experiment=lichess").reports
    evaluate = reports["evaluate"]
    assert evaluate["search"] is False and evaluate["puzzle_accuracy"] in (0, 1)
    assert sum(evaluate["vs_random"].values()) == 4 and evaluate["ladder"][0]["opponent"] == "random"
    assert evaluate["puzzle_overlap"] == {"positions": 1, "positions_in_train": 0, "puzzles_in_train": 0}
    assert sum(phase["rows"] for phase in evaluate["test_phases"]) == evaluate["test"]["rows"] > 0
    assert (reports["train"]["samples"], reports["train"]["processes"]) == (640, 1)


def test_overrides_do_not_carry_over_to_the_run_on_your_own_games(step):
    reports = step("source=files").reports
    assert "puzzle_accuracy" not in reports["evaluate"]
    assert reports["ingest"]["rows_out"] == 40 and "openings:" not in step("source=files").printed


def test_both_runs_are_compared(step, project):
    for comparison in (step("compare").printed, (project / "runs.html").read_text()):
        assert re.search(r"\bhuman\b", comparison) and re.search(r"\bmine\b", comparison)


def test_the_python_reads_the_games_and_asks_a_recorded_model(step):
    assert re.fullmatch(r"40 -?\d\S* \{'[a-h]\d[a-h]\d.*\}\n", step("python").printed)

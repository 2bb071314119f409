import json
import os
import shutil
import signal
import subprocess

import pytest

from chessmill.errors import ChessmillError
from chessmill.experiments.rounds import Recipe
from chessmill.fingerprints.dependencies import Locations
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.project.repeat import overrides_for
from chessmill.stages.validate import settings_from
from chessmill.tracking.runs import find_run
from tests.projects import call, environment
from tests.support import ROOT

USUAL = {"name": "loop", "base": None, "games": None, "style": None, "opponent": None, "share": 0.3, "candidates": 3}


def recipe(**flags):
    return Recipe(**USUAL | flags)


def test_a_round_adds_the_last_models_games_and_keeps_the_earlier_ones():
    overrides = ["source=mix", "+source.parts.lichess.weight=5", "+source.parts.selfplay.weight=2"]
    params = compose(Project(ROOT), [*overrides, "filter.min_elo=2000"])
    second, third = (recipe(base="my model", style="temperature=1").settings(params, number) for number in (2, 3))
    parts = third["source"]["parts"]
    assert {name: part["weight"] for name, part in parts.items()} == pytest.approx(
        {"lichess": 5, "selfplay": 2, "round1": 1, "round2": 1, "round3": 1}
    )
    assert third["train"]["init_from"] == "exp:loop-2"
    assert [parts[f"round{n}"]["player"] for n in (1, 3)] == ["my model,temperature=1", "exp:loop-2,temperature=1"]
    assert parts["round2"] | {"weight": 0} == second["source"]["parts"]["round2"] | {"weight": 0}
    assert parts["round1"]["filter"]["min_elo"] is None
    assert settings_from(third).source.table == "games"
    assert list(recipe().settings(third, 1)["source"]["parts"]) == [*parts, "round4"]


def test_a_rounds_settings_can_be_given_as_overrides():
    project = Project(ROOT)
    params = recipe(opponent="stockfish,nodes=1").settings(compose(project), 2)
    assert compose(project, overrides_for(project, params)) == params


@pytest.mark.parametrize(
    ("flags", "overrides", "message"),
    [
        ({"share": 30}, [], "between 0 and 1"),
        ({}, ["annotate.multipv=1"], "score several moves"),
        ({"style": "temprature=1"}, [], "temprature"),
        ({"opponent": "stokfish"}, [], "'stokfish' is not"),
    ],
)
def test_a_mistake_is_found_before_any_training(tmp_path, flags, overrides, message):
    with pytest.raises(ChessmillError, match=message):
        recipe(**flags).check(compose(Project(ROOT), overrides), Locations(tmp_path, tmp_path))


@pytest.mark.long
def test_a_killed_round_resumes_and_reuses_the_labels_and_held_out_sets_of_its_base(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "project")
    command = ["chessmill", "rounds", "--name", "loop", "--rounds", "1", "--from", "first", "--then", "train.steps=10"]
    command += ["train.tensorboard=true"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(), stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        assert any("Running stage 'ingest'" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGKILL)

    done = call(folder, *command, "--json")
    assert "Running stage 'download'" not in done.stderr
    [report] = json.loads(done.stdout)["rounds"]
    base = find_run(Project(folder), "first").reports["shard"]
    assert base["validation_rows"] and report["shard"]["validation_hash"] == base["validation_hash"]
    assert {name: part["train_rows"] for name, part in report["shard"]["sources"].items()} == {
        "base": 420,
        "round1": 180,
    }
    assert report["annotate"]["analysed"] <= 3 * 180
    assert report["shard"]["given_away"]["round1"]["kept"] > report["shard"]["given_away"]["round1"]["candidates"]
    assert report["train"]["samples"] == 320
    assert find_run(Project(folder), report["experiment"]).params["train"]["init_from"] == "exp:first"

    assert "loop-1 is recorded already" in call(folder, *command).stderr
    assert "loop-1 was recorded with other settings" in call(folder, *command, "--share", "0.5", status=1).stderr

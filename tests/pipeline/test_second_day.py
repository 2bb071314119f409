"""Building on, tracking, showing and sharing a recorded run, in one project that the tests change in turn."""

import csv
import io
import json
import re
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.projects import BUILT, call, report

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(built, tmp_path_factory):
    return shutil.copytree(built, tmp_path_factory.mktemp("second day") / "project", symlinks=True)


def stages_run(done):
    return re.findall(r"Running stage '(\w+)'", done.stdout + done.stderr)[1:]  # the first is always `prepare`


def test_a_tracker_gets_the_curve_without_training_again(project):
    done = call(project, "chessmill", "run", "--from", "first", "--name", "again", "--track", "tensorboard")
    assert stages_run(done) == []
    events = EventAccumulator(str(project / ".work" / "tensorboard" / "again")).Reload()
    assert events.Scalars("validation/loss")[-1].value == pytest.approx(report(project, "train")["validation_loss"])


def test_a_timed_run_builds_on_the_first_and_prints_each_report_once(project):
    done = call(project, "chessmill", "run", "--from", "first", "--name", "timed", "train.minutes=0.01")
    assert stages_run(done) == ["train", "evaluate"]
    assert report(project, "train")["pace"][-1][1] == report(project, "train")["steps"]
    assert (done.stdout + done.stderr).count("against a random mover") == 1 and "openings:" not in done.stdout


def test_show_gives_the_differences_the_results_and_the_command(project):
    shown = call(project, "chessmill", "show", "timed").stdout
    assert re.search(r"train\.minutes +0\.01  \(default null\)", shown) and "train: validation loss" in shown
    command = re.search(r"chessmill run (.*)", shown)[1].replace("'", "").split()
    assert {*command} == {*BUILT, "train.minutes=0.01"} - {"train.tensorboard=true"}


@pytest.mark.long
def test_a_timed_run_is_verified(project):
    assert json.loads(call(project, "chessmill", "verify", "timed", "--json").stdout)["verdict"] == "identical"


def test_dvc_shows_the_headline_results_first_and_a_graph_without_a_fan(project):
    rows = list(csv.DictReader(io.StringIO(call(project, "dvc", "exp", "show", "--csv").stdout)))
    timed = next(row for row in rows if row["Experiment"] == "timed")
    assert {"validation_loss", "parameters", "train_seconds"} <= set(list(timed)[:14])
    assert float(timed["validation_loss"]) == pytest.approx(report(project, "train")["validation_loss"], abs=1e-4)
    assert re.findall(r'"prepare" -> "(\w+)"', call(project, "dvc", "dag", "--dot").stdout) == ["download"]


def test_openings_are_studied_when_dvc_is_asked_for_them(project):
    page = project / "data" / "openings" / "report.html"
    assert not page.exists()
    assert stages_run(call(project, "dvc", "repro", "openings")) == ["openings"]
    assert page.exists() and report(project, "openings")["rows_out"] == 40


def test_a_run_from_before_the_remote_is_pushed_and_plays_in_a_clone(project, tmp_path):
    assert "no default DVC remote" in call(project, "chessmill", "push", "first", status=1).stderr
    call(tmp_path, "git", "init", "--bare", "origin.git")
    call(project, "dvc", "remote", "add", "--default", "lab", tmp_path / "store")
    call(project, "git", "commit", "--message", "Add a remote", ".dvc/config")
    call(project, "git", "remote", "add", "origin", tmp_path / "origin.git")
    call(project, "git", "push", "origin", "HEAD")
    pull = re.search(r"`(.*)`", call(project, "chessmill", "push", "first").stdout)[1]
    call(tmp_path, "git", "clone", "origin.git", "clone")
    call(tmp_path / "clone", *pull.split())
    assert "wins" in call(tmp_path / "clone", "chessmill", "match", "exp:first", "random", "--games", 2).stdout

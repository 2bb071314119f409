"""One sweep on this machine, in an awkward project, through failure, cancellation and retry."""

import signal
import subprocess
from types import SimpleNamespace

import pytest

from tests.projects import SMOKE, call, environment, new_project, write_games
from tests.sweep.sweeps import (
    await_log,
    checkout_state,
    experiments,
    log,
    recorded,
    shown,
    stages_run,
    states,
    sweep,
)

pytestmark = pytest.mark.slow

# Point 4 does not train until the test lets it, so it cannot finish before it is cancelled.
FAMILY = """import os
import time

from chessmill.models.squareformer import Squareformer


class Mine(Squareformer):
    def initialise(self):
        while os.environ.get("DVC_EXP_NAME") == "sweep1-4" and not os.path.exists(f"{os.environ['CHESSMILL_WORK']}/go"):
            time.sleep(0.1)
        super().initialise()
"""
OURS = (*SMOKE, "model=mine", "annotate=none")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Points 1 and 2 have no games left after the filter. Point 4 is cancelled as it starts training, and retried."""
    project = new_project(tmp_path_factory.mktemp("local") / "my project")
    call(project, "dvc", "cache", "dir", "--local", "../the cache")
    (project / "pipeline" / "mine.py").write_text(FAMILY)
    models = project / "conf" / "model"
    usual = (models / "squareformer.yaml").read_text()
    (models / "mine.yaml").write_text(usual.replace("chessmill.models.squareformer.Squareformer", "mine.Mine"))
    before = checkout_state(project)
    try:
        detached = sweep(project, *OURS, "filter.min_plies=900,1", "train.seed=0,1", "--detach", status=None)
        await_log(project, "sweep1-4", "Running stage 'train'")
        call(project, "chessmill", "sweep", "cancel", "sweep1-4")
        ended, first = sweep(project, "status", "--wait", status=1), experiments(project)
        (project / ".work" / "go").touch()
        retried = sweep(project, "retry", "sweep1-4")
        yield SimpleNamespace(**locals(), after=checkout_state(project))
    finally:
        call(project, "chessmill", "sweep", "cancel", status=None)


def test_detaching_returns_before_the_points_run(story):
    assert story.detached["sweep1-4"]["state"] == "waiting"


def test_bad_data_costs_only_its_own_points(story):
    assert states(story.ended) == {
        "sweep1-data1": "failed",
        "sweep1-data2": "done",
        "sweep1-1": "skipped",
        "sweep1-2": "skipped",
        "sweep1-3": "done",
        "sweep1-4": "cancelled",
    }
    assert "min_plies" in story.ended["sweep1-data1"]["detail"]
    table = call(story.project, "chessmill", "sweep", "status", status=1).stdout
    assert "sweep1-data1 did not finish" in table and "4 points: 2 skipped, 2 done" in table


def test_the_status_has_each_points_step_and_losses(story):
    done = story.ended["sweep1-3"]
    assert done["step"] == done["steps"] > 0 and story.ended["sweep1-1"]["step"] is None
    table = call(story.project, "chessmill", "sweep", "status", "sweep1-3").stdout
    assert f"{done['step']}/{done['steps']}  {done['loss']:.4f}  {done['validation_loss']:.4f}" in table


def test_a_retry_runs_only_what_it_is_given(story):
    assert states(story.retried) == {"sweep1-4": "done"}
    assert list(story.first) == ["sweep1-3"]
    assert experiments(story.project)["sweep1-3"] == story.first["sweep1-3"]
    assert stages_run(story.project, "sweep1-4") == ["train", "train", "evaluate"]


def test_no_stage_runs_twice_on_the_same_data(story):
    assert stages_run(story.project, "sweep1-data1") == ["download", "ingest", "filter"]
    assert stages_run(story.project, "sweep1-data2") == ["filter", "sample", "annotate", "shard", "tokenize"]
    assert stages_run(story.project, "sweep1-3") == ["train", "evaluate"]


def test_the_checkout_is_left_as_it_was(story):
    assert story.after == story.before
    assert not list(story.project.glob(".work/sweeps/*/jobs/*/checkout"))
    assert not list(story.project.glob(".work/stages/train/*/out"))


def test_points_are_experiments_with_their_models_in_the_users_cache(story):
    seeds = {name: params["train"]["seed"] for name, params in shown(story.project).items()}
    assert seeds.items() >= {("sweep1-3", 0), ("sweep1-4", 1)}
    assert "mine" in recorded(story.project, "sweep1-4", "data/fingerprints/train.json")["code"]
    assert recorded(story.project, "sweep1-4", "data/live/metrics.json")["step"] == 20
    outs = recorded(story.project, "sweep1-4", "dvc.lock")["stages"]["train"]["outs"]
    [model] = [out["md5"] for out in outs if out["path"] == "data/model"]
    assert (story.project.with_name("the cache") / "files" / "md5" / model[:2] / model[2:]).is_file()


def test_logs(story):
    printed = call(story.project, "chessmill", "sweep", "logs", "sweep1-3").stdout
    assert log(story.project, "sweep1-3") in printed and "sweep1-4" not in printed
    assert "the sweeps are sweep1" in call(story.project, "chessmill", "sweep", "logs", "sweep1-9", status=1).stderr


@pytest.mark.long
def test_a_second_sweep_reuses_all_and_stops_at_ctrl_c_and_at_a_changed_input(story):
    project = story.project
    command = ["chessmill", "sweep", "--name=again", *OURS, "train.seed=0,1"]
    with subprocess.Popen(command, cwd=project, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        await_log(project, "again-2", "running")
        process.send_signal(signal.SIGINT)
        assert "chessmill sweep retry again" in process.communicate()[1]
    assert process.returncode
    assert states(sweep(project, "status", status=1)) == {
        "again-data1": "done",
        "again-1": "done",
        "again-2": "cancelled",
    }
    assert stages_run(project, "again-data1") == stages_run(project, "again-1") == []
    for path in ("data/reports/evaluate.json", "data/live/metrics.json"):
        assert recorded(project, "again-1", path) == recorded(project, "sweep1-3", path)

    write_games(project / "games.pgn", first_seed=1)
    assert sweep(project, "retry", status=1)["again-2"]["detail"].startswith("games.pgn changed after")

"""Searching with Optuna: the space, the choice of trials, early stops, and a whole search that is killed."""

import json
import math

import psutil
import pytest

from chessmill.errors import ConfigError
from chessmill.experiments.sweep.folder import PROGRESS, Search
from chessmill.experiments.sweep.plan import make_plan, search_for
from chessmill.experiments.sweep.search import Trial, _draw
from chessmill.experiments.sweep.space import Space
from chessmill.experiments.sweep.status import best_trial
from chessmill.project.folder import Project
from chessmill.stages.validate import settings_from
from chessmill.storage.files import write_json, write_text
from tests.cluster.waiting import wait_for
from tests.projects import SMOKE, call, new_project
from tests.sweep.sweeps import await_log, experiments, log, states, sweep

RATE = "train.lr=tag(log,interval(1e-4,1e-1))"


@pytest.fixture
def project(tmp_path):
    return Project(new_project(tmp_path / "project"))


def tried(project, arguments, trials, score=lambda swept: 0.0, better="lower"):
    search = Search(trials, "validation_loss", better, arguments)
    space = Space.of(project, arguments)
    records = []
    for _ in range(trials):
        records.append(_draw(search, space, records))
        records[-1].score = score(dict(text.split("=") for text in records[-1].swept))
    return records


def test_each_kind_of_argument_is_drawn_within_its_values(project):
    arguments = [RATE, "train.steps=int(interval(10,20))", "train.seed=7", "model.dropout=range(0,0.3,0.1)"]
    records = tried(project, [*arguments, "train.schedule=choice(linear,cosine)", "train.warmup=interval(0,1)"], 20)
    values = [dict(text.split("=") for text in record.overrides) for record in records]
    assert all(1e-4 <= float(one["train.lr"]) <= 0.1 and 10 <= int(one["train.steps"]) <= 20 for one in values)
    assert {one["model.dropout"] for one in values} == {"0.0", "0.1", "0.2"}
    assert {one["train.schedule"] for one in values} == {"linear", "cosine"}
    assert {one["train.seed"] for one in values} == {"7"}
    assert any(0 < float(one["train.warmup"]) < 1 for one in values)


def test_the_first_trials_cover_the_interval(project):
    rates = sorted(record.drawn["train.lr"] for record in tried(project, [RATE], 12)[:4])
    assert [int((math.log10(rate) + 4) / 3 * 4) for rate in rates] == [0, 1, 2, 3]


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_later_trials_gather_at_the_best_value(project, better, sign):
    records = tried(project, [RATE], 24, lambda swept: sign * abs(math.log10(float(swept["train.lr"]) / 0.02)), better)
    distances = [abs(record.score) for record in records]
    assert min(distances) < 0.1 and sum(distances[-8:]) < sum(distances[:8]) / 2


def test_no_settings_are_tried_twice_while_others_remain(project):
    assert len({record.swept[0] for record in tried(project, ["train.seed=range(5)"], 5)}) == 5


@pytest.mark.parametrize(
    ("argument", "metric", "message"),
    [
        (RATE, "test_loss", "must use a validation metric"),
        (RATE, "puzzle_accuracy", "must use a validation metric"),
        (RATE, "validation_spread", "add --better"),
        ("train.lr=0.1", None, "needs something to search"),
        ("train.lr=tag(log,interval(0,1))", None, "must start above 0"),
        ("train.lr=tag(lg,interval(1,2))", None, "unknown tag"),
        ("train.lr=interval(1,0.5)", None, "from a lower number"),
        ("train.warmup=interval(0.5,1.01)", None, "train.warmup is 1.01"),
        ("model.played_weight=interval(0,1)", None, "changes what validation_loss means"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_it_starts(project, argument, metric, message):
    with pytest.raises(ConfigError, match=message):
        make_plan(project, [argument], [settings_from], search=search_for(4, metric, None, [argument]))


def train_to(planned, job, losses):
    """Write the files that a training of 100 steps has left after a validation every 20."""
    rows = "".join(f"{20 * number}\t{loss}\n" for number, loss in enumerate(losses, 1))
    write_text(planned.project.root / "data/live/plots/metrics/validation/loss.tsv", f"step\tloss\n{rows}")
    write_json(planned.file(job, PROGRESS), {"steps": 100})
    write_json(planned.project.report("train"), {"steps": 100, "validation_loss": losses[-1]})


def test_only_a_trial_far_behind_the_finished_ones_is_stopped(project):
    planned = make_plan(project, [RATE], [], search=search_for(6, None, None, [RATE])).write()
    jobs = [job for job in planned.jobs if job.kind == "point"]
    for job, offset in zip(jobs, (0.2, 0, 0.4), strict=False):
        trial = Trial(planned, job, project)
        train_to(planned, job, [loss + offset for loss in (5, 4, 3, 2, 1)])
        assert trial.reason_to_stop() == ""
        trial.finish()
    assert best_trial(planned)[0].name == jobs[1].name
    for job, losses, reason in (
        (jobs[3], [5.25, 4.25], ""),
        (jobs[4], [9], ""),
        (jobs[4], [9, 8], "at 40% of its steps, validation_loss was 8.0000"),
        (jobs[5], [9, 8, 7, 6, 5], ""),
    ):
        train_to(planned, job, losses)
        assert Trial(planned, job, project).reason_to_stop() == reason


def test_a_metric_that_training_lacks_ends_the_search_at_the_first_trial(project):
    planned = make_plan(project, [RATE], [], search=search_for(2, "validation_polcy_loss", None, [RATE])).write()
    first, second = (job for job in planned.jobs if job.kind == "point")
    train_to(planned, first, [1.0])
    with pytest.raises(ConfigError, match="did not report validation_polcy_loss; choose from validation_loss"):
        Trial(planned, first, project).finish()
    with pytest.raises(ConfigError, match="did not report"):
        Trial(planned, second, project)


@pytest.mark.slow
def test_a_killed_search_resumes_without_repeating_a_trial(project):
    root = project.root
    sweep(root, "--trials", "3", "--detach", *SMOKE, RATE)
    await_log(root, "sweep1-2", "sweep1-2 tries")
    folder = str(root / ".work" / "sweeps" / "sweep1")
    [supervisor] = (one for one in psutil.process_iter(["cmdline"]) if {"supervise", folder} <= {*one.info["cmdline"]})
    for process in [supervisor, *supervisor.children(recursive=True)]:
        process.kill()
    wait_for(lambda: states(sweep(root, "status", status=None))["sweep1-3"] == "failed")
    before = sweep(root, "status", status=1)
    first_log = log(root, "sweep1-1")

    after = sweep(root, "retry")
    assert set(states(after).values()) == {"done"} and log(root, "sweep1-1") == first_log
    assert after["sweep1-2"]["swept"] == before["sweep1-2"]["swept"] != after["sweep1-3"]["swept"]
    assert set(experiments(root)) == {"sweep1-1", "sweep1-2", "sweep1-3"}
    best = min(experiments(root), key=lambda name: after[name]["validation_loss"])
    assert f"The best trial is {best}," in call(root, "chessmill", "sweep", "status").stdout
    compare = ("compare", "--metric", "validation_loss", "--json", "--plots", "plots", "--html", "runs.html")
    assert json.loads(call(root, "chessmill", *compare).stdout)["groups"][0]["runs"] == [best]
    assert list((root / "plots").glob("validation-loss-by-train-lr*.pdf"))
    assert "Validation loss by train.lr" in (root / "runs.html").read_text()

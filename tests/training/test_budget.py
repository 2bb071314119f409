"""Budgets in epochs and in minutes, and what a run shows while it trains."""

import itertools
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from chessmill.errors import ConfigError
from chessmill.training import budget, display
from chessmill.training.config import TrainConfig
from chessmill.training.launch import train
from tests.training.test_loop import interrupted, weights


def test_epochs_become_the_steps_that_cover_them(make_job):
    by_epochs = make_job(epochs=0.5, batch_size=50)
    rows = by_epochs.tokens.rows("train")
    last = train(by_epochs, 1).history[-1]
    assert rows / 2 - 1 < last["samples"] < rows / 2 + 50
    by_steps = make_job(steps=last["step"], batch_size=50)
    train(by_steps, 1)
    assert weights(by_epochs) == weights(by_steps)


def test_a_run_has_one_budget():
    with pytest.raises(ConfigError, match="both set"):
        TrainConfig(epochs=1, minutes=1)
    with pytest.raises(ConfigError, match=r"train\.minutes is 0"):
        TrainConfig(minutes=0)


@pytest.mark.parametrize(
    "duration",
    [
        lambda step: 0.01,
        lambda step: 0.01 if step else 30,  # it compiles
        lambda step: 0.01 if step < 2000 else 0.04,  # another job takes the cores
        lambda step: 0.01 if step % 500 else 2,  # it validates
    ],
)
def test_a_timed_run_ends_on_time_with_its_schedule_complete(make_job, monkeypatch, duration):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    monkeypatch.setattr(budget, "broadcast_object_list", lambda values: values)
    timed = budget.budget_of(make_job(minutes=2))
    rates = []
    while len(rates) < timed.steps:
        timed.plan(len(rates), clock.now)
        clock.now += duration(len(rates))
        rates.append(timed.rate_factor(len(rates)))
    assert clock.now == pytest.approx(120, rel=0.04) and len(timed.pace) < 80
    peak = rates.index(max(rates))
    assert rates[0] < 0.01 and rates[peak] > 0.99 and 0 < rates[-1] < 0.01 and 0.02 < peak / len(rates) < 0.15
    assert all(a >= b for a, b in itertools.pairwise(rates[peak:])) and rates[:peak] == sorted(rates[:peak])


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_timed_run_that_was_killed_is_repeated_from_its_pace(make_job, capsys, monkeypatch, processes):
    timed = make_job(minutes=0.01, log_every=1)
    if processes == 1:
        interrupted(timed, 3)
    result = train(timed, processes)
    assert processes > 1 or "Resuming after step 2" in capsys.readouterr().err
    assert result.history[-1]["step"] == result.pace[-1][1] and "validation/loss" in result.history[-1]
    monkeypatch.setattr(budget, "time", None)
    again = replace(make_job(minutes=0.01, log_every=1), pace=json.loads(json.dumps(result.pace)))
    train(again, processes)
    assert weights(again) == weights(timed)
    assert (again.out / "README.md").read_text() == (timed.out / "README.md").read_text()


def test_a_log_file_and_the_progress_file_get_the_figures(make_job, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(display, "_LINE_SECONDS", 0)
    monkeypatch.setenv("CHESSMILL_PROGRESS_FILE", str(tmp_path / "progress.json"))
    history = train(make_job(validate_every=6), 1).history
    loss, validation = history[1]["train/loss"], history[1]["validation/loss"]
    line = rf"Training: 58%, step 7 of 12; loss {loss:.4f}, [\d,]+ samples/s, 0:\d\d:\d\d left; validation: loss "
    assert re.search(f"^{line}{validation:.4f}, [ -~]+$", capsys.readouterr().err, re.MULTILINE)
    losses = {"loss": history[-1]["train/loss"], "validation_loss": history[-1]["validation/loss"]}
    assert json.loads((tmp_path / "progress.json").read_text()) == {"step": 12, "steps": 12, **losses}


def test_a_terminal_gets_them_under_a_bar(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with display.Display(0, 10, 4) as shown:
        shown.advance(1, 10)
        shown.advance(5, 10)
        shown.show({"train/loss": 2.5, "validation/loss": 3, "validation/[odd]": 0.25})
    bar, speed, validation = capsys.readouterr().err.split("\n")[-4:-1]
    assert "50%, step 5 of 10" in bar and re.search(r"loss 2\.5000, [\d,]+ samples/s, .* left", speed)
    assert "validation: loss 3.0000, [odd] 0.2500" in validation

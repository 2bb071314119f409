"""The real trackers: MLflow with its store in a local file, and Weights & Biases in its offline mode."""

import json
from dataclasses import replace

import pytest

from chessmill.errors import ConfigError
from chessmill.training.launch import train
from chessmill.training.trackers import Tracking, chosen_trackers
from tests.training.test_loop import interrupted, weights


@pytest.fixture
def tracked(make_job, tmp_path, monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "WANDB_PROJECT", "WANDB_DIR"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)  # in two steps, so that whatever a tracker sets is undone too
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return lambda name: replace(make_job(), tracking=Tracking((name,), "study", "fast", tmp_path, {"train.lr": 0.005}))


def curve(history):
    return [(record["step"], record["train/loss"]) for record in history]


@pytest.mark.slow
def test_mlflow_gets_one_run_with_each_step_once_despite_a_resume(tracked, tmp_path):
    job = tracked("mlflow")
    interrupted(job, 9)
    history = train(job, 1).history
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow/mlflow.db")
    [run] = client.search_runs([client.get_experiment_by_name("study").experiment_id])
    assert (run.info.run_name, run.info.status, run.data.params) == ("fast", "FINISHED", {"train.lr": "0.005"})
    logged = client.get_metric_history(run.info.run_id, "train/loss")
    assert sorted((one.step, one.value) for one in logged) == curve(history)
    assert run.data.metrics["validation/loss"] == history[-1]["validation/loss"]


def wandb_records(path):
    """Read W&B's log, which is LevelDB's format: a 7-byte header, then blocks of 32 KiB that hold pieces of records."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        pieces += data[at + 7 : at + 7 + size]
        at += 7 + size
        at += -at % 32768 if -at % 32768 < 7 else 0
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(pieces)
            pieces = b""


@pytest.mark.slow
def test_wandb_gets_the_curve_offline(tracked, tmp_path):
    import wandb

    try:
        history = train(tracked("wandb"), 1).history
    finally:
        wandb.teardown()
    [path] = tmp_path.glob("wandb/offline-run-*/*.wandb")
    records = list(wandb_records(path))
    run = next(record.run for record in records if record.HasField("run"))
    assert (run.project, run.display_name) == ("study", "fast")
    assert ("train.lr", "0.005") in [(one.key, one.value_json) for record in records for one in record.config.update]
    items = [record.history.item for record in records if record.HasField("history")]
    rows = [{one.key or one.nested_key[0]: json.loads(one.value_json) for one in row} for row in items]
    assert [(row["_step"], row["train/loss"]) for row in rows] == curve(history)


@pytest.mark.slow
def test_a_tracker_that_fails_changes_nothing(tracked, make_job, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense:store")
    job, plain = tracked("mlflow"), make_job()
    train(job, 1)
    train(plain, 1)
    assert "Warning: mlflow failed" in capsys.readouterr().err and weights(job) == weights(plain)


def test_trackers_come_from_the_variable_and_the_flags(monkeypatch):
    monkeypatch.setenv("CHESSMILL_TRACKERS", "wandb, mlflow")
    assert chosen_trackers(["tensorboard,wandb"]) == ("wandb", "mlflow", "tensorboard")
    with pytest.raises(ConfigError, match="did you mean mlflow"):
        chosen_trackers(["mlfow"])

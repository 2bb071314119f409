"""What needs a built project but no Slurm: launchers, checkpoints, TensorBoard and a remote."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chessmill.errors import TrainingError
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, JOIN, NODES_VARIABLE, TIME_UP
from chessmill.models.family import Family
from chessmill.project.params import build, read_params
from chessmill.runtime.targets import TARGET, load_class, settings_of
from chessmill.stages.settings.encoding import build_encoding
from chessmill.storage.manifest import read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.cluster.runs import assert_same_losses, contents, curve
from tests.cluster.waiting import wait_for
from tests.projects import call

pytestmark = pytest.mark.slow


@pytest.fixture
def job(built, tmp_path, monkeypatch):
    """The built project's training, as the first node of a Slurm job sees it."""
    for name, value in {FOLDER_VARIABLE: tmp_path, NODES_VARIABLE: 1, "OMP_NUM_THREADS": 1}.items():
        monkeypatch.setenv(name, str(value))
    params = read_params(built / "params.yaml")
    family = load_class(params["model"][TARGET], Family)
    model, config = build(family.config_class, "model", settings_of(params["model"])), params["train"]
    tokens = read_manifest(built / "data" / "tokens", "tokens")
    encoding = build_encoding(params["encoding"])
    return TrainingJob(family, model, encoding, build(TrainConfig, "train", config), tokens, tmp_path / "out", tmp_path)


def losses(history):
    return [record["train/loss"] for record in history]


def logged_losses(project):
    return [float(line.split()[-1]) for line in curve(project).splitlines()[1:]]


def on_two_nodes(job, monkeypatch):
    """Train, with this test in the place of the job's script, which starts the other node."""

    def other_node():
        wait_for((job.work / JOIN).exists)
        subprocess.run(["bash", job.work / JOIN], env=os.environ | {"SLURM_PROCID": "0"}, check=True)

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setenv(NODES_VARIABLE, "2")
        patch.setenv("MASTER_ADDR", "127.0.0.1")
        other = pool.submit(other_node)
        try:
            return train(job, 1)
        finally:
            other.result()


def test_two_launchers_train_one_model(job, built, monkeypatch):
    result = on_two_nodes(job, monkeypatch)
    assert result.processes == 2
    assert losses(result.history) == pytest.approx(logged_losses(built), abs=1e-5, rel=0)
    assert_same_losses({name.replace("/", "_"): value for name, value in result.history[-1].items()}, built)


@pytest.mark.long
def test_two_launchers_stop_at_the_time_limit_and_one_process_goes_on(job, built, monkeypatch):
    (job.work / TIME_UP).touch()
    with pytest.raises(TrainingError, match=r"will resume after step 1$"):
        on_two_nodes(job, monkeypatch)
    (job.work / TIME_UP).unlink()
    assert losses(train(job, 1).history) == pytest.approx(logged_losses(built), abs=1e-5, rel=0)


def test_stopping_after_every_step_changes_nothing_even_with_dropout(job, tmp_path):
    job = replace(job, model=replace(job.model, dropout=0.2), config=replace(job.config, steps=7))
    unbroken = replace(job, out=tmp_path / "unbroken" / "out", work=tmp_path / "unbroken")
    expected = train(unbroken, 1).history
    (tmp_path / TIME_UP).touch()
    job = replace(job, tensorboard=tmp_path / "events")
    for step in range(1, 7):
        with pytest.raises(TrainingError, match=f"will resume after step {step}$"):
            train(job, 1)
    assert losses(train(job, 1).history) == losses(expected)
    assert (job.out / "model.safetensors").read_bytes() == (unbroken.out / "model.safetensors").read_bytes()
    assert {path.stat().st_mode for path in tmp_path.rglob("*.safetensors")} == {(tmp_path / TIME_UP).stat().st_mode}
    assert [event.step for event in EventAccumulator(str(job.tensorboard)).Reload().Scalars("train/loss")] == [5, 7]


def test_tensorboard_gets_the_same_curve(built):
    [run] = (built / ".work" / "tensorboard").iterdir()
    events = EventAccumulator(str(run)).Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx(logged_losses(built))
    assert [event.step for event in events.Scalars("validation/loss")] == [10, 20]


def test_a_clone_pulls_from_a_folder_remote_and_has_nothing_to_rebuild(project, tmp_path):
    call(project, "dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    call(project, "dvc", "push")
    call(project, "git", "add", "--all")
    call(project, "git", "commit", "--message", "Train")
    call(tmp_path, "git", "clone", project, "clone")
    clone = tmp_path / "clone"
    call(clone, "dvc", "pull")
    for folder in ("dataset", "tokens", "model"):
        assert contents(clone / "data" / folder) == contents(project / "data" / folder)
    assert call(clone, "dvc", "repro", "train").stdout.count("Running stage") == 1  # prepare always runs

import csv
import re
import socket
import subprocess
import tomllib

import pytest

from chessmill.errors import ChessmillError, ConfigError
from chessmill.executors.ray.backend import RayBackend
from chessmill.executors.ray.config import RayConfig
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.script import Job, python_of, render
from chessmill.experiments.clusters import load_cluster
from chessmill.project.folder import Project
from chessmill.stages.placement import chosen_cluster
from chessmill.tracking.scaffold import create_project
from tests.support import ROOT

CLUSTERS = ROOT / "conf" / "cluster"


def load(folder, text):
    (folder / "conf" / "cluster").mkdir(parents=True, exist_ok=True)
    (folder / "conf" / "cluster" / "mine.yaml").write_text(text)
    return load_cluster(Project(folder), "mine")


def test_the_documented_defaults_are_the_defaults(tmp_path):
    assert load(tmp_path, (CLUSTERS / "slurm.yaml").read_text()) == load(tmp_path, "") == ClusterConfig()


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("4:00:00", 14_400), ("90", 5400), ("30:15", 1815), ("2-0", 172_800), ("1-2:30", 95_400), ("1-0:0:5", 86_405)],
)
def test_times_mean_what_they_mean_to_sbatch(tmp_path, time, seconds):
    cluster = load(tmp_path, f"time: {time}")
    assert (cluster.time, cluster.seconds) == (time, seconds)


def test_text_stays_text(tmp_path):
    cluster = load(tmp_path, "account: 010\npartition: no\nsetup: echo ${#PATH} ${A:-b}")
    assert (cluster.account, cluster.partition, cluster.setup) == ("010", "no", ["echo ${#PATH} ${A:-b}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gpu: 1", "did you mean cluster.gpus"),
        ("cpus: many", "cluster.cpus"),
        ("cpus:", "cluster.cpus"),
        ("nodes: 0", "must be 1 or more"),
        ("time: 4h", "write HOURS:MINUTES:SECONDS"),
        ("time: 2:00", "is 120 seconds"),
        ("memory: 32", "and a unit"),
        ("options: [-q long]", "--NAME=VALUE"),
        ("setup: [echo a: b]", "put that line in quotes"),
        ("image: nowhere.sif", "there is no image"),
        ("- gpu", "must hold settings"),
        ("training_options: --gres gpu:1", "cluster.training_options has"),
        ("training_cpus: 0", "must be 1 or more"),
        ("backend: pbs", "choose from slurm"),
        ("backend: pathlib.Path", "is not a subclass"),
        ("a: [", "conf/cluster/mine.yaml"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message) as caught:
        load(tmp_path, text)
    assert "\n" not in str(caught.value)


def test_a_cluster_that_cannot_be_used_is_refused(tmp_path, monkeypatch):
    load(tmp_path, "")
    monkeypatch.setenv("PATH", "")
    for name, message in {"mien": "choose from: mine", "mine": "no sbatch here"}.items():
        monkeypatch.setenv("CHESSMILL_CLUSTER", name)
        with pytest.raises(ConfigError, match=message):
            chosen_cluster(Project(tmp_path))


def test_a_line_break_cannot_start_a_directive(tmp_path):
    with pytest.raises(ConfigError, match="Slurm cannot take"):
        render(ClusterConfig(account="a\n#SBATCH --exclusive"), Job("job", ["true"], tmp_path, tmp_path))


def test_a_job_runs_in_its_image_and_sees_a_work_folder_on_another_disk(tmp_path, monkeypatch):
    """A stand-in for Apptainer prints what it is asked."""
    monkeypatch.delenv("CHESSMILL_WORK", raising=False)
    root, scratch = create_project(tmp_path / "project").root, tmp_path / 'a,"b'
    scratch.mkdir()
    (root / ".work").symlink_to(scratch)
    (root / "my.sif").touch()
    cluster = load(
        root, """{image: my.sif, image_options: --bind=/data, setup: 'apptainer() { printf "%s\\n" "$@"; }'}"""
    )
    script = render(cluster, Job("job", [python_of(cluster), "a b"], root, tmp_path, requeue=False))
    asked = subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True).stdout.splitlines()
    assert asked[:2] + asked[4:] == ["exec", "--bind=/data", str(root / "my.sif"), "python", "a b"]
    assert list(csv.reader(asked[2:4])) == [
        ["--mount=type=bind", f"source={folder}", f"destination={folder}"] for folder in (root, scratch)
    ]


@pytest.mark.parametrize("name", ["gpu", "multinode"])
def test_only_training_jobs_get_gpus(tmp_path, name):
    (create_project(tmp_path).root / "chessmill.sif").touch()
    cluster = load(tmp_path, (CLUSTERS / f"{name}.yaml").read_text())
    training, data = (render(cluster, Job("job", ["true"], tmp_path, tmp_path, training=is_)) for is_ in (True, False))
    assert f"--partition=gpu\n#SBATCH --nodes={cluster.nodes}\n" in training
    assert f"--gres=gpu:{cluster.gpus}\n" in training
    assert training.count("apptainer exec --nv") == (2 if cluster.image else 0)
    assert "--partition=cpu\n#SBATCH --nodes=1\n" in data
    assert "--gres" not in data
    assert "--nv" not in data
    subprocess.run(["bash", "-n"], input=training, text=True, check=True)


def scripts(folder, **settings):
    """The scripts of a training job and of a data job."""
    jobs = [Job("job", ["true"], folder, folder, training=training) for training in (True, False)]
    return [render(ClusterConfig(**settings), job) for job in jobs]


@pytest.mark.parametrize(
    ("settings", "cpus"),
    [
        ({"gpus": 1}, 4),
        ({"gpus": 8}, 16),
        ({"gpus": 8, "training_cpus": 12}, 12),
        ({"gpus": 8, "training_options": ["--gres=gpu:a100:3"]}, 6),
        ({"options": ["--gres=gpu:a100"]}, 4),
        ({"options": ["--gres=tmp:10G,gpu:4"]}, 8),
        ({"options": ["--gpus-per-node=v100:4", "--gpu-bind=closest", "--mem-per-gpu=8G"]}, 8),
        ({"nodes": 2, "options": ["--gpus=8"]}, 8),
    ],
)
def test_however_gpus_are_asked_for_only_training_gets_them_and_must_use_them(tmp_path, settings, cpus):
    training, data = scripts(tmp_path, image="my.sif", **settings)
    assert "export CHESSMILL_DEVICE=cuda\n" in training and "apptainer exec --nv" in training
    assert set(re.findall(r"(?:--cpus-per-task|CHESSMILL_WORKERS)=(\d+)", training)) == {str(cpus)}
    assert not re.search("gpu|cuda|--nv", data.replace(str(tmp_path), "")) and "--cpus-per-task=4\n" in data
    assert ("--gres=tmp:10G\n" in data) == ("tmp:10G" in str(settings))


def test_each_kind_of_job_gets_its_own_options_last(tmp_path):
    found = scripts(tmp_path, options=["--qos=long"], training_options=["--qos=big"], data_options=["--qos=small"])
    assert [re.findall(r"--qos=(\w+)", script) for script in found] == [["long", "big"], ["long", "small"]]
    assert "CHESSMILL_DEVICE" not in found[0]


@pytest.mark.parametrize("index", ["default", "file:///wheels"])
def test_the_image_installs_compilers_every_extra_and_the_chosen_torch(tmp_path, index):
    """The definition's commands run against stand-ins that only print their arguments."""
    for program in ("apt-get", "python", "rm"):
        (tmp_path / program).write_text('#!/bin/sh\necho "$@"\n')
        (tmp_path / program).chmod(0o755)
    commands = (ROOT / "chessmill.def").read_text().partition("%post")[2].partition("\n%")[0]
    command = ["/bin/sh", "-c", commands.replace("{{ TORCH_INDEX }}", index)]
    printed = subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    assert {"gcc", "g++", "libc6-dev", "stockfish", "/opt/chessmill[all]"} <= set(printed.split())
    assert (f"--index-url {index} torch\n" in printed.partition("[all]")[0]) == (index != "default")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"\w+", extras["all"][0])) - {"chessmill"} == set(extras) - {"all", "dev"}


@pytest.mark.parametrize(
    ("address", "message"),
    [("ray://head:10001", "give the HOST:PORT"), ("head", "give the HOST:PORT"), (None, "no Ray cluster answers")],
)
def test_a_wrong_ray_address_is_named_at_once(monkeypatch, address, message):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", address or f"127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ChessmillError, match=message):
            RayBackend(RayConfig()).check_connection()

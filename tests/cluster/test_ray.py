"""Runs on a real Ray cluster, whose workers cannot see the project. They need the network of scripts/with-slurm."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

import chessmill
from chessmill.engine.find import find_stockfish
from tests.cluster.ray_nodes import ADDRESS, LOGIN, RayNodes
from tests.cluster.runs import assert_same_losses, contents, curve
from tests.cluster.waiting import wait_for
from tests.projects import BUILT, call, environment, new_project, report
from tests.sweep.sweeps import experiments, log, states, sweep

pytestmark = pytest.mark.skipif(
    not os.environ.get("CHESSMILL_TEST_SLURM"), reason="needs a private network: run it under scripts/with-slurm"
)
ON_RAY = {"CHESSMILL_CLUSTER": "ray", "RAY_ADDRESS": ADDRESS, **LOGIN}
SELFPLAY = ("experiment=smoke", "source.max_games=null", "source.max_plies=30", "source.max_nodes=100")


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    nodes = RayNodes(tmp_path_factory.getbasetemp())
    try:
        nodes.add_worker("ash")
        nodes.add_worker("elm")
        nodes.await_node("ash", "elm")
        yield nodes
    finally:
        nodes.close()


def ray_project(folder, **settings):
    project = new_project(folder)
    (project / "conf" / "cluster" / "ray.yaml").write_text(yaml.safe_dump({"backend": "ray", **settings}))
    return project


def make_data(project, *overrides, last="shard", **variables):
    call(project, "chessmill", "compose", *overrides)
    done = call(project, "dvc", "repro", last, **variables)
    return done.stdout + done.stderr


def start(project, *command, **variables):
    with (project / "output.txt").open("w") as output:
        return subprocess.Popen(command, cwd=project, env=environment(**variables), stdout=output, stderr=output)


def succeeds(process, project):
    assert process.wait() == 0, (project / "output.txt").read_text()
    return (project / "output.txt").read_text()


def dataset(project):
    return contents(project / "data" / "dataset")


@pytest.mark.cluster
def test_a_run_on_two_nodes_gives_the_local_dataset_and_losses(nodes, built, tmp_path):
    project = ray_project(tmp_path / "project", processes=2)
    assert nodes.sees("ash", nodes.hidden) == []
    done = call(project, "chessmill", "run", *BUILT, **ON_RAY)
    assert "The Ray cluster has 2 core(s)" in done.stdout + done.stderr
    assert dataset(project) == dataset(built)
    assert report(project, "train")["processes"] == 2
    assert_same_losses(report(project, "train"), built)
    assert len(curve(project).splitlines()) == len(curve(built).splitlines())
    assert list((project / ".work" / "labels").glob("*/batch*.parquet"))
    assert not [name for name in nodes.sees("ash", nodes.folder) if name.startswith("chessmill-")]


@pytest.mark.long
def test_a_killed_worker_costs_no_data_and_a_new_one_gets_work(nodes, tmp_path):
    settings = (*SELFPLAY, "source.games=400", "sample.max_rows=6000", "annotate.depth=3")
    local = new_project(tmp_path / "local")
    make_data(local, *settings)
    project = ray_project(tmp_path / "project")
    call(project, "chessmill", "compose", *settings)
    running = start(project, "dvc", "repro", "shard", **ON_RAY)
    wait_for(lambda: running.poll() is not None or list(project.glob(".work/labels/*/batch*.parquet")))
    assert running.poll() is None
    nodes.kill("ash")
    nodes.kill("elm")
    nodes.add_worker("ash")
    nodes.add_worker("elm")
    succeeds(running, project)
    nodes.await_node("ash", "elm")
    assert dataset(project) == dataset(local)


@pytest.mark.long
def test_training_goes_on_from_its_checkpoint_after_a_node_dies(nodes, tmp_path):
    settings = (*BUILT, "train.steps=100", "train.checkpoint_seconds=0", "train.lr=1e-4")
    project = ray_project(tmp_path / "project", processes=2)
    running = start(project, "chessmill", "run", *settings, **ON_RAY)
    wait_for(lambda: running.poll() is not None or list(project.glob(".work/stages/train/*/checkpoints/step-*")))
    nodes.kill("elm")
    nodes.add_worker("elm")
    output = succeeds(running, project)
    assert "A training process died" in output and "Resuming after step" in output
    assert [int(line.split()[0]) for line in curve(project).splitlines()[1:]] == list(range(5, 101, 5))
    local = new_project(tmp_path / "local")
    call(local, "chessmill", "run", *settings, CHESSMILL_PROCESSES=2)
    assert_same_losses(report(project, "train"), local)


@pytest.mark.long
def test_models_fast_labels_and_own_code_reach_the_workers(nodes, built, tmp_path):
    own = "from chessmill.play.random_mover import RandomPlayer\n\n\nclass Mine(RandomPlayer):\n    pass\n"
    players = (*SELFPLAY, "source.games=70", "source.player=base", "source.opponent=mine.Mine")
    found = []
    for name, variables in (("local", {}), ("project", ON_RAY)):
        project = ray_project(tmp_path / name)
        shutil.copytree(built / "data" / "model", project / "base")
        (project / "pipeline" / "mine.py").write_text(own)
        for teacher in (("annotate=model", "annotate.model=base"), ("annotate.fast=true",)):
            make_data(project, *players, "filter.decisive_only=false", *teacher, **variables)
            found.append(dataset(project))
    assert found[:2] == found[2:] and found[0] != found[1]


@pytest.mark.long
def test_sweep_points_train_on_ray_and_become_experiments(nodes, built, tmp_path, monkeypatch):
    project = ray_project(tmp_path / "project")
    for name, value in (LOGIN | {"RAY_ADDRESS": ADDRESS}).items():
        monkeypatch.setenv(name, value)
    jobs = sweep(project, "--cluster", "ray", *BUILT[:-1], "train.seed=0,1")
    assert set(states(jobs).values()) == {"done"}
    assert set(experiments(project)) == {"sweep1-1", "sweep1-2"}
    assert "Training on the Ray cluster" in log(project, "sweep1-1")
    shown = call(project, "git", "show", f"{experiments(project)['sweep1-1']}:data/reports/train.json").stdout
    assert_same_losses(json.loads(shown), built)


@pytest.mark.long
def test_a_searchs_trials_train_on_ray_and_get_scores(nodes, tmp_path, monkeypatch):
    project = ray_project(tmp_path / "project")
    for name, value in (LOGIN | {"RAY_ADDRESS": ADDRESS}).items():
        monkeypatch.setenv(name, value)
    jobs = sweep(project, "--cluster", "ray", "--trials", "2", *BUILT, "train.lr=tag(log,interval(1e-4,1e-2))")
    assert set(experiments(project)) == {"sweep1-1", "sweep1-2"}
    assert "Training on the Ray cluster" in log(project, "sweep1-2")
    best = min(experiments(project), key=lambda name: jobs[name]["validation_loss"])
    assert f"The best trial is {best}," in call(project, "chessmill", "sweep", "status").stdout


@pytest.mark.long
@pytest.mark.parametrize("other", ["code", "engine"])
def test_a_worker_with_other_code_or_another_engine_is_refused_by_name(nodes, tmp_path, other):
    for name in set(nodes.processes) - {"head"}:
        nodes.kill(name)
    visible = nodes.folder.with_name(f"{nodes.folder.name}-{other}")
    try:
        if other == "code":
            shutil.copytree(Path(chessmill.__file__).parent, visible / "chessmill")
            with (visible / "chessmill" / "labels" / "analyse.py").open("a") as source:
                source.write("ATTEMPTS = 4\n")
            nodes.add_worker("odd", PYTHONPATH=visible)
        else:
            visible.mkdir()
            real = find_stockfish()
            (visible / "stockfish").write_text(f"#!/bin/sh\n{real} | sed -u 's/^id name .*/id name Stockfish 99/'\n")
            (visible / "stockfish").chmod(0o755)
            nodes.add_worker("odd", CHESSMILL_STOCKFISH=visible / "stockfish")
        nodes.await_node("odd")
        done = call(ray_project(tmp_path / "project"), "chessmill", "run", *BUILT, status=None, **ON_RAY)
    finally:
        shutil.rmtree(visible)
    assert done.returncode and "on the Ray node odd (10.77.0." in done.stderr
    assert {"code": "the code of chessmill.labels.analyse", "engine": "Stockfish 99"}[other] in done.stderr


@pytest.mark.long
def test_without_an_address_ray_starts_here_and_listens_only_on_loopback(nodes, built, tmp_path):
    project = ray_project(tmp_path / "project")
    call(project, "chessmill", "compose", *BUILT)
    running = start(project, "dvc", "repro", "shard", CHESSMILL_CLUSTER="ray")
    listening, programs = set(), set()

    def look():
        with suppress(psutil.Error):
            for child in psutil.Process(running.pid).children(recursive=True):
                programs.add(child.name())
                listening.update(one.laddr.ip for one in child.net_connections() if one.status == "LISTEN")
        return running.poll() is not None

    wait_for(look)
    succeeds(running, project)
    assert "raylet" in programs and listening
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert dataset(project) == dataset(built)


@pytest.mark.long
def test_one_process_can_start_a_second_cluster_after_the_first(tmp_path):
    script = """
from chessmill.executors.ray.backend import RayBackend, RayConfig
for _ in range(2):
    with RayBackend(RayConfig()).executor(None, dict) as executor:
        print(executor.portable_workers)
"""
    done = call(tmp_path, sys.executable, "-c", script, CHESSMILL_WORKERS=2)
    assert done.stdout.split() == ["2", "2"]

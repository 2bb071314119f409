"""`chessmill run` with CHESSMILL_CLUSTER, against the same run on this machine."""

import shlex
import shutil

import pytest

from chessmill.engine.find import find_stockfish
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.script import Job
from chessmill.project.folder import Project
from tests.cluster.runs import WARN_AT_ONCE, add_cluster, assert_same_losses, contents, curve, weights
from tests.cluster.waiting import ended
from tests.projects import BUILT, call, environment, new_project, report

pytestmark = pytest.mark.cluster

# Stockfish, but the first array element to ask for a tenth search is cancelled there and then.
CANCELLING_ENGINE = """#!/bin/bash
while IFS= read -r line; do
    if [[ $line == go* && $((++searches)) == 10 && $SLURM_ARRAY_TASK_ID ]] && mkdir "$0.cancelled" 2>/dev/null; then
        scancel "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
        sleep 600
    fi
    echo "$line"
done | %s
"""


def run_stage(project, name, status=0, **variables):
    """Run one stage on the cluster, as DVC would, and return what it said."""
    shutil.rmtree(Project(project).output(name))
    return call(project, "chessmill", "stage", name, status=status, CHESSMILL_CLUSTER="test", **variables).stderr


def test_annotation_over_an_array_with_an_element_cancelled_gives_the_local_bytes(built, project, tmp_path):
    engine = tmp_path / "engine"
    engine.write_text(CANCELLING_ENGINE % shlex.quote(find_stockfish()))
    engine.chmod(0o755)
    add_cluster(project, local_seconds=0, array_parallel=2)
    assert "ended as CANCELLED; retrying" in run_stage(project, "annotate", CHESSMILL_STOCKFISH=engine)
    assert contents(project / "data" / "annotated") == contents(built / "data" / "annotated")
    assert report(project, "annotate")["analysed"] == report(built, "annotate")["analysed"] > 0


def test_a_requeued_training_job_equals_an_unbroken_one(built, project):
    add_cluster(project, setup=[WARN_AT_ONCE])
    shutil.rmtree(project / "data" / "live")
    assert "Resuming after step 1\n" in run_stage(project, "train")
    assert weights(project) == weights(built)
    assert curve(project) == curve(built)


@pytest.mark.long
def test_a_run_with_every_task_on_the_cluster_gives_the_local_bytes(built, tmp_path):
    project = new_project(tmp_path)
    add_cluster(project, local_seconds=0, array_parallel=1)
    said = call(project, "chessmill", "run", "--until", "train", *BUILT, CHESSMILL_CLUSTER="test").stderr
    assert said.count("tasks in Slurm job") > 5
    for folder in ("filtered", "positions", "annotated", "dataset", "tokens"):
        assert contents(project / "data" / folder) == contents(built / "data" / folder), folder
    assert weights(project) == weights(built)


@pytest.mark.long
def test_two_nodes_requeue_and_go_on_with_twice_the_processes(built, project):
    twice = "export CHESSMILL_PROCESSES=$((1 + ${SLURM_RESTART_COUNT:-0}))"
    add_cluster(project, partition="pair", nodes=2, setup=[WARN_AT_ONCE, twice])
    assert "Resuming after step 1\n" in run_stage(project, "train")
    assert report(project, "train")["processes"] == 4
    assert_same_losses(report(project, "train"), built)


@pytest.mark.long
def test_dvc_inside_an_array_element_requeues_as_a_sweeps_point_does(built, project, tmp_path):
    command = ["dvc", "repro", "--force", "--single-item", "train"]
    variables = {name: environment()[name] for name in ("PATH", "OMP_NUM_THREADS")}
    job = Job("point", command, project, tmp_path, variables, training=True)
    cluster = ClusterConfig(cpus=1, warning_seconds=600, setup=[WARN_AT_ONCE])
    assert ended(slurm.submit(cluster, job, [3])) == {3: "COMPLETED"}
    assert "Resuming after step 1\n" in job.log(3).read_text()
    assert weights(project) == weights(built)


def test_a_job_whose_gpus_torch_cannot_use_stops_with_one_line_and_does_not_requeue(project):
    add_cluster(project, partition="gpu", gpus=1, setup=["export CUDA_VISIBLE_DEVICES=-1"])
    said = run_stage(project, "train", status=1)
    assert said.splitlines()[-1].startswith("chessmill: CHESSMILL_DEVICE is cuda, which torch")
    assert "requeueing" not in said


@pytest.mark.long
def test_slurms_own_warning_requeues_work_that_does_not_stop_but_only_so_often(tmp_path):
    cluster = ClusterConfig(cpus=1, warning_seconds=20, max_requeues=1, options=["--time=1"])
    job = Job("slow", ["sh", "-c", "echo started; sleep 600"], tmp_path, tmp_path)
    assert ended(slurm.submit(cluster, job)) in ({None: "FAILED"}, {None: "TIMEOUT"})
    assert job.log().read_text().count("started") == 2

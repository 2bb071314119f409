import json
import os
import sys

import pytest

from chessmill.executors.backend import JobGroup
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm.backend import SlurmBackend
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.script import Job
from tests.cluster.waiting import ended, wait_for

pytestmark = pytest.mark.cluster

ODD = "a b'\"%j #$(touch x) é"


def test_odd_text_stays_text_and_set_up_lines_are_bash(tmp_path):
    folder = tmp_path / ODD
    code = "import json, os, sys; print(json.dumps([sys.argv[1], os.getcwd(), os.environ['A'], os.environ['B']]))"
    job = Job(ODD, [sys.executable, "-c", code, ODD + "\n"], folder, folder, {"A": ODD})
    cluster = ClusterConfig(cpus=1, setup=["export B=${UNSET:-$((6 * 7))}"], options=[f"--comment={ODD}"])
    assert ended(slurm.submit(cluster, job)) == {None: "COMPLETED"}
    assert json.loads(job.log().read_text()) == [ODD + "\n", str(folder), ODD, "42"]


def test_arrays_dependencies_and_cancelling(tmp_path):
    cluster = ClusterConfig(cpus=1)
    job = Job(
        "first", ["sh", "-c", "[ $SLURM_ARRAY_TASK_ID = 5 ] && sleep 600; exit $SLURM_ARRAY_TASK_ID"], *[tmp_path] * 2
    )
    first = slurm.submit(cluster, job, [0, 1, 5])
    second = slurm.submit(cluster, Job("second", ["true"], tmp_path, tmp_path), [0, 1], after=[first])
    wait_for(lambda: slurm.states(first) == {0: "COMPLETED", 1: "FAILED", 5: "RUNNING"})
    slurm.cancel(f"{first}_5")
    assert ended(first)[5] == "CANCELLED"
    assert ended(second) == {0: "CANCELLED", 1: "CANCELLED"}
    assert slurm.states("999999") == {}


def test_a_refused_job_is_one_line(tmp_path):
    with pytest.raises(slurm.SlurmError, match=r"^sbatch failed: .*invalid partition specified: nowhere.*$"):
        slurm.submit(ClusterConfig(partition="nowhere"), Job("job", ["true"], tmp_path, tmp_path))


def test_the_clusters_own_array_limit_holds():
    assert [slurm.array_limit(ClusterConfig(array_size=size)) for size in (7, 10**6)] == [7, 1001]


def granted(cluster, folder, training):
    """Run a job, and return the variables in which Slurm and the script tell it what it has."""
    command = ["sh", "-c", "env; squeue --noheader --jobs=$SLURM_JOB_ID --format=GRES=%b | sed 's/gres[:/]//'"]
    job = Job("training" if training else "data", command, folder, folder, training=training)
    assert ended(slurm.submit(cluster, job)) == {None: "COMPLETED"}
    return dict(line.partition("=")[::2] for line in job.log().read_text().splitlines())


def test_only_training_gets_the_gpus_that_an_option_or_a_variable_asks_for(tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_GPUS_PER_NODE", "1")
    monkeypatch.setenv("CHESSMILL_DEVICE", "cpu")
    cluster = ClusterConfig(partition="gpu", data_partition="main", cpus=1, options=["--gres=gpu:a100:2"])
    keys = ("SLURM_JOB_PARTITION", "GRES", "SLURM_CPUS_PER_TASK", "CHESSMILL_DEVICE")
    assert [*map(granted(cluster, tmp_path, True).get, keys)] == ["gpu", "gpu:a100:2", "4", "cuda"]
    assert [*map(granted(cluster, tmp_path, False).get, keys)] == ["main", "N/A", "1", "cpu"]


def test_the_cluster_file_beats_sbatch_variables_which_fill_in_the_rest(tmp_path, monkeypatch):
    variables = {"PARTITION": "nowhere", "JOB_NAME": "other", "EXPORT": "NONE", "GRES": "gpu:9", "ARRAY_INX": "0-3"}
    variables |= {"ERROR": os.devnull, "MEM_PER_CPU": "99G", "ACCOUNT": "site"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    monkeypatch.setenv("INHERITED", "yes")
    found = granted(ClusterConfig(partition="main", cpus=1, memory="1G"), tmp_path, False)
    keys = ("SLURM_JOB_PARTITION", "SLURM_JOB_NAME", "INHERITED", "SLURM_MEM_PER_NODE", "SLURM_JOB_ACCOUNT")
    assert [*map(found.get, keys)] == ["main", "data", "yes", "1024", "site"]


@pytest.mark.parametrize(
    ("settings", "reason", "setting"),
    [({"time": "30"}, "PartitionTimeLimit", "time"), ({"time": "5", "nodes": 2}, "PartitionNodeLimit", "nodes")],
)
def test_a_sweeps_job_over_a_limit_says_what_to_lower(tmp_path, settings, reason, setting):
    backend, submitted = SlurmBackend(ClusterConfig(partition="short", cpus=1, **settings)), []
    backend.submit([JobGroup("big", ["-c"], ["pass"], tmp_path, tmp_path, {}, True, False)], [], submitted.append)
    [job_id] = [job.id for job in submitted]
    try:
        wait_for(lambda: reason in SlurmBackend.status({job_id: tmp_path})[job_id].detail)
        detail = SlurmBackend.status({job_id: tmp_path})[job_id].detail
    finally:
        SlurmBackend.cancel([job_id])
    assert detail.endswith(f"lower the cluster's {setting}")
    assert SlurmBackend.status({job_id: tmp_path})[job_id].phase in ("cancelled", "ended")  # Slurm may drop it at once


def test_each_job_of_a_group_gets_its_own_item_as_text(tmp_path):
    backend, submitted = SlurmBackend(ClusterConfig(cpus=1, array_size=2)), []
    arguments = ["-c", "import sys; print(sys.argv[1])"]
    group = JobGroup("items", arguments, ["a", ODD, "c"], tmp_path, tmp_path, {}, False, False)
    backend.submit([group], [], submitted.append)
    ended(submitted[-1].id.partition("_")[0])
    assert [job.log.read_text() for job in submitted] == [f"{item}\n" for item in group.items]

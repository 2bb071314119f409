import json
import sys

import pytest

from chessmill.executors.cluster_config import ClusterConfig
from chessmill.executors.slurm import commands as slurm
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

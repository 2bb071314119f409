import math
import pickle
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from chessmill.errors import InputError
from chessmill.executors.backend import ClusterError
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm.backend import SlurmBackend
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.executor import end_leftovers
from chessmill.executors.slurm.task_batches import Order
from chessmill.fingerprints.code import code_fingerprint
from chessmill.stages.placement import _check_node
from chessmill.storage.work import locked
from tests.cluster import tasks
from tests.cluster.waiting import jobs_under, wait_for


def test_quick_work_and_streams_need_no_slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CHESSMILL_WORKERS", "1")
    with tasks.executor(tmp_path, local_seconds=600) as executor:
        assert executor.map(tasks.square, [2, 3], "Squaring") == [(4, None), (9, None)]
    with tasks.executor(tmp_path) as executor:
        assert list(executor.stream(tasks.square, iter([2]))) == [(4, None)]
        assert executor.map(tasks.square, [], "Squaring") == []
        with pytest.raises(slurm.SlurmError, match="scontrol was not found"):
            executor.map(tasks.square, [2], "Squaring")


def test_an_outcome_cut_off_at_any_byte_is_not_misread(tmp_path):
    whole, cut = pickle.dumps((0, "first")), pickle.dumps((1, {"rows": [1.5, "é" * 9, Path("a")]}))
    for length in range(len(cut)):
        order = Order(tmp_path, 0, tasks.accept, tasks.square, [])
        (tmp_path / "0.outcomes").write_bytes(whole + cut[:length])
        assert list(order.new_results()) == [(0, "first")]
        (tmp_path / "0.outcomes").write_bytes(whole + cut)
        assert [number for number, _ in order.new_results()] == [1]


@pytest.mark.cluster
def test_many_tasks_share_few_elements_and_come_back_in_order(tmp_path):
    with tasks.executor(tmp_path, array_size=2, cpus=2) as executor:
        squares, elements = zip(*executor.map(tasks.square, range(3000), "Squaring"), strict=True)
    assert list(squares) == [number**2 for number in range(3000)]
    assert set(elements) == {"0", "1"}
    assert not executor.folder.exists()


@pytest.mark.cluster
def test_elements_are_sized_to_end_within_their_time_limit(tmp_path):
    executor = tasks.executor(tmp_path, cpus=4, time="1:00:00", array_size=10**6)
    assert [executor._elements(count, 15) for count in (5, 1000, 48_000, 10**7)] == [2, 32, 100, 1001]


@pytest.mark.cluster
def test_slow_work_moves_to_the_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("CHESSMILL_WORKERS", "1")
    with tasks.executor(tmp_path, local_seconds=1, array_parallel=1) as executor:
        assert executor.map(tasks.nap, [1, 0, 0], "Napping") == [False, True, True]


@pytest.mark.cluster
def test_only_lost_tasks_run_again(tmp_path):
    with tasks.executor(tmp_path, array_parallel=2, retries=0) as executor:
        assert executor.map(tasks.die_once, [(number, tmp_path) for number in range(6)], "Dying") == list(range(6))
    assert [len((tmp_path / str(number)).read_text()) for number in range(6)] == [1, 1, 1, 2, 1, 1]


@pytest.mark.cluster
def test_a_tasks_error_comes_as_it_is_and_cancels_the_rest(tmp_path):
    with tasks.executor(tmp_path) as executor, pytest.raises(InputError, match=r"^games\.pgn is cut short$"):
        executor.map(tasks.refuse_or_wait, [0, 1], "Reading")
    assert jobs_under(tmp_path) == []


@pytest.mark.cluster
def test_a_bug_keeps_its_traceback(tmp_path):
    with tasks.executor(tmp_path) as executor, pytest.raises(RuntimeError, match=r"(?s)Traceback.*ValueError: math"):
        executor.map(math.sqrt, [-1], "Rooting")


@pytest.mark.cluster
def test_jobs_that_never_work_end_in_one_line(tmp_path):
    lost = r"job \d+_0 ended as FAILED; run again to resume\. .*-0\.log ends with: .*modul: command not found"
    with (
        tasks.executor(tmp_path, setup=["modul load"], retries=1) as executor,
        pytest.raises(slurm.SlurmError, match=lost),
    ):
        executor.map(tasks.square, [1], "Squaring")
    assert len(list(executor.folder.iterdir())) == 2


@pytest.mark.cluster
def test_a_node_with_other_code_does_no_work(tmp_path):
    fingerprint = code_fingerprint(["chessmill.errors"])
    fingerprint["code"]["chessmill.errors"] = "before an edit"
    executor = tasks.executor(tmp_path, partial(_check_node, fingerprint, False))
    with executor, pytest.raises(ClusterError, match=r"the code of chessmill\.errors on localhost is not"):
        executor.map(tasks.write_for_ever, [tmp_path / "written"], "Writing")
    assert not (tmp_path / "written").exists()


@pytest.mark.cluster
@pytest.mark.parametrize("training", [False, True])
def test_a_job_over_a_limit_says_what_to_lower(tmp_path, monkeypatch, training):
    def interrupt_at_the_advice(line):
        if "PartitionTimeLimit" in line:
            raise KeyboardInterrupt(line)

    monkeypatch.setattr("chessmill.executors.slurm.executor.say", interrupt_at_the_advice)
    executor = tasks.executor(tmp_path, partition="short")
    with executor, pytest.raises(KeyboardInterrupt, match=r"lower the cluster's time$"):
        executor.train(abs, 1) if training else executor.map(abs, [1], "Waiting")
    assert jobs_under(tmp_path) == []


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("check", "message"),
    [
        (tasks.refuse_the_second_node, "^node two cannot join the training: its torch is too old$"),
        (tasks.crash_on_the_second_node, "^1 of the job's 2 nodes did not start chessmill"),
    ],
)
def test_every_node_of_a_training_job_is_checked(tmp_path, check, message):
    backend = SlurmBackend(ClusterConfig(partition="pair", nodes=2, cpus=1))
    with pytest.raises(ClusterError, match=message):
        backend.train(tmp_path / "jobs", check, partial(tasks.join_other_nodes, check, tmp_path / "written"))
    assert not (tmp_path / "written").exists()


@pytest.fixture
def submitter(tmp_path):
    """A process whose job is writing, under the lock of `store`."""
    code = "from tests.cluster.tasks import submit_endless_work; submit_endless_work()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[2]) as process:
        wait_for(lambda: (tmp_path / "written").exists() and (tmp_path / "written").read_text())
        yield process
        process.kill()


@pytest.mark.cluster
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_jobs(tmp_path, submitter, number):
    submitter.send_signal(number)
    assert submitter.wait() != 0
    assert jobs_under(tmp_path) == []


@pytest.mark.cluster
def test_a_killed_submitters_job_ends_before_the_next_run_gets_its_lock(tmp_path, submitter):
    writer = psutil.Process(int((tmp_path / "written").read_text().split()[0]))
    submitter.kill()
    submitter.wait()
    assert writer.is_running()
    with locked(tmp_path / "store"):  # as another user would, who cannot cancel it
        assert not writer.is_running() or writer.status() == psutil.STATUS_ZOMBIE
    end_leftovers(tmp_path / "jobs")
    assert not (tmp_path / "jobs").exists()


@pytest.mark.cluster
@pytest.mark.long
def test_tasks_that_ran_out_of_time_are_sent_again(tmp_path, capfd):
    with tasks.executor(tmp_path, array_parallel=1, options=["--time=1"]) as executor:
        assert executor.map(tasks.hang_once, [tmp_path, tmp_path / "started"], "Hanging") == [True, True]
    assert "ended as TIMEOUT; retrying 1 tasks" in capfd.readouterr().err

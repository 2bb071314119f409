"""What the tests send to other processes."""

import os
import signal
import sys
import time
from pathlib import Path

from chessmill.errors import InputError
from chessmill.executors.node_check import requiring
from chessmill.executors.slurm.allocation import Allocation
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.executor import SlurmExecutor
from chessmill.storage.work import locked


def accept():
    """A check that every node passes."""


def refuse_the_second_node():
    if os.environ["SLURMD_NODENAME"] == "two":
        raise InputError("its torch is too old")


def crash_on_the_second_node():
    if os.environ["SLURMD_NODENAME"] == "two":
        os._exit(1)


def touch(path):
    Path(path).touch()


def join_other_nodes(check, path):
    with requiring(check):
        Allocation.current().call_on_other_nodes(touch, path)


def executor(folder, check=accept, **settings):
    return SlurmExecutor(ClusterConfig(**{"cpus": 1, "local_seconds": 0} | settings), Path(folder, "jobs"), check)


def square(number):
    return number * number, os.environ.get("SLURM_ARRAY_TASK_ID")


def nap(seconds):
    time.sleep(seconds)
    return "SLURM_JOB_ID" in os.environ


def hang_once(path):
    """The first start of a task whose file does not exist yet hangs."""
    if not path.exists():
        path.touch()
        time.sleep(600)
    return True


def die_once(task):
    """Note each start in a file. The first start of task 3 dies."""
    number, folder = task
    with (folder / str(number)).open("a") as file:
        file.write("x")
    if number == 3 and (folder / "3").read_text() == "x":
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def refuse_or_wait(number):
    if number == 0:
        raise InputError("games.pgn is cut short")
    time.sleep(600)


def write_for_ever(path):
    while True:
        with path.open("a") as file:
            file.write(f"{os.getpid()}\n")
        time.sleep(0.1)


def submit_endless_work():
    folder = Path(sys.argv[1])
    with locked(folder / "store"), executor(folder) as cluster:
        cluster.map(write_for_ever, [folder / "written"], "Writing")

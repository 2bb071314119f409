"""Sending a batch of tasks to a Slurm job, and getting their outcomes back, through files that every node sees.

Each element of a job array has two files, named after its index. The submitter writes `INDEX.tasks` once. The job
appends one pickled outcome per task to `INDEX.outcomes` as it goes, so a job that is killed loses only the tasks that
it had not finished. `Order` is the submitter's side of this exchange, and `fill_order` is the job's side.
"""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from chessmill.errors import ChessmillError
from chessmill.executors.local import LocalExecutor
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.slurm.allocation import Allocation
from chessmill.storage.heartbeat import exit_with_lender, lend_locks

_NO_TASK = -1  # stands in for a task's number when the node failed its check, and so ran no task


@dataclass(frozen=True)
class _Failure:
    """The outcome of a task that raised. Any other outcome is the task's result."""

    error: Exception


class Order:
    """A batch of tasks for one job, or for one element of a job array. Creating it writes the batch to disk.

    Args:
        folder: The job's folder.
        element: The element's index in its array, or 0 for a plain job.
        check: What the job calls first, to find out whether its node is fit for the tasks.
        function: What the job calls on each task.
        tasks: The tasks, each with a number by which its result is recognised.
    """

    def __init__(
        self,
        folder: Path,
        element: int,
        check: NodeCheck,
        function: Callable[[Any], Any],
        tasks: Sequence[tuple[int, Any]],
    ) -> None:
        self._outcomes = folder / f"{element}.outcomes"
        self._bytes_read = 0
        self._outcomes.touch()  # made here, because NFS can be slow to show a file that another host has made
        with (folder / f"{element}.tasks").open("wb") as file:
            # Three separate pickles, so that the job can check its node before it imports the tasks' code.
            for item in (lend_locks(), check, (function, tasks)):
                pickle.dump(item, file)

    def new_results(self) -> Iterator[tuple[int, Any]]:
        """Yield the number and result of each task that has finished since the last call.

        If a task raised an exception, that exception is raised here.
        """
        with self._outcomes.open("rb") as file:
            file.seek(self._bytes_read)
            while True:
                try:
                    number, outcome = pickle.load(file)
                except (EOFError, pickle.UnpicklingError):  # the rest is not written yet, or was cut off by a kill
                    return
                self._bytes_read = file.tell()
                if isinstance(outcome, _Failure):
                    raise outcome.error
                yield number, outcome


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a call's result, or its exception as a `_Failure`. A bug's traceback is kept as text."""
    try:
        return function(*arguments)
    except (ChessmillError, OSError) as error:
        return _Failure(error)
    except Exception:
        return _Failure(RuntimeError(f"a task failed on {os.uname().nodename}:\n{traceback.format_exc()}"))


def _run_batch(tasks_file: Path) -> Iterator[tuple[int, Any]]:
    """Run a batch on this node's CPUs, and yield each task's number and outcome."""
    with tasks_file.open("rb") as file:
        exit_with_lender(pickle.load(file))
        if refusal := _attempt(pickle.load(file)):
            yield _NO_TASK, refusal
            return
        function, tasks = pickle.load(file)
    with LocalExecutor() as executor:
        outcomes = executor.stream(partial(_attempt, function), (task for _, task in tasks))
        yield from zip((number for number, _ in tasks), outcomes, strict=True)


def fill_order(folder: str) -> None:
    """The main function of a job: run its batch of tasks, and write each outcome as soon as it is known."""
    stem = Path(folder, os.environ.get("SLURM_ARRAY_TASK_ID", "0"))
    allocation = Allocation.current()
    try:
        for number, outcome in _run_batch(stem.with_suffix(".tasks")):
            if isinstance(outcome, _Failure) and allocation and allocation.time_is_up():
                raise outcome.error  # training stopped for the time limit; it has no outcome until it has resumed
            with stem.with_suffix(".outcomes").open("ab") as file:
                file.write(pickle.dumps((number, outcome)))
            if isinstance(outcome, _Failure):
                sys.exit(1)
    except (ChessmillError, OSError) as error:
        sys.exit(f"chessmill: {error}")

"""Tasks for a job on another host, and their outcomes. Both travel as files in a folder that every node sees."""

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
from chessmill.executors.slurm.allocation import Allocation
from chessmill.storage.heartbeat import exit_with_lender, lend_locks


@dataclass(frozen=True)
class _Failure:
    error: Exception


class Order:
    """The submitter's end of the tasks that one job, or one element of an array, runs. Each has a number."""

    def __init__(
        self,
        folder: Path,
        element: int,
        check: Callable[[], None],
        function: Callable[[Any], Any],
        tasks: Sequence[tuple[int, Any]],
    ) -> None:
        self._outcomes, self._read = folder / f"{element}.outcomes", 0
        self._outcomes.touch()  # NFS may be slow to show us a file that another host made
        with (folder / f"{element}.tasks").open("wb") as file:
            for item in (lend_locks(), check, (function, tasks)):
                pickle.dump(item, file)

    def new_results(self) -> Iterator[tuple[int, Any]]:
        """The numbers and results that have come since the last call. Raises what a task raised."""
        with self._outcomes.open("rb") as file:
            file.seek(self._read)
            while True:
                try:
                    number, outcome = pickle.load(file)
                except (EOFError, pickle.UnpicklingError):  # the rest is unwritten, or was cut off by a kill
                    return
                self._read = file.tell()
                if isinstance(outcome, _Failure):
                    raise outcome.error
                yield number, outcome


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (ChessmillError, OSError) as error:
        return _Failure(error)
    except Exception:
        return _Failure(RuntimeError(f"a task failed on {os.uname().nodename}:\n{traceback.format_exc()}"))


def _outcomes(tasks_file: Path) -> Iterator[tuple[int, Any]]:
    with tasks_file.open("rb") as file:
        exit_with_lender(pickle.load(file))
        if refusal := _attempt(pickle.load(file)):
            yield -1, refusal
            return
        function, tasks = pickle.load(file)
    with LocalExecutor() as executor:
        outcomes = executor.stream(partial(_attempt, function), (task for _, task in tasks))
        yield from zip((number for number, _ in tasks), outcomes, strict=True)


def fill_order(folder: str) -> None:
    """The job's end: run this element's tasks on its CPUs, and hand back each outcome as it comes."""
    stem = Path(folder, os.environ.get("SLURM_ARRAY_TASK_ID", "0"))
    allocation = Allocation.current()
    try:
        for number, outcome in _outcomes(stem.with_suffix(".tasks")):
            if isinstance(outcome, _Failure) and allocation and allocation.time_is_up():
                raise outcome.error  # no outcome yet: the job requeues
            with stem.with_suffix(".outcomes").open("ab") as file:
                file.write(pickle.dumps((number, outcome)))
            if isinstance(outcome, _Failure):
                sys.exit(1)
    except (ChessmillError, OSError) as error:
        sys.exit(f"chessmill: {error}")

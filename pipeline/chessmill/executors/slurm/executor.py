"""Running a stage's tasks as a Slurm job array, and running training as a Slurm job of its own.

The submitting process stays alive. It polls Slurm, collects results, and submits lost tasks again.
"""

import math
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chessmill.executors.base import Executor, Result, Task
from chessmill.executors.local import LocalExecutor
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm.allocation import python_call
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.reasons import why_pending
from chessmill.executors.slurm.script import Job, python_of
from chessmill.executors.slurm.task_batches import Order, fill_order
from chessmill.runtime.console import progress, say
from chessmill.storage.files import remove
from chessmill.storage.work import locked

_LONGEST_POLL_SECONDS = 15
_OUTAGE_SECONDS = 1800  # how long Slurm's controller may fail to answer before the run gives up
_CANCEL_SECONDS = 60  # how long to wait for a cancelled job to end


def _clear(folder: Path) -> None:
    """Cancel the jobs that have a subfolder in `folder`, and delete it."""
    for earlier in folder.glob("chessmill-*"):  # each subfolder has the name of its job
        with suppress(slurm.SlurmError):  # a job that cannot be cancelled exits once it sees that its submitter is gone
            slurm.cancel_named(earlier.name)
    remove(folder)


def end_leftovers(folder: Path) -> None:
    """End the jobs that a killed `SlurmExecutor` with this folder left behind."""
    if folder.exists():
        with locked(folder):
            _clear(folder)


def _polls(job_id: str) -> Iterator[dict[int | None, str]]:
    """Yield a job's states until it has ended, ever less often, and tell the user each new reason why it waits."""
    started = answered = time.monotonic()
    told = {""}
    while True:
        time.sleep(min(0.3 + (time.monotonic() - started) / 20, _LONGEST_POLL_SECONDS))
        try:
            entries = slurm.queue_entries(job_id)
        except slurm.SlurmError:
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
            continue
        answered = time.monotonic()
        reasons = {why_pending(entry.reason) for entry in entries.values() if entry.state == "PENDING"}
        for reason in sorted(reasons - told):
            say(f"Job {job_id} is waiting. {reason}")
        told |= reasons
        states = {index: entry.state for index, entry in entries.items()}
        yield states
        if not any(map(slurm.is_active, states.values())):
            return


@contextmanager
def _submitted(cluster: ClusterConfig, job: Job, array: Sequence[int] | None = None) -> Iterator[str]:
    """Submit a job and yield its id. The job is cancelled if the block fails or this process is told to end."""
    usual = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    for number, handler in usual.items():
        if handler == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    job_id = None
    try:
        job_id = slurm.submit(cluster, job, array)
        yield job_id
    except BaseException:
        with suppress(slurm.SlurmError):
            slurm.cancel_named(job.name)
            deadline = time.monotonic() + _CANCEL_SECONDS
            while job_id and time.monotonic() < deadline and any(map(slurm.is_active, slurm.states(job_id).values())):
                time.sleep(0.5)  # the job must not write into a folder that is about to be unlocked
        raise
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _lost(what: str, state: str | None, log: Path) -> slurm.SlurmError:
    """Return the error for a job that ended without delivering its results."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.is_file() else []
    advice = {"TIMEOUT": "raise cluster.time, and ", "OUT_OF_MEMORY": "raise cluster.memory, and "}.get(state or "", "")
    evidence = f"{log} ends with: {lines[-1]}" if lines else f"{log} is empty (does every node see that folder?)"
    return slurm.SlurmError(f"{what} ended as {state or 'unknown'}; {advice}run again to resume. {evidence}")


class SlurmExecutor(Executor):
    """An executor whose `map` starts on this machine, and moves to a job array if the tasks turn out to be slow.

    `stream` always runs on this machine. A task may run more than once, because lost tasks are submitted again.

    Args:
        cluster: The cluster's settings.
        folder: Where scripts, tasks and logs go. Every node must see it, and also any files that the tasks name.
        check: What each job calls before its tasks. It raises if the job's node is unfit for them.
    """

    def __init__(self, cluster: ClusterConfig, folder: Path, check: NodeCheck) -> None:
        self.cluster = cluster
        self.folder = folder
        self.check = check
        self.workers = cluster.array_parallel * cluster.cpus
        self._local = LocalExecutor()

    def stream(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        return self._local.stream(function, tasks)

    def close(self) -> None:
        self._local.close()

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """Lock and empty the folder for the block. It is deleted after a success, and keeps its logs otherwise."""
        with locked(self.folder):
            _clear(self.folder)
            yield
            remove(self.folder)

    def _new_job(self, training: bool) -> Job:
        folder = self.folder / f"chessmill-{uuid.uuid4().hex[:10]}"
        folder.mkdir(parents=True)
        command = python_call(python_of(self.cluster), fill_order, folder)
        return Job(folder.name, command, Path.cwd(), folder, training=training, requeue=training)

    def _elements(self, tasks: int, task_seconds: float) -> int:
        """Return how many elements an array needs.

        That is as many as may run at once, or more if each would otherwise take over half of its time limit.
        """
        waves = math.ceil(tasks / self.cluster.cpus)
        needed = math.ceil(waves * task_seconds / (self.cluster.seconds / 2))
        return min(max(needed, self.cluster.array_parallel), waves, slurm.array_limit(self.cluster))

    def _spread(
        self, function: Callable[[Task], Result], waiting: dict[int, Task], task_seconds: float, label: str
    ) -> Iterator[tuple[int, Result]]:
        """Run numbered tasks in a job array, and yield each number and result. Lost tasks go into a new array."""
        fruitless = 0  # how many arrays in a row have finished no task
        while waiting:
            job = self._new_job(training=False)
            tasks = list(waiting.items())
            count = self._elements(len(tasks), task_seconds)
            orders = [Order(job.folder, index, self.check, function, tasks[index::count]) for index in range(count)]
            with _submitted(self.cluster, job, range(count)) as job_id:
                say(f"{label}: {len(tasks):,} tasks in Slurm job {job_id}, an array of {count}")
                watched = set(range(count))
                for states in _polls(job_id):
                    for index in [index for index in watched if states.get(index) != "PENDING"]:
                        for number, result in orders[index].new_results():
                            if number in waiting:
                                del waiting[number]
                                yield number, result
                        if index in states and not slurm.is_active(states[index]):
                            watched.remove(index)
            if waiting:
                index = next(place % count for place, (number, _) in enumerate(tasks) if number in waiting)
                fruitless = fruitless + 1 if len(waiting) == len(tasks) else 0
                if fruitless > self.cluster.retries:
                    raise _lost(f"Slurm job {job_id}_{index}", states.get(index), job.log(index))
                say(f"Job {job_id}_{index} ended as {states.get(index, 'unknown')}; retrying {len(waiting):,} tasks")

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> list[Result]:
        results: dict[int, Result] = {}
        started = time.monotonic()

        def while_quick() -> Iterator[Task]:
            """Yield tasks until `local_seconds` have passed and the rest would take at least as long again."""
            for number, task in enumerate(tasks):
                spent = time.monotonic() - started
                ahead = spent / len(results) * (len(tasks) - number) if results else math.inf
                if min(spent, ahead) >= self.cluster.local_seconds:
                    return
                yield task

        with progress(label, len(tasks)) as advance:
            for number, result in enumerate(self.stream(function, while_quick())):
                results[number] = result
                advance(1)
            if (done := len(results)) < len(tasks):
                task_seconds = (time.monotonic() - started) * min(self._local.workers / done, 1) if done else 0
                self._local.close()
                waiting = dict(enumerate(tasks[done:], done))
                with self._own_folder():
                    for number, result in self._spread(function, waiting, task_seconds, label):
                        results[number] = result
                        advance(1)
        return [results[number] for number in range(len(tasks))]

    def train(self, function: Callable[[Task], Result], task: Task) -> Result:
        """Run one task in a training job, and relay what it prints. The job requeues itself near its time limit."""
        with self._own_folder():
            job = self._new_job(training=True)
            order = Order(job.folder, 0, self.check, function, [(0, task)])
            job.log().touch()
            with _submitted(self.cluster, job) as job_id:
                shown = 0
                state = None
                for states in _polls(job_id):
                    with job.log().open(errors="replace") as log:
                        log.seek(shown)
                        sys.stderr.write(log.read())
                        shown = log.tell()
                    if states.get(None) != state and states.get(None) in ("PENDING", "RUNNING"):
                        say(f"Slurm job {job_id} is {states[None].lower()}")
                    state = states.get(None)
            results: dict[int, Result] = dict(order.new_results())
            if not results:
                raise _lost(f"Slurm job {job_id}", state, job.log())
        return results[0]

"""Slurm as a cluster back end. Stages use `SlurmExecutor`, and the jobs of a sweep become job arrays."""

import dataclasses
import functools
import operator
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from chessmill.errors import ConfigError
from chessmill.executors.backend import Backend, JobGroup, JobState, SubmittedJob
from chessmill.executors.base import Result
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, Allocation
from chessmill.executors.slurm.config import ClusterConfig
from chessmill.executors.slurm.executor import SlurmExecutor, end_leftovers
from chessmill.executors.slurm.reasons import ENDINGS, why_pending
from chessmill.executors.slurm.script import Job, python_of, render
from chessmill.hints import SLURM_HINT
from chessmill.storage.files import write_text


def _split(groups: Sequence[JobGroup], size: int) -> Iterator[JobGroup]:
    """Split the groups into ones that fit in an array of at most `size` elements."""
    for group in groups:
        for start in range(0, len(group.items), size):
            yield dataclasses.replace(group, items=group.items[start : start + size])


def _job_state(entry: slurm.QueueEntry | None, note: Path) -> JobState:
    """Translate Slurm's state of a job. Slurm soon forgets a job that has ended, so its end is saved in `note`."""
    if entry is not None and slurm.is_active(entry.state):
        return JobState("waiting", why_pending(entry.reason)) if entry.state == "PENDING" else JobState("running")
    ending = "" if entry is None else entry.state
    with suppress(OSError):
        if entry is None:
            ending = note.read_text()
        elif not note.exists():
            write_text(note, ending)
    return JobState("cancelled") if ending == "CANCELLED" else JobState("ended", ENDINGS.get(ending, ""))


class SlurmBackend(Backend[ClusterConfig]):
    """A Slurm cluster whose nodes all see the project's folders. A job's id is `ARRAY_INDEX`, as Slurm writes it."""

    title = "Slurm"
    config_class = ClusterConfig

    @classmethod
    def find_client(cls) -> str:
        if sbatch := shutil.which("sbatch"):
            return sbatch
        raise ConfigError(f"there is no sbatch here; {SLURM_HINT}")

    @classmethod
    def in_job(cls) -> bool:
        return FOLDER_VARIABLE in os.environ

    def check_connection(self) -> None:
        slurm.array_limit(self.config)

    def executor(self, folder: Path, check: NodeCheck) -> SlurmExecutor:
        return SlurmExecutor(self.config, folder, check)

    def train(self, folder: Path, check: NodeCheck, function: Callable[[], Result]) -> Result:
        if Allocation.current() is not None:  # this process is in a training job already
            return function()
        with self.executor(folder, check) as executor:
            return executor.train(operator.call, function)

    @classmethod
    def end_leftovers(cls, folder: Path) -> None:
        end_leftovers(folder)

    def _array(self, group: JobGroup, after: Sequence[str], subfolder: str) -> tuple[ClusterConfig, Job, range]:
        """Return the arguments of `render` for an array that starts once the jobs `after` have ended in any way."""
        config = dataclasses.replace(self.config, array_parallel=1) if group.one_at_a_time else self.config
        job = Job(
            name=group.name,
            command=[python_of(config), *group.arguments],
            cwd=group.cwd,
            folder=group.folder / "slurm" / subfolder,
            environment=group.environment,
            training=group.training,
            last_arguments=group.items,
            options=[f"--dependency=afterany:{':'.join(after)}"] if after else [],
        )
        return config, job, range(len(group.items))

    def preview(self, groups: Sequence[JobGroup]) -> list[str]:
        return [
            render(*self._array(group, ["PREVIOUS_ARRAY"] if number else [], "ID"))
            for number, group in enumerate(_split(groups, self.config.array_size))
        ]

    def submit(self, groups: Sequence[JobGroup], after: Sequence[str], record: Callable[[SubmittedJob], None]) -> None:
        arrays: list[str] = []
        try:
            for group in _split(groups, slurm.array_limit(self.config)):
                # Each array waits for the one before it, so that `array_parallel` limits all of them together.
                config, job, indices = self._array(group, arrays[-1:] or after, uuid.uuid4().hex[:8])
                arrays.append(slurm.submit(config, job, indices))
                for index, item in enumerate(group.items):
                    record(SubmittedJob(item, f"{arrays[-1]}_{index}", job.log(index)))
        except BaseException:
            slurm.cancel(*arrays)
            raise

    @classmethod
    def status(cls, jobs: Mapping[str, Path]) -> dict[str, JobState]:
        entries_of = functools.cache(slurm.queue_entries)  # one call of squeue per array
        states = {}
        for job_id, notes in jobs.items():
            array, _, index = job_id.partition("_")
            states[job_id] = _job_state(entries_of(array).get(int(index)), notes / f"slurm-{job_id}")
        return states

    @classmethod
    def cancel(cls, ids: Sequence[str]) -> None:
        slurm.cancel(*ids)

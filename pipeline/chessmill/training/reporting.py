"""What a training run tells its user: logs, progress and advice. Nothing here can change the weights."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from chessmill.runtime.console import say
from chessmill.runtime.resources import usable_cores
from chessmill.training.checkpoints import Progress
from chessmill.training.display import Display
from chessmill.training.job import Record, TrainingJob
from chessmill.training.trackers import Trackers

_ROWS_PER_GPU = 64  # with fewer, a GPU mostly waits for the host and for the other GPUs
_CORES_PER_GPU = 2  # one runs the loop, and one reads the data


@dataclass(frozen=True)
class Reporter:
    """What the loop calls to report on itself."""

    log: Callable[[Record], None]  # with each logged step's record
    advance: Callable[[int, int], None]  # after every step, with the steps that are done and those that are planned


@contextmanager
def reporting(job: TrainingJob, state: Progress, steps: int, is_main: bool) -> Iterator[Reporter]:
    """Report to the job's own logger, its trackers and the display, starting with the records before a resume.

    Only the main process reports anything.
    """
    if not is_main:
        yield Reporter(lambda record: None, lambda done, steps: None)
        return
    if job.relay:
        job.relay.start(state.step, state.history, steps)
        yield Reporter(job.relay.log, job.relay.advance)
        return
    own = job.make_logger() if job.make_logger else None
    with (
        Trackers(job.tracking, job.work, job.tensorboard) as trackers,
        Display(state.step, steps, job.config.batch_size) as display,
    ):

        def log(record: Record) -> None:
            if own:
                own(record)
            trackers.log(record)
            display.show(record)

        for record in state.history:
            log(record)
        yield Reporter(log, display.advance)


def note_idle_gpus(batch_size: int, processes: int) -> None:
    """Say so if a run on CUDA has too few rows or CPU cores to keep its GPUs busy."""
    if processes > 1 and batch_size < _ROWS_PER_GPU * processes:
        say(
            f"Note: each of {processes} GPUs gets only {batch_size // processes} rows per step;"
            f" raise train.batch_size to {_ROWS_PER_GPU * processes} or more, or use fewer GPUs"
        )
    gpus = int(os.environ.get("LOCAL_WORLD_SIZE", processes))  # of this node
    if usable_cores() < _CORES_PER_GPU * gpus:
        say(f"Note: GPU training has {usable_cores()} CPU cores here; it needs {_CORES_PER_GPU * gpus} for full speed")

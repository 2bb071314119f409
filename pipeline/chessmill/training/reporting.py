"""What a training run tells its user: logs, progress and advice. Nothing here can change the weights."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from accelerate import Accelerator

from chessmill.runtime.console import progress, say
from chessmill.runtime.resources import usable_cores
from chessmill.storage.files import remove
from chessmill.training.job import Record, TrainingJob

_ROWS_PER_GPU = 64  # with fewer, a GPU mostly waits for the host and for the other GPUs
_CORES_PER_GPU = 2  # one runs the loop, and one reads the data


def open_log(job: TrainingJob, accelerator: Accelerator) -> Callable[[Record], None]:
    """Returns a function that gives a record to the job's own logger and to TensorBoard, in the main process."""
    own = job.make_logger() if job.make_logger and accelerator.is_main_process else None
    if job.tensorboard and accelerator.is_main_process:
        remove(job.tensorboard)  # a resumed run logs its whole history again
        accelerator.init_trackers(job.tensorboard.name)

    def log(record: Record) -> None:
        if own:
            own(record)
        accelerator.log({name: value for name, value in record.items() if name != "step"}, record["step"])

    return log


def show_progress(done: int, steps: int, is_main: bool) -> AbstractContextManager[Callable[[int], object]]:
    """A progress bar in the main process. The context gives a function that advances it by a number of steps."""
    if not is_main:
        return nullcontext(lambda steps: None)
    if done:
        say(f"Resuming after step {done:,}")
    return progress("Training", steps, done)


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

"""Chooses how many processes train, and starts them through the launcher behind `torchrun`.

`accelerate launch --cpu` cannot be used, because it always runs a single process.
"""

import logging
import os
import pickle
import signal
import socket
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch

from chessmill.errors import ChessmillError, TrainingError, require
from chessmill.executors.slurm.allocation import Allocation
from chessmill.executors.worker_group import offered_group
from chessmill.runtime.device import best_device
from chessmill.runtime.processes import exit_with_parent
from chessmill.runtime.resources import count_from_environment, usable_cores
from chessmill.storage.files import remove, write_text
from chessmill.training.job import TrainingJob, TrainingResult
from chessmill.training.loop import Trainer
from chessmill.training.remote import train_in_group

Result = TypeVar("Result")
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_FAILURE = "failure.txt"  # in the job's work folder: why a process gave up

# Limits on choosing several processes on a CPU. Each one repeats the optimiser's work and holds its own network.
_WORTH_PROCESSES = 5e12  # floating-point operations in the run; starting the processes takes some seconds
_MIN_ROWS_PER_CPU_PROCESS = 32
_MAX_CPU_PROCESSES = 8
_MAX_COST_FOR_PROCESSES = 1e9  # operations per sample; a larger network's products keep threads busy


def _cpu_processes(job: TrainingJob) -> int:
    """Most of a step's operations are too small to share between threads, so a long run is faster in processes."""
    is_narrow = (job.family.cost(job.model) or 0) <= _MAX_COST_FOR_PROCESSES
    if os.environ.get("OMP_NUM_THREADS") or job.operations < _WORTH_PROCESSES or not is_narrow:
        return 1
    allocation = Allocation.current()
    rows = job.config.batch_size // (allocation.nodes if allocation else 1) // (job.config.accumulation or 1)
    cores = min(usable_cores(), torch.get_num_threads())
    most = max(1, min(cores, rows // _MIN_ROWS_PER_CPU_PROCESS, _MAX_CPU_PROCESSES))
    return max(range(1, most + 1), key=lambda count: (cores // count * count, count))  # leave the fewest cores idle


def process_count(job: TrainingJob | None = None) -> int:
    """How many processes train on each node.

    `CHESSMILL_PROCESSES` decides if it is set. Otherwise there is one per CUDA GPU. On a CPU, a long `job` gets up to
    one per core, unless `OMP_NUM_THREADS` is set.
    """
    device = best_device()
    gpus = torch.cuda.device_count() if device == "cuda" else 0
    usual = _cpu_processes(job) if job and device == "cpu" else max(gpus, 1)
    processes = count_from_environment("CHESSMILL_PROCESSES") or usual
    require(not gpus or processes <= gpus, f"CHESSMILL_PROCESSES is {processes}, but there are {gpus} GPUs")
    return processes


def _process(
    action: Callable[[Trainer], Result], job: TrainingJob, processes: int, nodes: int, launcher: int
) -> Result:
    exit_with_parent(launcher)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // processes)))
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    try:
        trainer = Trainer(job, processes * nodes)
        result = action(trainer)
    except (ChessmillError, OSError) as error:
        write_text(job.work / _FAILURE, str(error))
        os._exit(1)  # the launcher stops the others, and reports the cause once
    trainer.accelerator.end_training()
    return result


@dataclass(frozen=True)
class _Meeting:
    """Where the launchers of a job, one on each node, find each other."""

    nodes: int = 1
    host: str = "127.0.0.1"
    port: int = 0  # on a single node, the launcher picks a free port


def _launch_node(
    action: Callable[[Trainer], Result], job: TrainingJob, processes: int, meeting: _Meeting, node: int
) -> dict[int, Result]:
    """Run one node's processes, and return their results by rank."""
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    logs = job.work / f"launcher-{node}"
    failure = job.work / _FAILURE
    config = LaunchConfig(
        min_nodes=meeting.nodes,
        max_nodes=meeting.nodes,
        nproc_per_node=processes,
        logs_specs=DefaultLogsSpecs(str(logs)),
        run_id=uuid.uuid4().hex if meeting.nodes == 1 else str(meeting.port),
        rdzv_backend="c10d" if meeting.nodes == 1 else "static",
        rdzv_endpoint=f"{meeting.host}:{meeting.port}",
        rdzv_configs={"rank": node},
        local_addr=meeting.host if node == 0 else None,
        max_restarts=0,
    )
    handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
    try:
        results: dict[int, Result] = elastic_launch(config, _process)(
            action, job, processes, meeting.nodes, os.getpid()
        )
    except SignalException as error:
        raise KeyboardInterrupt from error
    except torch.distributed.DistError as error:
        if meeting.nodes == 1:
            raise
        raise TrainingError(
            f"the {meeting.nodes} nodes did not meet at {config.rdzv_endpoint} ({error});"
            " set MASTER_ADDR to an address of the first node that the others can reach"
        ) from error
    except ChildFailedError as error:
        if failure.exists():
            raise TrainingError(failure.read_text()) from error
        crash = error.get_first_failure()[1]
        if crash.exitcode < 0:
            raise TrainingError(f"a training process got {crash.signal_name()}; run again to resume") from error
        raise
    finally:
        remove(logs)
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:  # torch does not restore the handlers that it replaces
                signal.signal(number, handler)
    return results


def _check_devices(device: str, processes: int) -> None:
    """Refuse a node that cannot run as many processes as the first node, on the same kind of device."""
    require(best_device() == device, f"torch trains on {best_device()} here, but on {device} on the first node")
    gpus = torch.cuda.device_count()
    require(device != "cuda" or processes <= gpus, f"{processes} processes need as many GPUs, but there are {gpus}")


def _join(invitation: str) -> None:
    """Run the processes of a node other than the first. The first node reports any failure."""
    action, job, processes, meeting = pickle.loads(Path(invitation).read_bytes())
    with suppress(TrainingError, KeyboardInterrupt):
        _launch_node(action, job, processes, meeting, int(os.environ["SLURM_PROCID"]) + 1)


def launch(action: Callable[[Trainer], Result], job: TrainingJob, processes: int) -> Result:
    """Call `action` on a `Trainer` in each of `processes` processes, and return the main one's result.

    In a Slurm job of several nodes, every node runs that many.
    """
    allocation = Allocation.current()
    meeting = _Meeting()
    remove(job.work / _FAILURE)
    if allocation and allocation.nodes > 1:
        with socket.socket() as probe:
            probe.bind(("", 0))
            port = probe.getsockname()[1]
        meeting = _Meeting(allocation.nodes, os.environ.get("MASTER_ADDR") or socket.gethostname(), port)
        invitation = allocation.folder / "invitation.pickle"
        invitation.write_bytes(pickle.dumps((action, job, processes, meeting)))
        allocation.call_on_other_nodes(_join, invitation, partial(_check_devices, best_device(), processes))
    elif processes == 1:
        return action(Trainer(job, 1))
    return _launch_node(action, job, processes, meeting, 0)[0]


def train(job: TrainingJob, processes: int | None = None) -> TrainingResult:
    """Train a model, or resume from the newest checkpoint in `job.work`, and write the model to `job.out`.

    Args:
        job: What to train.
        processes: How many processes to run on each node. By default there is one per GPU, or else one. The
            pipeline passes `process_count(job)`, which is faster on a CPU. New processes import the main module
            again, so a script that gets several must call this under `if __name__ == "__main__":`.

    Returns:
        The run's history, and what it ran on.

    Raises:
        ConfigError: If the settings do not suit the data or the machine.
        TrainingError: If the loss stops being finite, memory runs out or a process dies.
    """
    if group := offered_group():  # the cluster's file then decides the number of processes
        return train_in_group(job, group)
    return launch(Trainer.run, job, processes or process_count())

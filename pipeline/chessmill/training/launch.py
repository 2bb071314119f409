"""Starting a job's processes, through the launcher behind `torchrun`.

`accelerate launch --cpu` is no use here: it runs one process, whatever it is asked for.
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
from pathlib import Path
from typing import TypeVar

import torch

from chessmill.errors import ChessmillError, TrainingError, require
from chessmill.executors.slurm.allocation import Allocation
from chessmill.runtime.device import best_device
from chessmill.runtime.processes import exit_with_parent
from chessmill.runtime.resources import count_from_environment, usable_cores
from chessmill.storage.files import remove, write_text
from chessmill.training.job import TrainingJob, TrainingResult
from chessmill.training.loop import Trainer

Result = TypeVar("Result")
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_FAILURE = "failure.txt"  # in the job's work folder: why a process gave up


def process_count() -> int:
    """How many run on each node: `CHESSMILL_PROCESSES`, or one a GPU, or one."""
    gpus = torch.cuda.device_count() if best_device() == "cuda" else 0
    processes = count_from_environment("CHESSMILL_PROCESSES") or max(gpus, 1)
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
    port: int = 0  # a lone launcher picks its own


def _launch_node(
    action: Callable[[Trainer], Result], job: TrainingJob, processes: int, meeting: _Meeting, node: int
) -> dict[int, Result]:
    """Run one node's processes, and return their results by rank."""
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    logs, failure = job.work / f"launcher-{node}", job.work / _FAILURE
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
            if signal.getsignal(number) != handler:  # torch leaves its own in place
                signal.signal(number, handler)
    return results


def _join(invitation: str) -> None:
    """Be the launcher of a node other than the first, which reports any failure."""
    action, job, processes, meeting = pickle.loads(Path(invitation).read_bytes())
    with suppress(TrainingError, KeyboardInterrupt):
        _launch_node(action, job, processes, meeting, int(os.environ["SLURM_PROCID"]) + 1)


def launch(action: Callable[[Trainer], Result], job: TrainingJob, processes: int) -> Result:
    """Call `action` on a `Trainer` in each of `processes` processes, and return the main one's result.

    In a Slurm job of several nodes, every node runs that many.
    """
    allocation, meeting = Allocation.current(), _Meeting()
    remove(job.work / _FAILURE)
    if allocation and allocation.nodes > 1:
        with socket.socket() as probe:
            probe.bind(("", 0))
            port = probe.getsockname()[1]
        meeting = _Meeting(allocation.nodes, os.environ.get("MASTER_ADDR") or socket.gethostname(), port)
        invitation = allocation.folder / "invitation.pickle"
        invitation.write_bytes(pickle.dumps((action, job, processes, meeting)))
        allocation.call_on_other_nodes(_join, invitation)
    elif processes == 1:
        return action(Trainer(job, 1))
    return _launch_node(action, job, processes, meeting, 0)[0]


def train(job: TrainingJob, processes: int | None = None) -> TrainingResult:
    """Train a model, or resume training it, and write its folder."""
    return launch(Trainer.run, job, processes or process_count())

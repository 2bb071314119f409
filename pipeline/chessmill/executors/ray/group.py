"""Training's processes as the workers of Ray Train."""

import os
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.collective import barrier
from ray.train.torch import TorchTrainer

from chessmill.executors.backend import ClusterError
from chessmill.executors.node_check import NodeCheck
from chessmill.executors.ray.config import RayConfig
from chessmill.executors.ray.connection import connected, live_nodes, on_checked_node, on_node
from chessmill.executors.ray.mailbox import Mailbox, MailboxLink, SentFolder
from chessmill.executors.ray.transfer import Parcel, node_path, pickled_for_nodes
from chessmill.executors.worker_group import Link, WorkerGroup
from chessmill.runtime.console import say
from chessmill.runtime.resources import DEVICE_VARIABLE
from chessmill.storage.files import remove

_POLL_SECONDS = 0.25
_USUAL_CPUS = 4
_PATIENCE_SECONDS = 90  # after this, the user is told what the training is waiting for


@dataclass(frozen=True)
class _Process:
    """What each of Ray Train's workers runs, at the start and again after every restart."""

    link: MailboxLink
    check: bytes
    inputs: Parcel
    function: bytes
    device: str

    def run(self) -> None:
        os.environ[DEVICE_VARIABLE] = self.device
        try:
            with on_checked_node(self.check):
                self.inputs.unpack_on_node()
                if ray.train.get_context().get_local_rank() == 0:
                    remove(node_path(self.link.state))  # it may hold a checkpoint that no other node has
                    ray.get(self.link.mailbox.state.remote()).unpack(node_path)
                barrier()
                pickle.loads(self.function)(self.link)
        except ClusterError as error:  # a restart would fail in the same way, so the stage ends the run
            self.link.send(error)
            raise


def _in_background(function: Callable[[], object]) -> Future[object]:
    """Call a function in a thread that, unlike those of a pool, does not keep the process from exiting."""
    future: Future[object] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


@dataclass(frozen=True)
class RayGroup(WorkerGroup):
    """The processes that a cluster's file asks for. Ray Train places them, and restarts them if one dies."""

    config: RayConfig
    check: NodeCheck

    def _resources(self) -> dict[str, float]:
        """Return what each process needs."""
        nodes = [node["Resources"] for node in live_nodes()]
        gpu = any(node.get("GPU") for node in nodes) if self.config.gpu is None else self.config.gpu
        cores = [int(node["CPU"]) for node in nodes if node.get("GPU") or not gpu]
        fitting = (cpus for cpus in range(_USUAL_CPUS, 1, -1) if sum(n // cpus for n in cores) >= self.config.processes)
        return {"CPU": self.config.cpus or next(fitting, 1), **({"GPU": 1} if gpu else {})}

    def _fit(self, process: _Process, resources: dict[str, float]) -> None:
        scaling = ray.train.ScalingConfig(
            num_workers=self.config.processes, use_gpu="GPU" in resources, resources_per_worker=resources
        )
        with tempfile.TemporaryDirectory(prefix="chessmill-ray-train-") as notes:
            failures = ray.train.FailureConfig(max_failures=self.config.retries)
            run = ray.train.RunConfig(storage_path=notes, failure_config=failures)
            TorchTrainer(process.run, scaling_config=scaling, run_config=run).fit()

    def run(
        self, function: Callable[[Link], None], inputs: Sequence[Path], state: Path, receive: Callable[[Any], None]
    ) -> None:
        with connected(self.config):
            here = on_node(ray.get_runtime_context().get_node_id())
            mailbox: Any = ray.remote(Mailbox).options(**here).remote(Parcel.of([state]))
            resources = self._resources()
            each = " and ".join(f"{count} {kind}(s)" for kind, count in resources.items())
            say(f"Training on the Ray cluster, in {self.config.processes} process(es) with {each} each")
            process = _Process(
                MailboxLink(mailbox, state, self.config.processes),
                pickle.dumps(self.check),
                Parcel.of(inputs),
                pickled_for_nodes(function),
                "cuda" if "GPU" in resources else "cpu",
            )
            fit = _in_background(partial(self._fit, process, resources))
            _collect(mailbox, fit, receive)
            if error := fit.exception():
                cause = (str(error).strip() or repr(error)).splitlines()[-1]
                raise ClusterError(
                    f"Ray Train gave up, after up to {self.config.retries} restarts: {cause}; run again to resume"
                ) from error


def _collect(mailbox: Any, fit: Future[object], receive: Callable[[Any], None]) -> None:
    """Handle all that the processes send until `fit` has ended. Raises the first error that one of them reports."""
    impatient_at: float | None = time.monotonic() + _PATIENCE_SECONDS
    over = False
    while not over:
        over = bool(wait([fit], _POLL_SECONDS).done)
        for item in ray.get(mailbox.take.remote()):
            impatient_at = None
            if isinstance(item, ClusterError):
                raise item
            if isinstance(item, SentFolder):
                item.write()
            else:
                receive(item)
        if impatient_at and time.monotonic() > impatient_at:
            say("Training has not begun. Its data may still be on the way, or too few cores or GPUs are free")
            impatient_at = None

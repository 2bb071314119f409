"""Training in a `WorkerGroup`, whose machines do not see the project.

The processes run the usual loop on copies of the tokens. The main one sends back its records, its checkpoints and the
model, so the logs, the trackers and the progress display all stay on the project's machine.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from chessmill.dataset.pretrained import local_folder
from chessmill.executors.worker_group import Link, WorkerGroup
from chessmill.runtime.console import say
from chessmill.training.checkpoints import Progress, remove_old_checkpoints
from chessmill.training.job import Record, Relay, TrainingJob, TrainingResult
from chessmill.training.loop import Trainer
from chessmill.training.reporting import Reporter, reporting

_ADVANCE_SECONDS = 1


@dataclass(frozen=True)
class _Started:
    state: Progress  # of the checkpoint that it resumes from
    steps: int


@dataclass(frozen=True)
class _Advanced:
    done: int
    steps: int


class _LinkRelay(Relay):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._advanced_at = 0.0

    def start(self, step: int, history: list[Record], steps: int) -> None:
        self._link.send(_Started(Progress(step, history=history), steps))

    def log(self, record: Record) -> None:
        self._link.send(record)

    def advance(self, done: int, steps: int) -> None:
        if done == steps or time.monotonic() - self._advanced_at > _ADVANCE_SECONDS:
            self._link.send(_Advanced(done, steps))
            self._advanced_at = time.monotonic()

    def checkpoint(self, folder: Path) -> None:
        self._link.send_folder(folder)


def _process(job: TrainingJob, link: Link) -> None:
    trainer = Trainer(replace(job, relay=_LinkRelay(link)), link.processes)
    result = trainer.run()
    if trainer.accelerator.is_main_process:
        link.send_folder(job.out)
        link.send(result)


def _inputs(job: TrainingJob) -> list[Path]:
    pretrained = getattr(job.encoding, "pretrained", None)
    folders = [job.tokens.folder, job.base, pretrained and local_folder(pretrained, job.encoding.base)]
    return [folder for folder in folders if folder]


def train_in_group(job: TrainingJob, group: WorkerGroup) -> TrainingResult:
    """Train in the group's processes, and leave the checkpoints and the model where a local training would."""
    job = replace(job, out=job.out.absolute(), work=job.work.absolute())
    checkpoints = job.work / "checkpoints"
    results: list[TrainingResult] = []
    reporters: list[Reporter] = []
    with ExitStack() as attempt:

        def receive(message: _Started | _Advanced | TrainingResult | Record) -> None:
            if isinstance(message, _Started):
                if reporters:
                    say("A training process died, and all have started again")
                attempt.close()
                reporters.append(attempt.enter_context(reporting(job, message.state, message.steps, is_main=True)))
            elif isinstance(message, _Advanced):
                reporters[-1].advance(message.done, message.steps)
            elif isinstance(message, TrainingResult):
                results.append(message)
            else:
                reporters[-1].log(message)
            remove_old_checkpoints(checkpoints)

        sent = replace(job, make_logger=None, tensorboard=None, tracking=None)
        group.run(partial(_process, sent), _inputs(job), checkpoints, receive)
    return results[-1]

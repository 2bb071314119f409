"""The training loop, which serves every architecture, in one process or in many.

A step's rows, augmentation and dropout depend only on the seed and the step's number, so a resumed run equals an
unbroken one. Between two logged steps nothing is read back from the device, so the host can run ahead of a GPU.
"""

import itertools
import math
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import NoReturn

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import DistributedDataParallelKwargs, gather_object

from chessmill.dataset.batches import Epochs, in_order
from chessmill.dataset.tokenize import FITTED
from chessmill.errors import TrainingError, require
from chessmill.executors.slurm.allocation import Allocation
from chessmill.models.family import Batch
from chessmill.models.losses import Averages, summed_loss
from chessmill.models.model import Model
from chessmill.runtime.device import best_device
from chessmill.runtime.memory import keep_freed_memory
from chessmill.storage.files import files_under
from chessmill.storage.group import match_folder
from chessmill.storage.manifest import read_manifest
from chessmill.training.base import take_weights
from chessmill.training.budget import budget_of
from chessmill.training.card import model_card, provenance
from chessmill.training.checkpoints import Progress, load_checkpoint, save_checkpoint
from chessmill.training.compiling import compile_for_device_batches, compile_for_host_batches
from chessmill.training.devices import choose_precision, device_name, passes_needed, room_for_tokens, seed_generators
from chessmill.training.feed import DeviceFeed, Feed, Share
from chessmill.training.job import Record, TrainingJob, TrainingResult
from chessmill.training.memory import advice_on_running_out
from chessmill.training.optimizers import MuonAdamW
from chessmill.training.reporting import note_idle_gpus, reporting
from chessmill.training.stopping import EarlyStopping
from chessmill.training.time_limit import TimeLimit


class Trainer:
    """One process's part of a training run.

    Args:
        job: What to train.
        processes: How many processes were launched, on all nodes together.

    Raises:
        ConfigError: If the batch is too small to divide, or the base model does not fit.
        TrainingError: If a different number of processes joined.
    """

    def __init__(self, job: TrainingJob, processes: int) -> None:
        self.job = job
        self.config = job.config
        self.budget = budget_of(job)
        self.checkpoints = job.work / "checkpoints"
        keep_freed_memory()
        device = self._device = best_device(mps=processes == 1)
        self.precision = choose_precision(self.config.precision, device)
        # accelerate would keep an earlier job's device and precision, and has no public way to forget them.
        AcceleratorState._reset_state(True)
        self.accelerator = Accelerator(cpu=device == "cpu", mixed_precision=self.precision.replace("fp32", "no"))
        if self.accelerator.num_processes != processes:
            raise TrainingError(f"{processes} processes were launched, but {self.accelerator.num_processes} joined")

        for part in job.tokens.parts(FITTED):
            part.verified()
        job.encoding.load(job.tokens.folder / FITTED)
        torch.manual_seed(self.config.seed)
        self.network = job.family(job.model, job.encoding)
        self._initialise()
        self.parameters = sum(weight.numel() for weight in self.network.parameters())
        self._weights = list(self.network.to(self.accelerator.device).parameters())

        rows = self.config.batch_size // processes
        self.passes = self.config.accumulation or max(gather_object([passes_needed(rows, self.parameters, device)]))
        require(
            rows >= max(self.passes, 1),
            f"train.batch_size ({self.config.batch_size}) is too small for {processes} processes"
            f" and train.accumulation {self.passes}",
        )
        on_cuda = device == "cuda"
        if on_cuda and self.accelerator.is_main_process:
            note_idle_gpus(self.config.batch_size, processes)
        self.stream = Epochs(job.tokens.parts("train"), self.config.seed)
        self.share = Share(self.config.batch_size, self.config.seed, self.accelerator.process_index, processes)
        self.feed, self.compiled = self._feed_and_compile()

        products = torch.bfloat16 if on_cuda and self.precision == "bf16" else None  # Muon's; fp16 would overflow
        optimizer = MuonAdamW(self.network, self.config, on_cuda, products)
        # Buffers that are not saved are constant tables, which the processes need not exchange at every step.
        learns_buffers = bool(dict(self.network.named_buffers()).keys() & self.network.state_dict().keys())
        self.accelerator.ddp_handler = DistributedDataParallelKwargs(broadcast_buffers=learns_buffers)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # accelerate lacks its successor
            self.wrapped, self.optimizer = self.accelerator.prepare(self.network, optimizer)
        self._cpu_seconds = 0.0  # of this process's steps since they were last added up
        self.stopping = EarlyStopping(self.network, self.config.patience) if self.config.patience else None
        if self.stopping:
            require(
                job.tokens.rows("validation"),
                "train.patience needs validation rows; use more games, or raise sample.validation_share",
            )
            self.accelerator.register_for_checkpointing(self.stopping)

    def _feed_and_compile(self) -> tuple[Feed | DeviceFeed, bool]:
        """Choose where batches are built, and compile to match. Returns the feed, and whether anything is compiled."""
        device = self.accelerator.device
        on_cuda = self._device == "cuda"
        if on_cuda and self.network.collates_tensors():
            steps = self.job.steps or sys.maxsize
            rows = DeviceFeed(self.stream, self.share, self.passes, steps, device, room_for_tokens(), pinned=True)
            return rows, compile_for_device_batches(self.network, self.job, device, self.precision)
        self.network.collate(self.stream.read(0, 1))  # compiles numba's kernels, which `cpu_seconds` should not count
        batches = Feed(self.make_batches, device, prefetch=self._device != "cpu", pinned=on_cuda)
        return batches, compile_for_host_batches(self.network, self.job, device, self.precision)

    def _initialise(self) -> None:
        base = self.job.base
        if base is None:
            self.network.initialise()
            return
        require(
            read_manifest(base, "model").digest(FITTED) == self.job.tokens.digest(FITTED),
            "train.init_from fitted its encoding to other training rows, so its tokens may mean something else;"
            " train on its data, or from scratch",
        )
        take_weights(self.network, Model.from_pretrained(base).network)

    def make_batches(self, step: int) -> list[Batch]:
        """This process's share of a step's rows, as one batch on the CPU for each pass."""
        records = self.network.augment(self.stream.read(*self.share.span(step)), self.share.draws(step))
        return [*map(self.network.collate, np.array_split(records, self.passes))]

    def backward(self, step: int, averages: Averages) -> None:
        """Compute the gradient of the mean loss over the step's whole batch. Every process ends up with it."""
        size = self.config.batch_size
        processes = self.accelerator.num_processes
        seeds = np.random.SeedSequence([self.config.seed, step, self.accelerator.process_index])
        seed_generators(int(seeds.generate_state(1)[0]), self._device)
        for number, batch in enumerate(self.feed.batches(step), 1):
            with nullcontext() if number == self.passes else self.accelerator.no_sync(self.wrapped):
                terms = self.wrapped(batch)
                self.accelerator.backward(summed_loss(terms) * processes / size)  # torch averages over processes
            averages.add(terms)

    def _update(self, step: int) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * self.budget.rate_factor(step)
        if self.config.clip_norm is not None:
            self.accelerator.clip_grad_norm_(self._weights, self.config.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def step(self, step: int, averages: Averages) -> None:
        """Update the weights by a step's batch, and add its losses to `averages`."""
        started = time.process_time()
        with advice_on_running_out(self.passes):
            self.backward(step, averages)
            self._update(step)
        self._cpu_seconds += time.process_time() - started

    def _add_cpu_seconds(self, state: Progress) -> None:
        state.cpu_seconds += sum(gather_object([self._cpu_seconds]))
        self._cpu_seconds = 0

    def _means(self, prefix: str, averages: Averages) -> Record:
        """The means over all processes, any of which may have had no rows."""
        found = [(names, totals) for names, totals in gather_object([(averages.names, averages.totals.cpu())]) if names]
        if found:
            averages.names = found[0][0]
            averages.totals = torch.stack([totals for _, totals in found]).sum(0)
        return {f"{prefix}/{name}": mean for name, mean in averages.means().items()}

    @torch.no_grad()
    def _validate(self) -> Record:
        processes = self.accelerator.num_processes
        averages = Averages()
        batches = in_order(self.job.tokens.parts("validation"), self.config.batch_size // processes // self.passes)
        self.network.eval()
        # torch would compile again, for evaluation mode and for the size of the last batch.
        with advice_on_running_out(self.passes), torch.compiler.set_stance("force_eager"):
            for records in itertools.islice(batches, self.accelerator.process_index, None, processes):
                averages.add(self.network(self.feed.upload(self.network.collate(records))))
        self.network.train()
        return self._means("validation", averages)

    def _record(self, done: int, averages: Averages) -> Record:
        config = self.config
        record = {
            "step": done,
            "samples": done * config.batch_size,
            "lr": config.lr * self.budget.rate_factor(done - 1),
        }
        record |= self._means("train", averages)
        if done % config.validate_every == 0 or done == self.budget.steps:
            record |= self._validate()
        self._require_finite(done, record.values())
        return record

    def _require_finite(self, done: int, losses: Iterable[float]) -> None:
        weights_finite = torch.stack([weight.isfinite().all() for weight in self.network.parameters()]).all()
        if not (weights_finite and all(map(math.isfinite, losses))):
            raise TrainingError(f"{TrainingError.DIVERGED} by step {done}; lower train.lr, or set train.precision=fp32")

    def _pause(self, state: Progress, averages: Averages) -> NoReturn:
        """Save a checkpoint between two logged steps and fail, so that Slurm requeues the job."""
        self._add_cpu_seconds(state)
        unlogged = gather_object([(averages.names, averages.totals.tolist())] if averages.names else [])
        self._require_finite(state.step, (total for _, totals in unlogged for total, _ in totals))
        save_checkpoint(self.accelerator, self.checkpoints, replace(state, unlogged=unlogged))
        raise TrainingError(f"the job is near its time limit; training will resume after step {state.step:,}")

    def _resumed_averages(self, state: Progress) -> Averages:
        """The losses that `_pause` saved. They may come from a different number of processes."""
        averages = Averages()
        if share := state.unlogged[self.accelerator.process_index :: self.accelerator.num_processes]:
            averages.names = share[0][0]
            averages.totals = torch.tensor([totals for _, totals in share], device=self.accelerator.device).sum(0)
        state.unlogged = []
        return averages

    def run(self) -> TrainingResult:
        """Train from the newest checkpoint to the last step or an early stop, and save the model."""
        job = self.job
        config = self.config
        accelerator = self.accelerator
        stopping = self.stopping
        budget = self.budget
        allocation = Allocation.current()
        limit = allocation and TimeLimit(allocation)
        state = load_checkpoint(accelerator, self.checkpoints)
        budget.resume(state.pace)
        state.pace = budget.pace  # the same list, so that checkpoints have every plan
        history = state.history
        averages = self._resumed_averages(state)
        if stopping and job.base and not state.step:  # the base itself may stay the best
            stopping.observe({"step": 0, "samples": 0, **self._validate()})

        over = state.step == budget.steps or bool(stopping and stopping.is_over)
        with reporting(job, state, budget.steps, accelerator.is_main_process) as reporter:
            saved = time.monotonic()
            started = saved - state.seconds
            while not over:
                budget.plan(state.step, time.monotonic() - started)
                self.step(state.step, averages)
                done = state.step = state.step + 1
                reporter.advance(done, budget.steps)
                if done % config.log_every == 0 or done % config.validate_every == 0 or done == budget.steps:
                    history.append(self._record(done, averages))
                    state.seconds = history[-1]["seconds"] = round(time.monotonic() - started, 2)
                    reporter.log(history[-1])
                    averages = Averages()
                    self._add_cpu_seconds(state)
                    if stopping:
                        stopping.observe(history[-1])
                    over = done == budget.steps or bool(stopping and stopping.is_over)
                    due = time.monotonic() - saved >= config.checkpoint_seconds or over
                    if any(gather_object([due])):
                        checkpoint = save_checkpoint(accelerator, self.checkpoints, state)
                        if job.relay and accelerator.is_main_process:
                            job.relay.checkpoint(checkpoint)
                        saved = time.monotonic()
                if limit and not over and limit.is_near():
                    self._pause(replace(state, seconds=time.monotonic() - started), averages)

        self.feed.close()
        result = TrainingResult(
            parameters=self.parameters,
            processes=accelerator.num_processes,
            threads=torch.get_num_threads(),
            device=device_name(accelerator.device),
            precision=self.precision,
            cpu_seconds=round(state.cpu_seconds, 2),
            history=history,
            kept=stopping.restore_best() if stopping else history[-1],
            compiled=self.compiled,
            pace=budget.pace,
        )
        if accelerator.is_main_process:
            Model(self.network, job.tokens.folder / FITTED).save_pretrained(
                job.out, model_card(job, result), provenance(job)
            )
            match_folder(files_under(job.out))
        accelerator.wait_for_everyone()
        return result

"""`make bench-gpu`: tokenising and training on this machine's GPU, as Markdown, in under 15 minutes.

It needs no file, engine or DVC. With no GPU, it runs the same code on the CPU at a tiny size.
"""

import platform
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from benchmarks import gpu_measures as measures
from benchmarks.gpu_input import write_dataset
from benchmarks.gpu_worker import Failure, Worker
from benchmarks.training import endless
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.errors import ChessmillError
from chessmill.models.chessformer import Chessformer
from chessmill.models.family import Family
from chessmill.models.squareformer import Squareformer
from chessmill.runtime.device import best_device
from chessmill.runtime.resources import usable_cores
from chessmill.storage.manifest import Manifest
from chessmill.training.devices import choose_precision, device_name
from chessmill.training.job import TrainingJob

_SECONDS = 840
_SECONDS_A_CALL = 300  # compiling a whole step of the largest network takes minutes


@dataclass(frozen=True)
class Network:
    family: type[Family]
    size: str
    batch_size: int
    optimizer: str  # that of its experiment


@dataclass(frozen=True)
class Plan:
    networks: tuple[Network, ...]
    games: int
    seconds: float  # how long each variant is timed
    side: int  # the size of the matrices that measure the peak of a device with no known datasheet


FULL = Plan(
    (Network(Squareformer, "large", 1024, "muon"), Network(Chessformer, "published", 256, "adamw")), 15_000, 10, 4096
)
TINY = Plan((Network(Squareformer, "tiny", 8, "muon"), Network(Chessformer, "tiny", 8, "adamw")), 200, 1, 512)


def _variants(device: str) -> list[measures.Variant]:
    """Each variant adds one optimisation to the one before. Compiling is last, as it is the likeliest to fail."""
    half = "fp16" if device == "mps" or choose_precision("auto", device) == "fp16" else "bf16"
    variants = [measures.Variant("fp32")]
    for name, change in (
        (half, {"precision": half}),
        ("fused attention", {"fused_attention": True}),
        ("pinned prefetch" if device == "cuda" else "prefetch", {"prefetch": True}),
        ("batches built on the GPU", {"device_batches": True}),
        ("`torch.compile`", {"compile": True}),
    ):
        # MPS cannot turn fused attention off, and only CUDA builds its own batches.
        if not ("fused_attention" in change and device == "mps") and (
            "device_batches" not in change or device == "cuda"
        ):
            variants.append(replace(variants[-1], name=f"+ {name}", **change))
    return variants


def _row(*cells: object) -> None:
    print("| " + " | ".join(str(cell).replace("|", "/") for cell in cells) + " |", flush=True)


class Benchmark:
    """Prints each row as soon as it is measured. A measurement that fails prints its reason instead."""

    def __init__(self, plan: Plan, worker: Worker, scratch: Path) -> None:
        self.plan, self.worker, self.scratch = plan, worker, scratch
        self.device, self.failures = best_device(), 0

    def _failed(self, work: str, failure: Failure) -> None:
        self.failures += 1
        _row(work, f"**Failed**: {failure}")

    def _tokenise(self) -> Manifest:
        """Returns the CPU's tokens."""
        dataset, device = write_dataset(self.scratch / "dataset", self.plan.games), best_device(mps=False)
        print(
            f"\n| Tokenising {dataset.rows('train'):,} positions | A second | Every byte as on the CPU |\n|---|--:|---|"
        )
        rate, expected = self.worker.call(measures.tokenising, dataset, "cpu", self.scratch / "expected")
        _row("cpu", f"{rate:,.0f}", "")
        work = "cpu, again" if device == "cpu" else device
        try:
            rate, found = self.worker.call(measures.tokenising, dataset, device, self.scratch / "found")
            if found.digest() != expected.digest():
                raise Failure("the tokens differ from the CPU's")
            _row(work, f"{rate:,.0f}", "Yes")
        except Failure as failure:
            self._failed(work, failure)
        return expected

    def _train(self, network: Network, tokens: Manifest, peak: float) -> None:
        config = endless(batch_size=network.batch_size, optimizer=network.optimizer, lr=1e-4)
        model, work = network.family.config_class(size=network.size), self.scratch / "training"
        job = TrainingJob(network.family, model, BoardEncoding(), config, tokens, work / "out", work)
        print(f"\n| `{network.family.__name__.lower()}`, {network.size}, batch {network.batch_size} ", end="")
        print("| Samples a second | Gain | MFU | First loss | Start-up | Memory |\n|---|--:|--:|--:|--:|--:|--:|")
        try:
            parameters, flops = self.worker.call(measures.model_cost, job, self.device)
        except Failure as failure:
            self._failed("One pass", failure)
            return
        before = None
        for variant in _variants(self.device):
            try:
                run = self.worker.call(measures.training, job, variant, self.device, self.plan.seconds)
            except Failure as failure:
                self._failed(variant.name, failure)
                before = None
                continue
            gain, use = f"{run.rate / before:.2f}x" if before else "", f"{run.rate * flops / peak:.1%}"
            memory, before = f"{run.memory / 1e9:.1f} GB" if run.memory else "", run.rate
            _row(variant.name, f"{run.rate:,.0f}", gain, use, f"{run.loss:.3f}", f"{run.start:.0f} s", memory)
        print(f"\nIt has {parameters:,} parameters, and a sample takes {flops / 1e6:,.0f} MFLOP.")

    def run(self) -> None:
        print(
            f"Measured on {device_name(torch.device(self.device))} with {usable_cores()} host cores,"
            f" {platform.system()}, Python {platform.python_version()} and torch {torch.__version__}."
        )
        if self.device == "cpu":
            print("There is no GPU, so this only shows that the code runs.")
        tokens = self._tokenise()
        peak, source = self.worker.call(
            measures.peak, self.device, choose_precision("auto", self.device), self.plan.side
        )
        print(f"\nModel FLOP utilisation (MFU) is against a peak of {peak / 1e12:.3g} TFLOP/s, {source}.")
        for network in self.plan.networks:
            self._train(network, tokens, peak)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Worker(_SECONDS, _SECONDS_A_CALL)) as worker:
        try:
            benchmark = Benchmark(TINY if best_device() == "cpu" else FULL, worker, Path(folder))
            benchmark.run()
        except (ChessmillError, Failure) as error:
            sys.exit(f"benchmarks.gpu: {error}")
    if benchmark.failures:
        sys.exit(f"benchmarks.gpu: {benchmark.failures} of the measurements failed")


if __name__ == "__main__":
    main()

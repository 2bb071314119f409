"""What `benchmarks.gpu` measures. Each function is one call of its worker."""

import gc
import math
import re
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.training import run_while
from chessmill.dataset.batches import Epochs
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.models.losses import Averages, summed_loss
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.storage.parquet import read_part
from chessmill.training.devices import device_name
from chessmill.training.feed import Feed
from chessmill.training.job import TrainingJob
from chessmill.training.loop import Trainer

# TFLOP/s of dense 16-bit products, by the card's whole name. They are NVIDIA's datasheet figures, as quoted in
# torchtitan's `get_peak_flops` and, for the last three, in Lightning's `fabric/utilities/throughput.py`.
_DATASHEETS = {
    r"NVIDIA (H100 80GB HBM3|H200)": 989,
    r"NVIDIA H100 NVL": 835,
    r"NVIDIA H100 PCIe": 756,
    r"NVIDIA A100(-\S+| 80GB PCIe)": 312,
    r"NVIDIA L40S": 362,
    r"NVIDIA L4": 121,
    r"Tesla V100-SXM2-\S+": 125,
    r"Tesla T4": 65,
}
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_FUSED = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
_WARM_STEPS, _COUNTED_ROWS = 3, 16


@dataclass(frozen=True)
class Variant:
    name: str
    precision: str = "fp32"
    fused_attention: bool = False
    prefetch: bool = False
    compile: bool = False
    device_batches: bool = False


class Run(NamedTuple):
    rate: float  # samples a second
    loss: float  # of the first steps, which have the same rows in every variant
    start: float  # seconds that those steps took, compiling included
    memory: int | None  # the most bytes that tensors took on a CUDA device


def _clock(device: str) -> float:
    """The time, once the device has done all that it was given."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter()


def tokenising(dataset: Manifest, device: str, scratch: Path) -> tuple[float, Manifest]:
    """Positions a second from Parquet to files of tokens, and those tokens."""
    BoardEncoding().encode(read_part(dataset.all_parts[0]).slice(0, 100), device)
    started = _clock(device)
    tokenize(dataset, scratch / "tokens", BoardEncoding(), LocalExecutor(1), scratch, device)
    return dataset.rows("train") / (_clock(device) - started), read_manifest(scratch / "tokens", "tokens")


def datasheet_peak(card: str) -> float | None:
    return next((1e12 * peak for name, peak in _DATASHEETS.items() if re.fullmatch(name, card)), None)


def peak(device: str, precision: str, side: int) -> tuple[float, str]:
    """The device's FLOP/s, and where that figure is from."""
    if known := datasheet_peak(device_name(torch.device(device))):
        return known, "the datasheet's, for dense 16-bit products"
    matrix, times = torch.randn(side, side, dtype=_DTYPES[precision], device=device), []
    for _ in range(10):
        started = _clock(device)
        torch.mm(matrix, matrix)
        times.append(_clock(device) - started)
    return 2 * side**3 / min(times), f"measured on a product of {precision} matrices of side {side:,}"


def model_cost(job: TrainingJob, device: str) -> tuple[int, float]:
    """The parameters, and the FLOPs of a sample's products, forward and backward. The optimiser's do not count."""
    network = job.family(job.model, job.encoding).to(device)
    batch = network.collate(Epochs(job.tokens.parts("train"), 0).read(0, _COUNTED_ROWS))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:  # fused kernels do some of it twice
        summed_loss(network({name: tensor.to(device) for name, tensor in batch.items()})).backward()
    return sum(weight.numel() for weight in network.parameters()), counter.get_total_flops() / _COUNTED_ROWS


def training(job: TrainingJob, variant: Variant, device: str, seconds: float) -> Run:
    """Run the real loop for its first steps and `seconds` more."""
    on_cuda = device == "cuda"
    gc.collect()  # the last variant's network
    if on_cuda:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    launched = _clock(device)
    config = replace(job.config, precision=variant.precision, compile=variant.compile)
    with mock.patch.object(job.family, "collates_tensors", return_value=variant.device_batches):
        trainer = Trainer(replace(job, config=config), 1)
    if not variant.device_batches:
        pinned = variant.prefetch and on_cuda
        trainer.feed = Feed(trainer.make_batches, trainer.accelerator.device, variant.prefetch, pinned)
    started, loss, steps = math.inf, math.nan, 0

    def goes_on(step: int, averages: Averages) -> bool:
        nonlocal started, loss, steps
        steps = step - _WARM_STEPS
        if not steps:
            loss, started = averages.means()["loss"], _clock(device)
        return steps <= 0 or time.perf_counter() - started < seconds

    # With no fallback, attention that cannot be fused is an error. MPS does not choose among these kernels.
    kernels = _FUSED if variant.fused_attention else [SDPBackend.MATH]
    with nullcontext() if device == "mps" else sdpa_kernel(kernels):
        run_while(trainer, goes_on)
    rate = steps * config.batch_size / (_clock(device) - started)
    if not all(weight.isfinite().all() for weight in trainer.network.parameters()):
        raise ArithmeticError("the weights stopped being finite")
    return Run(rate, loss, started - launched, torch.cuda.max_memory_allocated() if on_cuda else None)

"""Decides whether and how to compile a network for training, and does it.

There are three ways, and all leave the names of the weights as they are:

- On a CPU with bfloat16 instructions, an architecture may have a hand-written kernel (`Family.use_cpu_kernel`).
- Where a GPU builds its own batches, `torch.compile` takes everything from the token rows to the loss as one graph.
- Otherwise it takes each block. Blocks are alike, so one compilation serves them all, and their shapes stay the same
  while the lists of legal moves vary from batch to batch.

The choice depends on the settings and the machine, never on a timing, so a resumed or repeated run makes it again.
"""

import os

import torch
import torch._dynamo.config

from chessmill.errors import require, require_choice
from chessmill.models.family import Batch, Family
from chessmill.runtime.console import say
from chessmill.training.feed import DRAWS
from chessmill.training.job import TrainingJob

COMPILE_VARIABLE = "CHESSMILL_COMPILE"

# The shortest runs on a CPU that win back the time spent compiling, in floating-point operations. A core does about
# 4e10 a second uncompiled. The kernel compiles in a few seconds, and torch.compile in up to a minute.
_WORTH_THE_KERNEL = 1e12
_WORTH_TORCH_COMPILE = 3e13


def _has_kernel(job: TrainingJob, device: str, precision: str) -> bool:
    return device == "cpu" and precision == "bf16" and job.family.has_cpu_kernel(job.model)


def wants_compiling(job: TrainingJob, device: str, precision: str) -> bool:
    """Follow `train.compile`, or else `CHESSMILL_COMPILE`, or else compile on CUDA and for long runs on a CPU."""
    if job.config.compile is not None:
        return job.config.compile
    if forced := os.environ.get(COMPILE_VARIABLE, "").strip():
        require_choice(COMPILE_VARIABLE, forced, ("0", "1"))
        return forced == "1"
    if device != "cpu":
        return device == "cuda"
    return job.operations >= (_WORTH_THE_KERNEL if _has_kernel(job, device, precision) else _WORTH_TORCH_COMPILE)


def _obstacle(device: torch.device) -> str | None:
    """Why `torch.compile` does not work here. It needs a C++ compiler, and on a GPU also Triton."""
    try:
        torch.compile(lambda tensor: tensor + 1)(torch.ones(8, device=device))
    except Exception as error:  # each missing piece raises an error of its own type
        cause = getattr(error, "inner_exception", error)  # torch wraps what its backend raised
        return str(cause).strip().partition("\n")[0] or type(cause).__name__
    return None


def _give_up(obstacle: str, required: bool) -> None:
    require(not required, f"train.compile is true, but torch cannot compile here ({obstacle}); set it to false")
    say(f"Note: training is slower because nothing compiles here ({obstacle}); it needs a C++ compiler such as g++")


def _prepare_torch_compile(device: torch.device, required: bool) -> bool:
    """Returns whether `torch.compile` works here."""
    if obstacle := _obstacle(device):
        _give_up(obstacle, required)
        return False
    # With several processes, torch would split each graph to overlap it with communication. That crashes when a
    # step's passes differ in size (https://github.com/pytorch/pytorch/issues/134182), and has no public switch.
    torch._dynamo.config.optimize_ddp = False
    return True


def _compile_parts(network: Family, device: torch.device, required: bool) -> bool:
    parts = network.compiled_parts()
    if not parts and required:
        say(f"Note: train.compile does nothing for a {type(network).__name__}")
    if not parts or not _prepare_torch_compile(device, required):
        return False
    for part in parts:
        part.compile()
    return True


def compile_blocks(network: Family, setting: bool | None, device: torch.device) -> bool:
    """Compile each of the network's blocks in place, and return whether that was done.

    Args:
        network: A network that is already on the device.
        setting: Whether to compile. None compiles on CUDA, if that is possible.
        device: Where the network trains.

    Raises:
        ConfigError: If `setting` is True and torch cannot compile here.
    """
    wanted = device.type == "cuda" if setting is None else setting
    return wanted and _compile_parts(network, device, required=bool(setting))


def compile_for_host_batches(network: Family, job: TrainingJob, device: torch.device, precision: str) -> bool:
    """Compile a network whose batches come from `collate`, if that is wanted. Returns whether it was compiled."""
    if not wants_compiling(job, device.type, precision):
        return False
    required = bool(job.config.compile)
    if not _has_kernel(job, device.type, precision):
        return _compile_parts(network, device, required)
    try:
        network.use_cpu_kernel()
    except OSError as error:
        _give_up(str(error), required)
        return False
    return True


def compile_for_device_batches(network: Family, job: TrainingJob, device: torch.device, precision: str) -> bool:
    """Make `forward` take a `DeviceFeed`'s fields in training mode, and compile that if it is wanted.

    In evaluation mode, it still takes a batch from `collate`. Returns whether it was compiled.
    """
    on_batch = network.forward

    def on_fields(fields: Batch) -> object:
        return on_batch(network.collate_tensors(network.augment_tensors(fields, fields[DRAWS])))

    compiled = wants_compiling(job, device.type, precision) and _prepare_torch_compile(device, bool(job.config.compile))
    # A step's passes have at most two sizes, and a graph for each is faster than one for any size.
    in_training = torch.compile(on_fields, dynamic=False) if compiled else on_fields
    vars(network)["forward"] = lambda batch: in_training(batch) if network.training else on_batch(batch)
    return compiled

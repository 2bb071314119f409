"""The choices in training that depend on the device: the precision, and how its memory is used."""

import math

import torch

from chessmill.errors import require
from chessmill.runtime.device import best_device as best_device  # these two are public here too
from chessmill.runtime.memory import keep_freed_memory as keep_freed_memory

# Limits on a pass's rows times the network's parameters. In half precision, a large transformer's activations take up
# to one byte for each such pair.
_HOST_PASS_LIMIT = 4e9  # Apple's GPUs share the host's memory
_CUDA_SHARE_FOR_PASSES = 0.5
_CUDA_SHARE_FOR_TOKENS = 0.25


def device_name(device: torch.device) -> str:
    """The name that reports and model cards give the device."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return f"{torch.backends.mps.get_name()} (MPS)"
    return f"CPU ({torch.backends.cpu.get_cpu_capability()})"


def choose_precision(setting: str, device: str) -> str:
    """Resolve `train.precision`. `auto` is bf16 where the hardware has it, fp16 on older CUDA GPUs, and else fp32."""
    require(setting != "fp16" or device != "cpu", "train.precision=fp16 needs a GPU; use auto, bf16 or fp32")
    if setting != "auto":
        return setting
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else "fp32"


def passes_needed(rows: int, parameters: int, device: str) -> int:
    """How many passes a process needs for its `rows` of each batch, so that the activations fit in memory."""
    limit = _HOST_PASS_LIMIT
    if device == "cuda":
        limit = _CUDA_SHARE_FOR_PASSES * torch.cuda.get_device_properties().total_memory
    return math.ceil(rows / max(1, limit // parameters))


def room_for_tokens() -> float:
    """The bytes of this process's CUDA GPU that the training records may take."""
    return float(_CUDA_SHARE_FOR_TOKENS * torch.cuda.mem_get_info()[0])


def seed_generators(seed: int, device: str) -> None:
    """Seed the CPU and this process's GPU. `torch.manual_seed` is too slow for every step, as it seeds all devices."""
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.get_device_module(device).manual_seed(seed)

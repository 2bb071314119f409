"""Chooses the torch device. That depends on the machine and the environment, and is never a setting of a run."""

from collections.abc import Callable

import torch

from chessmill.errors import require, require_choice
from chessmill.runtime.resources import DEVICE_VARIABLE, chosen_device


def _has_mps() -> bool:
    """Try an allocation too, because a virtual Mac claims to have MPS and then cannot use it."""
    try:
        return torch.backends.mps.is_available() and torch.zeros(1, device="mps").is_mps
    except RuntimeError:
        return False


def best_device(mps: bool = True) -> str:
    """`CHESSMILL_DEVICE`, or else the first of cuda, mps and cpu that is available.

    With `mps=False`, the CPU is returned in place of an Apple GPU.
    """
    is_here: dict[str, Callable[[], bool]] = {"cuda": torch.cuda.is_available, "mps": _has_mps, "cpu": lambda: True}
    if device := chosen_device():
        require_choice(DEVICE_VARIABLE, device, tuple(is_here))
        require(is_here[device](), f"{DEVICE_VARIABLE} is {device}, which torch {torch.__version__} cannot use here")
    else:
        device = next(name for name, check in is_here.items() if check())
    return "cpu" if device == "mps" and not mps else device

"""Compiles the kernel for one shape of network. That takes a few seconds, so nothing is cached on disk."""

import ctypes
import functools
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch

LANES = 16  # floats in one vector register
_SOURCE = Path(__file__).with_name("network.cpp")
_INSTRUCTIONS = ("avx512_f", "avx512_bw", "avx512_dq", "avx512_vl", "avx512_bf16")
_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-mfma", *(f"-m{name.replace('_', '')}" for name in _INSTRUCTIONS))

# A block's weights must fit in the cache, and its activations on a thread's stack.
_MAX_WIDTH = 128
_MAX_FEED_FORWARD = 512
_MAX_RELATION_WIDTH = 32
_MAX_HEADS = 8


class Shape(NamedTuple):
    """The constants of network.cpp."""

    layers: int
    width: int
    heads: int
    feed_forward: int
    relation_width: int
    attention_every: int
    planes: int
    relations: int
    relation_scale: float


def is_supported(shape: Shape) -> bool:
    """Whether the kernel handles this shape, and this CPU has its instructions (AMD Zen 4, Intel Sapphire Rapids)."""
    limits = (
        (shape.width, _MAX_WIDTH),
        (shape.feed_forward, _MAX_FEED_FORWARD),
        (shape.relation_width, _MAX_RELATION_WIDTH),
    )
    return (
        all(size in range(LANES, limit + 1, LANES) for size, limit in limits)
        and shape.heads <= _MAX_HEADS
        and shape.width // shape.heads % 2 == 0
        and platform.system() == "Linux"
        and all(torch.cpu.get_capabilities().get(name) for name in _INSTRUCTIONS)
    )


@functools.cache
def build(shape: Shape) -> ctypes.CDLL:
    """Compile the kernel with the compiler that `CXX` names, or else `c++`, and load it.

    Raises:
        OSError: If there is no compiler, or it fails. The message is one line.
    """
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    constants = [f"-D{name.upper()}={value}" for name, value in shape._asdict().items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.so")
        command = [*compiler, *_FLAGS, *constants, str(_SOURCE), "-o", str(path)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            errors = (line for line in done.stderr.splitlines() if "error" in line)
            raise OSError(f"{compiler[0]} failed: {next(errors, f'exit status {done.returncode}')}")
        library = ctypes.CDLL(str(path))
    library.memory_bytes.restype = ctypes.c_long
    return library

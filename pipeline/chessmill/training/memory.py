"""Refuses settings that cannot fit in memory before any work is done, and explains running out of it later."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import chess
import pyarrow as pa
import torch

from chessmill.dataset.encodings.base import Encoding
from chessmill.errors import TrainingError, require
from chessmill.models.family import Family, FamilyConfig
from chessmill.runtime.device import best_device
from chessmill.training.config import TrainConfig

_BYTES_PER_PARAMETER = 12  # float32 for the weight, its gradient and one optimiser state; AdamW keeps a second
_BYTES_PER_DRAW = 8
_LARGE_BATCH = 10_000  # smaller batches always fit, and measuring a row takes a second


def _host_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _too_large(needed: float, available: float) -> str:
    return f"at least {needed / 1e9:,.0f} GB of memory, but there are {available / 1e9:,.0f} GB"


def _row_bytes(network: Family, device: str) -> int:
    """What the host holds for each row of a step."""
    records = network.encoding.encode(pa.table({"fen": [chess.STARTING_FEN]}))
    if device == "cuda" and network.collates_tensors():
        return int(records.nbytes)
    return sum(tensor.nbytes for tensor in network.collate(records).values())


def require_memory(
    family: type[Family], model: FamilyConfig, encoding: Encoding, config: TrainConfig, available: float | None = None
) -> None:
    """Check that the weights and a step's batch can fit in memory, before either is allocated.

    The estimates are lower bounds, so settings that would work are never refused. Activations are not counted, because
    training splits a step into as many passes as they need. A network whose size depends on what its encoding learns
    in `tokenize` cannot be built yet, so only its batch size is checked.

    Args:
        family: The architecture.
        model: Its `model` settings.
        encoding: Its encoding, which need not be fitted.
        config: The `train` settings.
        available: The bytes of memory where training will run. By default, this machine's and its GPU's.

    Raises:
        ConfigError: If something cannot fit. The message names the setting to lower.
    """
    device = "cpu" if available else best_device()
    host = available or _host_bytes()
    row_bytes = _BYTES_PER_DRAW
    if type(encoding).load is Encoding.load:
        with torch.device("meta"):
            network = family(model, encoding)
        parameters = sum(weight.numel() for weight in network.parameters())
        needed = _BYTES_PER_PARAMETER * parameters
        room = torch.cuda.get_device_properties(0).total_memory if device == "cuda" else host
        preset = model.sizes[model.size]
        changed = [f"model.{key} ({getattr(model, key)})" for key in preset if getattr(model, key) != preset[key]]
        require(
            needed <= room,
            f"training {parameters:,} parameters needs {_too_large(needed, room)};"
            f" lower {' or '.join(changed) or f'model.size ({model.size})'}",
        )
        if config.batch_size > _LARGE_BATCH:
            row_bytes += _row_bytes(family(model, encoding), device)  # a batch may need the network's real tables
    needed = config.batch_size * row_bytes
    require(needed <= host, f"train.batch_size ({config.batch_size:,}) needs {_too_large(needed, host)}; lower it")


@contextmanager
def advice_on_running_out(passes: int) -> Iterator[None]:
    """Turn any device's out-of-memory error into a `TrainingError` that names the settings to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an error type for it. Apple's GPUs and the CPU raise a plain RuntimeError.
        on_gpu = isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)
        if not (on_gpu or isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)):
            raise
        raise TrainingError(
            f"the {'GPU' if on_gpu else 'machine'} ran out of memory;"
            f" raise train.accumulation, which is {passes}, or lower model.size"
        ) from error

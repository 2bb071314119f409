"""The network's layers for sparse inputs: with torch's operations on any device, and as numba kernels on the CPU.

Both take the same arguments, for B positions, H hidden units, F inputs and O output buckets:

- `weights` [F, H], `bias` [H] and `output_weights` [O, 2, H];
- `features` int16 [B, 2, 32]: the active inputs of the side to move, and of its opponent;
- `counts` [B]: how many of the 32 are in use;
- `buckets` [B]: each position's output bucket.

They return the outputs [B], before the output bias. The kernels finish one position at a time while its
accumulators are in the CPU's cache, whereas each of torch's operations passes over the whole batch.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chessmill.board.jit import Array, kernel, leaf

LANES = 16  # sums run in this many lanes, which the compiler turns into vector instructions. It must divide H
_LEAST_ROWS_PER_THREAD = 1024
_ZERO = np.float32(0)
_ONE = np.float32(1)

Result = TypeVar("Result")


def torch_layers(
    weights: Tensor, bias: Tensor, output_weights: Tensor, features: Tensor, counts: Tensor, buckets: Tensor
) -> Tensor:
    """Run the layers on any device."""
    in_use = torch.arange(features.shape[2], device=counts.device) < counts[:, None, None]
    shares = in_use.expand_as(features).flatten(0, 1).to(weights.dtype)
    sums = functional.embedding_bag(features.flatten(0, 1).long(), weights, mode="sum", per_sample_weights=shares)
    hidden = (sums + bias).clamp(0, 1).square().view(len(features), -1)
    with torch.autocast(hidden.device.type, enabled=False):  # half precision is too coarse for centipawns
        return (hidden @ output_weights.flatten(1).T).gather(1, buckets[:, None])[:, 0]


@leaf
def _accumulate(weights: Array, bias: Array, features: Array, accumulator: Array) -> None:
    """Add up the bias and the features' weights. Taking four at a time saves stores."""
    for unit in range(len(bias)):
        accumulator[unit] = bias[unit]
    spare = len(features) % 4
    for feature in features[:spare]:
        for unit in range(len(bias)):
            accumulator[unit] += weights[feature, unit]
    for first in range(spare, len(features), 4):
        one, two = weights[features[first]], weights[features[first + 1]]
        three, four = weights[features[first + 2]], weights[features[first + 3]]
        for unit in range(len(bias)):
            accumulator[unit] += (one[unit] + two[unit]) + (three[unit] + four[unit])


@kernel
def _forward(
    weights: Array, bias: Array, output_weights: Array, features: Array, counts: Array, buckets: Array
) -> tuple[Array, Array]:
    """The outputs [B], and the accumulators [B, 2, H] that `_backward` needs."""
    hidden = len(bias)
    outputs = np.zeros(len(features), np.float32)
    accumulators = np.empty((len(features), 2, hidden), np.float32)
    terms = np.empty(hidden, np.float32)
    for row in range(len(features)):
        if not counts[row]:
            continue
        terms[:] = 0
        for side in range(2):
            accumulator = accumulators[row, side]
            _accumulate(weights, bias, features[row, side, : counts[row]], accumulator)
            outgoing = output_weights[buckets[row], side]
            for unit in range(hidden):
                clipped = min(max(accumulator[unit], _ZERO), _ONE)
                terms[unit] += clipped * clipped * outgoing[unit]
        for lane in range(LANES):
            total = _ZERO
            for block in range(hidden // LANES):
                total += terms[block * LANES + lane]
            outputs[row] += total
    return outputs, accumulators


@kernel
def _backward(
    inputs: int,
    output_weights: Array,
    features: Array,
    counts: Array,
    buckets: Array,
    accumulators: Array,
    upstream: Array,
) -> tuple[Array, Array, Array]:
    """The gradients of `weights`, `bias` and `output_weights`, given those of the outputs in `upstream` [B]."""
    hidden = output_weights.shape[2]
    of_weights = np.zeros((inputs, hidden), np.float32)
    of_bias = np.zeros(hidden, np.float32)
    of_output_weights = np.zeros_like(output_weights)
    of_accumulator = np.empty(hidden, np.float32)
    for row in range(len(features)):
        if not counts[row]:
            continue
        slope = upstream[row]
        for side in range(2):
            accumulator = accumulators[row, side]
            outgoing = output_weights[buckets[row], side]
            of_outgoing = of_output_weights[buckets[row], side]
            for unit in range(hidden):
                clipped = min(max(accumulator[unit], _ZERO), _ONE)
                of_outgoing[unit] += slope * clipped * clipped
            for unit in range(hidden):
                value = accumulator[unit]
                gradient = slope * outgoing[unit] * (value + value)
                of_accumulator[unit] = gradient if (value > _ZERO) & (value <= _ONE) else _ZERO
            for unit in range(hidden):
                of_bias[unit] += of_accumulator[unit]
            for index in range(counts[row]):
                feature = features[row, side, index]
                for unit in range(hidden):
                    of_weights[feature, unit] += of_accumulator[unit]
    return of_weights, of_bias, of_output_weights


def _in_threads(function: Callable[[int], Result], threads: int) -> list[Result]:
    if threads == 1:
        return [function(0)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, range(threads)))


class _Kernels(torch.autograd.Function):
    """Divides the rows among as many threads as torch has, and adds up their gradients in a fixed order."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        weights, bias, output_weights, *per_row = (tensor.detach().contiguous().numpy() for tensor in tensors)
        threads = max(1, min(torch.get_num_threads(), len(per_row[0]) // _LEAST_ROWS_PER_THREAD))
        shares = list(zip(*(np.array_split(values, threads) for values in per_row), strict=True))
        results = _in_threads(lambda thread: _forward(weights, bias, output_weights, *shares[thread]), threads)
        ctx.for_backward = [
            (len(weights), output_weights, *share, accumulators)
            for share, (_, accumulators) in zip(shares, results, strict=True)
        ]
        return torch.from_numpy(np.concatenate([outputs for outputs, _ in results]))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.for_backward
        shares = np.array_split(upstream[0].contiguous().numpy(), len(saved))
        arguments: list[Any] = [(*inputs, share) for inputs, share in zip(saved, shares, strict=True)]
        results = _in_threads(lambda thread: _backward(*arguments[thread]), len(saved))
        gradients = [torch.from_numpy(sum(others, first)) for first, *others in zip(*results, strict=True)]
        return *gradients, None, None, None


def kernel_layers(
    weights: Tensor, bias: Tensor, output_weights: Tensor, features: Tensor, counts: Tensor, buckets: Tensor
) -> Tensor:
    """Run the layers on the CPU, in float32. A row with a count of 0 is skipped, and its output is 0."""
    outputs: Tensor = _Kernels.apply(weights, bias, output_weights, features, counts, buckets)  # type: ignore[no-untyped-call]
    return outputs

"""Calls the compiled kernel from PyTorch, as two autograd functions: the trunk and the policy head."""

import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.models.fused.build import LANES, Shape, build

_BLOCK_WEIGHTS = (
    *("mixing_norm.weight", "mixing_norm.bias", "feed_forward_norm.weight", "feed_forward_norm.bias"),
    *("relations.say.weight", "relations.hear.weight", "up.weight", "down.weight"),
)


class Kernel:
    """The kernel for one network. It reads the network's own parameters on every call, and gives them gradients.

    It divides a batch among torch's number of threads, so the results repeat exactly at the same thread count.

    Raises:
        OSError: If the kernel cannot be compiled.
    """

    def __init__(self, network: nn.Module, shape: Shape) -> None:
        self.library = build(shape)
        self._threads = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(self._threads, "kernel")

        # These lists follow the order of TrunkWeights and PolicyWeights in network.cpp.
        weights: dict[str, Tensor] = dict(network.named_parameters())
        self._embedding = weights["planes.weight"]
        self._trunk = [
            weights["norm.weight"],
            weights["norm.bias"],
            *(weights[f"blocks.{layer}.{name}"] for layer in range(shape.layers) for name in _BLOCK_WEIGHTS),
            *(weight for name, weight in weights.items() if ".attention." in name),
        ]
        self._matrices, self._biases = (
            [weights[f"{layer}.{kind}"] for layer in ("origin", "target", "promotion")] for kind in ("weight", "bias")
        )

    def trunk(self, planes: Tensor, relations: Tensor, start: Tensor) -> Tensor:
        """The squares [B, 64, width] after the blocks and the final norm. `start` is added to the embedded planes."""
        embedding = functional.pad(self._embedding, (0, -self._embedding.shape[1] % LANES))
        weights = torch.cat([weight.flatten() for weight in (embedding, *self._trunk)])
        planes, relations = (counts.to(torch.uint8).contiguous() for counts in (planes, relations))
        start = start.expand(len(planes), 64, -1)
        squares: Tensor = _Trunk.apply(self, weights, planes, relations, start)  # type: ignore[no-untyped-call]
        return squares

    def policy(self, squares: Tensor, moves: Tensor) -> Tensor:
        """The logits [B, M] of the moves, whose codes are from the view of the side to move."""
        padding = LANES - len(self._biases[-1])
        matrix = functional.pad(torch.cat(self._matrices), (0, 0, 0, padding))
        weights = torch.cat([matrix.flatten(), functional.pad(torch.cat(self._biases), (0, padding))])
        inputs = (squares.float().contiguous(), moves.short().contiguous())
        logits: Tensor = _Policy.apply(self, weights, *inputs)  # type: ignore[no-untyped-call]
        return logits

    def newton_schulz(self, matrices: Tensor, steps: int, coefficients: tuple[float, float, float]) -> Tensor:
        """Muon's iteration on [N, rows, columns], with products in bfloat16. The shape must be a hidden matrix's."""
        result = matrices.clone(memory_format=torch.contiguous_format)
        if not self.library.orthogonalise_all(*result.shape, _for_c(result), steps, *map(ctypes.c_float, coefficients)):
            raise ValueError(f"the network has no hidden matrix of shape {tuple(result.shape[1:])}")
        return result

    def call(self, name: str, weights: Tensor, *arguments: int | Tensor) -> Tensor:
        """Call a function of network.cpp in each thread, on that thread's rows of the contiguous tensors.

        Returns the gradient of the weights, which a forward function leaves empty.
        """
        is_backward = name.endswith("_backward")
        gradients = weights.new_zeros(self._threads, len(weights) if is_backward else 0)
        rows = next(len(argument) for argument in arguments if isinstance(argument, Tensor))
        bounds = [rows * thread // self._threads for thread in range(self._threads + 1)]
        calls = []
        for (first, stop), gradient in zip(itertools.pairwise(bounds), gradients, strict=True):
            own = [argument[first:] if isinstance(argument, Tensor) else argument for argument in arguments]
            calls.append([*map(_for_c, [stop - first, weights, *own, *([gradient] if is_backward else [])])])
        function = getattr(self.library, name)
        others = [self._pool.submit(function, *call) for call in calls[1:]]
        try:
            function(*calls[0])
        finally:  # even on Ctrl-C, the tensors must outlive the threads that write to them
            for other in others:
                other.result()
        return gradients.sum(0)


def _for_c(value: int | Tensor) -> int | ctypes.c_void_p:
    return ctypes.c_void_p(value.data_ptr()) if isinstance(value, Tensor) else value


class _Trunk(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Kernel, weights: Tensor, planes: Tensor, relations: Tensor, start: Tensor) -> Tensor:
        squares = torch.empty(start.shape).copy_(start)
        memory = torch.empty(len(planes), kernel.library.memory_bytes(), dtype=torch.uint8)
        kernel.call("trunk_forward", weights, planes, relations, squares, memory)
        ctx.kernel = kernel
        ctx.save_for_backward(weights, planes, memory)
        return squares

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        d_start = torch.empty(d_output.shape)
        d_weights = ctx.kernel.call("trunk_backward", *ctx.saved_tensors, d_output.contiguous(), d_start)
        return None, d_weights, None, None, d_start


class _Policy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Kernel, weights: Tensor, squares: Tensor, moves: Tensor) -> Tensor:
        logits = torch.empty(moves.shape)
        kernel.call("policy_forward", weights, moves.shape[1], squares, moves, logits)
        ctx.kernel = kernel
        ctx.save_for_backward(weights, squares, moves)
        return logits

    @staticmethod
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        weights, squares, moves = ctx.saved_tensors
        d_squares = torch.empty_like(squares)
        arguments = (moves.shape[1], squares, moves, d_logits.contiguous(), d_squares)
        return None, ctx.kernel.call("policy_backward", weights, *arguments), d_squares, None

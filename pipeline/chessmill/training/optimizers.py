"""Muon and AdamW as one optimiser, and the learning-rate schedule.

`torch.optim.Muon` is not used, as it orthogonalises one matrix at a time and always in bfloat16, which many
CPUs only emulate. It would also be a second optimiser, and the fp16 loss scaler must skip a step in both or in neither.

The `torch._foreach_*` functions are what torch's own optimisers use. They update many tensors in one GPU kernel, and
have no public counterpart.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from chessmill.models.family import Family
from chessmill.training.config import TrainConfig

# From Keller Jordan's description of Muon: https://kellerjordan.github.io/posts/muon/
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_MOMENTUM = 0.95


def _normalised(matrices: Tensor) -> Tensor:
    scaled: Tensor = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-7)
    return scaled


def orthogonalise(matrices: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Push the singular values of each matrix in [N, rows, columns] to about 1, with products in `dtype`."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    result = _normalised(matrices).to(dtype)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.mT
        result = torch.baddbmm(result, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result.to(matrices.dtype)


def _gradients(weights: list[Tensor]) -> list[Tensor]:
    return [weight.grad for weight in weights if weight.grad is not None]


class MuonAdamW(torch.optim.Optimizer):
    """Trains the network's hidden matrices with Muon, if the settings ask for that, and all other weights with AdamW.

    Each parameter group says whether it uses Muon, and has its own `peak_lr` and `weight_decay`.

    Args:
        network: The network, on its device.
        config: The `train` settings.
        fused: For CUDA. If fp16 gradients overflowed, the device then skips the step without the host waiting for it.
        dtype: The type of Muon's matrix products, if it is not that of the weights.
    """

    def __init__(
        self, network: Family, config: TrainConfig, fused: bool = False, dtype: torch.dtype | None = None
    ) -> None:
        self._fused = fused
        self._dtype = dtype
        self._newton_schulz = network.newton_schulz
        self._step_supports_amp_scaling = fused  # the scaler then sets `grad_scale` and `found_inf` for each step
        hidden = network.hidden_matrices() if config.optimizer == "muon" else []
        taken = set(hidden)
        self._transposed = set(network.transposed_matrices())
        rest = [weight for weight in network.parameters() if weight not in taken]
        groups: list[dict[str, Any]] = [
            {"params": hidden, "muon": True, "peak_lr": config.lr * config.muon_lr_scale},
            {"params": [weight for weight in rest if weight.dim() > 1]},
            {"params": [weight for weight in rest if weight.dim() <= 1], "weight_decay": 0.0},
        ]
        defaults = {"lr": 0.0, "muon": False, "peak_lr": config.lr, "weight_decay": config.weight_decay}
        super().__init__([group for group in groups if group["params"]], defaults)

    def _buffers(self, weights: list[Tensor], name: str) -> list[Tensor]:
        for weight in weights:
            state = self.state[weight]
            if name not in state:
                state[name] = torch.zeros(()) if name == "step" else torch.zeros_like(weight)
            if name == "step":  # a checkpoint from another kind of device keeps it elsewhere
                state[name] = state[name].to(weight.device if self._fused else "cpu")
        return [self.state[weight][name] for weight in weights]

    def _orthogonalise(self, matrices: Tensor) -> Tensor:
        if self._newton_schulz:
            return self._newton_schulz(_normalised(matrices), _NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ)
        return orthogonalise(matrices, self._dtype)

    def _muon(self, weights: list[Tensor], group: dict[str, Any], overflowed: Tensor | None) -> None:
        by_shape: defaultdict[tuple[torch.Size, bool], list[Tensor]] = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape, weight in self._transposed].append(weight)
        decay = group["lr"] * group["weight_decay"]
        torch._foreach_mul_(weights, 1 - decay if overflowed is None else 1 - decay * (overflowed == 0))
        for (shape, transposed), matrices in by_shape.items():
            outputs, inputs = reversed(shape) if transposed else shape
            gradients = _gradients(matrices)
            momenta = self._buffers(matrices, "momentum")
            if overflowed is not None:  # putting the momentum in the gradient's place leaves it unchanged
                gradients = list(torch.stack(gradients).where(overflowed == 0, torch.stack(momenta)))
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            updates = self._orthogonalise(torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM)))
            if overflowed is not None:
                updates = updates * (overflowed == 0)
            if self._fused:  # CUDA's kernel for many tensors needs them all in the same layout
                updates = updates.contiguous()
            torch._foreach_sub_(matrices, list(updates), alpha=group["lr"] * math.sqrt(max(1, outputs / inputs)))

    def _adamw(self, weights: list[Tensor], group: dict[str, Any], overflowed: Tensor | None) -> None:
        fused = self._fused or weights[0].is_cpu
        adamw(
            weights,
            _gradients(weights),
            self._buffers(weights, "mean"),
            self._buffers(weights, "square"),
            [],
            self._buffers(weights, "step"),
            foreach=not fused,
            fused=fused,
            found_inf=overflowed,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        scale = getattr(self, "grad_scale", None)
        overflowed = getattr(self, "found_inf", None)
        for group in self.param_groups:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                if scale is not None:  # clipping has not unscaled them
                    torch._foreach_div_(_gradients(weights), scale)
                (self._muon if group["muon"] else self._adamw)(weights, group, overflowed)


def rate_factor(step: int, config: TrainConfig) -> float:
    """The share of the peak learning rate for a step, counted from 0."""
    warmup = round(config.warmup * config.steps)
    if step < warmup:
        return (step + 1) / warmup
    return decay_factor((step - warmup) / (config.steps - warmup), config.schedule)


def decay_factor(done: float, schedule: str) -> float:
    """The share of the peak learning rate once the share `done` of the steps after the warm-up has passed."""
    return {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1}[schedule]

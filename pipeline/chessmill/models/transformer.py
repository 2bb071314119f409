"""The settings and layers that the transformer architectures share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.errors import require, require_at_least
from chessmill.models.family import Batch, Family, FamilyConfig

EMBEDDING_SCALE = 0.02  # the standard deviation that embeddings start with
TRAINING_OPERATIONS = 6  # per multiply-add of the forward pass: two there, and four in the backward pass
_ALL = slice(None)


@dataclass
class TransformerConfig(FamilyConfig):
    """The shape of a transformer. `size` fills the fields that are left at None."""

    layers: int | None = None
    width: int | None = None
    heads: int | None = None
    feed_forward: int | None = None  # the hidden width of each block's feed-forward layer
    dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        layers, width, heads, feed_forward = self.shape
        require_at_least(1, "model", layers=layers, width=width, heads=heads, feed_forward=feed_forward)
        require(width % heads == 0, f"model.width ({width}) must be a multiple of model.heads ({heads})")
        require(0 <= self.dropout < 1, f"model.dropout is {self.dropout}; it must be from 0 up to 1")

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Layers, width, heads and feed-forward width, once the size has filled them."""
        return self.layers or 0, self.width or 0, self.heads or 0, self.feed_forward or 0


def attention_cost(width: int, tokens: int) -> int:
    """The multiply-adds per token in the forward pass of one `SelfAttention`."""
    return 4 * width * width + 2 * tokens * width


def blocks_cost(config: TransformerConfig, tokens: int) -> float:
    """The training operations per sample of a stack of `Block`s of which only a few output tokens are read."""
    layers, width, _, feed_forward = config.shape
    keys_and_values = 2 * width * width  # all that the last block computes for the other tokens
    per_token = (layers - 1) * (attention_cost(width, tokens) + 3 * width * feed_forward) + keys_and_values
    return TRAINING_OPERATIONS * tokens * per_token


class SelfAttention(nn.Module):
    """Multi-head attention in which every token attends to every other."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def _by_head(self, layer: nn.Linear, tokens: Tensor) -> Tensor:
        projected: Tensor = layer(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
        return projected

    def weights(self, tokens: Tensor) -> Tensor:
        """The attention weights [B, heads, T, T], which `forward` does not return."""
        return _weights(self._by_head(self.query, tokens), self._by_head(self.key, tokens))

    def forward(self, tokens: Tensor, read: slice = _ALL) -> Tensor:
        """Map [B, T, width] to the same shape, or to only the tokens that `read` selects."""
        query = self._by_head(self.query, tokens[:, read])
        key = self._by_head(self.key, tokens)
        value = self._by_head(self.value, tokens)
        if query.is_cpu and query.dtype == torch.bfloat16:
            # For so few tokens, torch's fused CPU kernel is several times slower in bfloat16 than the plain products.
            mixed = _weights(query, key) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value)
        output: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return output


def _weights(query: Tensor, key: Tensor) -> Tensor:
    return torch.softmax((query * query.shape[-1] ** -0.5) @ key.mT, -1)


class Block(nn.Module):
    """Attention and a SwiGLU layer, each after an RMSNorm."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        _, width, heads, feed_forward = config.shape
        self.attention_norm, self.feed_forward_norm = nn.RMSNorm(width, 1e-6), nn.RMSNorm(width, 1e-6)
        self.attention = SelfAttention(width, heads)
        self.gate, self.up = (
            nn.Linear(width, feed_forward, bias=False),
            nn.Linear(width, feed_forward, bias=False),
        )
        self.down = nn.Linear(feed_forward, width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: Tensor, read: slice = _ALL) -> Tensor:
        tokens = tokens[:, read] + self.dropout(self.attention(self.attention_norm(tokens), read))
        normed = self.feed_forward_norm(tokens)
        output: Tensor = tokens + self.dropout(self.down(functional.silu(self.gate(normed)) * self.up(normed)))
        return output


def read_out(blocks: nn.ModuleList, tokens: Tensor, read: slice) -> Tensor:
    """Run the blocks and return the tokens that `read` selects. The last block computes only those."""
    for number, block in enumerate(blocks, 1):
        tokens = block(tokens, read if number == len(blocks) else _ALL)
    return tokens


def attention_weights(network: Family, batch: Batch) -> Tensor | None:
    """The weights [layers, heads, T, T] of the `SelfAttention` layers for the first row, or None if there are none."""
    found: list[Tensor] = []
    layers = [layer for layer in network.modules() if isinstance(layer, SelfAttention)]
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: found.append(layer.weights(inputs[0])[0]))
        for layer in layers
    ]
    try:
        network.score_moves(batch)
    finally:
        for hook in hooks:
            hook.remove()
    return torch.stack(found) if found else None

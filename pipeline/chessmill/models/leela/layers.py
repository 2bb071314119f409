"""The layers of a Leela network: the residual block, three kinds of policy head, and the value head.

Feature maps are [B, channels, 8, 8], laid out with channels last, which is faster on both CPUs and GPUs.

There is no batch normalisation, because it would make a row's loss depend on the other rows of its batch. A file's
normalisation is folded into its convolutions when it is read. A new network instead starts each block as the
identity (as in Fixup, arXiv:1901.09321), which lets a deep tower train without it.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.policy_map import CLASSICAL_OUTPUTS, CONVOLUTION_PLANES

_LAYER_NORM_EPSILON = 1e-6  # lc0's


def activation(config: LeelaConfig) -> nn.Module:
    return nn.Mish() if config.activation == "mish" else nn.ReLU(inplace=True)


def _by_square(features: Tensor) -> Tensor:
    """[B, channels, 8, 8] as [B, 64, channels]."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


class Convolution(nn.Module):
    """A padded convolution with a bias. Its weight is stored as a matrix, so that Muon can train it."""

    def __init__(self, inputs: int, outputs: int, size: int, gain: float = math.sqrt(2)) -> None:
        super().__init__()
        self.size = size
        fan_in = size * size * inputs
        self.weight = nn.Parameter(gain / math.sqrt(fan_in) * torch.randn(outputs, fan_in))
        self.bias = nn.Parameter(torch.zeros(outputs))

    @property
    def kernel(self) -> Tensor:
        """A view of the weight as [outputs, inputs, size, size]."""
        return self.weight.view(len(self.weight), self.size, self.size, -1).permute(0, 3, 1, 2)

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv2d(features, self.kernel, self.bias, padding=self.size // 2)


class Block(nn.Module):
    """Two convolutions and a skip connection. Squeeze-and-excitation scales and shifts each channel in between."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        filters = config.count("filters")
        self.activation = activation(config)
        self.first = Convolution(filters, filters, 3)
        self.second = Convolution(filters, filters, 3, gain=0)
        self.has_excitation = bool(config.se_channels)
        if self.has_excitation:
            self.squeeze = nn.Linear(filters, config.count("se_channels"))
            self.excite = nn.Linear(config.count("se_channels"), 2 * filters)
            nn.init.zeros_(self.excite.weight)
            nn.init.zeros_(self.excite.bias)

    def forward(self, features: Tensor) -> Tensor:
        change = self.second(self.activation(self.first(features)))
        if self.has_excitation:
            summary = self.activation(self.squeeze(_by_square(change).mean(1)))
            gate, shift = self.excite(summary)[:, :, None, None].chunk(2, 1)
            change = change * gate.sigmoid() + shift
        output: Tensor = self.activation(features + change)
        return output


class ClassicalPolicy(nn.Module):
    """One dense layer from a few channels of every square to all moves."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        self.activation = activation(config)
        self.reduce = Convolution(config.count("filters"), config.count("policy_channels"), 1)
        self.moves = nn.Linear(64 * config.count("policy_channels"), CLASSICAL_OUTPUTS)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.moves(self.activation(self.reduce(features)).flatten(1))
        return logits


class ConvolutionPolicy(nn.Module):
    """AlphaZero's head, which scores each way to move from each square."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        filters = config.count("filters")
        self.activation = activation(config)
        self.hidden = Convolution(filters, filters, 3)
        self.moves = Convolution(filters, CONVOLUTION_PLANES, 3, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        return _by_square(self.moves(self.activation(self.hidden(features)))).flatten(1)


class EncoderLayer(nn.Module):
    """A transformer layer over the 64 squares, normalised after each skip connection."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        channels = config.count("policy_channels")
        width = config.count("encoder_width")
        self.heads = config.count("encoder_heads")
        self.query = nn.Linear(channels, width)
        self.key = nn.Linear(channels, width)
        self.value = nn.Linear(channels, width)
        self.output = nn.Linear(width, channels)
        self.attention_norm = nn.LayerNorm(channels, _LAYER_NORM_EPSILON)
        self.up = nn.Linear(channels, config.count("encoder_feed_forward"))
        self.down = nn.Linear(config.count("encoder_feed_forward"), channels)
        self.feed_forward_norm = nn.LayerNorm(channels, _LAYER_NORM_EPSILON)

    def forward(self, squares: Tensor) -> Tensor:
        query, key, value = (
            layer(squares).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        squares = self.attention_norm(squares + self.output(attended))
        output: Tensor = self.feed_forward_norm(squares + self.down(functional.selu(self.up(squares))))
        return output


class AttentionPolicy(nn.Module):
    """Scores a move by the dot product of its origin's query and its target's key."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        channels = config.count("policy_channels")
        width = config.count("policy_key_width")
        self.embedding = nn.Linear(config.count("filters"), channels)
        self.encoder = nn.Sequential(*(EncoderLayer(config) for _ in range(config.count("encoder_layers"))))
        self.query = nn.Linear(channels, width)
        self.key = nn.Linear(channels, width)
        self.promotion = nn.Linear(width, 4, bias=False)  # for a queen, a rook and a bishop, and one added to all three

    def forward(self, features: Tensor) -> Tensor:
        squares = self.encoder(functional.selu(self.embedding(_by_square(features))))
        keys = self.key(squares)
        logits = self.query(squares) @ keys.mT / math.sqrt(self.key.out_features)  # [B, origins, targets]
        offsets = self.promotion(keys[:, -8:])  # on the last rank
        promotions = logits[:, -16:-8, -8:, None] + (offsets[:, :, :3] + offsets[:, :, 3:])[:, None]
        return torch.cat([logits.flatten(1), promotions.flatten(1)], 1)


POLICY_HEADS = {"classical": ClassicalPolicy, "convolution": ConvolutionPolicy, "attention": AttentionPolicy}


class ValueHead(nn.Module):
    """Gives the logits of a win, a draw and a loss, or else one number whose tanh is the value."""

    def __init__(self, config: LeelaConfig) -> None:
        super().__init__()
        self.activation = activation(config)
        self.reduce = Convolution(config.count("filters"), config.count("value_channels"), 1)
        self.hidden = nn.Linear(64 * config.count("value_channels"), config.count("value_hidden"))
        self.output = nn.Linear(config.count("value_hidden"), 3 if config.value_head == "wdl" else 1)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.activation(self.reduce(features)).flatten(1)
        output: Tensor = self.output(self.activation(self.hidden(reduced)))
        return output

"""The `model` settings of the Leela architecture."""

from dataclasses import dataclass
from typing import Any

from chessmill.errors import require, require_at_least, require_choice
from chessmill.models.family import FamilyConfig


def _preset(blocks: int, filters: int, se_channels: int, value_channels: int, value_hidden: int) -> dict[str, Any]:
    """A preset names every setting that shapes the network, so that `train.init_from` takes them all from its base."""
    return {
        "blocks": blocks,
        "filters": filters,
        "se_channels": se_channels,
        "activation": "relu",
        "value_head": "wdl",
        "value_channels": value_channels,
        "value_hidden": value_hidden,
        "policy_head": "convolution",
        "policy_channels": 32,
        "policy_key_width": 32,
        "encoder_layers": 0,
        "encoder_heads": 2,
        "encoder_width": 32,
        "encoder_feed_forward": 64,
    }


@dataclass
class LeelaConfig(FamilyConfig):
    """`size` names a preset, which fills every setting that is left at None."""

    sizes = {  # noqa: RUF012
        "tiny": _preset(1, 16, 4, 4, 32),
        "small": _preset(4, 32, 8, 8, 64),
        "medium": _preset(6, 64, 8, 32, 128),  # Maia's shape
        "large": _preset(10, 128, 32, 32, 128),
        "huge": _preset(20, 256, 32, 32, 128),
    }

    blocks: int | None = None  # residual blocks
    filters: int | None = None
    se_channels: int | None = None  # hidden units of each block's squeeze-and-excitation layer; 0 for no such layer
    activation: str | None = None  # relu or mish
    value_head: str | None = None  # wdl (win, draw and loss probabilities) or scalar
    value_channels: int | None = None
    value_hidden: int | None = None
    policy_head: str | None = None  # convolution, classical or attention
    policy_channels: int | None = None  # per square, in the classical and attention heads
    policy_key_width: int | None = None  # this and the next four apply only to the attention head
    encoder_layers: int | None = None
    encoder_heads: int | None = None
    encoder_width: int | None = None
    encoder_feed_forward: int | None = None
    target_temperature: float = 0.04  # of the softmax over the scored moves' win probabilities
    played_weight: float = 0.1  # the played move's share of the policy target, where there is a label too
    value_weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("model.activation", self.activation, ("relu", "mish"))
        require_choice("model.value_head", self.value_head, ("wdl", "scalar"))
        require_choice("model.policy_head", self.policy_head, ("convolution", "classical", "attention"))
        for key, preset in self.sizes[self.size].items():
            if isinstance(preset, int):
                require_at_least(
                    0 if key in ("se_channels", "encoder_layers") else 1, "model", **{key: self.count(key)}
                )
        require(
            self.count("encoder_width") % self.count("encoder_heads") == 0,
            "model.encoder_width must be a multiple of model.encoder_heads",
        )
        require(self.target_temperature > 0, "model.target_temperature must be above 0")
        require(0 <= self.played_weight <= 1, "model.played_weight must be from 0 to 1")
        require_at_least(0, "model", value_weight=self.value_weight)

    def count(self, key: str) -> int:
        """A whole-number setting, which the preset has filled by now."""
        return int(getattr(self, key))

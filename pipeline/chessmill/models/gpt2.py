"""A GPT-2 trained from scratch on lines of text, each with a game's result, a board and a move.

It follows "How to Play Chess Using a GPT-2 Model" (HackerNoon, 2020).
"""

from dataclasses import dataclass

import torch

from chessmill.dataset.encodings.gpt2 import LineEncoding
from chessmill.errors import require
from chessmill.models.family import Batch, Term
from chessmill.models.language import LanguageFamily
from chessmill.models.transformer import TransformerConfig


@dataclass
class Gpt2Config(TransformerConfig):
    """The `model` settings of `gpt2`."""

    sizes = {  # noqa: RUF012
        "tiny": {"layers": 2, "width": 32, "heads": 2, "feed_forward": 64, "prompt_loss": False},
        "small": {"layers": 2, "width": 64, "heads": 4, "feed_forward": 128, "prompt_loss": False},
        "medium": {"layers": 4, "width": 64, "heads": 4, "feed_forward": 128, "prompt_loss": False},
        "large": {"layers": 10, "width": 256, "heads": 8, "feed_forward": 1024, "prompt_loss": False},
        "published": {"layers": 16, "width": 512, "heads": 16, "feed_forward": 2048, "prompt_loss": True},
    }

    prompt_loss: bool | None = None  # learn to write the whole line, and not only its move
    initializer_range: float = 0.02  # the standard deviation of the first weights

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.initializer_range > 0, f"model.initializer_range is {self.initializer_range}; it must be above 0")


class Gpt2(LanguageFamily):
    """transformers' GPT-2 with random weights, and a vocabulary that was fitted to the training rows."""

    config_class = Gpt2Config
    encoding_class = LineEncoding
    writing_temperature = 0.9

    def __init__(self, config: Gpt2Config, encoding: LineEncoding) -> None:
        from transformers import GPT2Config

        layers, width, heads, feed_forward = config.shape
        architecture = GPT2Config(
            vocab_size=encoding.tokenizer.get_vocab_size(),
            n_positions=encoding.max_length,
            n_embd=width,
            n_layer=layers,
            n_head=heads,
            n_inner=feed_forward,
            activation_function="gelu_pytorch_tanh",  # GPT-2's activation, as a single fused operation
            resid_pdrop=config.dropout,
            embd_pdrop=config.dropout,
            attn_pdrop=config.dropout,
            initializer_range=config.initializer_range,
            bos_token_id=None,
            eos_token_id=None,
        )
        super().__init__(config, encoding, architecture, encoding.tokenizer, bool(config.prompt_loss))
        self._attention_kernel = "sdpa"

    def forward(self, batch: Batch) -> dict[str, Term]:
        # In bfloat16 on a CPU, torch's fused attention makes a step twice as slow as the plain products do.
        kernel = "eager" if torch.is_autocast_enabled("cpu") else "sdpa"
        if kernel != self._attention_kernel:
            self.lm.set_attn_implementation(kernel)
            self._attention_kernel = kernel
        return super().forward(batch)

"""A pretrained causal language model, fine-tuned to continue a FEN with a move.

It follows "Training GPT-2 on Stockfish Games" (2024). The smaller sizes keep only the model's first blocks, and only
the tokens that can occur in chess text.
"""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from chessmill.board.jit import Array
from chessmill.dataset.encodings.gpt2_finetune import PromptEncoding
from chessmill.dataset.pretrained_errors import reading
from chessmill.errors import InputError, require, require_at_least
from chessmill.models.family import FamilyConfig
from chessmill.models.language import LanguageFamily
from chessmill.models.vocabulary import trimmed
from chessmill.runtime.console import say

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

_HIDDEN_SHARE = 0.1  # training hides this share of ratings and of results, so the model can play without them


@dataclass
class Gpt2FinetuneConfig(FamilyConfig):
    """The `model` settings of `gpt2_finetune`. The pretrained model itself is named by `encoding.pretrained`."""

    sizes = {  # noqa: RUF012
        "tiny": {"layers": 1, "trim_vocabulary": True, "dropout": 0.0},
        "small": {"layers": 2, "trim_vocabulary": True, "dropout": 0.0},
        "medium": {"layers": 4, "trim_vocabulary": True, "dropout": 0.0},
        "large": {"trim_vocabulary": True},
        "published": {"trim_vocabulary": False},
    }

    layers: int | None = None  # keep only this many blocks, from the first; if the size sets none either, keep all
    trim_vocabulary: bool | None = None  # keep only the tokens that can occur in chess text
    dropout: float | None = None  # if the size sets none either, the pretrained model's is kept

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "model", layers=self.layers)
        require(0 <= (self.dropout or 0) < 1, f"model.dropout is {self.dropout}; it must be from 0 up to 1")


def _architecture(config: Gpt2FinetuneConfig, whole: "PreTrainedConfig") -> "PreTrainedConfig":
    """A copy of the pretrained model's transformers config, with the blocks and dropout that `config` asks for."""
    architecture = copy.deepcopy(whole)
    if config.layers and config.layers < architecture.num_hidden_layers:
        if kinds := vars(architecture).get("layer_types"):
            architecture.layer_types = kinds[: config.layers]
        architecture.num_hidden_layers = config.layers
    for key, value in architecture.to_dict().items():
        if config.dropout is not None and key.endswith(("dropout", "pdrop")) and isinstance(value, float):
            setattr(architecture, key, config.dropout)
        elif value == "gelu_new":
            setattr(architecture, key, "gelu_pytorch_tanh")  # the same function, as a single fused operation
    return architecture


class Gpt2Finetune(LanguageFamily):
    """It is built with random weights. `initialise` loads the pretrained ones when training starts."""

    config_class = Gpt2FinetuneConfig
    encoding_class = PromptEncoding
    encoding: PromptEncoding

    def __init__(self, config: Gpt2FinetuneConfig, encoding: PromptEncoding) -> None:
        from transformers import AutoConfig

        whole = AutoConfig.from_pretrained(encoding.folder, trust_remote_code=False)
        pretrained = _architecture(config, whole)
        tokenizer = trimmed(encoding.tokenizer, encoding.alphabet) if config.trim_vocabulary else encoding.tokenizer
        architecture = copy.deepcopy(pretrained)
        if tokenizer is not encoding.tokenizer:
            architecture.vocab_size = tokenizer.get_vocab_size()
            architecture.bos_token_id = architecture.pad_token_id = None
        super().__init__(config, encoding, architecture, tokenizer)
        self._pretrained = pretrained  # the config with the kept blocks and the full vocabulary
        self._whole = whole

    def initialise(self) -> None:
        from transformers import AutoModelForCausalLM

        name = self.encoding.pretrained
        source = self.encoding.source
        with reading(name):
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                source, config=self._pretrained, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        original, report = loaded
        if report["missing_keys"]:
            raise InputError(f"{name} has no weights for {min(report['missing_keys'])}; give a whole causal model")
        if (blocks := self._pretrained.num_hidden_layers) < (of := self._whole.num_hidden_layers):
            say(f"Note: keeping {blocks} of the {of} blocks of {name}; model.size or model.layers drops the rest")
        # Only tensors with a row per token differ in shape. They keep the rows of the tokens that were not trimmed.
        own = self.tokenizer.get_vocab()
        theirs = self.encoding.tokenizer.get_vocab()
        kept = [theirs[token] for token in sorted(own, key=own.__getitem__)]
        shapes = {key: weight.shape for key, weight in self.lm.state_dict().items()}
        weights = original.state_dict()
        self.lm.load_state_dict({key: one if one.shape == shapes[key] else one[kept] for key, one in weights.items()})

    def augment(self, records: Array, draws: Array) -> Array:
        if not self.encoding.conditioned:
            return records
        facts = records.copy()
        facts["rating"][draws < _HIDDEN_SHARE] = 0
        # Half of the rows that lose their result lose their rating too.
        facts["result"][np.abs(draws - _HIDDEN_SHARE) < _HIDDEN_SHARE / 2] = 0
        return self.encoding.records(facts)

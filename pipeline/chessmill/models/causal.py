"""Running a causal language model from transformers, and computing logits only for the tokens that need them.

The output layer is as wide as the vocabulary, but usually only the few tokens of a move are scored. Forward hooks
therefore pass just those tokens through it.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel

# During `log_probabilities`, the bool mask [B, T] of the tokens to score. At other times the hooks do nothing.
_WANTED: ContextVar[Tensor | None] = ContextVar("wanted", default=None)


def _select(layer: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor] | None:
    """A hook that reduces a layer's input to the wanted tokens."""
    wanted = _WANTED.get()
    return None if wanted is None else (inputs[0][wanted][None],)


def _put_back(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor | None:
    """A hook that undoes `_select` on a layer's output, with zeros for the other tokens."""
    wanted = _WANTED.get()
    return None if wanted is None else output.new_zeros(*wanted.shape, output.shape[-1]).index_put((wanted,), output[0])


def causal_model(config: "PreTrainedConfig") -> "PreTrainedModel":
    """Build a model with random weights, and add the hooks. Outside `log_probabilities` it behaves as usual."""
    from transformers import AutoModelForCausalLM

    model: PreTrainedModel = AutoModelForCausalLM.from_config(config, dtype=torch.float32, trust_remote_code=False)
    model.config.architectures = [type(model).__name__]
    model.get_output_embeddings().register_forward_pre_hook(_select)
    if config.model_type == "gpt2":
        # No attention follows the last feed-forward layer, so it can skip the other tokens too.
        last = model.get_submodule(f"transformer.h.{config.num_hidden_layers - 1}.mlp")
        last.register_forward_pre_hook(_select)
        last.register_forward_hook(_put_back)
    return model


def log_probabilities(model: nn.Module, tokens: Tensor, wanted: Tensor, **inputs: Any) -> Tensor:
    """Next-token log-probabilities [N, vocabulary] after the N `tokens` [B, T] where `wanted` is true, in order."""
    previous = _WANTED.set(wanted)
    try:
        logits: Tensor = model(input_ids=tokens, use_cache=False, **inputs).logits
    finally:
        _WANTED.reset(previous)
    return logits[0].float().log_softmax(1)

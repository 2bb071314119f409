"""Choosing a move from logits at a temperature. All the searches share this."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")

VALUE_PER_LOGIT = 0.1  # at temperature 1, a move whose value is lower by this much is e times less likely


def log_of(share: float) -> float:
    """The natural logarithm of a probability, kept finite even if the probability has rounded to 0."""
    return math.log(max(share, 1e-300))


def sample(logits: Mapping[Key, float], temperature: float, generator: random.Random) -> Key:
    """Draw a key from the softmax of `logits / temperature`. At temperature 0, return the first highest key."""
    best = max(logits, key=logits.__getitem__)
    if not temperature:
        return best
    weights = [math.exp((logit - logits[best]) / temperature) for logit in logits.values()]
    return generator.choices(list(logits), weights)[0]

"""A squareformer that also reads the rating of the side to move and the game's result. Either may be unknown.

The rating reaches every block. The result reaches only the policy head, so the value cannot read it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from chessmill.board.jit import Array
from chessmill.dataset.encodings.board import NO_OUTCOME
from chessmill.dataset.encodings.rated_board import NO_RATING, RatedBoardEncoding
from chessmill.errors import require
from chessmill.models.family import Batch
from chessmill.models.squareformer import Squareformer, SquareformerConfig

_USUAL_RATING = 1600
_RATING_SPREAD = 500
_RATING_RANGE = (600, 3000)  # few games lie outside it
_RATING_FEATURES = 3
_OUTCOMES = (-1, 0, 1)
_DIGIT = 1024  # the digits of one random number in this base serve as independent random numbers


@dataclass
class RatedSquareformerConfig(SquareformerConfig):
    hide_rating: float = 0.1  # the share of training rows in which the rating is hidden
    hide_result: float = 0.5  # the same for the result

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("hide_rating", "hide_result"):
            require(0 <= getattr(self, key) <= 1, f"model.{key} is {getattr(self, key)}; it must be from 0 to 1")


def _conditions(rating: Tensor, told_outcome: Tensor) -> Tensor:
    """[B, 6]: three smooth features of the rating, then the outcome one-hot. An unknown value gives zeros."""
    rating = rating.float()
    known = (rating > NO_RATING).float()
    level = known * (rating.clamp(*_RATING_RANGE) - _USUAL_RATING) / _RATING_SPREAD
    outcomes = ((told_outcome.float() == outcome).float() for outcome in _OUTCOMES)
    return torch.stack([known, level, level**2 / 2, *outcomes], 1)


class RatedSquareformer(Squareformer):
    """Its extra weights start at 0, so it can start from a plain squareformer and at first plays the same moves."""

    config_class = RatedSquareformerConfig
    encoding_class = RatedBoardEncoding
    config: RatedSquareformerConfig

    def __init__(self, config: RatedSquareformerConfig, encoding: RatedBoardEncoding) -> None:
        super().__init__(config, encoding)
        width = self.squares.shape[1]
        self.rating = nn.Parameter(torch.zeros(_RATING_FEATURES, width))
        self.style = nn.Parameter(torch.zeros(_RATING_FEATURES + len(_OUTCOMES), 2 * width))

    def augment(self, records: Array, draws: Array) -> Array:
        records = super().augment(records, draws).copy()
        records["rating"][draws * _DIGIT % 1 < self.config.hide_rating] = NO_RATING
        hidden = draws * _DIGIT**2 % 1 < self.config.hide_result
        records["told_outcome"] = np.where(hidden, NO_OUTCOME, records["outcome"])
        return records

    def augment_tensors(self, fields: Batch, draws: Tensor) -> Batch:
        hides_rating = draws * _DIGIT % 1 < self.config.hide_rating
        hides_result = draws * _DIGIT**2 % 1 < self.config.hide_result
        return super().augment_tensors(fields, draws) | {
            "rating": fields["rating"].masked_fill(hides_rating, NO_RATING),
            "told_outcome": fields["outcome"].masked_fill(hides_result, NO_OUTCOME),
        }

    def collate(self, records: Array) -> Batch:
        told = (torch.from_numpy(records[name].copy()) for name in ("rating", "told_outcome"))
        return super().collate(records) | {"conditions": _conditions(*told)}

    def inputs(self, fields: Batch, moves: Tensor) -> Batch:
        return super().inputs(fields, moves) | {"conditions": _conditions(fields["rating"], fields["told_outcome"])}

    def collate_tensors(self, fields: Batch) -> Batch:
        """Squareformer's version is complete, because `inputs` adds the conditions."""
        return super().collate_tensors(fields)

    def _start(self, batch: Batch) -> Tensor:
        return self.squares + (batch["conditions"][:, :_RATING_FEATURES] @ self.rating)[:, None]

    def _for_policy(self, squares: Tensor, batch: Batch) -> Tensor:
        gain, shift = (batch["conditions"] @ self.style).float()[:, None].chunk(2, 2)
        return torch.addcmul(shift, squares, 1 + gain)

"""The Leela architecture (`model=leela`): a residual tower of convolutions with a policy head and a value head.

It computes the same function as lc0, so it can hold the weights of a published file (`reading`), and its own weights
can be written for lc0 (`writing`).
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.dataset.encodings.board import NO_OUTCOME
from chessmill.dataset.encodings.leela import LeelaEncoding
from chessmill.dataset.encodings.positions import positions_of
from chessmill.dataset.features import scores_of_moves
from chessmill.models.family import Batch, Family, MoveScores, Term
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.layers import POLICY_HEADS, Block, Convolution, ValueHead, activation
from chessmill.models.leela.planes import CLOCK_SCALE, HALFMOVE_CLOCK, PLANES, input_planes
from chessmill.models.leela.policy_map import CONVOLUTION_PLANES, policy_outputs
from chessmill.models.targets import board_targets
from chessmill.models.transformer import TRAINING_OPERATIONS


class Leela(Family):
    """A residual network as lc0 runs it. It trains on the same targets as the squareformer."""

    config_class = LeelaConfig
    encoding_class = LeelaEncoding
    config: LeelaConfig
    encoding: LeelaEncoding
    plane_scale: Tensor

    def __init__(self, config: LeelaConfig, encoding: LeelaEncoding) -> None:
        super().__init__(config, encoding)
        plane_scale = torch.ones(PLANES)
        plane_scale[HALFMOVE_CLOCK] = 1 / CLOCK_SCALE
        self.register_buffer("plane_scale", plane_scale, persistent=False)
        self.activation = activation(config)
        self.input = Convolution(PLANES, config.count("filters"), 3)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.count("blocks")))
        self.policy = POLICY_HEADS[str(config.policy_head)](config)
        self.value = ValueHead(config)

    @classmethod
    def cost(cls, config: LeelaConfig) -> float:
        """Counts the 3 by 3 convolutions, beside which the other layers are small."""
        filters = config.count("filters")
        channels = PLANES + 2 * config.count("blocks") * filters
        if config.policy_head == "convolution":
            channels += filters + CONVOLUTION_PLANES
        return TRAINING_OPERATIONS * 64 * 3 * 3 * filters * channels

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.weight for layer in self.blocks.modules() if isinstance(layer, Convolution)]

    def collate(self, records: Array) -> Batch:
        moves = np.ascontiguousarray(legal_move_lists(positions_of(records["tokens"]))).view(np.int16)
        scores = scores_of_moves(moves, *(np.ascontiguousarray(records[name]) for name in ("scored_moves", "scores")))
        arrays = {
            "planes": input_planes(records, self.encoding.input_format),  # [B, 64, PLANES]
            "moves": moves,  # [B, M]
            "policy_index": policy_outputs(records, moves, str(self.config.policy_head)),  # [B, M]
            "drawn": records["outcome"] == 0,
            "has_outcome": records["outcome"] != NO_OUTCOME,
        }
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        labels = {name: torch.from_numpy(records[name].copy()) for name in ("played", "best", "score", "outcome")}
        return batch | board_targets(
            labels, batch["moves"], torch.from_numpy(scores), self.config.target_temperature, self.config.played_weight
        )

    def _outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits of the legal moves [B, M], and the value head's output [B, 3] or [B, 1]."""
        planes = (batch["planes"] * self.plane_scale).unflatten(1, (8, 8)).permute(0, 3, 1, 2)
        features = self.activation(self.input(planes))
        for block in self.blocks:
            features = block(features)
        logits = self.policy(features).gather(1, batch["policy_index"]).float()
        return logits.masked_fill(batch["moves"] == 0, -torch.inf), self.value(features).float()

    def _score_logit(self, value: Tensor) -> Tensor:
        """The logit of the expected score, in which a draw counts half, from the value head's output."""
        if self.config.value_head == "scalar":
            return 2 * value[:, 0]  # as (1 + tanh(x)) / 2 is sigmoid(2x)
        win, draw, loss = value.unbind(1)
        half_draw = draw - math.log(2)
        return torch.logaddexp(win, half_draw) - torch.logaddexp(loss, half_draw)

    def forward(self, batch: Batch) -> dict[str, Term]:
        logits, value = self._outputs(batch)
        target = batch["policy"]
        has_target = target.sum(1) > 0
        log_policy = logits.log_softmax(1).masked_fill(batch["moves"] == 0, 0)
        terms = {
            "policy_loss": Term(-(target * log_policy).sum(1), has_target, 1),
            "value_loss": self._value_term(self._score_logit(value), batch["expected"], batch["has_expected"]),
            "accuracy": Term((logits.argmax(1) == target.argmax(1)).float(), has_target, 0),
        }
        if self.config.value_head == "wdl":  # a score does not say how likely a draw is, so the results teach that
            win, draw, loss = value.unbind(1)
            draw_logit = draw - torch.logaddexp(win, loss)
            terms["draw_loss"] = self._value_term(draw_logit, batch["drawn"].float(), batch["has_outcome"])
        return terms

    def _value_term(self, logit: Tensor, target: Tensor, known: Tensor) -> Term:
        losses = functional.binary_cross_entropy_with_logits(logit, target, reduction="none")
        return Term(losses, known, self.config.value_weight)

    def score_moves(self, batch: Batch) -> MoveScores:
        logits, value = self._outputs(batch)
        if self.config.value_head == "scalar":
            return MoveScores(batch["moves"], logits, value[:, 0].tanh())
        win, _, loss = value.softmax(1).unbind(1)
        return MoveScores(batch["moves"], logits, win - loss)

    def outcomes(self, batch: Batch) -> Tensor | None:
        return self._outputs(batch)[1].softmax(1) if self.config.value_head == "wdl" else None

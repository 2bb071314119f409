"""The NNUE architecture: piece-square inputs for both sides, one shared hidden layer, and a score.

`quantised` defines the inputs. Training already rounds and clips the weights as 16-bit quantisation will, so the
integer network gives the same scores. The network has no policy: `score_moves` ranks moves by where they lead.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.position import FLIP_RANKS, TURN
from chessmill.board.scores import MATE, NO_SCORE, WIN_CLAMP, WIN_SLOPE
from chessmill.dataset.encodings.board import NO_OUTCOME
from chessmill.dataset.encodings.nnue import OPPONENTS, NnueEncoding, positions_of, records_of
from chessmill.errors import require
from chessmill.models.family import Batch, Family, FamilyConfig, MoveScores, Term
from chessmill.models.nnue.exchanges import CHECKMATE, UNFINISHED, settle
from chessmill.models.nnue.quantised import (
    ACCUMULATOR_SCALE,
    CENTIPAWN_SCALE,
    FLIP_FILES,
    INPUTS_PER_BUCKET,
    MAX_WEIGHT,
    OUTPUT_SCALE,
    QuantisedNetwork,
    output_bucket_width,
)
from chessmill.models.nnue.sparse import LANES, kernel_layers, torch_layers

# For each number of king buckets, the bucket of a side's king on files a to d, from its own first rank to its last.
# Files e to h mirror them. Kings spend most of a game near home, so the buckets are smallest there.
KING_LAYOUTS = {
    1: "0000 0000 0000 0000 0000 0000 0000 0000",
    2: "0000 1111 1111 1111 1111 1111 1111 1111",
    4: "0011 2222 3333 3333 3333 3333 3333 3333",
    8: "0123 4455 6666 6666 7777 7777 7777 7777",
}
_POLICY_CENTIPAWNS = 30  # a move that is this much worse is 1/e as likely
_OPERATIONS_PER_UNIT = 300  # a dense network would do this many in the time that a sample takes per hidden unit


@dataclass
class NnueConfig(FamilyConfig):
    """The `model` settings of an NNUE."""

    sizes = {  # noqa: RUF012
        size: dict(zip(("hidden", "king_buckets", "output_buckets"), shape, strict=True))
        for size, shape in {
            "tiny": (32, 1, 1),
            "small": (128, 1, 1),
            "medium": (256, 1, 8),
            "large": (1024, 8, 8),
        }.items()
    }

    hidden: int | None = None  # the width of each side's accumulator
    king_buckets: int | None = None  # sets of input weights, chosen by where a side's own king stands
    output_buckets: int | None = None  # sets of output weights, chosen by the number of pieces
    mirrored: bool = True  # a side whose king is on files e to h sees the board flipped left to right
    loss_scale: float = 400  # the loss compares sigmoid(centipawns / this); less puts more weight on level positions
    result_weight: float = 0.1  # the game result's share of the target; the score has the rest
    quiet_only: bool = True  # learn only from positions without a check, a mate score or a best move that captures

    def __post_init__(self) -> None:
        super().__post_init__()
        hidden = self.hidden or 0
        require(hidden > 0 and hidden % LANES == 0, f"model.hidden is {self.hidden}; give a multiple of {LANES}")
        require(self.king_buckets in KING_LAYOUTS, f"model.king_buckets is {self.king_buckets}; give 1, 2, 4 or 8")
        require(
            self.output_buckets in (1, 2, 4, 8, 16),
            f"model.output_buckets is {self.output_buckets}; give 1, 2, 4, 8 or 16",
        )
        require(self.loss_scale > 0, f"model.loss_scale is {self.loss_scale}; give a number of centipawns above 0")
        require(0 <= self.result_weight <= 1, f"model.result_weight is {self.result_weight}; give 0 to 1")


def _as_quantised(weights: Tensor, scale: int) -> Tensor:
    """Clip weights and round them to multiples of 1 / `scale`. The gradient passes as if nothing were rounded."""
    clipped = weights.clamp(-MAX_WEIGHT, MAX_WEIGHT)
    return clipped + ((clipped * scale).round() / scale - clipped).detach()


class Nnue(Family):
    """An efficiently updatable neural network. `quantised` gives the form that the alpha-beta search runs."""

    config_class = NnueConfig
    encoding_class = NnueEncoding
    config: NnueConfig
    king_buckets: Tensor

    def __init__(self, config: NnueConfig, encoding: NnueEncoding) -> None:
        super().__init__(config, encoding)
        assert config.hidden and config.king_buckets and config.output_buckets
        hidden = config.hidden
        self.feature_weights = nn.Parameter(0.03 * torch.randn(INPUTS_PER_BUCKET, hidden))
        # Each king bucket learns only its difference from the shared weights, so a rare one needs few positions.
        self.bucket_weights = (
            nn.Parameter(torch.zeros(config.king_buckets, INPUTS_PER_BUCKET, hidden))
            if config.king_buckets > 1
            else None
        )
        self.feature_bias = nn.Parameter(torch.full((hidden,), 0.1))
        # All output buckets start alike, so that they ask the same of the hidden units.
        self.output_weights = nn.Parameter((torch.randn(2, hidden) / hidden**0.5).repeat(config.output_buckets, 1, 1))
        self.output_bias = nn.Parameter(torch.zeros(config.output_buckets))
        layout = [int(bucket) for half in KING_LAYOUTS[config.king_buckets].split() for bucket in half + half[::-1]]
        self.register_buffer("king_buckets", torch.tensor(layout, dtype=torch.int16), persistent=False)

    @classmethod
    def cost(cls, config: Any) -> float:
        return float(_OPERATIONS_PER_UNIT * config.hidden)

    def _scaled_weights(self) -> list[tuple[Tensor, int]]:
        """The input weights [inputs, H], their bias, the output weights and their bias, each with its integer scale."""
        inputs: Tensor = self.feature_weights
        if self.bucket_weights is not None:
            inputs = (inputs + self.bucket_weights).flatten(0, 1)
        return [
            (inputs, ACCUMULATOR_SCALE),
            (self.feature_bias, ACCUMULATOR_SCALE),
            (self.output_weights, OUTPUT_SCALE),
            (self.output_bias, ACCUMULATOR_SCALE * OUTPUT_SCALE),
        ]

    @torch.no_grad()
    def quantised(self) -> QuantisedNetwork:
        """Convert the network to 16-bit integers."""
        weights, bias, output_weights, output_bias = (
            (_as_quantised(values, scale) * scale).round().short().cpu().numpy()
            for values, scale in self._scaled_weights()
        )
        output_weights = output_weights.reshape(len(output_bias), -1)
        king_buckets = self.king_buckets.long().cpu().numpy()
        return QuantisedNetwork(weights, bias, output_weights, output_bias, king_buckets, self.config.mirrored)

    def collate(self, records: Array) -> Batch:
        return {name: torch.from_numpy(records[name].copy()) for name in records.dtype.names or ()}

    def collate_tensors(self, fields: Batch) -> Batch:
        return fields

    def _features(self, pieces: Tensor) -> Tensor:
        """The active inputs of both sides [B, 2, 32], from the records' `pieces` [B, 32]."""
        swapped = (pieces + OPPONENTS - (pieces >= OPPONENTS).short() * INPUTS_PER_BUCKET) ^ FLIP_RANKS
        features = torch.stack([pieces, swapped], 1)
        kings = torch.stack([pieces[:, :1], swapped[:, 1:2]], 1) % 64  # [B, 2, 1]
        if self.config.mirrored:
            features = features ^ (kings % 8 // 4 * FLIP_FILES)
        return features + self.king_buckets[kings.long()] * INPUTS_PER_BUCKET

    def _outputs(self, batch: Batch, wanted: Tensor | None = None) -> Tensor:
        """The scores [B] in units of `CENTIPAWN_SCALE`. Only those of the `wanted` rows mean anything."""
        weights, bias, output_weights, output_bias = (_as_quantised(*pair) for pair in self._scaled_weights())
        counts = batch["count"].long()
        buckets = (counts - 2) // output_bucket_width(len(output_bias))
        layers = kernel_layers if weights.is_cpu and not torch.compiler.is_compiling() else torch_layers
        counts = counts if wanted is None else counts * wanted
        outputs = layers(weights, bias, output_weights, self._features(batch["pieces"]), counts, buckets)
        return outputs + output_bias.index_select(0, buckets)

    def forward(self, batch: Batch) -> dict[str, Term]:
        has_score = batch["score"] != NO_SCORE
        has_outcome = batch["outcome"] != NO_OUTCOME
        known = has_score | has_outcome
        if self.config.quiet_only:
            known = known & (batch["quiet"] != 0)
        scores = batch["score"].float()
        result_share = torch.where(has_score, self.config.result_weight * has_outcome, 1.0)
        scale = self.config.loss_scale
        target = torch.lerp((scores / scale).sigmoid(), (batch["outcome"] / 2 + 0.5).clamp(0), result_share)
        centipawns = self._outputs(batch, known) * CENTIPAWN_SCALE
        error = centipawns.detach().clamp(-WIN_CLAMP, WIN_CLAMP) - scores.clamp(-WIN_CLAMP, WIN_CLAMP)
        return {
            "value_loss": Term(((centipawns / scale).sigmoid() - target).square(), known, 1),
            "centipawn_error": Term(error.abs(), known & has_score, 0),
        }

    def centipawns(self, positions: Array) -> Tensor:
        """Score positions [N, POSITION_SIZE] as they stand, for the side to move. Returns [N]."""
        batch = self.collate(records_of(positions))
        device = self.feature_bias.device
        return CENTIPAWN_SCALE * self._outputs({name: batch[name].to(device) for name in ("pieces", "count")})

    def score_moves(self, batch: Batch) -> MoveScores:
        """Score the position, and the one after each legal move, once the captures that win material are played out."""
        positions = positions_of({name: values.cpu().numpy() for name, values in batch.items()})
        moves = np.pad(legal_move_lists(positions).astype(np.int64), ((0, 0), (1, 0)))  # column 0 makes no move
        rows, columns = np.nonzero((moves != 0) | (np.arange(moves.shape[1]) == 0))
        leaves = positions[rows]
        endings = settle(leaves, moves[rows, columns])
        found = np.where(endings == UNFINISHED, self.centipawns(leaves).detach().cpu(), -MATE * (endings == CHECKMATE))
        scores = np.full(moves.shape, -np.inf, np.float32)
        scores[rows, columns] = np.where(leaves[:, TURN] == positions[rows, TURN], found, -found)
        device = self.feature_bias.device
        centipawns = torch.from_numpy(scores).to(device)
        value = 2 * (WIN_SLOPE * centipawns[:, 0]).sigmoid() - 1
        return MoveScores(torch.from_numpy(moves[:, 1:]).to(device), centipawns[:, 1:] / _POLICY_CENTIPAWNS, value)

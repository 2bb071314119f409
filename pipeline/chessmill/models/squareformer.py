"""Squareformer, the default architecture: a transformer over the 64 squares, seen from the side to move.

Each square's token starts from what the square holds and sees (`dataset.geometry`). In every block a square receives
messages from the squares that it attacks, sees or touches, and in some blocks from all squares through attention.
A move's logit is the dot product of its origin's and its target's outputs. With `encoding.lookahead`, `move_head` adds
to it.
"""

from dataclasses import dataclass, field

import chess
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.position import FLIP_RANKS, QUEEN
from chessmill.dataset import geometry
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.board import LOOKAHEAD_FIELDS, BoardEncoding
from chessmill.dataset.features import mirrored, positions_of, scores_of_moves
from chessmill.dataset.tensors import records as tensor_records
from chessmill.dataset.tensors.legal import legal_moves
from chessmill.dataset.tensors.planes import describe
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import own_moves, view_of
from chessmill.errors import require, require_at_least
from chessmill.models.family import Attention, Batch, Family, MoveScores, Term, Token
from chessmill.models.fused.build import Shape, is_supported
from chessmill.models.fused.kernel import Kernel
from chessmill.models.move_head import MoveHead, slots_of, unpacked
from chessmill.models.targets import board_targets
from chessmill.models.transformer import (
    TRAINING_OPERATIONS,
    SelfAttention,
    TransformerConfig,
    attention_cost,
    attention_weights,
)

RELATION_SCALE = 0.5  # a square receives the sum of about four messages per relation
_MIRRORED_SHARE = 0.5
_LEAST_PROBABILITY = 1e-6  # keeps the loss of a result finite
_PAIRS = 64 * 64  # a move's code is promotion * _PAIRS + target * 64 + origin


@dataclass
class SquareformerConfig(TransformerConfig):
    """The `model` settings of a squareformer."""

    sizes = {  # noqa: RUF012
        size: dict(
            zip(("layers", "width", "heads", "feed_forward", "relation_width", "attention_every"), shape, strict=True)
        )
        for size, shape in {
            "tiny": (2, 32, 2, 64, 8, 2),
            "small": (3, 48, 2, 96, 16, 3),
            "medium": (6, 64, 2, 128, 16, 3),
            "large": (10, 320, 10, 640, 32, 1),
            "huge": (20, 768, 24, 1536, 64, 1),
        }.items()
    }

    relation_width: int | None = None  # the width of the messages between related squares; 0 turns them off
    attention_every: int | None = None  # 3 gives attention to every third block
    sight: bool = True  # add input planes for lines of sight, pins and king zones to those for pieces and attacks
    mirror: bool = True  # in training, swap left and right in half of the positions where nobody can castle
    target_temperature: float = 0.04  # of the softmax over the scored moves' win probabilities
    played_weight: float = 0.1  # the played move's share of the policy target, where there is a label too
    value_weight: float = 1.0
    result_weight: float = field(default=0.0, kw_only=True)  # above 0, also learn win, draw and loss from game results

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.target_temperature > 0, "model.target_temperature must be above 0")
        require(0 <= self.played_weight <= 1, "model.played_weight must be from 0 to 1")
        require_at_least(0, "model", value_weight=self.value_weight, relation_width=self.relation_width)
        require_at_least(0, "model", result_weight=self.result_weight)
        require_at_least(1, "model", attention_every=self.attention_every)


def _plane_count(config: SquareformerConfig) -> int:
    return geometry.PLANES if config.sight else geometry.BASIC_PLANES


def _kernel_shape(config: SquareformerConfig) -> Shape:
    mixing = (config.relation_width or 0, config.attention_every or 1)
    return Shape(*config.shape, *mixing, _plane_count(config), geometry.RELATIONS, RELATION_SCALE)


def _win_draw_loss(value: Tensor, draw: Tensor) -> Tensor:
    """[B, 3], from the logits of the expected result and of a draw's chance, as a share of the most it could be."""
    expected = value.sigmoid()
    half_draw = torch.minimum(expected, 1 - expected) * draw.sigmoid()
    return torch.stack([expected - half_draw, 2 * half_draw, 1 - expected - half_draw], 1)


class _Relations(nn.Module):
    """Passes messages between related squares. It is like attention with one head per relation and fixed weights."""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.say = nn.Linear(width, message_width, bias=False)
        self.hear = nn.Linear(geometry.RELATIONS * message_width, width, bias=False)

    def forward(self, squares: Tensor, relations: Tensor) -> Tensor:
        """Map [B * 64, width] to the same shape, along `relations` [B, 64 * RELATIONS, 64]."""
        said = RELATION_SCALE * self.say(squares).unflatten(0, (-1, 64))
        heard: Tensor = self.hear((relations @ said).view(-1, self.hear.in_features))
        return heard


class _Block(nn.Module):
    def __init__(self, config: SquareformerConfig, attends: bool) -> None:
        super().__init__()
        _, width, heads, feed_forward = config.shape
        # With several processes, every parameter must get a gradient.
        self.mixing_norm = nn.LayerNorm(width) if config.relation_width or attends else nn.Identity()
        self.feed_forward_norm = nn.LayerNorm(width)
        self.relations = _Relations(width, config.relation_width) if config.relation_width else None
        self.attention = SelfAttention(width, heads) if attends else None
        self.up = nn.Linear(width, feed_forward, bias=False)
        self.down = nn.Linear(feed_forward, width, bias=False)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, squares: Tensor, relations: Tensor) -> Tensor:
        """Map [B * 64, width] to the same shape. With three axes, the ReLU's gradient would need two more copies."""
        normed = self.mixing_norm(squares)
        if self.relations is not None:
            squares = squares + self.dropout(self.relations(normed, relations))
        if self.attention is not None:
            squares = squares + self.dropout(self.attention(normed.unflatten(0, (-1, 64))).flatten(0, 1))
        hidden = functional.relu(self.up(self.feed_forward_norm(squares)), inplace=True)
        output: Tensor = squares + self.dropout(self.down(hidden))
        return output


class Squareformer(Family):
    """Predicts a policy over the legal moves, and the expected result."""

    config_class = SquareformerConfig
    encoding_class = BoardEncoding
    optional_parts = ("move_head", "draw")
    config: SquareformerConfig
    encoding: BoardEncoding

    def __init__(self, config: SquareformerConfig, encoding: BoardEncoding) -> None:
        super().__init__(config, encoding)
        layers, width, _, _ = config.shape
        every = config.attention_every or 1
        self.tables = BoardTables()
        self._kernel: Kernel | None = None
        self.planes = nn.Linear(_plane_count(config), width)
        self.squares = nn.Parameter(0.1 * torch.randn(64, width))
        self.blocks = nn.ModuleList(_Block(config, number % every == 0) for number in range(1, layers + 1))
        self.norm = nn.LayerNorm(width)
        self.origin = nn.Linear(width, width)
        self.target = nn.Linear(width, width)
        self.promotion = nn.Linear(width, QUEEN + 1)  # read on the target square, by promotion kind
        self.value = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        self.move_head = None if encoding.lookahead == "none" else MoveHead(width)
        self.draw = nn.Linear(width, 1) if config.result_weight else None

    @classmethod
    def cost(cls, config: SquareformerConfig) -> float:
        layers, width, _, feed_forward = config.shape
        messages = (config.relation_width or 0) * (width + geometry.RELATIONS * (64 + width))
        attention = layers // (config.attention_every or 1) * attention_cost(width, 64)
        ends = width * (_plane_count(config) + 2 * width + 64)
        return TRAINING_OPERATIONS * 64 * (layers * (messages + 2 * width * feed_forward) + attention + ends)

    @classmethod
    def has_cpu_kernel(cls, config: SquareformerConfig) -> bool:
        is_built_in = cls.__module__.startswith("chessmill.")  # a user's subclass may have replaced any layer
        return is_built_in and not config.dropout and is_supported(_kernel_shape(config))

    def use_cpu_kernel(self) -> None:
        self._kernel = Kernel(self, _kernel_shape(self.config))
        self.newton_schulz = self._kernel.newton_schulz

    def hidden_matrices(self) -> list[Tensor]:
        return super().hidden_matrices() + ([] if self.move_head is None else self.move_head.hidden_matrices())

    def augment(self, records: Array, draws: Array) -> Array:
        return mirrored(records, draws < _MIRRORED_SHARE, type(self.encoding)) if self.config.mirror else records

    def augment_tensors(self, fields: Batch, draws: Tensor) -> Batch:
        wanted = draws < _MIRRORED_SHARE
        return tensor_records.mirrored(fields, wanted, type(self.encoding)) if self.config.mirror else fields

    def _read_planes(self, planes: Tensor, relations: Tensor) -> Batch:
        """The planes and relations that the settings ask for."""
        return {
            "planes": planes[:, :, : self.planes.in_features],  # [B, 64, planes]
            "relations": relations if self.config.relation_width else relations[:, :0],  # [B, 64, RELATIONS, 64]
        }

    def _targets(self, labels: Batch, moves: Tensor, scores: Tensor) -> Batch:
        return board_targets(labels, moves, scores, self.config.target_temperature, self.config.played_weight)

    def _read_lookahead(self, fields: Batch, moves: Tensor, flip: Tensor) -> Batch:
        """The move head's inputs, for L listed moves."""
        listed = fields["listed_moves"].long()
        return {
            "listed_moves": torch.where(flip[:, None] * listed > 0, self.tables.flipped_moves[listed], listed),
            "move_inputs": unpacked(fields["move_inputs"]),  # [B, L, INPUTS]
            "slots": slots_of(moves, listed),  # [B, M]
        }

    def collate(self, records: Array) -> Batch:
        positions = positions_of(records["tokens"])
        planes, relations = geometry.describe(geometry.from_movers_side(positions))
        flip = (records["tokens"][:, fen_tokens.TURN] == 0) * FLIP_RANKS
        moves = np.ascontiguousarray(legal_move_lists(positions)).view(np.int16)
        scores = scores_of_moves(moves, *(np.ascontiguousarray(records[name]) for name in ("scored_moves", "scores")))
        labels = {name: torch.from_numpy(records[name].copy()) for name in ("played", "best", "score", "outcome")}
        batch = {
            **self._read_planes(torch.from_numpy(planes), torch.from_numpy(relations)),
            "moves": torch.from_numpy(moves),  # [B, M]
            "own_moves": torch.from_numpy(moves ^ (flip | flip << 6)[:, None]),  # [B, M]: seen from the side to move
            "flip": torch.from_numpy(flip),  # [B]: a square xor this is that square seen from the side to move
            **self._targets(labels, torch.from_numpy(moves), torch.from_numpy(scores)),
        }
        if self.move_head is None:
            return batch
        listed = {name: torch.from_numpy(records[name][:, : moves.shape[1]].copy()) for name in LOOKAHEAD_FIELDS}
        return batch | self._read_lookahead(listed, batch["moves"], batch["flip"])

    def inputs(self, fields: Batch, moves: Tensor) -> Batch:
        view = view_of(fields["tokens"], self.tables)
        batch = {
            **self._read_planes(*describe(view, self.tables)),
            "moves": moves,
            "own_moves": own_moves(moves, view, self.tables),
            "flip": view.is_black.long() * FLIP_RANKS,
        }
        return batch if self.move_head is None else batch | self._read_lookahead(fields, moves, batch["flip"])

    def collate_tensors(self, fields: Batch) -> Batch:
        moves = legal_moves(view_of(fields["tokens"], self.tables), self.tables)
        scores = tensor_records.scores_of_moves(moves, fields["scored_moves"], fields["scores"])
        return self.inputs(fields, moves) | self._targets(fields, moves, scores)

    def _start(self, batch: Batch) -> Tensor:
        """What is added to each square's planes before the first block, as [64, width] or [B, 64, width]."""
        return self.squares

    def _for_policy(self, squares: Tensor, batch: Batch) -> Tensor:
        """A hook to change the last block's output [B, 64, width] for the policy head only."""
        return squares

    def _trunk(self, batch: Batch) -> Tensor:
        """The squares [B, 64, width] after the blocks and the final norm."""
        if self._kernel:
            return self._kernel.trunk(batch["planes"], batch["relations"], self.planes.bias + self._start(batch))
        squares = self.planes(batch["planes"].to(self.planes.weight.dtype))
        relations = batch["relations"].to(squares.dtype).flatten(1, 2)
        squares = (squares + self._start(batch)).flatten(0, 1)  # in float32 from here, also under mixed precision
        for block in self.blocks:
            squares = block(squares, relations)
        normed: Tensor = self.norm(squares)
        return normed.view(-1, 64, normed.shape[1])

    def _policy(self, squares: Tensor, moves: Tensor) -> Tensor:
        """The logits of `moves` [B, M], whose codes are from the view of the side to move."""
        if self._kernel:
            return self._kernel.policy(squares, moves)
        # Scoring all 64 * 64 pairs of squares costs no more than scoring one position's moves, and has a fixed shape.
        pair = moves % _PAIRS
        pairs = (self.target(squares) @ self.origin(squares).mT).flatten(1)
        promotions: Tensor = self.promotion(squares).flatten(1)
        logits: Tensor = pairs.gather(1, pair).float() * squares.shape[-1] ** -0.5
        return logits + promotions.gather(1, pair // 64 * self.promotion.out_features + moves // _PAIRS)

    def _outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        """The logits of the batch's moves [B, M] and of the expected result [B], and any `outcomes`."""
        squares = self._trunk(batch)
        logits = self._policy(self._for_policy(squares, batch), batch["own_moves"])
        pooled = squares.mean(1)
        if self.move_head is not None:
            added, summary = self.move_head(squares, batch["listed_moves"], batch["move_inputs"])
            logits = logits + added.gather(1, batch["slots"])
            pooled = pooled + summary
        hidden = self.value[:-1](pooled)
        value = self.value[-1](hidden)[:, 0].float()
        outcomes = None if self.draw is None else _win_draw_loss(value, self.draw(hidden)[:, 0].float())
        return logits.masked_fill(batch["moves"] == 0, -torch.inf), value, outcomes

    def forward(self, batch: Batch) -> dict[str, Term]:
        logits, value, outcomes = self._outputs(batch)
        target = batch["policy"]
        log_policy = logits.log_softmax(1).masked_fill(batch["moves"] == 0, 0)
        has_target = target.sum(1) > 0
        value_loss = functional.binary_cross_entropy_with_logits(value, batch["expected"], reduction="none")
        terms = {
            "policy_loss": Term(-(target * log_policy).sum(1), has_target, 1),
            "value_loss": Term(value_loss, batch["has_expected"], self.config.value_weight),
            "accuracy": Term((logits.argmax(1) == target.argmax(1)).float(), has_target, 0),
            "given_away": Term(
                batch["given_away"].gather(1, logits.argmax(1, keepdim=True))[:, 0], batch["has_given_away"], 0
            ),
        }
        if outcomes is not None:
            surprise = -(batch["result"] * outcomes.clamp(min=_LEAST_PROBABILITY).log()).sum(1)
            terms["result_loss"] = Term(surprise, batch["result"].sum(1) > 0, self.config.result_weight)
        return terms

    def score_moves(self, batch: Batch) -> MoveScores:
        logits, value, _ = self._outputs(batch)
        return MoveScores(batch["moves"], logits, 2 * value.sigmoid() - 1)

    def outcomes(self, batch: Batch) -> Tensor | None:
        return self._outputs(batch)[2]

    def attention(self, batch: Batch) -> Attention | None:
        weights = attention_weights(self, batch)
        squares = [own ^ int(batch["flip"][0]) for own in range(64)]
        tokens = [Token(chess.SQUARE_NAMES[square], (square,)) for square in squares]
        return None if weights is None else Attention(weights, tokens)

    @property
    def attention_caveat(self) -> str:
        if not self.config.relation_width:
            return ""
        return (
            "In every layer, each square also gets messages from the squares that it attacks, sees or touches. "
            "These fixed relations are not attention, so the picture leaves them out."
        )

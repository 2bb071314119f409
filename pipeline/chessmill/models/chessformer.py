"""ChessFormer, as published at https://huggingface.co/kaupane/ChessFormer-SL.

A position is 75 tokens, which go through pre-norm transformer blocks. The last two tokens feed the heads: one head has
a logit for every possible move and for claiming a draw, and the other gives the value.
"""

from dataclasses import dataclass

import chess
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.moves import CODE_OF_UCI, CODES
from chessmill.board.scores import NO_SCORE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.features import positions_of
from chessmill.dataset.tensors.legal import legal_moves
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import view_of
from chessmill.models.family import Attention, Batch, Family, MoveScores, Term, Token
from chessmill.models.transformer import (
    EMBEDDING_SCALE,
    Block,
    TransformerConfig,
    attention_weights,
    blocks_cost,
    read_out,
)

CLAIM_DRAW = "<claim_draw>"
VOCABULARY = tuple(sorted([CLAIM_DRAW, *CODE_OF_UCI]))

_CLAIM = VOCABULARY.index(CLAIM_DRAW)
_INDEX_OF_CODE = np.full(CODES, _CLAIM)
_INDEX_OF_CODE[[CODE_OF_UCI[move] for move in VOCABULARY[1:]]] = np.arange(1, len(VOCABULARY))
_VALUE_SLOPE = 0.0037
_CLAIM_BELOW = -0.4  # if a draw can be claimed and the value is below this, the target is to claim it
_VALUE_WEIGHT = 4.0
_ILLEGAL_WEIGHT = 0.1
_FIFTY_MOVES = 100  # in half-moves
_META = ("turn", *(f"castling {right}" for right in "KQkq"), "en passant", "halfmoves", "fullmoves", "repetitions")
_TOKENS = (
    *(Token(name, (square,)) for square, name in enumerate(chess.SQUARE_NAMES)),
    *(Token(name, is_meta=True) for name in _META),
    Token("action"),
    Token("value"),
)


@dataclass
class ChessformerConfig(TransformerConfig):
    sizes = {  # noqa: RUF012
        "tiny": {"layers": 2, "width": 32, "heads": 2, "feed_forward": 64},
        "small": {"layers": 3, "width": 64, "heads": 4, "feed_forward": 176},
        "medium": {"layers": 4, "width": 64, "heads": 2, "feed_forward": 176},
        "large": {"layers": 10, "width": 256, "heads": 8, "feed_forward": 704},
        "published": {"layers": 20, "width": 640, "heads": 8, "feed_forward": 1728},
    }

    dropout: float = 0.05


def _inputs(tokens: Tensor, moves: Tensor, index_of_code: Tensor) -> Batch:
    """What `score_moves` reads. It treats `moves` as the legal moves."""
    counters = tokens.long()
    third_time = counters[:, fen_tokens.REPETITIONS] == fen_tokens.MAX_REPETITIONS - 1
    may_claim = third_time | (counters[:, fen_tokens.HALFMOVES] >= _FIFTY_MOVES)
    indices = index_of_code[moves.long()]
    is_listed = indices.new_zeros(tokens.shape[0], len(VOCABULARY)).scatter(1, indices, torch.ones_like(indices)) > 0
    return {
        "tokens": tokens,  # [B, 73]
        "moves": moves,  # [B, M]
        "move_indices": indices,  # [B, M]
        "legal": torch.cat([may_claim[:, None], is_listed[:, 1:]], 1),  # [B, vocabulary]: the claim comes first
    }


def _batch(fields: Batch, moves: Tensor, index_of_code: Tensor) -> Batch:
    """The inputs and the training targets."""
    inputs = _inputs(fields["tokens"], moves, index_of_code)
    has_value = fields["score"] != NO_SCORE
    value = torch.tanh(_VALUE_SLOPE / 2 * fields["score"]) * has_value  # equals 2 / (1 + exp(-slope * cp)) - 1
    claims = inputs["legal"][:, _CLAIM] & (value < _CLAIM_BELOW)
    return inputs | {
        "action": torch.where(claims, _CLAIM, index_of_code[fields["best"].long()]),  # [B]
        "has_action": claims | (fields["best"] > 0),
        "value": value,  # [B]
        "has_value": has_value,
    }


class Chessformer(Family):
    """Predicts the teacher's best move and its score, with a penalty on the probability of illegal moves."""

    config_class = ChessformerConfig
    encoding_class = BoardEncoding
    needs = ("best_move",)
    index_of_code: Tensor  # each move code's place in VOCABULARY; code 0 gives the claim

    def __init__(self, config: ChessformerConfig, encoding: BoardEncoding) -> None:
        super().__init__(config, encoding)
        layers, width, _, _ = config.shape
        self.piece = nn.Embedding(len(fen_tokens.PIECES), width)
        self.square = nn.Embedding(64 + 1, width)  # the last stands for no en passant square
        self.turn = nn.Embedding(2, width)
        self.castling = nn.Embedding(1 + 4, width)  # the first stands for any right that is gone
        self.halfmoves = nn.Embedding(fen_tokens.MAX_HALFMOVES + 1, width)
        self.fullmoves = nn.Embedding(fen_tokens.MAX_FULLMOVES, width)
        self.repetitions = nn.Embedding(fen_tokens.MAX_REPETITIONS, width)
        self.readers = nn.Embedding(2, width)  # the action and value tokens
        for table in self.parameters():
            nn.init.normal_(table, std=EMBEDDING_SCALE)
        self.blocks = nn.ModuleList(Block(config) for _ in range(layers))
        self.norm = nn.RMSNorm(width, 1e-6)
        self.action = nn.Linear(width, len(VOCABULARY))
        self.value = nn.Linear(width, 1)
        self.tables = BoardTables()
        self.register_buffer("index_of_code", torch.tensor(_INDEX_OF_CODE), persistent=False)

    @classmethod
    def cost(cls, config: ChessformerConfig) -> float:
        return blocks_cost(config, len(_TOKENS))

    def collate(self, records: Array) -> Batch:
        moves = np.ascontiguousarray(legal_move_lists(positions_of(records["tokens"]))).view(np.int16)
        fields = {name: torch.from_numpy(records[name].copy()) for name in ("tokens", "best", "score")}
        return _batch(fields, torch.from_numpy(moves), torch.from_numpy(_INDEX_OF_CODE))

    def inputs(self, fields: Batch, moves: Tensor) -> Batch:
        return _inputs(fields["tokens"], moves, self.index_of_code)

    def collate_tensors(self, fields: Batch) -> Batch:
        return _batch(fields, legal_moves(view_of(fields["tokens"], self.tables), self.tables), self.index_of_code)

    def embed(self, tokens: Tensor) -> Tensor:
        """[B, 73] tokens to [B, 75, width], in the published order."""
        tokens = tokens.long()
        rights = tokens[:, fen_tokens.CASTLING] * torch.arange(1, 5, device=tokens.device)
        parts = [
            self.piece(tokens[:, :64]) + self.square.weight[:64],
            self.turn(tokens[:, fen_tokens.TURN, None]),
            self.castling(rights),
            self.square(tokens[:, fen_tokens.EN_PASSANT, None]),
            self.halfmoves(tokens[:, fen_tokens.HALFMOVES, None]),
            self.fullmoves(tokens[:, fen_tokens.FULLMOVES, None]),
            self.repetitions(tokens[:, fen_tokens.REPETITIONS, None]),
            self.readers.weight.expand(tokens.shape[0], -1, -1),
        ]
        return torch.cat(parts, 1)

    def _outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits of the whole vocabulary [B, 1969], and the value [B]."""
        action, value = self.norm(read_out(self.blocks, self.embed(batch["tokens"]), slice(-2, None))).unbind(1)
        return self.action(action).float(), self.value(value)[:, 0].float()

    def forward(self, batch: Batch) -> dict[str, Term]:
        logits, value = self._outputs(batch)
        action = batch["action"]
        has_action = batch["has_action"]
        illegal = (logits.softmax(1) * ~batch["legal"]).sum(1)
        return {
            "action_loss": Term(functional.cross_entropy(logits, action, reduction="none"), has_action, 1),
            "value_loss": Term((value - batch["value"]) ** 2, batch["has_value"], _VALUE_WEIGHT),
            "illegal_loss": Term(illegal, torch.ones_like(has_action), _ILLEGAL_WEIGHT),
            "accuracy": Term((logits.argmax(1) == action).float(), has_action, 0),
        }

    def score_moves(self, batch: Batch) -> MoveScores:
        logits, value = self._outputs(batch)
        legal_logits = logits.gather(1, batch["move_indices"]).masked_fill(batch["moves"] == 0, -torch.inf)
        illegal = (logits.softmax(1) * ~batch["legal"]).sum(1)
        return MoveScores(batch["moves"], legal_logits, value.clamp(-1, 1), illegal)

    def attention(self, batch: Batch) -> Attention | None:
        weights = attention_weights(self, batch)
        return None if weights is None else Attention(weights, list(_TOKENS))

"""The board encoder that "Training GPT-2 on Stockfish Games" proposes under "Straightforward Improvements".

Each of the 64 square tokens is the sum of embeddings for its piece kind, colour, rank and file. The turn, castling
rights, en passant file and move counters (the "meta" information) are added to every token. A pooling token feeds a
head over Leela Chess Zero's list of 1,858 moves. That list is from the view of the side to move, and so is the board.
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
from chessmill.board.position import FLIP_RANKS, KING, NO_SQUARE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.features import positions_of
from chessmill.dataset.tensors.legal import legal_moves
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import own_moves, view_of
from chessmill.models.family import Attention, Batch, Family, MoveScores, Term, Token
from chessmill.models.transformer import (
    EMBEDDING_SCALE,
    Block,
    TransformerConfig,
    attention_weights,
    blocks_cost,
    read_out,
)

# Moves are ordered by origin and target, and the promotions follow. A promotion to a knight counts as the plain move.
_PAIRS = [uci for uci in CODE_OF_UCI if len(uci) == 4]
VOCABULARY = (
    *_PAIRS,
    *(uci + piece for uci in _PAIRS if uci[3] == "8" and uci + "q" in CODE_OF_UCI for piece in "qrb"),
)

_INDEX_OF_CODE = np.zeros(CODES, np.int64)
_INDEX_OF_CODE[[CODE_OF_UCI[uci] for uci in VOCABULARY]] = np.arange(len(VOCABULARY))
_INDEX_OF_CODE[[CODE_OF_UCI[uci[:4] + "n"] for uci in VOCABULARY[len(_PAIRS) :]]] = [
    _PAIRS.index(uci[:4]) for uci in VOCABULARY[len(_PAIRS) :]
]
# The number of values of the turn, the four castling rights together, the en passant file or none, and each counter.
_META_SIZES = (2, 16, 9, fen_tokens.MAX_HALFMOVES + 1, fen_tokens.MAX_FULLMOVES)
_META_STARTS = [sum(_META_SIZES[:field]) for field in range(len(_META_SIZES))]
_NO_FILE = 8
_HOST_TABLES = BoardTables()  # for `collate`, as the network's own tables move to its device


@dataclass
class ClsEncoderConfig(TransformerConfig):
    sizes = {  # noqa: RUF012
        "tiny": {"layers": 2, "width": 32, "heads": 2, "feed_forward": 64},
        "small": {"layers": 2, "width": 64, "heads": 4, "feed_forward": 128},
        "medium": {"layers": 4, "width": 64, "heads": 2, "feed_forward": 176},
        "large": {"layers": 10, "width": 256, "heads": 8, "feed_forward": 704},
        # The proposal gives no size, so this is that of the GPT-2 which it was to replace.
        "published": {"layers": 12, "width": 768, "heads": 12, "feed_forward": 2048},
    }


def _inputs(tokens: Tensor, moves: Tensor, tables: BoardTables, index_of_code: Tensor) -> Batch:
    """What `score_moves` reads."""
    view = view_of(tokens, tables)
    tokens = tokens.long()
    meta = [
        tokens[:, fen_tokens.TURN],
        view.castling[:, 0] + 2 * view.castling[:, 1] + 4 * view.castling[:, 2] + 8 * view.castling[:, 3],
        torch.where(view.en_passant == NO_SQUARE, _NO_FILE, view.en_passant % 8),
        tokens[:, fen_tokens.HALFMOVES],
        tokens[:, fen_tokens.FULLMOVES],
    ]
    is_enemy = (view.pieces > KING).long()
    return {
        "kinds": view.pieces - KING * is_enemy,  # [B, 64]
        "colours": (view.pieces > 0).long() + is_enemy,  # [B, 64]
        "meta": torch.stack([value + start for value, start in zip(meta, _META_STARTS, strict=True)], 1),  # [B, 5]
        "flip": view.is_black.long() * FLIP_RANKS,  # [B]: a square xor this is that square seen from the side to move
        "moves": moves,  # [B, M]
        "move_indices": index_of_code[own_moves(moves, view, tables)],  # [B, M]
    }


def _batch(fields: Batch, moves: Tensor, tables: BoardTables, index_of_code: Tensor) -> Batch:
    """The inputs and the training target, which is the played move, or else the best one."""
    inputs = _inputs(fields["tokens"], moves, tables, index_of_code)
    label = torch.where(fields["played"] > 0, fields["played"], fields["best"])
    flip = inputs["flip"]
    return inputs | {"action": index_of_code[label ^ (flip | flip << 6)], "has_action": label > 0}


class ClsEncoder(Family):
    """Predicts the played move. It has no value head."""

    config_class = ClsEncoderConfig
    encoding_class = BoardEncoding
    index_of_code: Tensor  # each move code's place in VOCABULARY

    def __init__(self, config: ClsEncoderConfig, encoding: BoardEncoding) -> None:
        super().__init__(config, encoding)
        layers, width, _, _ = config.shape
        self.kind = nn.Embedding(KING + 1, width)  # empty, then pawn to king
        self.colour = nn.Embedding(3, width)  # empty, the side to move, the opponent
        self.rank = nn.Embedding(8, width)
        self.file = nn.Embedding(8, width)
        self.pooling = nn.Embedding(1, width)
        for table in self.parameters():
            nn.init.normal_(table, std=EMBEDDING_SCALE)
        self.meta = nn.Embedding(sum(_META_SIZES), width)
        nn.init.zeros_(self.meta.weight)  # random values, added to every token, would hide the tokens' differences
        self.blocks = nn.ModuleList(Block(config) for _ in range(layers))
        self.norm = nn.RMSNorm(width, 1e-6)
        self.head = nn.Linear(width, len(VOCABULARY))
        self.tables = BoardTables()
        self.register_buffer("index_of_code", torch.tensor(_INDEX_OF_CODE), persistent=False)

    @classmethod
    def cost(cls, config: ClsEncoderConfig) -> float:
        return blocks_cost(config, 1 + 64)

    def collate(self, records: Array) -> Batch:
        moves = np.ascontiguousarray(legal_move_lists(positions_of(records["tokens"]))).view(np.int16)
        fields = {name: torch.from_numpy(records[name].copy()) for name in ("tokens", "played", "best")}
        return _batch(fields, torch.from_numpy(moves), _HOST_TABLES, torch.from_numpy(_INDEX_OF_CODE))

    def inputs(self, fields: Batch, moves: Tensor) -> Batch:
        return _inputs(fields["tokens"], moves, self.tables, self.index_of_code)

    def collate_tensors(self, fields: Batch) -> Batch:
        moves = legal_moves(view_of(fields["tokens"], self.tables), self.tables)
        return _batch(fields, moves, self.tables, self.index_of_code)

    def embed(self, batch: Batch) -> Tensor:
        """[B, 65, width]: the pooling token, then the squares."""
        places = (self.rank.weight[:, None] + self.file.weight).flatten(0, 1)
        squares = self.kind(batch["kinds"]) + self.colour(batch["colours"]) + places
        tokens: Tensor = torch.cat([self.pooling.weight.expand(squares.shape[0], -1, -1), squares], 1)
        meta: Tensor = self.meta(batch["meta"]).sum(1, keepdim=True)
        return tokens + meta

    def _logits(self, batch: Batch) -> Tensor:
        pooled = read_out(self.blocks, self.embed(batch), slice(1))[:, 0]
        logits: Tensor = self.head(self.norm(pooled)).float()
        return logits

    def forward(self, batch: Batch) -> dict[str, Term]:
        logits = self._logits(batch)
        action = batch["action"]
        has_action = batch["has_action"]
        return {
            "policy_loss": Term(functional.cross_entropy(logits, action, reduction="none"), has_action, 1),
            "accuracy": Term((logits.argmax(1) == action).float(), has_action, 0),
        }

    def score_moves(self, batch: Batch) -> MoveScores:
        logits = self._logits(batch)
        legal = logits.gather(1, batch["move_indices"]).masked_fill(batch["moves"] == 0, -torch.inf)
        return MoveScores(batch["moves"], legal, None, 1 - (legal.logsumexp(1) - logits.logsumexp(1)).exp())

    def attention(self, batch: Batch) -> Attention | None:
        weights = attention_weights(self, batch)
        squares = [own ^ int(batch["flip"][0]) for own in range(64)]
        tokens = [Token("[CLS]"), *(Token(chess.SQUARE_NAMES[square], (square,)) for square in squares)]
        return None if weights is None else Attention(weights, tokens)

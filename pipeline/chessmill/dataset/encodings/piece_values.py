"""The inputs of Jack Sigan's parallel networks ("Complex Problem Solving With Neural Networks: Learning Chess", 2004).

A board is encoded as 64 signed piece values. Each legal move is a yes-or-no question for one output of one small
network (see `models.parallel`). That output is the move's slot, numbered `network * outputs + output`. `PerMove` and
`PerPiece` differ in how they assign moves to slots.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import chess
import numpy as np
import pyarrow as pa

from chessmill.board.columns import list_buffers
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.moves import CODE_OF_UCI, CODES
from chessmill.board.position import FLIP_RANKS, KNIGHT
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.base import Encoding
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.piece_tracks import PIECE_NAMES, assign_pieces, follow_pieces
from chessmill.dataset.encodings.positions import positions_of
from chessmill.errors import require
from chessmill.storage.files import by_rename

HISTORY = ("start_fen", "moves")  # the columns of the games table that are needed to follow pieces through a game

_WORTH = np.array([0.1, 0.4, 0.3, 0.5, 0.9, 1], np.float32)  # the paper's Figure 9, from pawn to king
_VALUE_OF_TOKEN = np.concatenate([[0], -_WORTH, _WORTH], dtype=np.float32)  # Black's are the positive ones
_FEN_ORDER = np.arange(64) ^ FLIP_RANKS
_BOARD_COLUMNS = ("fen", "played_move", "best_move")
_COUNTS = "samples.npy"
_CHUNK_ROWS = 16_384
# Added to each slot's counts, so that a move that never occurred in training gets odds of 1 to 30.
_UNSEEN_YES = 0.1
_UNSEEN_NO = 3


class Questions(NamedTuple):
    """The legal moves of N positions, and the right answer for each. Every field is [N, M]."""

    moves: Array  # the moves' codes, padded with 0
    slots: Array
    yes: Array  # true for the move that was played, or else for the label's best move
    no: Array  # true for the other legal moves, in rows that have a yes


@dataclass
class PieceValues(Encoding):
    """The base class of both encodings. Fitting counts each slot's yes and no samples in the training rows.

    A record has the position's `tokens` (see `fen_tokens`), the `move` whose answer is yes (0 if there is none) and,
    for `PerPiece`, the identities of the `pieces` (see `piece_tracks`).
    """

    networks: ClassVar[tuple[str, ...]]  # the networks' names
    outputs: ClassVar[int]  # the number of outputs per network

    def __post_init__(self) -> None:
        super().__post_init__()
        self._counts = np.zeros((2, len(self.networks) * self.outputs), np.int64)

    @property
    def odds(self) -> Array:
        """Each slot's ratio of yes samples to no samples in the training rows."""
        return np.asarray((self._counts[0] + _UNSEEN_YES) / (self._counts[1] + _UNSEEN_NO), np.float32)

    def inputs(self, records: Array) -> Array:
        """The networks' input: the piece values as float32 [N, 64], from a8 to h1."""
        return np.asarray(_VALUE_OF_TOKEN[records["tokens"][:, _FEN_ORDER]])

    @abstractmethod
    def _slots(self, records: Array, moves: Array) -> Array: ...

    def _pieces(self, rows: pa.Table) -> Array:
        return np.empty((len(rows), 0), np.uint8)

    def questions(self, records: Array) -> Questions:
        moves = legal_move_lists(positions_of(records["tokens"])).astype(np.int64)
        slots = self._slots(records, moves)
        yes = (moves == records["move"][:, None]) & (moves > 0)
        return Questions(moves, slots, yes, (moves > 0) & ~yes & yes.any(1, keepdims=True))

    def fit(self, train: Iterable[pa.Table], folder: Path) -> None:
        counts = np.zeros_like(self._counts)
        for table in train:
            for start in range(0, len(table), _CHUNK_ROWS):
                _, slots, *answers = self.questions(self.encode(table.slice(start, _CHUNK_ROWS)))
                counts += [np.bincount(slots[answer], minlength=counts.shape[1]) for answer in answers]
        with by_rename(folder / _COUNTS) as partial, partial.open("wb") as file:
            np.save(file, counts)

    def load(self, folder: Path) -> None:
        if (folder / _COUNTS).is_file():  # a network may be saved before it has seen any rows
            self._counts = np.load(folder / _COUNTS)

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        present = [name for name in _BOARD_COLUMNS if name in rows.column_names]
        board = BoardEncoding().encode(rows.select(present), device)
        pieces = self._pieces(rows)
        fields = [("tokens", "u1", (fen_tokens.TOKENS,)), ("move", "<i2"), ("pieces", "u1", pieces.shape[1:])]
        records = np.zeros(len(rows), fields)
        records["tokens"] = board["tokens"]
        records["pieces"] = pieces
        records["move"] = np.where(board["played"], board["played"], board["best"])
        return records


def _move_network(uci: str) -> str:
    """The name of a move's network. A promotion's is its target square and piece, such as `e8q`."""
    return uci if len(uci) == 4 else uci[2:]


_MOVE_NETWORKS = {name: number for number, name in enumerate(sorted({*map(_move_network, CODE_OF_UCI)}))}
_NETWORK_OF_CODE = np.zeros(CODES, np.int64)
_NETWORK_OF_CODE[list(CODE_OF_UCI.values())] = [_MOVE_NETWORKS[_move_network(uci)] for uci in CODE_OF_UCI]


@dataclass
class PerMove(PieceValues):
    """1,856 networks with one output each: 1,792 for pairs of squares, and 64 for promotions by square and piece."""

    columns = _BOARD_COLUMNS
    networks = tuple(_MOVE_NETWORKS)
    outputs = 1

    def _slots(self, records: Array, moves: Array) -> Array:
        return np.asarray(_NETWORK_OF_CODE[moves])


@dataclass
class PerPiece(PieceValues):
    """16 networks, one for each piece of the side to move. When Black is to move, ranks and colours are swapped.

    Each network has an output per target square, and then one per promotion piece and file. If `extra_columns` has
    `start_fen` and `moves`, pieces are followed from the start of their game; otherwise their identities are guessed.
    """

    networks = PIECE_NAMES
    outputs = 64 + 4 * 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            len({*HISTORY} & {*self.extra_columns}) != 1,
            "encoding.extra_columns must have both start_fen and moves, to follow the pieces, or neither",
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return (*_BOARD_COLUMNS, *HISTORY, "ply") if "moves" in self.extra_columns else _BOARD_COLUMNS

    def inputs(self, records: Array) -> Array:
        values = super().inputs(records)
        return np.where(records["tokens"][:, fen_tokens.TURN, None], values, 0 - values[:, _FEN_ORDER])

    def _pieces(self, rows: pa.Table) -> Array:
        if "moves" not in rows.column_names or "moves" not in self.columns:
            return assign_pieces(read_positions(rows["fen"]))
        fens = rows["start_fen"] if "start_fen" in rows.column_names else pa.nulls(len(rows), pa.string())
        starts = pa.chunked_array(fens).fill_null(chess.STARTING_FEN).combine_chunks().dictionary_encode()
        pieces: Array = assign_pieces(read_positions(starts.dictionary))[starts.indices.to_numpy()]
        moves, offsets = list_buffers(rows["moves"])
        follow_pieces(pieces, np.array(moves), offsets, rows["ply"].to_numpy().astype(np.int64))
        return pieces

    def _slots(self, records: Array, moves: Array) -> Array:
        flip = (records["tokens"][:, fen_tokens.TURN, None] == 0) * FLIP_RANKS
        targets = (moves >> 6 & 63) ^ flip
        promotions = moves >> 12
        outputs = np.where(promotions, 64 + 8 * (promotions - KNIGHT) + targets % 8, targets)
        return np.asarray(
            np.take_along_axis(records["pieces"], moves & 63, 1).astype(np.int64) * self.outputs + outputs
        )

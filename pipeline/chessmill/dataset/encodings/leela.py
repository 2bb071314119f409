"""The encoding for Leela networks: a board record plus the positions that led to it.

A Leela network sees the current position and the seven before it, all from the point of view of the side to move.
This module chooses those positions as lc0 does and stores them compactly. `models.leela.planes` expands them to the
network's 112 input planes when a batch is made.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from chessmill.board.columns import list_buffers
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.leela_history import HISTORY, history_boards
from chessmill.dataset.encodings.leela_symmetry import make_canonical
from chessmill.dataset.replay import start_positions
from chessmill.errors import require

# lc0's input formats, by its own numbers. Each one keeps the changes of those before it.
CLASSICAL = 1  # used by Maia and most other networks
CASTLING_ROOKS = 2  # castling rights are marked on the rooks' squares
CANONICAL = 3  # symmetric positions share one orientation, and history stops at the last irreversible move
HECTOPLIES = 4  # the halfmove clock is divided by 100
REPEATS_ONLY = 5  # history holds only positions that were repetitions
INPUT_FORMATS = (CLASSICAL, CASTLING_ROOKS, CANONICAL, HECTOPLIES, REPEATS_ONLY)

_GAME_COLUMNS = ("start_fen", "moves")
_CHUNK_ROWS = 32_768  # bounds the memory of the unpacked boards


def _games(rows: pa.Table, positions: Array) -> tuple[Array, Array, Array, Array]:
    """Each row's first position, moves, offsets into those moves, and number of moves played so far."""
    if not {"moves", "ply"} <= set(rows.column_names):
        return positions, np.zeros(0, np.uint16), np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows), np.int64)
    if "start_fen" not in rows.column_names:
        rows = rows.append_column("start_fen", pa.nulls(len(rows), pa.string()))
    moves, offsets = list_buffers(rows["moves"])
    plies = rows["ply"].fill_null(0).to_numpy().astype(np.int64)
    return start_positions(rows), moves.astype(np.uint16), offsets, plies


@dataclass
class LeelaEncoding(BoardEncoding):
    """A board record with three more fields.

    - `history` is uint8 [8, 32]: eight boards, newest first, with two squares in each byte.
    - `repeated` is bool [8]: whether each of them had occurred earlier in the game.
    - `symmetry` says how the boards were turned, which only the canonical input formats do.

    History comes from the columns `start_fen`, `moves` and `ply`. A row without them is treated as lc0 treats a FEN.
    """

    columns = (*BoardEncoding.columns, *_GAME_COLUMNS, "ply")

    extra_columns: list[str] = field(default_factory=lambda: [*_GAME_COLUMNS])
    input_format: int = CLASSICAL

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.input_format in INPUT_FORMATS, f"encoding.input_format is {self.input_format}; choose from 1 to 5")

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        board = super().encode(rows, device)
        added = [("history", "u1", (HISTORY, 32)), ("repeated", "?", (HISTORY,)), ("symmetry", "u1")]
        records = np.zeros(len(rows), [*board.dtype.descr, *added])
        for name in board.dtype.names or ():
            records[name] = board[name]
        for start in range(0, len(rows), _CHUNK_ROWS):
            self._add_history(rows.slice(start, _CHUNK_ROWS), records[start : start + _CHUNK_ROWS])
        return records

    def _add_history(self, rows: pa.Table, records: Array) -> None:
        positions = read_positions(rows["fen"])
        canonical = self.input_format >= CANONICAL
        boards, repeated = history_boards(
            positions, *_games(rows, positions), canonical, self.input_format == REPEATS_ONLY
        )
        if "repetitions" in rows.column_names:  # known even where the moves are not
            repeated[:, 0] |= rows["repetitions"].fill_null(1).to_numpy() > 1
        if canonical:
            records["symmetry"] = make_canonical(boards, positions)
        records["history"] = boards[:, :, 0::2] | boards[:, :, 1::2] << 4
        records["repeated"] = repeated

"""The NNUE encoding: a list of a position's pieces, with its score and result, and whether it is quiet."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import WHITE, lowest_square
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.moves import code_column
from chessmill.board.position import (
    CASTLING,
    EN_PASSANT,
    FLIP_RANKS,
    KING,
    PAWN,
    POSITION_SIZE,
    SIDE,
    TURN,
    checkers,
    occupied_squares,
    unpack_move,
)
from chessmill.board.scores import MAX_CP, NO_SCORE, score_column
from chessmill.dataset.encodings.base import Encoding
from chessmill.dataset.encodings.board import NO_OUTCOME

MAX_PIECES = 32
OPPONENTS = 384  # the first code of the opponent's pieces
_STATE_FIELDS = {"turn": TURN, "castling": CASTLING, "en_passant": EN_PASSANT}
_RECORD = np.dtype(
    [
        ("pieces", "<i2", (MAX_PIECES,)),
        ("count", "u1"),
        *((name, "u1") for name in _STATE_FIELDS),
        ("score", "<i2"),
        ("outcome", "i1"),
        ("quiet", "u1"),
    ]
)


@dataclass
class NnueEncoding(Encoding):
    """Encodes each row as a record with these fields:

    - `pieces`: the first `count` are `384 * is_opponents + 64 * (kind - 1) + square`, as the side to move sees the
      board. Its king comes first and the other king second. The rest are 0.
    - `turn`, `castling` and `en_passant`: as in `board.position`. They are not inputs, but decide the legal moves.
    - `score` and `outcome` (1, 0 or -1): for the side to move, or NO_SCORE and NO_OUTCOME.
    - `quiet`: 0 if the side to move is in check, the score is a mate, or the best move captures or promotes.
      Without a best move, the played move stands in for it.
    """

    columns: ClassVar[tuple[str, ...]] = ("fen", "result", "played_move", "best_move", "cp", "mate")

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        def column(name: str, kind: pa.DataType) -> pa.ChunkedArray:
            return rows[name] if name in rows.column_names else pa.chunked_array([pa.nulls(len(rows), kind)])

        positions = read_positions(rows["fen"])
        records = records_of(positions)
        scores = records["score"] = score_column(column("cp", pa.int16()), column("mate", pa.int16()))
        moves = code_column(pc.coalesce(column("best_move", pa.string()), column("played_move", pa.string())))
        is_mate = (scores != NO_SCORE) & (np.abs(scores) > MAX_CP)
        records["quiet"] = _are_quiet(positions, moves.astype(np.int64)) & ~is_mate
        result = pc.index_in(column("result", pa.string()), pa.array(["0-1", "1/2-1/2", "1-0"]))
        for_white = result.fill_null(-1).to_numpy() - 1
        for_mover = np.where(positions[:, TURN] == WHITE, for_white, -for_white)
        records["outcome"] = np.where(for_white < -1, NO_OUTCOME, for_mover)
        return records


def records_of(positions: Array) -> Array:
    """Records without labels, for positions [N, POSITION_SIZE]."""
    records = np.zeros(len(positions), _RECORD)
    records["pieces"], records["count"] = _list_pieces(positions)
    for name, field in _STATE_FIELDS.items():
        records[name] = positions[:, field]
    records["score"] = NO_SCORE
    records["outcome"] = NO_OUTCOME
    return records


def positions_of(fields: dict[str, Array]) -> Array:
    """The reverse of `records_of`, from one array for each field. The move counters are 0."""
    positions = np.zeros((len(fields["count"]), POSITION_SIZE), np.int64)
    for name, field in _STATE_FIELDS.items():
        positions[:, field] = fields[name]
    _place_pieces(fields["pieces"], fields["count"], positions)
    return positions


@kernel
def _list_pieces(positions: Array) -> tuple[Array, Array]:
    pieces = np.zeros((len(positions), MAX_PIECES), np.int16)
    counts = np.zeros(len(positions), np.uint8)
    for row in range(len(positions)):
        mover = positions[row, TURN]
        flip = 0 if mover == WHITE else FLIP_RANKS
        count = 0
        for kind in range(KING, PAWN - 1, -1):
            for is_opponents in range(2):
                squares = positions[row, kind] & positions[row, SIDE + (mover ^ is_opponents)]
                while squares and count < MAX_PIECES:
                    pieces[row, count] = OPPONENTS * is_opponents + 64 * (kind - PAWN) + (lowest_square(squares) ^ flip)
                    squares &= squares - 1
                    count += 1
        counts[row] = count
    return pieces, counts


@leaf
def _place_pieces(pieces: Array, counts: Array, positions: Array) -> None:
    for row in range(len(pieces)):
        mover = positions[row, TURN]
        flip = 0 if mover == WHITE else FLIP_RANKS
        for piece in pieces[row, : counts[row]]:
            square = 1 << (piece % 64 ^ flip)
            positions[row, PAWN + piece % OPPONENTS // 64] |= square
            positions[row, SIDE + (mover ^ piece // OPPONENTS)] |= square


@kernel
def _are_quiet(positions: Array, moves: Array) -> Array:
    quiet = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        position = positions[row]
        origin, target, promotion = unpack_move(moves[row])
        en_passant = target == position[EN_PASSANT] and position[PAWN] >> origin & 1
        wins_material = moves[row] != 0 and (occupied_squares(position) >> target & 1 or en_passant or promotion)
        quiet[row] = not wins_material and not checkers(position)
    return quiet

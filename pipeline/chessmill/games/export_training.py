"""Exporting the positions table in the formats from which other programs train NNUE networks.

They are Stockfish's binpack and `.plain`, which nnue-pytorch uses, and bullet's binary and text formats.
`source=positions` reads each of them back. `tables.formats` describes their units and points of view.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import WHITE
from chessmill.board.columns import text_buffers
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.board.moves import code_column, uci_column
from chessmill.board.position import FULLMOVES, TURN
from chessmill.board.scores import MATE, MAX_CP, NO_SCORE, score_column
from chessmill.errors import InputError, require_choice
from chessmill.games.binary import binpack, bullet
from chessmill.games.binary.bullet_records import RECORD
from chessmill.games.tables import formats
from chessmill.games.tables.scores import STOCKFISH_PAWN
from chessmill.storage.files import by_rename

_BLOCK_ROWS = 30_000  # so that a block of a binpack has at most a megabyte, as Stockfish's do
_PAWNS = {"centipawns": 100, "stockfish": STOCKFISH_PAWN}  # the value of a pawn in each unit
_RESULTS = pa.array(["0-1", "1/2-1/2", "1-0"])
_BULLET_RESULTS = pa.array(["0.0", "0.5", "1.0"])


@dataclass(frozen=True)
class _Rows:
    """Some rows, with every label as the side to move sees it."""

    fens: pa.Array
    positions: Array  # [N, POSITION_SIZE]
    entries: Array  # [N] of `binpack.ENTRY`, which has all that the other formats hold too

    @property
    def signs(self) -> Array:
        """The factors that turn a label into White's."""
        return np.where(self.positions[:, TURN] == WHITE, 1, -1)


def _text(*parts: str | pa.Array) -> bytes:
    """Join constants and columns row by row, and the rows one after another."""
    texts = (part if isinstance(part, str) else part.cast(pa.string()) for part in parts)
    data, offsets = text_buffers(pc.binary_join_element_wise(*texts, ""))
    return bytes(data[offsets[0] : offsets[-1]])


def _binpack(rows: _Rows) -> bytes:
    return binpack.encode_block(rows.positions, rows.entries)


def _plain(rows: _Rows) -> bytes:
    move = uci_column(rows.entries["move"])
    score, ply, result = (pa.array(rows.entries[name]) for name in ("score", "ply", "result"))
    return _text("fen ", rows.fens, "\nmove ", move, "\nscore ", score, "\nply ", ply, "\nresult ", result, "\ne\n")


def _bullet(rows: _Rows) -> bytes:
    records = np.zeros(len(rows.entries), RECORD)
    bullet.fill_boards(records, rows.positions)
    records["score"] = rows.entries["score"]
    records["result"] = rows.entries["result"] + 1
    return records.tobytes()


def _bullet_text(rows: _Rows) -> bytes:
    score = pa.array(rows.entries["score"] * rows.signs)
    result = _BULLET_RESULTS.take(rows.entries["result"] * rows.signs + 1)
    return _text(rows.fens, " | ", score, " | ", result, "\n")


@dataclass(frozen=True)
class TrainingFormat:
    """How to write one of the formats."""

    suffix: str
    read_as: formats.PositionFormat
    needs: str  # what a row must have besides its game's result: a `move` or a `score`
    encode: Callable[[_Rows], bytes]


TRAINING_FORMATS = {
    "binpack": TrainingFormat("binpack", formats.BINPACK, "move", _binpack),
    "plain": TrainingFormat("plain", formats.STOCKFISH_PLAIN, "move", _plain),
    "bullet": TrainingFormat("bullet.bin", formats.BULLET_BINARY, "score", _bullet),
    "bullet-text": TrainingFormat("bullet.txt", formats.BULLET_TEXT, "score", _bullet_text),
}


def _file_scores(scores: Array, mate_range: tuple[int, int] | None, unit: str) -> Array:
    """Convert the scores of `board.scores` to a format's. Without a `mate_range`, a mate is the largest score."""
    wide = scores.astype(np.int64)
    largest = mate_range[0] - 1 if mate_range else MAX_CP
    written = np.clip(np.rint(wide * _PAWNS[unit] / _PAWNS["centipawns"]), -largest, largest)
    if mate_range:
        plies = 2 * (MATE - np.abs(wide)) - (wide > 0)
        mates = np.sign(wide) * np.maximum(mate_range[1] - plies, mate_range[0])
        written = np.where(np.abs(wide) > MAX_CP, mates, written)
    return np.where(wide == NO_SCORE, formats.STOCKFISH_NO_SCORE, written)


def _writable_rows(table: pa.Table, chosen: TrainingFormat, unit: str) -> _Rows:
    """Return the rows that have all that the format needs."""
    half_points = pc.index_in(table["result"], _RESULTS)
    moves = pc.coalesce(table["best_move"], table["played_move"])
    needed = moves if chosen.needs == "move" else pc.coalesce(table["cp"], table["mate"])
    table = table.append_column("half_points", half_points).append_column("move", moves)
    table = table.filter(pc.and_(half_points.is_valid(), needed.is_valid()))
    rows = _Rows(table["fen"].combine_chunks(), read_positions(table["fen"]), np.zeros(len(table), binpack.ENTRY))
    plies_of_fens = 2 * (rows.positions[:, FULLMOVES] - 1) + (rows.positions[:, TURN] != WHITE)
    plies = pc.coalesce(table["ply"], pa.array(plies_of_fens)).to_numpy()
    rows.entries["ply"] = np.minimum(plies, binpack.MAX_PLY)
    rows.entries["move"] = code_column(table["move"])
    rows.entries["score"] = _file_scores(score_column(table["cp"], table["mate"]), chosen.read_as.mate_range, unit)
    rows.entries["result"] = (table["half_points"].to_numpy() - 1) * rows.signs
    return rows


def write_training_data(tables: Iterable[pa.Table], path: Path, format: str, score_unit: str | None = None) -> int:
    """Write positions to one file for nnue-pytorch or bullet, holding one table in memory at a time.

    Every format needs the result of a row's game. Stockfish's also need a move, which is the best move or else the
    played one, and bullet's need a score. Rows that lack these are left out, because nothing can stand in for them.

    Args:
        tables: Tables with the columns of `rows.ROWS`.
        path: The file to write. It appears only when it is complete.
        format: `binpack`, `plain`, `bullet` or `bullet-text`.
        score_unit: `centipawns` or `stockfish`. By default it is the unit in which chessmill reads the format, which
            is `stockfish` for a binpack and `centipawns` for the others.

    Returns:
        The number of rows written.

    Raises:
        ConfigError: If the format is unknown, or does not take the unit.
        InputError: If no row has what the format needs.
    """
    require_choice("the format", format, tuple(TRAINING_FORMATS))
    chosen = TRAINING_FORMATS[format]
    unit = score_unit or chosen.read_as.units[0]
    require_choice(f"the score unit of {format}", unit, chosen.read_as.units)
    count = 0
    with by_rename(path) as partial, partial.open("wb") as file:
        for table in tables:
            for start in range(0, len(table), _BLOCK_ROWS):
                rows = _writable_rows(table.slice(start, _BLOCK_ROWS), chosen, unit)
                if len(rows.entries):
                    file.write(chosen.encode(rows))
                    count += len(rows.entries)
        if not count:
            raise InputError(
                f"no row for {path.name} has both a {chosen.needs} and its game's result, which {format} needs;"
                " export labelled positions from games, or choose another format"
            )
    return count

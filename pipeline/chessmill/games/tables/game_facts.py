"""The columns that describe the game from which a position comes: its id, the ratings, the speed and the date."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import WHITE
from chessmill.board.columns import text_buffers
from chessmill.board.hashing import mix_runs
from chessmill.board.position import TURN
from chessmill.games import tags
from chessmill.games.config import SPEEDS
from chessmill.games.tables.cells import number, present, symbols, whole_numbers
from chessmill.games.tables.labelled import Labelled
from chessmill.games.tables.layout import Chunk, header_key
from chessmill.games.tables.timestamps import spelled_out

_SPEED_NAMES = {speed: speed for speed in SPEEDS} | {"daily": "correspondence"}
_EXPORTED_ID = re.compile(r"0x[0-9a-f]{16}")


def named_speeds(column: pa.Array) -> pa.Array:
    """Return one of `config.SPEEDS` for each cell that names a speed, and null for the others."""
    return tags.map_distinct(symbols(column), lambda text: _SPEED_NAMES.get(header_key(text)), pa.string())


def ratings(column: pa.Array) -> pa.Array:
    """Return a column of ratings as text in the form that PGN tags have, whichever way a spreadsheet wrote them."""
    values = whole_numbers(column)[0]
    plain = pa.array(np.nan_to_num(np.clip(values, 0, 10**6)).astype(np.int64), mask=np.isnan(values))
    return pc.coalesce(plain.cast(pa.string()), symbols(column))


def _game_ids(column: pa.Array) -> pa.Array:
    """Hash any id to a uint64. The ids in chessmill's own shards and exports stay as they are."""
    if column.type == pa.uint64():
        return column
    ids = symbols(column)
    own = tags.map_distinct(ids, lambda text: int(text, 16) if _EXPORTED_ID.fullmatch(text) else None, pa.uint64())
    hashed = mix_runs(np.zeros(len(ids), np.uint64), *text_buffers(ids))
    return pc.coalesce(own, pa.array(hashed, mask=~present(ids)))


def game_facts(chunk: Chunk, labelled: Labelled, date_order: str | None, notes: list[str]) -> dict[str, pa.Array]:
    """Return the columns of `rows.ROWS` that `chunk` has about each position's game, except for the result.

    A date that can be read in two ways is left empty, and `notes` is told.
    """
    given = chunk.found.keys()
    columns = {}
    if "game_id" in given:
        columns["game_id"] = _game_ids(chunk.column("game_id"))
    for name, kind in (("ply", np.int16), ("repetitions", np.int8)):
        if name in given:
            values = whole_numbers(chunk.column(name))[0]
            known = (values >= 0) & (values <= np.iinfo(kind).max)
            columns[name] = pa.array(np.where(known, values, 0).astype(kind), mask=~known)
    if "repetitions" in given:
        columns["repetitions"] = pc.max_element_wise(columns["repetitions"], pa.scalar(1, pa.int8()))
    if given & {"white_elo", "black_elo", "own_elo", "opponent_elo"}:
        names = ("white_elo", "black_elo", "own_elo", "opponent_elo")
        white, black, own, opponent = (tags.ratings(ratings(chunk.column(name))) for name in names)
        white_to_move = labelled.positions[:, TURN] == WHITE
        columns["white_elo"] = pc.coalesce(white, pc.if_else(white_to_move, own, opponent))
        columns["black_elo"] = pc.coalesce(black, pc.if_else(white_to_move, opponent, own))
    if "clock" in given:
        seconds = tags.map_distinct(symbols(chunk.column("clock")), lambda text: number(text, False), pa.float64())
        columns["clock"] = pc.if_else(pc.is_finite(seconds), seconds, None).cast(pa.float32(), safe=False)
    if given & {"speed", "time_control"}:
        by_time_control = tags.speeds(symbols(chunk.column("time_control")))
        columns["speed"] = pc.coalesce(named_speeds(chunk.column("speed")), by_time_control)
    if "date" in given:
        dates = tags.map_distinct(symbols(chunk.column("date")), spelled_out, pa.string())
        columns["date"], ambiguous = tags.dates(dates, date_order)
        if pc.any(ambiguous).as_py():
            notes.append("has dates that can be read in two ways, which are left empty; set ingest.date_order")
    return columns

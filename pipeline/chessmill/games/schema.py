"""The schema of the games table, which `ingest` writes: one row per game, in the order of the input."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from chessmill.board.columns import list_buffers, text_buffers
from chessmill.board.hashing import mix_runs

RESULTS = ("1-0", "0-1", "1/2-1/2", "*")

GAMES = pa.schema(
    [
        ("game_id", pa.uint64()),  # a hash of `line_id` and the columns in `_IDENTITY`
        ("line_id", pa.uint64()),  # a hash of only the start position and the moves; it decides the split
        ("white", pa.string()),
        ("black", pa.string()),
        ("white_elo", pa.int16()),
        ("black_elo", pa.int16()),
        ("white_title", pa.string()),  # BOT for Lichess's bots
        ("black_title", pa.string()),
        ("result", pa.string()),  # one of RESULTS, never null
        ("start_fen", pa.string()),  # as `write_fens` gives it; null for the usual start
        ("moves", pa.list_(pa.uint16())),  # the codes of the moves, all legal; never null
        ("clocks", pa.list_(pa.float32())),  # the seconds left after each move; an unknown one is null
        ("evals", pa.list_(pa.int16())),  # White's score after each move (see board.scores); likewise
        ("event", pa.string()),
        ("site", pa.string()),
        ("round", pa.string()),
        ("date", pa.string()),  # YYYY-MM-DD, or YYYY-MM or YYYY where the rest is unknown
        ("time", pa.string()),  # HH:MM:SS
        ("time_control", pa.string()),  # as PGN has it: 300+3
        ("speed", pa.string()),  # one of config.SPEEDS
        ("termination", pa.string()),
        ("eco", pa.string()),
        ("opening", pa.string()),
    ]
)
_IDENTITY = ("result", "white", "black", "site", "round", "date", "time")


def conform(columns: Mapping[str, pa.Array | pa.ChunkedArray], schema: pa.Schema) -> pa.Table:
    """Return a table with exactly the columns of `schema`. Those that are not given are null."""
    rows = len(next(iter(columns.values())))
    arrays = [columns[f.name] if f.name in columns else pa.nulls(rows, f.type) for f in schema]
    return pa.table(arrays, schema=schema)


def games_table(columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Make a games table from a reader's columns, which include `moves` and `result`, and compute the two ids."""
    table = conform(columns, GAMES)
    starts = mix_runs(np.zeros(len(table), np.uint64), *text_buffers(table["start_fen"]))
    game_id = line_id = mix_runs(starts, *list_buffers(table["moves"]))
    for name in _IDENTITY:
        game_id = mix_runs(game_id, *text_buffers(table[name]))
    return table.set_column(0, "game_id", pa.array(game_id)).set_column(1, "line_id", pa.array(line_id))

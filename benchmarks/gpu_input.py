"""A dataset that needs no file and no engine: positions of random games, with made-up scores for every move."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from chessmill.board.fen import write_fens
from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.moves import uci_column
from chessmill.board.position import START, push
from chessmill.storage.manifest import Manifest, write_manifest
from chessmill.storage.parquet import part_name, write_part

_PLIES = 64
_SHARD_ROWS = 500_000  # as `shard.rows`


def _rows(positions: Array, moves: Array, played: Array, random: np.random.Generator) -> pa.Table:
    legal = moves > 0
    offsets = pa.array(np.concatenate([[0], legal.sum(1).cumsum()]), pa.int32())
    scores = (random.integers(-300, 500, (len(moves), 1)) - random.integers(30, size=moves.shape).cumsum(1)).astype(
        "i2"
    )
    columns = {
        "fen": write_fens(positions),
        "repetitions": random.integers(1, 4, len(moves), np.int8),
        "result": pa.array(["1-0", "0-1", "1/2-1/2"]).take(random.integers(3, size=len(moves))),
        "played_move": uci_column(played),
        "best_move": uci_column(moves[:, 0].copy()),
        "cp": scores[:, 0].copy(),
        "scored_moves": pa.ListArray.from_arrays(offsets, moves[legal]),
        "scores": pa.ListArray.from_arrays(offsets, scores[legal]),
    }
    return pa.table(columns)


def write_dataset(folder: Path, games: int) -> Manifest:
    """Shuffled training shards of up to 64 rows a game."""
    random, positions, tables = np.random.default_rng(0), np.tile(START, (games, 1)), []
    for _ in range(_PLIES):
        moves = legal_move_lists(positions)
        positions, moves = positions[moves[:, 0] > 0], moves[moves[:, 0] > 0]
        played = moves[np.arange(len(moves)), random.integers((moves > 0).sum(1))]
        tables.append(_rows(positions, moves, played, random))
        for position, move in zip(positions, played, strict=True):
            push(position, move)
    rows = pa.concat_tables(tables).combine_chunks()
    shards = np.array_split(random.permutation(len(rows)), -(-len(rows) // _SHARD_ROWS))
    parts = [write_part(rows.take(shard), folder, part_name("train", index)) for index, shard in enumerate(shards)]
    return write_manifest(folder, "dataset", parts, {"filled": dict.fromkeys(rows.column_names, len(rows))})

"""Small games, samples, datasets and tokens, built by the library as the stages build them."""

import tempfile
from pathlib import Path

import chess
import pyarrow as pa

from chessmill.dataset.config import SampleConfig, ShardConfig
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.sample import sample
from chessmill.dataset.shard import shard
from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.games.schema import GAMES, games_table
from chessmill.labels.annotate import annotate
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.storage.manifest import read_manifest, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from tests.support import code, random_game

SERIAL = LocalExecutor(1)
QUICK_LABELS = StockfishTeacher(depth=1, held_out_depth=2)


def fresh(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=folder))


def game_row(board, result="1-0", **columns):
    start = board.root().fen()
    moves = [code(move) for move in board.move_stack]
    return {"moves": moves, "result": result, "start_fen": None if start == chess.STARTING_FEN else start, **columns}


def random_rows(count, plies=40):
    return [game_row(random_game(seed, plies), ("1-0", "0-1")[seed % 2]) for seed in range(count)]


def stored_games(folder, rows, parts=3):
    table = pa.Table.from_pylist(rows, GAMES)
    table = games_table({name: table[name] for name in table.column_names[2:]})
    out, size = fresh(folder), -(-len(rows) // parts)
    pieces = [table.slice(start, size) for start in range(0, len(rows), size)]
    return write_manifest(out, "games", [write_part(t, out, part_name("games", i)) for i, t in enumerate(pieces)])


def table_of(manifest, subfolder):
    return pa.concat_tables(map(read_part, manifest.parts(subfolder)))


def rows_of(manifest, subfolder):
    return table_of(manifest, subfolder).to_pylist() if manifest.parts(subfolder) else []


def sampled(folder, games, executor=SERIAL, keep_out=None, extra_columns=(), **settings):
    work = fresh(folder)
    held_out = {"validation_share": 0.1, "test_share": 0.1, "validation_rows": 40, "test_rows": 40}
    config = SampleConfig(**(held_out | settings))
    report = sample(games, work / "out", config, executor, work, keep_out=keep_out, extra_columns=extra_columns)
    return read_manifest(work / "out", "positions"), report


def annotated(folder, positions, config=QUICK_LABELS, executor=SERIAL):
    work = fresh(folder)
    report = annotate(positions, work / "out", config, executor, work, folder / "labels")
    return read_manifest(work / "out", "positions"), report


def sharded(folder, positions, executor=SERIAL, **settings):
    work = fresh(folder)
    shard(positions, work / "out", ShardConfig(**settings), executor, work)
    return read_manifest(work / "out", "dataset")


def tokenized(folder, dataset, executor=SERIAL):
    work = fresh(folder)
    tokenize(dataset, work / "out", BoardEncoding(), executor, work)
    return read_manifest(work / "out", "tokens")


def labelled_dataset(folder, rows=300):
    positions, _ = sampled(folder, stored_games(folder, random_rows(40)), max_rows=rows)
    return sharded(folder, annotated(folder, positions)[0], rows=100)

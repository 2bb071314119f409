"""Datasets, and the cards of models that were trained on them."""

from types import SimpleNamespace

import chess
import pyarrow as pa

from chessmill.games.rows import ROWS
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.storage.manifest import Manifest, write_manifest
from chessmill.storage.parquet import part_name, write_part
from chessmill.training.card import model_card
from chessmill.training.config import TrainConfig


def write_dataset(folder, lines, more_rows=()):
    """A dataset with one train shard for each line of SAN moves, and a test split that must never be counted."""
    shards = [list(more_rows)] if more_rows else []
    for line in lines:
        board = chess.Board()
        shards.append([{"fen": board.fen(), "played_move": board.push_san(san).uci()} for san in line.split()])
    named = {part_name("train", index): rows for index, rows in enumerate(shards)}
    named[part_name("test", 0)] = [{"fen": chess.STARTING_FEN, "played_move": "a2a3"}]
    parts = [write_part(pa.Table.from_pylist(rows, ROWS), folder, name) for name, rows in named.items()]
    return write_manifest(folder, "dataset", parts)


def card_for(train_hash, base=None, encoding=None, **settings):
    """The card that training writes, so that a change of its layout cannot go unseen."""
    tokens, step = Manifest(None, "tokens", [], {"dataset": {"train": train_hash}}), {"step": 1, "samples": 1}
    job = SimpleNamespace(
        family=Squareformer,
        encoding=encoding or Squareformer.encoding_class(),
        model=SquareformerConfig(),
        config=TrainConfig(**settings),
        tokens=tokens,
        base=base,
    )
    hardware = dict.fromkeys(("device", "precision", "processes", "threads", "compiled", "parameters"), 1)
    return model_card(job, SimpleNamespace(history=[step], kept=step, **hardware))

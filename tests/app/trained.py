"""Datasets, the cards of models that were trained on them, and a model that really was trained."""

from types import SimpleNamespace

import chess
import pyarrow as pa
import torch

from chessmill.dataset.encodings.rated_board import RatedBoardEncoding
from chessmill.games.rows import ROWS
from chessmill.models.model import Model
from chessmill.models.rated_squareformer import RatedSquareformer, RatedSquareformerConfig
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


def rated_model():
    """Four layers, of which the second and fourth attend, trained to open with h4 at 800 and with d4 at 2400."""
    config = RatedSquareformerConfig(size="tiny", layers=4, attention_every=2)
    network = RatedSquareformer(config, RatedBoardEncoding())
    lessons = {800: "h2h4", 2400: "d2d4"}
    rows = [{"fen": chess.STARTING_FEN, "white_elo": rating, "played_move": move} for rating, move in lessons.items()]
    batch = network.collate(network.encoding.encode(pa.Table.from_pylist(rows)))
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(60):
        optimiser.zero_grad()
        network(batch)["policy_loss"].values.mean().backward()
        optimiser.step()
    return Model(network)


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
    return model_card(job, SimpleNamespace(history=[step], kept=step, pace=[], **hardware))

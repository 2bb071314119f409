"""Checking an exported ONNX file against the model that it came from.

The file derives its features and legal moves with tensor operations, while `Model.predict` uses the rules kernels.
The check therefore compares two independent computations, and not just two runtimes.
"""

import json
import random
from pathlib import Path

import chess
import numpy as np

from chessmill.dataset.encodings.board import position_fields
from chessmill.errors import ChessmillError
from chessmill.models.model import Model

TOLERANCE = 1e-4  # for any move's probability, and for the value
_RANDOM_GAMES = 4
_RANDOM_PLIES = 100
_PLIES_APART = 7  # odd, so that both sides are to move
_SPECIAL_FENS = (
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQq - 0 1",  # castling
    "rnbqkbnr/ppp1p1pp/8/3pPp2/8/8/PPPP1PPP/RNBQKBNR w KQkq f6 0 3",  # en passant
    "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N w - - 0 1",  # promotions
    "4k3/8/8/8/1b6/8/3N4/r3K2R w K - 90 200",  # a check and a pin
)


def _test_positions() -> list[chess.Board]:
    """The special positions for both colours, and positions from seeded random games. Each has a legal move."""
    boards = [board for fen in _SPECIAL_FENS for board in (chess.Board(fen), chess.Board(fen).mirror())]
    generator = random.Random(0)
    for _ in range(_RANDOM_GAMES):
        game = chess.Board()
        while game.ply() < _RANDOM_PLIES and (moves := list(game.legal_moves)):
            if game.ply() % _PLIES_APART == 0:
                boards.append(game.copy())
            game.push(generator.choice(moves))
    return boards


def check_file(file: Path, model: Model) -> tuple[int, float]:
    """Run a file in onnxruntime, and compare it with a model's predictions.

    Returns:
        How many positions were compared, and the largest difference in a move's probability or a value.

    Raises:
        ChessmillError: That difference exceeds `TOLERANCE`.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    moves = json.loads(session.get_modelmeta().custom_metadata_map["moves"])

    rows = model.rows_of_games(_test_positions())
    predictions = model.predict_rows(rows)
    records = model.network.encoding.encode(rows)
    # Two batch sizes, neither of them the exporter's, show that the size is not fixed in the graph.
    runs = [session.run(None, position_fields(batch)) for batch in (records[:1], records[1:])]
    logits, *values = map(np.concatenate, zip(*runs, strict=True))

    weights = np.exp(logits - logits.max(1, keepdims=True))
    expected = np.array([[one.moves.get(move, 0) for move in moves] for one in predictions])
    differences = [np.abs(weights / weights.sum(1, keepdims=True) - expected).max()]
    differences += [np.abs(value - [one.value for one in predictions]).max() for value in values[:1]]
    largest = float(np.max(differences))
    if not largest <= TOLERANCE:  # written this way round so that NaN fails too
        raise ChessmillError(
            f"the ONNX graph differs from the model by {largest:.2g}, where {TOLERANCE:g} is allowed, so no file was"
            " written; check that the model's own predictions are finite, or upgrade torch, onnxscript and onnxruntime"
        )
    return len(rows), largest

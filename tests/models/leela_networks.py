"""Seeded Leela networks of every supported kind, games that reach their special cases, and lc0's answers for both.

lc0's answers are stored in `fixtures/leela/lc0.json`, so the tests need no lc0. To compute them again, put lc0 on
the PATH and run `python -m tests.models.leela_networks`.
"""

import json
import re
import tempfile
from pathlib import Path

import chess
import chess.engine
import numpy as np
import torch

from chessmill.dataset.encodings.leela import LeelaEncoding
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.network import Leela
from chessmill.models.leela.writing import write_network
from tests.support import ROOT, random_game

LC0_ANSWERS = ROOT / "tests" / "fixtures" / "leela" / "lc0.json"

# Each kind's input format and model settings.
KINDS = {
    "maia": (1, {}),
    "oldest": (1, {"policy_head": "classical", "policy_channels": 2, "value_head": "scalar", "se_channels": 0}),
    "castling_rooks": (2, {"policy_head": "attention", "activation": "mish", "policy_key_width": 16}),
    "canonical": (3, {"policy_head": "attention", "encoder_layers": 2, "encoder_width": 16}),
    "hectoplies": (4, {"activation": "mish", "value_head": "scalar"}),
    "repeats_only": (5, {}),
}


def seeded_network(kind):
    """Its weights are large enough that a wrong input plane or output changes its answers."""
    input_format, settings = KINDS[kind]
    network = Leela(LeelaConfig("tiny", blocks=2, **settings), LeelaEncoding(input_format=input_format))
    generator = np.random.RandomState(0)
    with torch.no_grad():
        for name, weight in network.named_parameters():
            spread = 1.4 * weight.shape[1] ** -0.5 if weight.dim() > 1 else 0.2
            weight.copy_(torch.from_numpy(generator.normal("norm.weight" in name, spread, weight.shape)))
    return network


def played(fen, moves=""):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_uci(move)
    return board


def special_games():
    start = chess.STARTING_FEN
    return [
        played(start),
        played(start, "e2e4 a7a6 e4e5 d7d5"),  # en passant
        played(start, "g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 b1c3"),  # repetitions in the history
        played("r3k2r/1P6/8/8/8/8/6p1/R3K2R w KQkq - 7 40"),  # castling and promotions
        played("r3k2r/1P6/8/8/8/8/6p1/R3K2R w KQkq - 7 40", "a1b1"),
        played("k3r3/8/8/8/8/8/8/K7 b - - 60 90"),  # a rook that moves like a castling king
        played("8/8/1k6/8/2pP4/8/5K2/8 b - d3 0 50"),  # en passant in a bare FEN
        played("8/8/1k6/8/2pP4/8/5K2/8 b - d3 0 50", "b6b5"),
        played("8/8/8/1K6/8/5k2/8/3R4 w - - 3 70", "d1d2 f3f4 d2d1 f4f3"),  # transposed
        played("8/1K6/8/8/8/5k2/8/3R4 w - - 3 70"),  # the king is on the diagonal
        played("8/1K6/8/7R/8/5k2/8/8 w - - 3 70"),
        random_game(1, 31),
    ]


def lc0_answers(file, games, fill_history=True):
    """For each game, the value followed by the probabilities of the legal moves in the order of their UCI text.

    This asks the program, because lc0's Python bindings do not turn the moves with the board.
    """
    answers = []
    command = ["lc0", f"--weights={file}", "--backend=eigen", "--policy-softmax-temp=1", "--verbose-move-stats"]
    command += [f"--history-fill-new={'fen_only' if fill_history else 'no'}"]
    with chess.engine.SimpleEngine.popen_uci(command) as engine:
        for number, game in enumerate(games):
            with engine.analysis(game, chess.engine.Limit(nodes=1), game=number) as analysis:
                lines = {info["string"].split()[0]: info["string"] for info in analysis if "string" in info}
            value = float(re.search(r"\(V: *(\S+)\)", lines.pop("node"))[1])
            policy = {game.parse_uci(move).uci(): re.search(r"P: *(\S+)%", line)[1] for move, line in lines.items()}
            answers.append([value, *(round(float(policy[move]) / 100, 4) for move in sorted(policy))])
    return answers


def own_answers(model, games):
    return [[one.value, *(one.moves[move] for move in sorted(one.moves))] for one in model.predict_games(games)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = {}
        for kind in KINDS:
            write_network(seeded_network(kind), Path(folder, kind))
            # In input format 5, lc0 0.32 would search a bare FEN's filled history for repetitions without end.
            found[kind] = lc0_answers(Path(folder, kind), special_games(), fill_history=kind != "repeats_only")
    LC0_ANSWERS.write_text(json.dumps(found, separators=(",", ":")) + "\n")

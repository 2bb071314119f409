"""An NNUE gets the alpha-beta search in matches, in the UCI engine and from Python, and no other model does."""

import re

import chess
import pytest
import torch

from chessmill.dataset.encodings.nnue import NnueEncoding
from chessmill.errors import ConfigError
from chessmill.models.model import Model
from chessmill.models.nnue.network import Nnue, NnueConfig
from chessmill.play.alphabeta.player import AlphaBetaPlayer
from chessmill.play.searches import searches_for
from chessmill.play.spec import open_player
from chessmill.play.style import Style, load_player, model_player
from tests.play.test_uci import Gui

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("alphabeta")]


@pytest.fixture(scope="module")
def nnue_dir(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("nnue")
    Model(Nnue(NnueConfig("tiny"), NnueEncoding())).save_pretrained(folder)
    return folder


def test_alphabeta_is_the_default_for_an_nnue(nnue_dir):
    assert isinstance(load_player(nnue_dir), AlphaBetaPlayer)
    assert open_player(f"{nnue_dir},nodes=5000").play(chess.Board()).counters == {"nodes": 5000}
    assert not open_player(f"{nnue_dir},search=none").searches
    assert list(searches_for(Model.from_pretrained(nnue_dir)))[:2] == ["auto", "alphabeta"]


def test_pruning_is_chosen_in_the_description(nnue_dir):
    players = [open_player(f"{nnue_dir},depth=5,pruning={names}") for names in ("none", "late_move_reductions")]
    unpruned, reduced = (player.play(chess.Board()).counters["nodes"] for player in players)
    assert unpruned > reduced


def test_other_models_are_told_that_they_cannot_use_it(model):
    assert "alphabeta" not in searches_for(model)
    with pytest.raises(ConfigError, match="needs an NNUE model"):
        model_player(model, Style("alphabeta"))


def test_the_uci_engine_reports_each_depth_and_obeys_stop(nnue_dir):
    gui = Gui(nnue_dir)
    try:
        *infos, best = gui.ask("position startpos moves e2e4", "go depth 4")
        found = [
            re.fullmatch(r"info depth (\d+) score cp -?\d+ nodes \d+ nps \d+ time \d+ pv (.+)", one) for one in infos
        ]
        assert [int(one[1]) for one in found] == [1, 2, 3, 4]
        assert best == "bestmove {} ponder {}".format(*found[-1][2].split())
        gui.ask("setoption name MultiPV value 2", "go infinite", until="info depth 6 multipv 2")
        assert gui.move("stop") in [move.uci() for move in chess.Board().mirror().legal_moves]
        lines = gui.ask("position fen 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "go wtime 100")
        assert " multipv 1 score mate 1 " in lines[-3] and lines[-1] == "bestmove a1a8"
    finally:
        gui.sent.put("quit")
    assert not gui.failures

"""A Leela weights file in place of a model's folder."""

import chess
import pytest

from chessmill.app import questions
from chessmill.app.answers import Models
from chessmill.app.attention import NO_ATTENTION
from chessmill.app.served import open_models
from chessmill.app.verdict import Judge
from chessmill.board.boards import replay
from chessmill.models.leela.writing import write_network
from chessmill.models.model import Model
from tests.models.leela_networks import seeded_network

MOVES = ["e2e4", "c7c5", "g1f3", "d7d6"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("leela") / "net.pb.gz"
    write_network(seeded_network("maia"), path)
    return str(path)


@pytest.fixture(scope="module")
def answers(file):
    with open_models([file]) as served:
        yield Models(served, Judge())


def test_the_network_sees_the_games_history(answers, file):
    board = replay(chess.STARTING_FEN, MOVES)
    with_history, without = Model.from_pretrained(file).predict_games([board, chess.Board(board.fen())])
    analysis = answers.analysis(questions.ModelQuestion(model=file, moves=MOVES))
    assert dict(analysis["moves"]) == pytest.approx(with_history.moves, abs=1e-5)
    assert dict(analysis["moves"]) != pytest.approx(without.moves, abs=1e-3)
    reply = answers.reply(questions.ReplyQuestion(model=file, moves=MOVES, search="none"))
    assert reply["move"] == next(iter(with_history.moves))


def test_it_has_every_search_but_no_counts_or_attention(answers, file):
    assert answers.about["models"][0]["searches"] == ["policy", "value", "depth", "tree", "none"]
    assert "No counts" in answers.analysis(questions.ModelQuestion(model=file))["counts"]["note"]
    assert answers.attention(questions.AttentionQuestion(model=file)) == {"note": NO_ATTENTION}

"""The compiled squareformer against the torch one that defines it."""

import chess
import numpy as np
import pytest
import torch

from chessmill.board.fen import read_positions
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.models.chessformer import Chessformer
from chessmill.models.model import Model
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.play.native.matmul import IS_FAST
from chessmill.play.native.network import NativeNetwork, runs_natively
from chessmill.play.network import answers
from chessmill.play.tree import TreePlayer
from tests.models.networks import awkward_fens, looking_ahead, shaken, tiny
from tests.support import random_game


class InTorch(Model):
    """A subclass always runs in torch."""


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"width": 30, "heads": 3, "feed_forward": 7, "relation_width": 5, "attention_every": 1},
        {"relation_width": 0, "sight": False},
        {"attention_every": 9, "dropout": 0.5},
        {"lookahead": "full"},
        {"lookahead": "exchanges", "width": 30},
    ],
)
@pytest.mark.parametrize("architecture", [Squareformer, RatedSquareformer])
def test_the_kernels_give_torchs_logits_and_values(architecture, settings):
    model = Model(looking_ahead(architecture, **{"lookahead": "none"} | settings))
    if model.takes_rating:
        model = model.conditioned(2100, -1)
    positions = read_positions(awkward_fens())
    moves, logits, values = NativeNetwork(model).score(positions)
    expected = list(answers(model, model.rows_of_positions(positions)))
    assert np.std(values) > 0.001
    np.testing.assert_allclose(values, [one.value for one in expected], atol=1e-5)
    for row, one in enumerate(expected):
        assert moves[row][moves[row] > 0].tolist() == one.moves[one.moves > 0].tolist()
        np.testing.assert_allclose(logits[row][moves[row] > 0], one.logits[one.moves > 0], atol=1e-4)
    assert np.isneginf(logits[moves == 0]).all()


def test_the_number_of_threads_changes_nothing(monkeypatch):
    network = NativeNetwork(Model(shaken(tiny(Squareformer))))
    positions = read_positions(awkward_fens())
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        found.append(network.score(positions))
    assert all(map(np.array_equal, *found))


def test_other_networks_are_left_to_torch():
    class Mine(Squareformer):
        pass

    wide = Squareformer(SquareformerConfig("tiny", width=256), BoardEncoding())
    assert runs_natively(Model(tiny(Squareformer))) == IS_FAST
    assert not any(runs_natively(Model(network)) for network in (tiny(Mine), tiny(Chessformer), wide))
    assert not runs_natively(InTorch(tiny(Squareformer)))


def test_the_tree_search_is_the_same_as_with_torch():
    network = shaken(tiny(Squareformer))
    for board in (chess.Board(), random_game(3, 31)):
        native, plain = (TreePlayer(kind(network), 8).play(board, nodes=100) for kind in (Model, InTorch))
        assert (native.move, native.line) == (plain.move, plain.line)
        assert native.scores == pytest.approx(plain.scores, abs=1e-4)

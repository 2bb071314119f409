import chess
import numpy as np
import pytest
import torch

from chessmill.app.attention import attention_view, board_map, kind_of
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.errors import InputError
from chessmill.models.chessformer import Chessformer, ChessformerConfig
from chessmill.models.family import Attention, Token
from chessmill.models.model import Model
from tests.support import random_game

TOKENS = [
    Token("FEN:"),
    Token(" rnb", (chess.A8, chess.B8, chess.C8)),
    Token("q", (chess.D8,)),
    Token(" e3", (chess.E3,), is_meta=True),
    Token("MOVE:"),
]


class Fixed:
    def __init__(self, *last_rows):
        self.weights = torch.eye(len(TOKENS)).repeat(1, len(last_rows), 1, 1)
        self.weights[0, :, -1] = torch.tensor(last_rows)

    def attention(self, board):
        return Attention(self.weights, TOKENS)


def test_a_token_of_several_squares_is_split_between_them():
    view = attention_view(Fixed([0.1, 0.6, 0.1, 0.05, 0.15]), chess.Board())
    on_board = {chess.square_name(square): weight for square, weight in enumerate(view.squares) if weight}
    assert on_board == pytest.approx({"a8": 0.2, "b8": 0.2, "c8": 0.2, "d8": 0.1})
    assert view.shares == pytest.approx({"Config": 0.7, "Meta": 0.05, "Dump": 0.25})


def test_the_shown_shares_add_up_too():
    view = attention_view(Fixed([1 / 3, 1 / 3, 0, 1 / 3, 0]), chess.Board())
    assert view.percentages == {"Config": "33.3%", "Meta": "33.4%", "Dump": "33.3%"}


def test_the_warning_comes_under_half():
    model = Fixed([0.5, 0.25, 0.25, 0, 0], [0.51, 0.49, 0, 0, 0])
    assert attention_view(model, chess.Board(), head=1).warning is None
    assert "under half" in attention_view(model, chess.Board(), head=2).warning
    assert attention_view(model, chess.Board()).shares["Config"] == pytest.approx(0.495)


def test_gpt2s_tokens_lie_on_the_squares_that_they_spell(models):
    for board in (chess.Board(), random_game(3, 21)):
        view = attention_view(models["gpt2"], board)
        config = [token for token in view.tokens if kind_of(token) == "Config"]
        assert any(len(token.squares) > 1 and token.text.strip().isalpha() for token in config)
        for token in config:
            spelt = "".join("." * int(sign) if sign.isdigit() else sign for sign in token.text if sign not in " /")
            assert spelt == "".join(str(board.piece_at(square) or ".") for square in token.squares)
        assert ((board_map(view.tokens) > 0).sum(0) == 1).all()
        assert view.query == len(view.tokens) - 1


@pytest.mark.parametrize("name", ["squares", "gpt2", "chessformer"])
def test_shares_sum_to_one(models, name):
    model = models.get(name) or Model(Chessformer(ChessformerConfig(size="tiny"), BoardEncoding()))
    for seed, (layer, head, query) in enumerate([(None, None, None), (1, 1, 0), (1, 2, "e4"), (None, 2, 17)]):
        view = attention_view(model, random_game(seed, 15 * seed), layer, head, query)
        assert sum(view.shares.values()) == pytest.approx(1, abs=1e-12)
        assert view.squares.sum() == pytest.approx(view.shares["Config"]) and view.squares.min() >= 0


def test_a_choice_is_that_row_of_the_network_for_black_too(models):
    board, model = random_game(0, 9), models["squares"]
    view, (weights, tokens) = attention_view(model, board, 1, 2, "g8"), model.attention(board)
    order = [token.squares[0] for token in tokens]
    assert np.allclose(view.squares[order], weights[0, 1, order.index(chess.G8)], atol=1e-6)
    likeliest = next(iter(model.predict_games([board])[0].moves))
    assert tokens[attention_view(model, board).query].text == likeliest[:2]


@pytest.mark.parametrize("choice", [{"layer": 0}, {"layer": 99}, {"head": 0}, {"query": -1}, {"query": "z9"}])
def test_a_bad_choice_is_named(models, choice):
    with pytest.raises(InputError, match=r"this network has|no token describes"):
        attention_view(models["squares"], chess.Board(), **choice)
    lenient = attention_view(models["squares"], chess.Board(), **choice, lenient=True)
    assert lenient.weights.tolist() == attention_view(models["squares"], chess.Board()).weights.tolist()

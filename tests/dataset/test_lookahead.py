"""The look-ahead inputs, against python-chess and on positions that show one pattern each."""

from dataclasses import dataclass

import chess
import numpy as np
import pyarrow as pa
import pytest
import torch

from chessmill.board.fen import read_positions
from chessmill.board.moves import CODE_OF_UCI, UCI_OF_CODE
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.features import mirrored
from chessmill.dataset.lookahead import inputs as names
from chessmill.dataset.lookahead.inputs import OPPONENTS_CHANCES, OWN_CHANCES, look_ahead
from chessmill.dataset.tensors import records as tensor_records
from chessmill.errors import ConfigError
from chessmill.models.model import Model
from chessmill.models.move_head import unpacked
from chessmill.models.squareformer import Squareformer
from chessmill.training.base import take_weights
from tests.models.networks import awkward_fens, batch_of, looking_ahead, shaken, tiny
from tests.support import boards_of, random_game

VALUES = [0, 1, 3, 3, 5, 9, 0]
BOARDS = [board for seed in range(4) for board in boards_of(random_game(seed, 200))][::4]
NEAR_MATE = [
    "r1bqk1nr/pppp1ppp/2n5/2b1p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR b KQkq - 4 4",
    "kb6/pp6/2N5/8/8/8/6PP/R1r2R1K w - - 0 1",
    "6rk/6pp/3N4/8/8/8/1p3PPP/6K1 b - - 0 1",  # by a knight, and by promoting
    "r7/8/8/8/8/1k6/b7/K5NR w - - 0 1",  # by uncovering a rook
]


def inputs_of(board, kings=True):
    [moves], packed = look_ahead(read_positions([board.fen()]), kings)
    [counts] = unpacked(torch.from_numpy(packed)).int().tolist()
    return {UCI_OF_CODE[code]: row for code, row in zip(moves.tolist(), counts, strict=True) if code}


def gain(board, move):
    captured = chess.PAWN if board.is_en_passant(move) else board.piece_type_at(move.to_square) or 0
    return VALUES[captured] + (VALUES[move.promotion] - 1 if move.promotion else 0)


def exchange(board, square):
    captures = [move for move in board.generate_legal_captures(to_mask=1 << square) if move.promotion in (None, 5)]
    if not captures:
        return 0
    move = min(captures, key=lambda move: (board.piece_type_at(move.from_square), move.from_square))
    after = board.copy(stack=False)
    after.push(move)
    return max(0, gain(board, move) - exchange(after, square))


def has_mate(board):
    for move in board.legal_moves:
        if move.promotion in (None, chess.QUEEN) and not (board.is_castling(move) or board.is_en_passant(move)):
            board.push(move)
            is_mate = board.is_checkmate()
            board.pop()
            if is_mate:
                return True
    return False


def test_the_inputs_that_the_rules_define_agree_with_python_chess():
    mates = 0
    for board in [*BOARDS[::2], *map(chess.Board, NEAR_MATE)]:
        found = inputs_of(board)
        assert found.keys() == {move.uci() for move in board.legal_moves}
        for move in board.legal_moves:
            row = found[move.uci()]
            after = board.copy(stack=False)
            after.push(move)
            assert row[names.GAIN] == min(gain(board, move), 15)
            assert row[names.RECAPTURE] == min(exchange(after, move.to_square), 15), (board.fen(), move)
            assert (row[names.IS_CHECK], row[names.IS_MATE]) == (after.is_check(), after.is_checkmate())
            assert row[OPPONENTS_CHANCES + names.CAN_MATE] == has_mate(after), (board.fen(), move)
            mates += row[OPPONENTS_CHANCES + names.CAN_MATE]
    assert mates > 10


@pytest.mark.parametrize(
    ("fen", "move", "column", "count"),
    [
        ("4k3/8/4p3/3p4/8/8/3Q4/4K3 w - - 0 1", "d2d5", names.SHORTFALL, 8),
        ("4k3/8/4p3/3p4/8/8/3Q4/K3R3 w - - 0 1", "d2d5", names.RECAPTURE, 0),  # the defender is pinned
        ("4k3/8/8/2p5/3R4/8/8/4K3 w - - 0 1", "d4d1", names.RESCUED, 5),
        ("4k3/8/8/2p5/3R4/8/8/4K3 w - - 0 1", "e1e2", OPPONENTS_CHANCES + names.BEST_EXCHANGE, 5),
        ("7k/8/2q1r3/8/8/5N2/8/K7 w - - 0 1", "f3d4", OWN_CHANCES + names.SECOND_EXCHANGE, 2),
        ("7k/8/8/8/1n6/8/7P/R3K3 w - - 0 1", "h2h3", OPPONENTS_CHANCES + names.CHECKING_FORKS, 1),
        ("7k/8/8/8/1n6/8/7P/R3Q2K w - - 0 1", "e1e3", OPPONENTS_CHANCES + names.FORKS, 1),
        ("4k3/4n3/8/8/8/8/8/K6R w - - 0 1", "h1e1", OWN_CHANCES + names.PINNED, 3),
        ("k7/8/8/8/8/6P1/5P1b/5K2 w - - 0 1", "f1g2", OWN_CHANCES + names.TRAPPED, 3),
        ("7k/8/P7/8/8/8/8/K7 w - - 0 1", "a6a7", OWN_CHANCES + names.PROMOTIONS, 1),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "a1b1", OWN_CHANCES + names.CAN_MATE, 1),
        ("7k/8/8/6Q1/8/8/8/K7 w - - 0 1", "g5g6", names.IS_DRAW, 1),
        ("7k/8/8/8/8/8/1p6/K6N w - - 0 1", "a1b2", names.IS_DRAW, 1),
    ],
)
def test_each_pattern_is_found(fen, move, column, count):
    assert inputs_of(chess.Board(fen))[move][column] == count


def test_swapping_the_colours_or_the_wings_changes_no_input():
    for board in BOARDS[::3]:
        board = board.copy(stack=False)
        board.castling_rights = 0
        rows = sorted(inputs_of(board).values())
        assert sorted(inputs_of(board.mirror()).values()) == rows
        assert sorted(inputs_of(board.transform(chess.flip_horizontal)).values()) == rows


def test_exchanges_leaves_out_only_the_king_safety_inputs():
    kings = [first + offset for first in (OWN_CHANCES, OPPONENTS_CHANCES) for offset in range(names.CHECKS, 12)]
    for board in BOARDS[::9]:
        expected = np.array([*inputs_of(board).values()]).reshape(-1, names.INPUTS)
        expected[:, kings] = 0
        assert [*inputs_of(board, kings=False).values()] == expected.tolist()


def test_with_too_many_moves_the_mates_are_listed_and_every_move_gets_a_probability():
    board = chess.Board("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1")
    found = inputs_of(board)
    assert len(found) == 64 and next(iter(found.values()))[names.IS_MATE]
    [prediction] = Model(looking_ahead(Squareformer)).predict([board.fen()])
    assert len(prediction.moves) == 218 and min(prediction.moves.values()) > 0


def test_an_encodings_own_moves_and_squares_are_mirrored():
    @dataclass
    class WithHistory(BoardEncoding):
        move_fields = (*BoardEncoding.move_fields, "last_move")
        square_fields = ("marked",)

    board = WithHistory(lookahead="full").encode(pa.table({"fen": ["7k/8/8/8/8/8/r7/7K w - - 0 1"]}))
    records = np.zeros(1, [*board.dtype.descr, ("last_move", "<i2"), ("marked", "i1", (2,))])
    records[list(board.dtype.names)] = board
    records["last_move"] = CODE_OF_UCI["a7a2"]
    records["marked"] = [chess.B3, -1]
    fields = tensor_records.unpack(torch.from_numpy(tensor_records.packed(records)), records.dtype)
    for found in (
        mirrored(records, np.array([True]), WithHistory),
        tensor_records.mirrored(fields, torch.tensor([True]), WithHistory),
    ):
        assert found["last_move"].tolist() == [CODE_OF_UCI["h7h2"]]
        assert found["marked"].tolist() == [[chess.G3, -1]]
        assert found["listed_moves"][0, :2].tolist() == [CODE_OF_UCI["a1b1"], 0]


def test_a_network_with_look_ahead_starts_from_one_without_and_plays_like_it():
    base = shaken(tiny(Squareformer))
    network = tiny(Squareformer, BoardEncoding(lookahead="full"), result_weight=0.1)
    take_weights(network, base)
    assert Model(network).predict(awkward_fens()) == Model(base).predict(awkward_fens())
    with pytest.raises(ConfigError, match=r"add encoding\.lookahead=full"):
        take_weights(base, network)


def test_the_draw_head_agrees_with_the_value_and_learns_from_results():
    model = Model(looking_ahead(Squareformer))
    fens = awkward_fens()
    win, draw, loss = model.predict_outcomes(fens).T
    assert win + draw + loss == pytest.approx(1) and min(win.min(), draw.min(), loss.min()) > 0
    assert win - loss == pytest.approx([one.value for one in model.predict(fens)], abs=1e-6)
    [chances] = model.predict_outcomes([chess.STARTING_FEN])
    batch = batch_of(model.network, *({"result": result} for result in ("1-0", "1/2-1/2", "0-1", None)))
    term = model.network(batch)["result_loss"]
    assert term.known.tolist() == [True, True, True, False]
    assert term.values[:3].tolist() == pytest.approx(-np.log(chances), abs=1e-5)
    with pytest.raises(ConfigError, match="does not predict draws"):
        Model(tiny(Squareformer)).predict_outcomes(fens)


def test_given_away_is_the_win_probability_that_the_chosen_move_loses():
    network = tiny(Squareformer)
    fen = "7k/8/8/8/8/8/r7/6K1 w - - 0 1"
    [prediction] = Model(network).predict([fen])
    chosen, other = (CODE_OF_UCI[move] for move in prediction.moves)
    scored = {"fen": fen, "scored_moves": [other, chosen], "scores": [0, -300]}
    term = network(batch_of(network, scored, {"fen": fen, "scored_moves": [other], "scores": [0]}))["given_away"]
    assert term.known.tolist() == [True, False]
    assert term.values[0].item() == pytest.approx(0.2511, abs=1e-4)

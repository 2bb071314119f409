import chess
import numpy as np
import pyarrow as pa
import pytest
import torch

from chessmill.board.fen import read_positions
from chessmill.dataset.encodings.piece_tracks import PIECE_NAMES, assign_pieces
from chessmill.dataset.encodings.piece_values import HISTORY, PerMove, PerPiece
from chessmill.dataset.tokenize import FITTED, tokenize
from chessmill.evaluation.held_out import score_split
from chessmill.models.losses import summed_loss
from chessmill.models.model import Model
from chessmill.models.parallel import Functional, Geographical
from chessmill.storage.manifest import read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import SERIAL, game_row, sampled, sharded, stored_games, table_of
from tests.models.networks import batch_of, tiny
from tests.support import boards_of, random_game

SPECIAL = "r3k2r/6P1/8/3pP3/8/8/6p1/R3K2R w KQkq d6 0 30"
CASTLED = chess.Board("r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1")
for castling in ("O-O-O", "O-O"):
    CASTLED.push_san(castling)
GAMES = [CASTLED, *(random_game(seed, 40, SPECIAL if seed % 2 else chess.STARTING_FEN) for seed in range(20))]
both = pytest.mark.parametrize("family", [Geographical, Functional])


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    games = stored_games(folder, [game_row(game) for game in GAMES])
    return sharded(folder, sampled(folder, games, extra_columns=HISTORY, max_rows=400)[0])


def slot_of(encoding, fen, move):
    _, slots, yes, _ = encoding.questions(encoding.encode(pa.table({"fen": [fen], "played_move": [move]})))
    network, output = divmod(slots[yes].item(), encoding.outputs)
    return encoding.networks[network], output


def assigned(fen, colour=chess.WHITE):
    pieces, board = assign_pieces(read_positions([fen]))[0], chess.Board(fen)
    return {chess.SQUARE_NAMES[at]: PIECE_NAMES[pieces[at]] for at in chess.SquareSet(board.occupied_co[colour])}


def followed(game):
    """Each man's piece by square, with python-chess telling castling and captures."""
    board = game.root()
    names = assigned(board.fen()) | assigned(board.fen(), chess.BLACK)
    for move in game.move_stack:
        origin, target = move.uci()[:2], move.uci()[2:4]
        if board.is_castling(move):
            corner, beside = "hf" if board.is_kingside_castling(move) else "ad"
            names[beside + origin[1]] = names.pop(corner + origin[1])
        names[target] = names.pop(origin)
        board.push(move)
    return {at: names[chess.SQUARE_NAMES[at]] for at in board.piece_map()}


def test_there_are_1856_move_networks_and_16_piece_networks():
    assert [len(tiny(family).weights) for family in (Geographical, Functional)] == [1856, 16]
    for piece in "PQKR":
        assert slot_of(PerMove(), f"k7/8/8/8/8/3{piece}4/8/{'8' if piece == 'K' else '7K'} w - - 0 1", "d3d4") == (
            "d3d4",
            0,
        )


@pytest.mark.parametrize(
    ("turn", "move", "per_move", "per_piece"),
    [
        ("w", "e1c1", "e1c1", ("king", chess.C1)),
        ("b", "e8c8", "e8c8", ("king", chess.C1)),
        ("b", "d5d4", "d5d4", ("pawn_d", chess.D5)),
        ("w", "g7g8n", "g8n", ("pawn_g", 70)),
        ("b", "g2h1q", "h1q", ("pawn_g", 95)),
    ],
)
def test_castling_and_promotions_have_their_documented_places(turn, move, per_move, per_piece):
    fen = SPECIAL.replace("w KQkq d6", f"{turn} KQkq -")
    assert slot_of(PerMove(), fen, move) == (per_move, 0)
    assert slot_of(PerPiece(), fen, move) == per_piece


def test_a_bare_fen_assigns_pieces_by_kind_and_file():
    assert tuple(assigned(chess.STARTING_FEN).values()) == PIECE_NAMES
    assert assigned("4k3/8/8/Q7/1B4Q1/2P2N2/2P5/3RR1K1 b - - 0 1") == {
        "d1": "rook_a",
        "e1": "rook_h",
        "g1": "king",
        "f3": "knight_g",
        "b4": "bishop_c",
        "c2": "pawn_c",
        "c3": "pawn_b",
        "g4": "queen",
        "a5": "pawn_a",
    }
    for game in GAMES:
        names = assigned(game.fen())
        assert len(set(names.values())) == len(names)
        assert sorted(assigned(game.mirror().fen(), chess.BLACK).values()) == sorted(names.values())


def test_pieces_are_followed_alike_in_training_and_in_play(dataset):
    encoding = PerPiece([*HISTORY])
    boards = [board for game in GAMES for board in boards_of(game)]
    in_play = encoding.encode(Model(tiny(Functional, encoding)).rows_of_games(boards))
    for game, record in zip(boards[::2], in_play[::2], strict=True):
        assert followed(game) == {at: PIECE_NAMES[record["pieces"][at]] for at in game.piece_map()}
    known = {(record["tokens"].tobytes(), record["pieces"].tobytes()) for record in in_play}
    in_training = encoding.encode(table_of(dataset, "train"))
    found = [(record["tokens"].tobytes(), record["pieces"].tobytes()) in known for record in in_training]
    assert all(found) and len(found) == 400


def test_a_knight_that_crossed_the_board_keeps_its_network():
    board, model = chess.Board(), Model(tiny(Functional, PerPiece([*HISTORY])))
    for move in ("Nc3", "a6", "Ne4", "a5", "Ng5", "a4", "N5h3", "a3", "Nf3", "b6", "Nd4", "b5"):
        board.push_san(move)
    pieces = model.network.encoding.encode(model.rows_of_games([board]))["pieces"][0]
    assert (PIECE_NAMES[pieces[chess.H3]], assigned(board.fen())["h3"]) == ("knight_b", "knight_g")
    assert model.predict_games([board]) != model.predict([board.fen()])


@both
@pytest.mark.parametrize("activation", ["tanh", "rbf"])
def test_the_stack_equals_separate_networks_that_share_nothing(family, activation):
    network = tiny(family, activation=activation)
    torch.nn.init.normal_(network.biases, std=0.3)
    batch = batch_of(network, {"fen": SPECIAL}, {"fen": GAMES[1].fen()})
    answers, board, slot = network.answers(batch), batch["inputs"][1], batch["slots"][1, 3]
    own = slot // network.encoding.outputs
    weights, biases = network.weights[own], network.biases[own]
    hidden = torch.tanh(weights @ board + biases)
    if activation == "rbf":
        hidden = torch.exp(-(weights - board).square().sum(1) * biases.exp() / 2)
    assert answers[1, 3].item() == pytest.approx((hidden @ network.output_weights[slot]).item(), abs=1e-6)
    answers[1, 3].backward()
    assert network.weights.grad.flatten(1).any(1).nonzero().tolist() == [[own]]


@both
def test_each_output_weighs_its_yes_and_no_samples_evenly(family, tmp_path):
    encoding, moves = family.encoding_class(), ["e2e4"] * 900 + ["d2d4"] * 100 + ["g1f3"] * 200
    rows = pa.table({"fen": [chess.STARTING_FEN] * len(moves), "played_move": moves})
    encoding.fit([rows], tmp_path)
    encoding.load(tmp_path)
    network = tiny(family, encoding)
    network.output_weights.data.zero_()
    summed_loss(network(network.collate(encoding.encode(rows)))).backward()
    assert network.output_biases.grad.abs().max() < 3  # the yes samples of e4 alone pull by 225
    [ranked] = Model(network).predict([chess.STARTING_FEN])
    assert list(ranked.moves)[:3] == ["e2e4", "g1f3", "d2d4"]
    network.config.base_rates = False
    assert set(Model(network).predict([chess.STARTING_FEN])[0].moves.values()) == {np.float32(0.05).item()}


@pytest.mark.parametrize(
    ("family", "encoding", "activation"), [(Geographical, PerMove(), "rbf"), (Functional, PerPiece([*HISTORY]), "tanh")]
)
def test_training_fits_the_rows_and_the_model_keeps_its_counts(family, encoding, activation, dataset, tmp_path):
    tokenize(dataset, tmp_path / "tokens", encoding, SERIAL, tmp_path)
    tokens, model = read_manifest(tmp_path / "tokens", "tokens"), family.config_class("tiny", activation=activation)
    config = TrainConfig(steps=60, batch_size=100, lr=0.05, log_every=10, precision="fp32")
    history = train(TrainingJob(family, model, encoding, config, tokens, tmp_path / "model", tmp_path)).history
    assert history[-1]["train/loss"] < 0.9 * history[0]["train/loss"]
    loaded = Model.from_pretrained(tmp_path / "model")
    assert (tmp_path / "model" / FITTED).is_dir() and np.array_equal(loaded.network.encoding.odds, encoding.odds)
    scores = score_split(loaded, dataset, "train").overall
    assert scores["played_move_accuracy"] == pytest.approx(history[-1]["train/accuracy"], abs=0.06)

import json

import chess
import numpy as np
import pyarrow as pa
import pytest
import torch
from typer.testing import CliRunner

from chessmill.board.fen import read_positions
from chessmill.cli import export
from chessmill.dataset.encodings.nnue import NnueEncoding
from chessmill.dataset.tensors.records import packed, unpack
from chessmill.dataset.tokenize import tokenize
from chessmill.errors import ConfigError, InputError
from chessmill.evaluation.held_out import score_split
from chessmill.games.rows import ROWS
from chessmill.models.losses import summed_loss
from chessmill.models.model import Model
from chessmill.models.nnue import network as network_module
from chessmill.models.nnue import sparse
from chessmill.models.nnue.export import export_nnue
from chessmill.models.nnue.network import Nnue, NnueConfig
from chessmill.models.squareformer import Squareformer
from chessmill.storage.manifest import read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import SERIAL, labelled_dataset
from tests.models.networks import awkward_fens, batch_of, shaken, tiny

FENS = awkward_fens()
each_shape = pytest.mark.parametrize(
    "shape", [{"mirrored": False}, {}, {"hidden": 48, "king_buckets": 8, "output_buckets": 8}]
)


def counting_material():
    """A network whose score rises with the side to move's lead in material."""
    network = tiny(Nnue)
    for parameter in network.parameters():
        parameter.data.zero_()
    worth = torch.tensor([1, 3, 3, 5, 9, 0]).repeat_interleave(64) / 51
    network.feature_weights.data[:, 0] = torch.cat([worth, -worth])
    network.feature_bias.data[0] = 0.5
    network.output_weights.data[0, :, 0] = torch.tensor([1.9, -1.9])
    return network


def engine_score(content, settings, board):
    """Read an exported file and score a board, using nothing but the layout in the docs."""
    hidden, outputs = settings["hidden"], settings["output_buckets"]
    sizes = [(max(settings["king_buckets"]) + 1) * 768 * hidden, hidden, outputs * 2 * hidden, outputs]
    weights, bias, outgoing, last, padding = np.split(np.frombuffer(content, "<i2").astype(int), np.cumsum(sizes))
    assert len(content) % 64 == 0 and len(padding) < 32
    accumulators = []
    for side in (board.turn, not board.turn):
        flip = 0 if side else 56
        king = board.king(side) ^ flip
        flip ^= 7 if settings["mirrored"] and king % 8 > 3 else 0
        inputs = [
            768 * settings["king_buckets"][king]
            + 384 * (piece.color != side)
            + 64 * (piece.piece_type - 1)
            + (at ^ flip)
            for at, piece in board.piece_map().items()
        ]
        accumulators.append(bias + weights.reshape(-1, hidden)[inputs].sum(0))
    bucket = (len(board.piece_map()) - 2) // (32 // outputs)
    total = np.concatenate(accumulators).clip(0, 255) ** 2 @ outgoing.reshape(outputs, -1)[bucket]
    return int((int(total / 255) + last[bucket]) * 400 / (255 * 64))


@each_shape
def test_the_float_network_the_integer_one_and_the_exported_file_agree(shape, tmp_path):
    network = shaken(tiny(Nnue, **shape))
    Model(network).save_pretrained(tmp_path / "model")
    arguments = ["nnue", str(tmp_path / "model"), "--out", str(tmp_path / "network.bin"), "--json"]
    settings = json.loads(CliRunner().invoke(export.app, arguments, catch_exceptions=False).stdout)
    content = (tmp_path / "network.bin").read_bytes()
    positions = read_positions(FENS)
    integers = list(map(network.quantised().evaluate, positions))
    assert integers == [engine_score(content, settings, chess.Board(fen)) for fen in FENS]
    assert integers == pytest.approx(network.centipawns(positions).tolist(), abs=1.1)
    assert np.std(integers) > 10


def test_weights_of_any_size_stay_within_sixteen_bits():
    network = tiny(Nnue, king_buckets=2)
    for parameter in network.parameters():
        parameter.data.fill_(100)
    quantised = network.quantised()
    assert 33 * int(quantised.feature_weights.max()) < 2**15 and 255 * int(quantised.output_weights.max()) < 2**15
    start = read_positions([chess.STARTING_FEN])
    assert quantised.evaluate(start[0]) == pytest.approx(network.centipawns(start).item(), abs=1.1)


@each_shape
@pytest.mark.parametrize("threads", [1, 3])
def test_the_cpu_kernels_give_torchs_loss_and_gradients(shape, threads, monkeypatch):
    monkeypatch.setattr(sparse, "_LEAST_ROWS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    network = shaken(tiny(Nnue, **shape))
    batch = batch_of(network, *({"fen": fen, "cp": 40 * row - 500, "result": "1-0"} for row, fen in enumerate(FENS)))
    results = []
    for layers in (sparse.kernel_layers, sparse.torch_layers):
        monkeypatch.setattr(network_module, "kernel_layers", layers)
        loss = summed_loss(network(batch))
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()))])
    # An accumulator of exactly 1 may fall on either side of the clipping, so a few gradients may differ.
    for ours, theirs in zip(*results, strict=True):
        assert theirs.abs().max() > 0 and torch.isclose(ours, theirs, atol=1e-5, rtol=1e-3).float().mean() > 0.9


def test_only_quiet_positions_count():
    tactical = "r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQq d6 0 30"
    moves = {"e5e6": 1, "e1g1": 1, "e5d6": 0, "a1a8": 0, "b7b8q": 0, None: 1}
    rows = [{"fen": tactical, "best_move": move, "cp": 5} for move in moves]
    rows += [{"fen": tactical, "mate": -3}, {"fen": "4k3/8/8/8/8/8/4r3/4K3 w - - 0 1", "cp": 0}]
    assert NnueEncoding().encode(pa.Table.from_pylist(rows, ROWS))["quiet"].tolist() == [*moves.values(), 0, 0]
    for quiet_only, expected in ((True, 3), (False, 8)):
        network = tiny(Nnue, quiet_only=quiet_only)
        assert network(batch_of(network, *rows))["value_loss"].known.sum() == expected


@pytest.mark.parametrize("scale", [400, 150])
def test_the_target_blends_score_and_result_and_uses_whichever_a_row_has(scale):
    network = tiny(Nnue, result_weight=0.25, loss_scale=scale)
    network.output_weights.data.zero_()
    network.output_bias.data.fill_(0.25)  # 100 centipawns
    black = chess.STARTING_FEN.replace(" w ", " b ")
    rows = [{"cp": 400, "result": "1/2-1/2"}, {"cp": 400, "result": "*"}, {"fen": black, "result": "1-0"}, {}]
    term = network(batch_of(network, *rows))["value_loss"]
    from_score = 1 / (1 + np.exp(-400 / scale))
    targets = np.array([0.75 * from_score + 0.25 * 0.5, from_score, 0])
    assert term.known.tolist() == [True, True, True, False]
    assert term.values[:3].tolist() == pytest.approx((targets - 1 / (1 + np.exp(-100 / scale))) ** 2, abs=1e-6)


def test_a_result_weight_given_as_a_whole_number_works():
    network = tiny(Nnue, result_weight=0)
    first, second = network(batch_of(network, {"cp": 90, "result": "1-0"}, {"cp": 90}))["value_loss"].values
    assert first == second > 0


def test_predict_ranks_the_legal_moves_and_sees_recaptures_and_mates():
    model = Model(counting_material())
    for fen, prediction in zip(FENS, model.predict(FENS), strict=True):
        assert set(prediction.moves) == {move.uci() for move in chess.Board(fen).legal_moves}
    poisoned, mate, mated = model.predict(
        ["4k3/8/4p3/3r4/p7/8/8/3QK3 w - - 0 1", "6k1/5ppp/8/8/8/8/r7/1R2K3 w - - 0 1", FENS[6]]
    )
    assert next(iter(poisoned.moves)) != "d1d5" and poisoned.moves["d1d5"] < poisoned.moves["d1c2"]
    assert mate.moves["b1b8"] == 1 and mated.value == -1


def test_bad_settings_and_other_architectures_are_refused(tmp_path):
    bad = {"hidden": 100, "king_buckets": 3, "output_buckets": 0, "loss_scale": 0, "result_weight": 2}
    for key, value in bad.items():
        with pytest.raises(ConfigError, match=f"model.{key} is {value}"):
            NnueConfig(**{key: value})
    with pytest.raises(InputError, match="model=nnue"):
        export_nnue(Model(tiny(Squareformer)), tmp_path / "network.bin")


@pytest.mark.slow
def test_the_step_that_a_gpu_takes_compiles_as_one_graph_and_gives_the_same_loss():
    network = shaken(tiny(Nnue, king_buckets=4, output_buckets=8))
    records = network.encoding.encode(pa.Table.from_pylist([{"fen": fen, "cp": 50} for fen in FENS], ROWS))
    fields = unpack(torch.from_numpy(packed(records)), records.dtype)
    step = torch.compile(
        lambda fields: summed_loss(network(network.collate_tensors(fields))), fullgraph=True, backend="aot_eager"
    )
    assert Nnue.collates_tensors()
    torch.testing.assert_close(step(fields), summed_loss(network(network.collate(records))))


@pytest.mark.slow
def test_it_learns_in_the_usual_loop_and_is_scored_on_held_out_rows(tmp_path):
    dataset = labelled_dataset(tmp_path)
    tokenize(dataset, tmp_path / "tokens", NnueEncoding(), SERIAL, tmp_path / "work")
    tokens = read_manifest(tmp_path / "tokens", "tokens")
    config = TrainConfig(steps=60, batch_size=64, optimizer="adamw", log_every=10)
    job = TrainingJob(Nnue, NnueConfig("tiny"), NnueEncoding(), config, tokens, tmp_path / "model", tmp_path)
    first, *_, last = train(job, 1).history
    assert last["train/value_loss"] < first["train/value_loss"] / 3
    scores = score_split(Model.from_pretrained(tmp_path / "model"), dataset, "test").overall
    assert scores["best_move_accuracy"] > 2 * scores["chance_accuracy"] and 0 < scores["value_error"] < 0.5

import gzip
import json

import chess
import numpy as np
import pyarrow as pa
import pytest
import torch
from typer.testing import CliRunner

from chessmill.cli.export import app as export
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.leela import LeelaEncoding
from chessmill.dataset.tokenize import filled_columns
from chessmill.errors import ConfigError, InputError
from chessmill.models.leela import file_format
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.network import Leela
from chessmill.models.leela.writing import write_network
from chessmill.models.losses import summed_loss
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.training.base import shaped_like, take_weights
from tests.data import game_row, sampled, sharded, stored_games, table_of
from tests.models.leela_networks import KINDS, LC0_ANSWERS, own_answers, played, seeded_network, special_games
from tests.support import boards_of, random_game, shared


def largest_gap(first, second):
    return max(np.abs(np.subtract(one, other)).max() for one, other in zip(first, second, strict=True))


def exported(folder, kind="maia", edit=None):
    """The path of a seeded network's file, after `edit` has changed its protobuf message."""
    path = folder / "network.pb.gz"
    write_network(seeded_network(kind), path)
    if edit:
        net = file_format.net_class().FromString(gzip.decompress(path.read_bytes()))
        edit(net)
        path.write_bytes(gzip.compress(net.SerializeToString()))
    return path


@pytest.mark.parametrize("name", ["maia-1100.pb.gz", "maia-1900.pb.gz", "meangirl-8.pb.gz"])
def test_a_published_network_agrees_with_lc0_before_and_after_export(name, tmp_path):
    cases = json.loads(shared("networks/reference.json").read_text())
    games = [played(case["fen"], case["moves"]) for case in cases]
    outputs = [case["outputs"][name] for case in cases]
    expected = [[one["value"], *(one["policy"][move] for move in sorted(one["policy"]))] for one in outputs]
    model = Model.from_pretrained(shared(f"networks/{name}"))
    assert largest_gap(own_answers(model, games), expected) < 0.001
    write_network(model.network, tmp_path / name)
    assert largest_gap(own_answers(Model.from_pretrained(tmp_path / name), games), expected) < 0.003


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_network_agrees_with_lc0_and_survives_export(kind, tmp_path):
    network = seeded_network(kind)
    answers = own_answers(Model(network), special_games())
    assert largest_gap(answers, json.loads(LC0_ANSWERS.read_text())[kind]) < 0.001
    imported = Model.from_pretrained(exported(tmp_path, kind))
    assert imported.network.encoding == network.encoding
    assert largest_gap(own_answers(imported, special_games()), answers) < 0.0005


def test_a_file_becomes_a_model_folder_that_answers_alike(tmp_path):
    model = Model.from_pretrained(exported(tmp_path, "canonical"))
    model.save_pretrained(tmp_path / "model")
    assert own_answers(Model.from_pretrained(tmp_path / "model"), special_games()) == own_answers(
        model, special_games()
    )


def as_oldest_format(net):
    net.format.ClearField("network_format")


def with_moves_left_head(net):
    net.weights.MergeFromString(b"\x62\x02\x0a\x00")  # field 12, a convolution


def with_float_biases(net):
    for layer, encoding in [(net.weights.ip1_val_b, "FLOAT32"), (net.weights.ip2_val_b, "FLOAT16")]:
        steps = np.frombuffer(layer.params, "<u2") / 0xFFFF
        numbers = layer.min_val + steps * (layer.max_val - layer.min_val)
        layer.Clear()
        layer.encoding = getattr(file_format, encoding)
        layer.params = numbers.astype(encoding.lower()).tobytes()


def without_batch_norm(net):
    stored = net.weights.value
    scales = (
        np.frombuffer(stored.bn_gammas.params, "<u2") / 0xFFFF * (stored.bn_gammas.max_val - stored.bn_gammas.min_val)
    )
    steps = np.frombuffer(stored.weights.params, "<u2").reshape(len(scales), -1) / 0xFFFF
    kernel = stored.weights.min_val + steps * (stored.weights.max_val - stored.weights.min_val)
    stored.weights.params = (kernel * (stored.bn_gammas.min_val + scales[:, None])).astype("<f4").tobytes()
    stored.weights.encoding = file_format.FLOAT32
    stored.biases.CopyFrom(stored.bn_betas)
    for name in ("bn_means", "bn_stddivs", "bn_gammas", "bn_betas"):
        stored.ClearField(name)


@pytest.mark.parametrize("edit", [as_oldest_format, with_moves_left_head, with_float_biases, without_batch_norm])
def test_other_ways_to_store_a_network_mean_the_same(edit, tmp_path):
    answers = own_answers(Model.from_pretrained(exported(tmp_path, "oldest", edit)), special_games())
    assert largest_gap(answers, json.loads(LC0_ANSWERS.read_text())["oldest"]) < 0.001


def kind(**numbers):
    return lambda net: net.format.network_format.MergeFrom(type(net.format.network_format)(**numbers))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (kind(network=6), "is a transformer"),
        (lambda net: net.weights.encoder.add(), "is a transformer"),
        (kind(network=5), "is an ONNX network"),
        (kind(network=9), "a body of kind 9"),
        (kind(input=132), "is an Armageddon network"),
        (kind(input=6), "input format 6"),
        (kind(policy=4), "a policy head of kind 4"),
        (kind(value=3), "a value head of kind 3"),
        (kind(default_activation=2), "an activation of kind 2"),
        (lambda net: net.weights.value_heads.SetInParent(), "several policy and value heads"),
        (lambda net: net.weights.residual[1].ClearField("se"), "in only some blocks"),
        (lambda net: setattr(net.weights.ip1_val_w, "encoding", 7), "unknown encoding 7"),
        (kind(value=1), "damaged .* a layer has 96 weights where its network needs 32"),
        (lambda net: net.weights.ClearField("value"), "damaged .* layers are missing"),
        (lambda net: net.ClearField("weights"), "damaged .* no residual blocks"),
        (lambda net: setattr(net.weights.ip1_val_w, "params", b"abc"), "damaged .* middle of a number"),
        (lambda net: setattr(net.weights.ip1_val_w, "max_val", float("nan")), "damaged .* not finite"),
        (lambda net: setattr(net, "magic", 1), "lacks lc0's header"),
    ],
)
def test_another_kind_of_network_is_refused_by_name(edit, message, tmp_path):
    with pytest.raises(InputError, match=f"network.pb.gz .*{message}"):
        Model.from_pretrained(exported(tmp_path, edit=edit))


def test_a_damaged_or_missing_file_is_refused(tmp_path):
    path = exported(tmp_path)
    whole = path.read_bytes()
    damaged = {
        "it is truncated": whole[: len(whole) // 2],
        "compressed data is corrupt": whole[:500] + bytes([whole[500] ^ 1]) + whole[501:],
        "not a complete protocol buffer": gzip.decompress(whole)[:-10],
        "lacks lc0's header": b"",
        "old text format": gzip.compress(b"2\n0.1 0.2\n"),
    }
    for message, content in damaged.items():
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            Model.from_pretrained(path)
    with pytest.raises(InputError, match=r"cannot read the Leela network .*: No such file"):
        Model.from_pretrained(tmp_path / "absent.pb.gz")


@pytest.fixture(scope="module")
def training_rows(tmp_path_factory):
    """A dataset's rows, and the board that each stands for."""
    folder = tmp_path_factory.mktemp("leela")
    starts = [chess.STARTING_FEN, "r3k2r/1P6/8/8/8/8/6p1/R3K2R w KQkq - 7 40"]
    games = [random_game(seed, 20, starts[seed % 2]) for seed in range(12)]
    stored = stored_games(folder, [game_row(game, ("1-0", "0-1", "1/2-1/2")[n % 3]) for n, game in enumerate(games)])
    encoding = LeelaEncoding()
    dataset = sharded(folder, sampled(folder, stored, extra_columns=encoding.extra_columns)[0])
    rows = table_of(dataset, "train").select(filled_columns(dataset, encoding))
    by_moves = {tuple(game_row(game)["moves"]): [*boards_of(game)] for game in games}
    return rows, [by_moves[tuple(row["moves"])][row["ply"]] for row in rows.to_pylist()]


def test_training_sees_the_history_that_play_sees(training_rows):
    rows, boards = training_rows
    model = Model(seeded_network("maia"))
    assert model.predict_rows(rows) == model.predict_games(boards)
    assert model.predict_rows(rows) != model.predict(rows["fen"].to_pylist())


def test_rows_whose_moves_are_unknown_count_as_bare_positions(training_rows):
    rows = training_rows[0].select(["fen", "ply"])
    unknown = rows.append_column("moves", pa.nulls(len(rows), pa.list_(pa.uint16())))
    assert LeelaEncoding().encode(unknown).tobytes() == LeelaEncoding().encode(rows).tobytes()


@pytest.mark.parametrize("kind", ["maia", "oldest", "canonical"])
def test_a_rows_loss_does_not_depend_on_its_batch(kind, training_rows):
    network = seeded_network(kind).train()
    records = network.encoding.encode(training_rows[0])[:12]
    together = network(network.collate(records))
    alone = [network(network.collate(records[row : row + 1])) for row in range(len(records))]
    for name, term in together.items():
        assert term.known.all()
        torch.testing.assert_close(term.values, torch.cat([terms[name].values for terms in alone]))
    summed_loss(together).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("value_head", ["wdl", "scalar"])
def test_a_new_network_learns_moves_and_results(value_head, training_rows):
    torch.manual_seed(0)
    network = Leela(LeelaConfig("tiny", value_head=value_head), LeelaEncoding())
    records = network.encoding.encode(training_rows[0])[:16]
    batch = network.collate(records)
    optimizer = torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(80):
        optimizer.zero_grad()
        summed_loss(network(batch)).backward()
        optimizer.step()
    scores = network.score_moves(batch)
    assert scores.moves.gather(1, scores.logits.argmax(1, keepdim=True))[:, 0].tolist() == records["played"].tolist()
    assert scores.value.round().tolist() == records["outcome"].tolist()


def test_fine_tuning_takes_its_whole_shape_from_the_file(tmp_path):
    base = Model.from_pretrained(exported(tmp_path, "oldest"))
    network = Leela(LeelaConfig(**shaped_like(base.network, Leela, {"size": "huge"})), LeelaEncoding())
    take_weights(network, base.network)
    assert own_answers(Model(network), special_games()) == own_answers(base, special_games())
    with pytest.raises(ConfigError, match=r"add encoding\.input_format=4"):
        take_weights(network, seeded_network("hectoplies"))


def test_the_export_command_writes_only_leela_models_and_keeps_existing_files(tmp_path):
    def run(model, *options):
        arguments = ["leela", str(tmp_path / model), "--out", str(tmp_path / "out.pb.gz"), *options]
        return CliRunner().invoke(export, arguments, catch_exceptions=False)

    Model(Squareformer(SquareformerConfig("tiny"), BoardEncoding())).save_pretrained(tmp_path / "other")
    with pytest.raises(InputError, match="lc0 cannot run a Squareformer; train with model=leela"):
        run("other")
    Model(seeded_network("maia")).save_pretrained(tmp_path / "model")
    assert json.loads(run("model", "--json").stdout)["file"] == str(tmp_path / "out.pb.gz")
    assert (tmp_path / "out.pb.gz").read_bytes() == exported(tmp_path).read_bytes()
    with pytest.raises(InputError, match="--force"):
        run("model")
    assert run("model", "--force").exit_code == 0

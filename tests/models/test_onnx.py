"""The ONNX export, run in onnxruntime and compared with `predict` and python-chess."""

import json

import chess
import numpy as np
import onnxruntime
import pytest
from typer.testing import CliRunner

import chessmill
from chessmill.cli.export import app
from chessmill.errors import ChessmillError, ConfigError
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.model import Model
from chessmill.models.onnx import export
from chessmill.models.onnx.export import MOVES, export_onnx
from chessmill.models.parallel import Geographical
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer
from tests.models.networks import awkward_fens, looking_ahead, shaken, tiny
from tests.support import ROOT


def assert_agrees(file, model):
    session = onnxruntime.InferenceSession(file)
    metadata = session.get_modelmeta().custom_metadata_map
    moves = np.array(json.loads(metadata["moves"]))
    fens = awkward_fens()
    logits, *values = session.run(None, chessmill.encode_lookahead(fens, metadata["lookahead"]))
    predictions = model.predict(fens)
    for fen, row, prediction in zip(fens, logits, predictions, strict=True):
        legal = row > -np.inf
        assert set(moves[legal]) == {move.uci() for move in chess.Board(fen).legal_moves}
        shares = np.exp(row[legal]) / np.exp(row[legal]).sum()
        assert dict(zip(moves[legal], shares, strict=True)) == pytest.approx(prediction.moves, abs=1e-5)
    if predictions[0].value is None:
        assert not values
    else:
        assert values[0] == pytest.approx([one.value for one in predictions], abs=1e-5)
    if len(values) > 1:
        assert values[1] == pytest.approx(model.predict_outcomes(fens), abs=1e-5)
    assert str(ROOT).encode() not in file.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [Chessformer, ClsEncoder])
def test_the_file_gives_predicts_answers(architecture, tmp_path):
    model = Model(shaken(tiny(architecture)))
    export_onnx(model, tmp_path / "model.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]
    assert_agrees(tmp_path / "model.onnx", model)


@pytest.mark.slow
def test_the_command_builds_in_a_rating_and_a_file_that_disagrees_is_not_written(tmp_path, monkeypatch):
    import onnx

    model = Model(looking_ahead(RatedSquareformer))
    model.save_pretrained(tmp_path / "model")
    out = tmp_path / "model.onnx"
    arguments = ["onnx", str(tmp_path / "model"), "--out", str(out), "--rating", "2100", "--result", "loss", "--json"]
    report = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert report["outputs"] == ["logits", "value", "outcomes"] and report["largest_difference"] < 1e-5
    assert_agrees(out, model.conditioned(2100, -1))
    assert "already exists" in str(CliRunner().invoke(app, arguments).exception)

    monkeypatch.setattr(export, "_convert", lambda _: onnx.load(out))
    with pytest.raises(ChessmillError, match="differs from the model"):
        export_onnx(model.conditioned(900, 1), tmp_path / "other.onnx")
    assert {file.name for file in tmp_path.iterdir()} == {"model", "model.onnx"}


def test_other_architectures_are_refused_by_name(tmp_path):
    class Mine(Squareformer):
        pass

    for architecture in (Geographical, Mine):
        with pytest.raises(ConfigError, match=f"a {architecture.__name__} model cannot be exported to ONNX"):
            export_onnx(Model(tiny(architecture)), tmp_path / "model.onnx")


def test_the_move_list_is_in_the_documented_order():
    def place(uci):
        move = chess.Move.from_uci(uci)
        return move.from_square, move.to_square, " nbrq".index(uci[4:] or " ")

    assert len(set(MOVES)) == 1968 and list(MOVES) == sorted(MOVES, key=place)

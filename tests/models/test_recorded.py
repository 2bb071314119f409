"""A saved model gives the answers that it was saved with, or says what differs."""

import json
from dataclasses import dataclass

import pytest
import torch

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.errors import DamagedError, InputError
from chessmill.models.model import Model
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from tests.language import gpt2_model

TARGET = "chessmill.models.squareformer.Squareformer"


def saved(folder, family=Squareformer):
    torch.manual_seed(0)
    network = family(family.config_class("tiny"), family.encoding_class())
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.1 * torch.randn_like(weight)
    Model(network).save_pretrained(folder)
    return folder


def edit(monkeypatch, family, change):
    """Make the architecture's `score_moves` pass its answer through `change`."""
    original = family.score_moves
    monkeypatch.setattr(family, "score_moves", lambda self, batch: change(original(self, batch)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scores._replace(logits=1.05 * scores.logits), r"[a-h]\d[a-h]\d had the probability .*% and"),
        (lambda scores: scores._replace(logits=scores.logits * torch.nan), "now has nan"),
        (lambda scores: scores._replace(value=scores.value + 0.01), "the value was"),
        (lambda scores: scores._replace(value=None), "is now None"),
        (lambda scores: scores.missing, "no longer runs"),
    ],
)
def test_an_edit_that_changes_an_answer_is_refused(tmp_path, monkeypatch, change, message):
    saved(tmp_path)
    edit(monkeypatch, Squareformer, change)
    with pytest.raises(InputError, match=f"{message}.*The code of {TARGET} or of its encoding has changed"):
        Model.from_pretrained(tmp_path)
    monkeypatch.setenv("CHESSMILL_CHECK_MODELS", "0")
    Model.from_pretrained(tmp_path)


def test_an_edit_to_the_encoding_is_refused(tmp_path, monkeypatch):
    saved(tmp_path, RatedSquareformer)
    encoding = RatedSquareformer.encoding_class
    original = encoding.encode
    monkeypatch.setattr(encoding, "encode", lambda self, rows, device="cpu": original(self, rows.select(["fen"])))
    with pytest.raises(InputError, match="no longer gives the answers"):
        Model.from_pretrained(tmp_path)


def test_a_language_model_is_checked_too(tmp_path, monkeypatch):
    model = gpt2_model(tmp_path)
    model.save_pretrained(tmp_path / "saved")
    Model.from_pretrained(tmp_path / "saved")
    edit(monkeypatch, type(model.network), lambda scores: scores._replace(logits=1.05 * scores.logits))
    with pytest.raises(InputError, match="no longer gives the answers"):
        Model.from_pretrained(tmp_path / "saved")


def test_rounding_and_the_callers_precision_do_not_count_and_its_random_numbers_stay(tmp_path, monkeypatch):
    model = Model.from_pretrained(saved(tmp_path))
    before = torch.get_rng_state()
    model.save_pretrained(tmp_path / "again")
    assert torch.equal(torch.get_rng_state(), before)
    edit(monkeypatch, Squareformer, lambda scores: scores._replace(logits=(scores.logits + 7) * (1 + 1e-5)))
    with torch.autocast("cpu", torch.bfloat16):
        Model.from_pretrained(tmp_path)


class Noisy(Squareformer):
    def score_moves(self, batch):
        scores = super().score_moves(batch)
        return scores._replace(logits=scores.logits + torch.randn_like(scores.logits))


class HalfPrecision(Squareformer):
    def score_moves(self, batch):
        with torch.autocast("cpu", torch.bfloat16):
            return super().score_moves(batch)


@pytest.mark.parametrize(("family", "tolerance"), [(Noisy, 0.001), (HalfPrecision, 0.1)])
def test_a_network_that_draws_noise_or_rounds_coarsely_opens(tmp_path, family, tolerance):
    Model.from_pretrained(saved(tmp_path, family))
    assert json.loads((tmp_path / "predictions.json").read_text())["tolerance"] == tolerance


def test_a_removed_setting_and_lost_predictions_are_named(tmp_path, monkeypatch):
    Model(Squareformer(SquareformerConfig("tiny"), BoardEncoding())).save_pretrained(tmp_path)
    monkeypatch.setattr(Squareformer, "config_class", dataclass(type("Bare", (), {})))
    with pytest.raises(InputError, match=r"has other settings than its classes take .*'size'"):
        Model.from_pretrained(tmp_path)
    (tmp_path / "predictions.json").unlink()
    with pytest.raises(DamagedError, match=r"predictions\.json is missing"):
        Model.from_pretrained(tmp_path)

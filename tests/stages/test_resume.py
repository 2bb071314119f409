"""A checkpoint from other code is offered, used only on request, and named in the report."""

import pytest

from chessmill.stages.resume import RESUME_VARIABLE, offer_checkpoint
from chessmill.storage.files import write_text
from chessmill.storage.manifest import Manifest, Part

PARAMS = {"train": {"lr": 0.01}, "model": {"size": "tiny"}}
BEFORE = {"code": {"loss": "1"}, "libraries": {"torch": "2.11"}}
AFTER = {"code": {"loss": "1"}, "libraries": {"torch": "2.13"}}


def tokens(folder, checksum="a"):
    return Manifest(folder, "tokens", [Part(folder, "train/0.npy", 1, checksum)])


@pytest.fixture
def new(tmp_path):
    """A new work folder, beside one that was interrupted after step 70."""
    offer_checkpoint(tmp_path / "old", PARAMS, tokens(tmp_path), BEFORE)
    write_text(tmp_path / "old" / "checkpoints" / "step-000000000070" / "weights", "w")
    return tmp_path / "new"


def test_the_user_is_told_how_to_resume(new, capsys):
    assert offer_checkpoint(new, PARAMS, tokens(new), AFTER) == []
    said = capsys.readouterr().err
    assert "step 70" in said and "version changed: torch" in said and "--resume" in said
    assert not (new / "checkpoints").exists()


def test_on_request_it_is_taken_over_and_a_restart_still_reports_that(new, monkeypatch):
    monkeypatch.setenv(RESUME_VARIABLE, "1")
    expected = [{"step": 70, "changes": ["version changed: torch"]}]
    assert offer_checkpoint(new, PARAMS, tokens(new), AFTER) == expected
    assert (new / "checkpoints" / "step-000000000070" / "weights").read_text() == "w"
    monkeypatch.delenv(RESUME_VARIABLE)
    assert offer_checkpoint(new, PARAMS, tokens(new), AFTER) == expected


def test_a_checkpoint_of_other_settings_or_data_is_never_used(new, monkeypatch):
    monkeypatch.setenv(RESUME_VARIABLE, "1")
    assert offer_checkpoint(new, PARAMS | {"train": {"lr": 0.02}}, tokens(new), AFTER) == []
    assert offer_checkpoint(new, PARAMS, tokens(new, "b"), AFTER) == []
    assert offer_checkpoint(new, PARAMS, tokens(new), AFTER | {"inputs": {"train.init_from": "x"}}) == []

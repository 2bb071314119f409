"""Models on a stand-in for the Hugging Face Hub, through its real client."""

import hashlib
import json
from types import SimpleNamespace

import chess
import pytest
from huggingface_hub import ModelCard, constants
from transformers.utils.hub import hf_api

from chessmill.dataset.encodings.gpt2_finetune import PromptEncoding
from chessmill.errors import DownloadError, InputError
from chessmill.fingerprints.code import code_fingerprint
from chessmill.models.gpt2_finetune import Gpt2Finetune, Gpt2FinetuneConfig
from chessmill.models.model import Model
from chessmill.models.prefetch import fetch_pretrained
from chessmill.models.squareformer import Squareformer
from chessmill.storage.files import files_under
from chessmill.storage.manifest import Manifest
from chessmill.tracking.saved_model import resolve_model
from chessmill.tracking.training_data import read_provenance
from chessmill.training.card import provenance
from tests.app.trained import card_for
from tests.language import fitted, gpt2_model
from tests.models.networks import tiny
from tests.sources.conftest import start_server  # noqa: F401
from tests.sources.servers import Reply

pytestmark = pytest.mark.slow

COMMIT = "c" * 40


@pytest.fixture
def hub(start_server, tmp_path, monkeypatch):  # noqa: F811
    server = start_server()
    monkeypatch.setattr(hf_api(), "endpoint", server.url)  # transformers keeps one client for the whole process
    settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    return server


def publish(hub, folder, revision="main"):
    tree = []
    for file in files_under(folder):
        name, content = file.relative_to(folder).as_posix(), file.read_bytes()
        tree.append({"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()})
        for version in (revision, COMMIT):
            hub.put(f"/me/net/resolve/{version}/{name}", content, headers={"X-Repo-Commit": COMMIT})
    hub.put(f"/api/models/me/net/tree/{COMMIT}", json.dumps(tree).encode())


def test_a_model_loads_by_its_name_and_from_the_snapshot_and_then_offline(hub, tmp_path, monkeypatch):
    model = gpt2_model(tmp_path)
    model.save_pretrained(tmp_path / "model", card_for("0123"))
    publish(hub, tmp_path / "model", "v1")
    expected = model.predict([chess.STARTING_FEN])
    assert Model.from_pretrained("hf:me/net@v1").predict([chess.STARTING_FEN]) == expected
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    snapshot = resolve_model("hf:me/net@v1")
    assert all(file.is_symlink() for file in files_under(snapshot))
    Model.from_pretrained(snapshot).save_pretrained(tmp_path / "again")
    assert Model.from_pretrained(tmp_path / "again").predict([chess.STARTING_FEN]) == expected
    with pytest.raises(DownloadError, match="cannot download hf:me/other"):
        Model.from_pretrained("hf:me/other")


@pytest.mark.parametrize(
    ("code", "message"),
    [("RepoNotFound", "the Hub has no"), ("RevisionNotFound", "the Hub has no"), ("EntryNotFound", "not a chessmill")],
)
def test_what_the_hub_lacks_is_named(hub, code, message):
    hub.faults.append(Reply(404, headers={"X-Error-Code": code}))
    with pytest.raises(InputError, match=message):
        Model.from_pretrained("hf:me/net")
    assert len(hub.requests) == 1


def test_a_mistyped_name_asks_no_server(hub, tmp_path, monkeypatch):
    Model(tiny(Squareformer)).save_pretrained(tmp_path / "model")
    publish(hub, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    for name, message in {"me/net": "not a chessmill model folder", "hf:a/b/c": "names no repository"}.items():
        with pytest.raises(InputError, match=message):
            Model.from_pretrained(name)
    assert not hub.requests


def test_a_card_names_its_base_on_the_hub_and_no_local_folder(tmp_path):
    def card(pretrained="owner/lm", **settings):
        return ModelCard(card_for("0123", encoding=PromptEncoding(pretrained=pretrained), **settings))

    assert (card().data.library_name, card().data.base_model) == ("chessmill", "owner/lm")
    assert card(init_from="hf:me/net@v1").data.base_model == "me/net"
    Model(tiny(Squareformer)).save_pretrained(tmp_path / "base")
    for local in (card(str(tmp_path / "base")), card(base=tmp_path / "base", init_from=str(tmp_path / "base"))):
        assert local.data.base_model is None and ": base\n" in local.text and str(tmp_path) not in local.content


def test_a_models_provenance_is_read_back_from_its_manifest(tmp_path):
    model = Model(tiny(Squareformer))
    model.save_pretrained(tmp_path / "base")
    tokens = Manifest(None, "tokens", [], {"dataset": {"train": "0123"}})
    model.save_pretrained(tmp_path / "tuned", None, provenance(SimpleNamespace(tokens=tokens, base=tmp_path / "base")))
    assert read_provenance(tmp_path / "tuned") == ("0123", True)
    assert read_provenance(tmp_path / "base") == (None, False)


def test_a_prefetched_language_model_is_fine_tuned_offline(hub, tmp_path, monkeypatch):
    gpt2_model(tmp_path).save_pretrained(tmp_path / "lm")
    publish(hub, tmp_path / "lm")
    for encoding in ({}, {"pretrained": "lm"}):
        fetch_pretrained(encoding, tmp_path)
    assert not hub.requests
    fetch_pretrained({"pretrained": "me/net"}, tmp_path)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    network = Gpt2Finetune(
        Gpt2FinetuneConfig("published"), fitted(PromptEncoding(max_length=100, pretrained="me/net"), tmp_path)
    )
    network.initialise()
    assert not hub.requests
    assert network.lm.lm_head.weight.equal(Model.from_pretrained(tmp_path / "lm").network.lm.lm_head.weight)
    with pytest.raises(InputError, match="cannot load 'me/other'"):
        fetch_pretrained({"pretrained": "me/other"}, tmp_path)


def test_only_the_language_models_depend_on_transformers():
    def has_transformers(architecture):
        return "transformers" in str(
            code_fingerprint(["chessmill.training.card", "chessmill.models.model", architecture])
        )

    assert has_transformers("chessmill.models.gpt2_finetune")
    assert not has_transformers("chessmill.models.squareformer")

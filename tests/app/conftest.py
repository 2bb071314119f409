"""One server and one browser for all the app's tests, with tiny models of several kinds."""

import json

import chess
import httpx
import pyarrow as pa
import pytest
import torch

from chessmill.app.listen import listen
from chessmill.app.server import open_app
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.gpt2 import LineEncoding
from chessmill.dataset.encodings.nnue import NnueEncoding
from chessmill.models.gpt2 import Gpt2, Gpt2Config
from chessmill.models.model import Model
from chessmill.models.nnue.network import Nnue, NnueConfig
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from tests.app.clients import serving
from tests.app.page import Page
from tests.app.trained import card_for, rated_model, write_dataset
from tests.browser import chromium


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    torch.manual_seed(0)
    fitted, encoding = tmp_path_factory.mktemp("fitted"), LineEncoding()
    encoding.fit([pa.table({"fen": [chess.STARTING_FEN] * 20, "played_move": ["e2e4"] * 20})], fitted)
    encoding.load(fitted)
    return {
        "squares": Model(Squareformer(SquareformerConfig(size="tiny", attention_every=1), BoardEncoding())),
        "gpt2": Model(Gpt2(Gpt2Config(size="tiny"), encoding), fitted),
        "blind": Model(Squareformer(SquareformerConfig(size="tiny", attention_every=99), BoardEncoding())),
        "nnue": Model(Nnue(NnueConfig(size="tiny"), NnueEncoding())),
        "rated": rated_model(),
    }


@pytest.fixture(scope="session")
def folders(models, tmp_path_factory):
    """Only `squares` has its training data: e4 e5 twice, e4 c5 and d4 d5."""
    data = tmp_path_factory.mktemp("data")
    dataset = write_dataset(data / "dataset", ["e4 e5", "e4 e5", "e4 c5", "d4 d5"])
    cards = {"squares": card_for(dataset.digest("train")), "gpt2": card_for("another run's")}
    for name, model in models.items():
        model.save_pretrained(data / name, cards.get(name))
    return {name: str(data / name) for name in models}


@pytest.fixture(scope="session")
def app(folders, tmp_path_factory):
    with listen("127.0.0.1", 0) as listener, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("no-project"))
        with open_app(list(folders.values()), [], listener) as app:
            patch.undo()
            yield app


@pytest.fixture(scope="session")
def url(app):
    with serving(app) as address:
        yield address


@pytest.fixture(scope="session")
def client(url):
    with httpx.Client(base_url=f"{url}api/", trust_env=False, timeout=300) as client:
        yield client


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser, url, tmp_path):
    """The app with empty storage. Afterwards, no script may have failed, and no other site been asked for anything."""
    browser.get_log("performance")
    page = Page(browser, url, tmp_path)
    page.resize(1280, 800)
    yield page
    browser.get(f"{url}page.css")
    browser.execute_script("sessionStorage.clear(); localStorage.clear()")
    ours = [entry for entry in browser.get_log("browser") if not entry["message"].startswith("chrome://")]
    assert [entry for entry in ours if entry["source"] != "network"] == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert not [one for one in asked if one.startswith("http") and not one.startswith((url, page.url))]

"""From a base and a player's games to a fine-tuned model."""

import chess.pgn
import pytest

from chessmill.errors import ChessmillError
from chessmill.models.model import Model
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.stages.inputs.base_model import kept_folder
from chessmill.stages.prepare import fingerprints
from chessmill.storage.manifest import read_manifest
from tests.data import rows_of
from tests.projects import SMOKE, call, new_project, report
from tests.sources.servers import Server, lichess_api
from tests.support import random_game
from tests.training.test_imitation import network


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(new_project(tmp_path_factory.mktemp("imitate")))


def prepared(project, base, *overrides):
    settings = [*SMOKE, "annotate=none", "model=rated_squareformer", f"train.init_from={base}", *overrides]
    return fingerprints(project, compose(project, settings))


def test_other_weights_in_the_base_rerun_training_and_nothing_before(project):
    found = []
    for _ in range(2):
        Model(network()).save_pretrained(project.root / "mine")
        found.append(prepared(project, "mine", "model.size=huge"))
    assert [stage for stage in found[0] if found[0][stage] != found[1][stage]] == ["train", "evaluate"]
    kept = [Model.from_pretrained(kept_folder(project, one["train"]["inputs"]["train.init_from"])) for one in found]
    assert not kept[0].network.squares.equal(kept[1].network.squares)


@pytest.mark.parametrize(
    ("base", "override", "message"),
    [
        ("data/model", "train.seed=0", "which this run replaces"),
        ("nowhere", "train.seed=0", "train.init_from is nowhere, but .* not a chessmill model folder"),
        ("exp:nothing", "train.seed=0", "no experiment or commit nothing.* experiment=imitate_base"),
        ("mine", "model.layers=5", "model.layers is 5, but 2"),
    ],
)
def test_a_bad_base_fails_before_any_stage(project, base, override, message):
    Model(network()).save_pretrained(project.root / "mine")
    with pytest.raises(ChessmillError, match=message):
        prepared(project, base, override)


def anns_game(day):
    game = chess.pgn.Game.from_board(random_game(day, 20))
    game.headers.update(White="Ann", Black="Bo", WhiteElo="1500", Result="1/2-1/2", Date=f"2024.01.{day:02}")
    return {"id": f"game{day}", "createdAt": (1_704_000_000 + day * 86_400) * 1000, "status": "draw", "pgn": str(game)}


@pytest.mark.long
def test_an_account_name_is_enough(project):
    folder, server = project.root, Server()
    server.routes["/api/games/user/ann"] = lichess_api([anns_game(day) for day in range(1, 21)])
    call(folder, "chessmill", "run", "--name", "base", *SMOKE, "annotate=none")
    settings = ["source.user=ann", f"source.base_url={server.url}", "train.steps=4", "evaluate.games=0"]
    try:
        printed = call(folder, "chessmill", "run", "experiment=imitate", *settings, no_proxy="*").stdout
    finally:
        server.close()
    rows = rows_of(read_manifest(folder / "data" / "dataset", "dataset"), "test")
    assert {row["date"] for row in rows} == {"2024-01-19", "2024-01-20"} and all(" w " in row["fen"] for row in rows)
    assert report(folder, "evaluate")["fine_tuning"]["all"]["rows"] == len(rows)
    assert "kept the weights of step" in printed and "from 2 games:" in printed
    assert Model.from_pretrained(folder / "data" / "model").network.config.size == "tiny"

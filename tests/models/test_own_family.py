"""The example of docs/how-to/own-architecture.md, as it is printed there."""

import re
import sys

import chess.engine
import pytest

from chessmill.models.family import Family
from chessmill.models.model import Model
from chessmill.play.match import play_match
from chessmill.play.policy import PolicyPlayer
from chessmill.play.random_mover import RandomPlayer
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.project.params import build
from chessmill.runtime.targets import TARGET, load_class, settings_of
from chessmill.stages.settings.architecture import build_family
from chessmill.stages.settings.encoding import build_encoding
from chessmill.stages.validate import validate
from chessmill.storage.files import copy_tree
from chessmill.tracking import saved_model
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import random_rows, sampled, sharded, stored_games, tokenized
from tests.experiments.recorded import commit, make_run, write_run
from tests.projects import call, environment, new_project, report
from tests.support import ROOT

PAGE = (ROOT / "docs/how-to/own-architecture.md").read_text()
FILES = dict(re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
COMMAND = re.search(r"```sh\n(.*)", PAGE)[1].split()


@pytest.fixture
def project(tmp_path):
    folder = new_project(tmp_path / "project")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_the_example_composes_learns_and_plays(project, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(project / "pipeline"), *sys.path])
    params = compose(Project(project), [*COMMAND[2:], "train.steps=60", "train.lr=0.1"])
    config, family = validate(params, tmp_path).train, load_class(params["model"][TARGET], Family)
    tokens = tokenized(tmp_path, sharded(tmp_path, sampled(tmp_path, stored_games(tmp_path, random_rows(8, 20)))[0]))
    model, encoding = (
        build(family.config_class, "model", settings_of(params["model"])),
        build_encoding(params["encoding"]),
    )
    history = train(TrainingJob(family, model, encoding, config, tokens, tmp_path / "model", tmp_path)).history
    assert history[-1]["train/loss"] < 0.9 * history[0]["train/loss"]
    match = play_match(PolicyPlayer(Model.from_pretrained(tmp_path / "model")), RandomPlayer(0), 2)
    assert match.wins + match.draws + match.losses == 2


@pytest.mark.long
def test_the_example_runs_as_printed(project):
    call(project, *COMMAND)
    assert report(project, "train")["parameters"] == 2 * 13 * 64 * 4 + 4
    assert sum(report(project, "evaluate")["vs_random"][key] for key in ("wins", "draws", "losses")) == 4
    assert call(project, "chessmill", "match", "data/model", "random", "--games", 2).stdout


@pytest.fixture
def recorded(project, tmp_path, monkeypatch):
    """The example's module, and an untrained model of it, in a project that is the current folder."""
    monkeypatch.setattr(sys, "path", [str(project / "pipeline"), *sys.path])
    monkeypatch.chdir(project)
    params = compose(Project(project), COMMAND[2:])
    family, config = build_family(params["model"])
    Model(family(config, build_encoding(params["encoding"]))).save_pretrained(tmp_path / "model")
    return next(project / name for name in FILES if name.endswith(".py")), params


@pytest.mark.slow
def test_after_an_edit_the_model_is_refused_and_its_launcher_plays_on_anywhere(recorded, project, tmp_path):
    module, _ = recorded
    call(project, "chessmill", "export", "launcher", tmp_path / "model", "--out", tmp_path / "engine")
    assert ".relu()" in module.read_text()
    module.write_text(module.read_text().replace(".relu()", ".tanh() "))
    refused = call(project, "chessmill", "match", tmp_path / "model", "random", "--games", 2, status=1).stderr
    assert "no longer gives the answers" in refused and refused.count("\n") == 1
    script = tmp_path / "engine" / "chessmill-engine"
    script.write_text(script.read_text().replace(sys.executable, "/another/machine/python"))
    with chess.engine.SimpleEngine.popen_uci(str(script), timeout=200, cwd="/", env=environment()) as engine:
        assert engine.play(chess.Board(), chess.engine.Limit(nodes=5)).move


def test_a_run_without_stored_predictions_warns_of_an_edit(recorded, project, tmp_path, monkeypatch, capsys):
    module, params = recorded
    Model.from_pretrained(tmp_path / "model").save_pretrained(tmp_path / "old", predictions=False)
    monkeypatch.setattr(saved_model, "copy_recorded_model", lambda _, run, out: copy_tree(tmp_path / "old", out))
    write_run(
        Project(project),
        make_run("old", params={f"{key}.{TARGET}": params[key][TARGET] for key in ("model", "encoding")}),
    )
    commit(project)
    saved_model.resolve_model("exp:HEAD")
    assert capsys.readouterr().err == ""
    module.write_text(module.read_text().replace(".relu()", ".tanh()"))
    saved_model.resolve_model("exp:HEAD")
    assert re.match(r"Warning: my_chess\S* changed after HEAD was trained", capsys.readouterr().err)

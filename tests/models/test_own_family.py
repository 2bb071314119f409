"""The example of docs/how-to/own-architecture.md, as it is printed there."""

import re
import sys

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
from chessmill.stages.settings.encoding import build_encoding
from chessmill.stages.validate import validate
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import random_rows, sampled, sharded, stored_games, tokenized
from tests.projects import call, new_project, report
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

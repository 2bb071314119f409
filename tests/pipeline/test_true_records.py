"""Nothing is cached or recorded unless its settings, code and inputs were the same at the end as at the start."""

import importlib
import shutil

import pytest
import yaml

from chessmill.errors import ChessmillError
from chessmill.executors.local import LocalExecutor
from chessmill.project.folder import Project
from chessmill.project.params import read_params, select
from chessmill.stages.context import Stage
from chessmill.stages.guard import guarded, require_recordable
from chessmill.stages.prepare import prepare
from chessmill.storage.files import read_json
from chessmill.tracking.exclusive import exclusive
from tests.projects import SMOKE, call, write_games

pytestmark = pytest.mark.slow
NETWORK = "from chessmill.models.squareformer import Squareformer\n\n\nclass Own(Squareformer):\n    WIDTH = 1\n"


def edit_params(project, section, **values):
    params = read_params(project.root / "params.yaml")
    params[section] |= values
    (project.root / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


@pytest.fixture(scope="module")
def own_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder / "guarded_network.py"


@pytest.fixture
def project(built, own_code, tmp_path, monkeypatch):
    """A finished project whose network is in a module that the tests may edit."""
    project = Project(shutil.copytree(built, tmp_path / "project"))
    monkeypatch.chdir(project.root)
    own_code.write_text(NETWORK)
    importlib.invalidate_caches()
    edit_params(project, "model", _target_="guarded_network.Own")
    prepare(project)
    return project


def stage_of(project, name):
    params = read_params(project.root / "params.yaml")
    own = select(params, project.declared_params(name))
    return Stage(name, project, own, read_json(project.fingerprint(name)), LocalExecutor(1)), params


def test_a_second_run_is_refused_before_it_touches_the_settings(project):
    before = (project.root / "params.yaml").read_text()
    with exclusive(project):
        for command in ("run", "compose"):
            done = call(project.root, "chessmill", command, *SMOKE, "train.lr=0.001", status=1)
            assert "another run is using this project" in done.stderr
    assert (project.root / "params.yaml").read_text() == before


def test_a_stage_whose_settings_were_edited_fails_and_keeps_its_work(project):
    stage, params = stage_of(project, "train")
    key = stage.work_key()
    with guarded(stage, params):
        edit_params(project, "evaluate", games=2)  # not among this stage's settings
    with pytest.raises(ChessmillError, match=r"params\.yaml changed: train\.lr"), guarded(stage, params):
        edit_params(project, "train", lr=0.001)
    assert stage.work_key() == key


def test_a_stage_whose_code_was_edited_fails_and_its_work_is_not_trusted_again(project, own_code):
    stage, params = stage_of(project, "train")
    key = stage.work_key()
    with guarded(stage, params):
        own_code.write_text(NETWORK + "# only a comment\n")
    with pytest.raises(ChessmillError, match="code changed: guarded_network"), guarded(stage, params):
        own_code.write_text(NETWORK.replace("1", "2"))
    with pytest.raises(ChessmillError, match="changed between `prepare` and `train`"), guarded(stage, params):
        pass
    own_code.write_text(NETWORK)
    assert stage.work_key() != key


def test_a_stage_whose_input_was_changed_and_changed_back_fails(project):
    games = project.root / "games.pgn"
    with pytest.raises(ChessmillError, match=r"games\.pgn changed"), guarded(*stage_of(project, "download")):
        content = games.read_bytes()
        games.write_bytes(b"")
        games.write_bytes(content)
    with pytest.raises(ChessmillError, match="input changed: data/tokens/train"), guarded(*stage_of(project, "train")):
        next((project.output("tokenize") / "train").iterdir()).unlink()


@pytest.mark.parametrize("what", ["params", "conf", "code", "input"])
def test_a_run_is_not_recorded_if_the_workspace_changed_after_its_stages_ran(project, own_code, what):
    composed = read_params(project.root / "params.yaml")
    require_recordable(project, composed)
    {
        "params": lambda: edit_params(project, "sample", max_rows=7),
        "conf": lambda: (project.root / "conf" / "experiment" / "new.yaml").write_text("{}"),
        "code": lambda: own_code.write_text(NETWORK.replace("1", "2")),
        "input": lambda: write_games(project.root / "games.pgn", count=3),
    }[what]()
    with pytest.raises(ChessmillError, match=f"not recorded, because while it ran, {what}"):
        require_recordable(project, composed)

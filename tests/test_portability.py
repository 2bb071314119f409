"""What other platforms lack, taken away in this process. scripts/check_install.py does so for whole runs."""

import os
import subprocess
import sys

import pytest
import torch
from chessmill.experiments.sweep.snapshot import take_snapshot
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from chessmill.cli.model import model as copy_model
from chessmill.errors import ChessmillError, ConfigError
from chessmill.experiments.disk.scratch import use_scratch
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.model import Model
from chessmill.models.parallel import Functional, Geographical
from chessmill.models.squareformer import Squareformer
from chessmill.storage.files import write_text
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import environment
from chessmill.tracking.interpreter import python_folders
from chessmill.tracking.scaffold import create_project
from tests.disks import bare_project, own_environment, refuse, tree  # noqa: F401
from tests.language import gpt2_model
from tests.models.networks import tiny
from tests.support import ROOT, random_game

GAMES = [random_game(seed, 20) for seed in range(2)]


def test_a_model_is_saved_and_copied_without_links_or_modes(tmp_path, monkeypatch):
    model = gpt2_model(tmp_path)
    refuse(monkeypatch, "link", "symlink", "chmod")
    model.save_pretrained(tmp_path / "saved")
    copy_model(str(tmp_path / "saved"), tmp_path / "copy")
    assert Model.from_pretrained(tmp_path / "copy").predict_games(GAMES) == model.predict_games(GAMES)


def test_without_links_a_sweep_starts_and_a_move_to_scratch_does_not(tmp_path, monkeypatch):
    project = bare_project(tmp_path / "project")
    write_text(project.root / "pipeline" / "run.py", "code")
    write_text(project.work / "labels" / "segment", "dear")
    refuse(monkeypatch, "link", "symlink")
    (tmp_path / "sweep").mkdir()
    take_snapshot(project, tmp_path / "sweep")
    assert (tmp_path / "sweep" / "code" / "run.py").read_text() == "code"
    before = tree(project.root)
    with pytest.raises(ConfigError, match="set CHESSMILL_WORK"):
        use_scratch(project, tmp_path / "scratch")
    assert tree(project.root) == before and not (tmp_path / "scratch").exists()


def test_a_scratch_disk_needs_no_modes(tmp_path, monkeypatch):
    project = bare_project(tmp_path / "project")
    write_text(project.work / "labels" / "segment", "dear")
    refuse(monkeypatch, "link", "chmod")
    use_scratch(project, tmp_path / "scratch")
    assert (Cache.of(project).folder.with_name("chessmill-work") / "labels" / "segment").read_text() == "dear"


def test_python_is_this_interpreter_where_there_is_only_python3(tmp_path, monkeypatch, request):
    project, python3 = bare_project(tmp_path / "project"), tmp_path / "it's bin" / "python3"
    write_text(python3, '#!/bin/sh\necho "ours $1"\n')
    python3.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python3))
    python_folders.cache_clear()
    request.addfinalizer(python_folders.cache_clear)
    assert subprocess.check_output("python 'a b'", shell=True, env=environment(project), text=True) == "ours a b\n"


def test_a_stage_outside_the_environment_says_so():
    done = subprocess.run([sys.executable, "-S", ROOT / "pipeline" / "run.py"], capture_output=True, text=True)
    assert done.stderr.count("\n") == 1 and "activate the environment" in done.stderr


def test_init_takes_a_folder_with_its_environment_and_leaves_it_so_if_git_fails(tmp_path, monkeypatch):
    for name in (".venv/pyvenv.cfg", ".DS_Store"):
        write_text(tmp_path / name, "")
    with monkeypatch.context() as patch, pytest.raises(ChessmillError, match="Git cannot make a repository"):
        patch.setenv("GIT_DEFAULT_HASH", "none")
        create_project(tmp_path)
    assert sorted(os.listdir(tmp_path)) == [".DS_Store", ".venv"]  # noqa: PTH208
    create_project(tmp_path)
    tracked = subprocess.check_output(["git", "ls-files"], cwd=tmp_path, text=True)
    assert "params.yaml" in tracked and ".venv" not in tracked and ".DS_Store" not in tracked


class NoDoubles(TorchDispatchMode):
    """Apple's GPUs have no float64."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        assert torch.float64 not in {getattr(one, "dtype", None) for one in tree_leaves([args, result])}, operation
        return result


@pytest.mark.parametrize("family", [Squareformer, Chessformer, ClsEncoder, Geographical, Functional, None])
def test_a_model_answers_in_types_that_mps_has(family, tmp_path):
    model = Model(tiny(family)) if family else gpt2_model(tmp_path)
    assert torch.float64 not in {one.dtype for one in (*model.network.parameters(), *model.network.buffers())}
    with NoDoubles():
        assert all(prediction.moves for prediction in model.predict_games(GAMES))
        model.attention(GAMES[0])

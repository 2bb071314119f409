import json
import os
import shlex
import shutil
import sys
import tomllib

import pytest
from typer.testing import CliRunner

from chessmill import hints
from chessmill.cli import checks
from chessmill.cli.main import app
from chessmill.engine import find
from chessmill.errors import ChessmillError, ConfigError, require_extra
from chessmill.models.model import Model
from chessmill.storage.files import write_text
from chessmill.tracking.scaffold import create_project
from tests.disks import bare_project, own_environment, refuse  # noqa: F401
from tests.language import gpt2_model
from tests.support import ROOT


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(bare_project(tmp_path / "a project").root)
    monkeypatch.delenv("CHESSMILL_CLUSTER", raising=False)
    return tmp_path / "a project"


def doctor():
    result = CliRunner().invoke(app, ["doctor", "--json"])
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["ready"])
    failed = {check["name"] for check in report["checks"] if check["status"] == "failed"}
    assert report["ready"] == (not failed)
    return failed, {check["name"]: check["detail"] for check in report["checks"]}


def test_what_only_some_uses_need_fails_nothing(project, monkeypatch):
    monkeypatch.setitem(hints.EXTRAS, "gpt2", ("transformers>=999",))
    monkeypatch.setenv("CHESSMILL_SCID", "nowhere")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    refuse(monkeypatch, "link", "symlink")
    before = set(project.rglob("*"))
    failed, said = doctor()
    assert not failed and set(project.rglob("*")) == before
    assert "no links" in said["work folder"] and "git config --global" in said["Git identity"]
    with pytest.raises(ConfigError, match=r"install 'transformers>=999'") as caught:
        require_extra("gpt2", "a language model")
    assert said["gpt2 extra"] == str(caught.value)


def test_what_a_run_needs_fails_with_the_line_that_the_run_gives(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CHESSMILL_CLUSTER", "slurm")
    write_text(project / "conf" / "cluster" / "slurm.yaml", "cpus: many")
    monkeypatch.delenv("CHESSMILL_STOCKFISH", raising=False)
    monkeypatch.setattr(find, "_EXTRA_FOLDERS", ())
    (project / ".work").symlink_to(tmp_path / "unmounted")
    refuse(monkeypatch, "chmod")
    failed, said = doctor()
    assert failed == {"Git", "Stockfish", "cluster file", "Slurm", "project folder", "work folder"}
    assert "chmod" in said["project folder"] and "is gone" in said["work folder"] and "`dvc repro`" in said["PATH"]
    for name, use in {"Git": lambda: create_project(tmp_path / "new"), "Stockfish": find.find_stockfish}.items():
        with pytest.raises(ChessmillError, match="install it from https") as caught:
            use()
        assert str(caught.value) == said[name]
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.parametrize(("visible", "noted"), [(None, True), ("0,1", True), ("", False), ("-1", False)])
def test_a_gpu_that_torch_cannot_use_is_noted_unless_the_user_hid_it(tmp_path, monkeypatch, visible, noted):
    write_text(tmp_path / "nvidia-smi", "#!/bin/sh\necho GPU 0\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("chessmill.runtime.device.best_device", lambda: "cpu")
    monkeypatch.setattr(checks, "_checks", lambda: [("torch", True, checks._torch)])
    for name in ("CHESSMILL_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    [finding] = checks.findings()
    assert (finding.status == "note") == ("though there is a GPU" in finding.detail) == noted


@pytest.mark.parametrize(
    ("manager", "user", "stockfish", "scid"),
    [
        ("apt-get", 1000, "`sudo apt-get update && sudo apt-get install stockfish`", "install scid`"),
        ("apt-get", 0, "`apt-get update && apt-get install stockfish`", "install scid`"),
        ("dnf", 1000, "`sudo dnf install stockfish`", "from https"),
        ("brew", 501, "`brew install stockfish`", "from https"),
    ],
)
def test_a_hint_fits_the_platform(monkeypatch, manager, user, stockfish, scid):
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert stockfish in hints.STOCKFISH.missing and scid in hints.SCID.missing


def test_an_environment_without_pip_is_sent_to_uv(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setattr(shutil, "which", lambda name: name == "uv")
    assert shlex.split(hints.pip_hint("a>=1").split("`")[1]) == ["/my env/python", "-m", "pip", "install", "a>=1"]
    monkeypatch.setattr(sys, "path", [])
    assert hints.pip_hint("a") == "run `uv pip install --python '/my env/python' a`"


def test_the_hints_know_the_extras():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {name: tuple(one) for name, one in declared.items() if name not in ("all", "dev")} == hints.EXTRAS


def test_a_saved_language_model_names_its_extra(tmp_path, monkeypatch):
    gpt2_model(tmp_path).save_pretrained(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ConfigError, match="Gpt2 needs the gpt2 extra"):
        Model.from_pretrained(tmp_path / "model")

import importlib

import pytest

from chessmill.errors import ConfigError
from chessmill.fingerprints import code as fingerprint
from chessmill.fingerprints.infrastructure import INFRASTRUCTURE, is_infrastructure
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.stages.prepare import fingerprints
from tests.support import ROOT


def test_a_users_package_is_followed_but_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine").mkdir()

    def after(**sources):
        for name, source in sources.items():
            (tmp_path / "mine" / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        return fingerprint.code_fingerprint(["mine.net"])

    first = after(net="import torch\ndef f():\n    from . import layers", layers="WIDTH = 1", other="")
    assert "torch" in first["libraries"]
    assert after(layers='"""Layers."""\nWIDTH = (1)  # wide', other="CHANGED = 1") == first
    assert after(layers="WIDTH = 2") != first
    assert "chessmill.dataset.encodings.fen_tokens" in after(layers="from chessmill import encode_positions")["code"]
    with pytest.raises(ConfigError, match=r"no module 'mine\.absent'"):
        fingerprint.code_fingerprint(["mine.absent"])


def test_a_pages_template_counts(tmp_path):
    (tmp_path / "templates").mkdir()
    (source := tmp_path / "page.py").write_text("from chessmill.runtime.pages import page_templates")
    hashes = set()
    for text in ("<h1>", "<h2>"):
        (tmp_path / "templates" / "page.html.jinja").write_text(text)
        hashes.add(fingerprint._read("mine.page", source))
    assert len(hashes) == 2


def test_a_packages_cpp_sources_count(tmp_path):
    hashes = set()
    for text in ("int a;", "int b;"):
        (tmp_path / "kernel.cpp").write_text(text)
        hashes.add(fingerprint._read("mine", tmp_path / "__init__.py"))
    assert len(hashes) == 2


def test_a_released_import_path_is_followed_to_where_the_code_is_now(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from chessmill.runtime.parquet import read_part\nfrom chessmill.app.games import replay"
    (tmp_path / "old_style.py").write_text(source)
    assert {"chessmill.storage.parquet", "chessmill.board.boards"} <= set(
        fingerprint.code_fingerprint(["old_style"])["code"]
    )


def test_a_librarys_build_label_does_not_count():
    assert "+" not in fingerprint.code_fingerprint(["chessmill.training.loop"])["libraries"]["torch"]


@pytest.fixture(scope="module")
def of_stages(tmp_path_factory):
    """The fingerprints of the default settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHESSMILL_WORK", str(tmp_path_factory.mktemp("work")))
        return fingerprints(Project(ROOT), compose(Project(ROOT)))


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("games.filters", ["filter"]),
        ("labels.store", ["annotate"]),
        ("dataset.choose", ["sample"]),
        ("training.loop", ["train"]),
        ("models.squareformer", ["train", "evaluate"]),
        ("models.fused", ["train", "evaluate"]),
        ("evaluation.puzzles", ["evaluate"]),
        ("sources.selfplay", ["download"]),
        ("labels.stockfish", ["annotate"]),
        *((unused, []) for unused in ("sources.lichess", "sources.urls", "sources.scid", "labels.any_engine")),
        *((unused, []) for unused in ("models.chessformer", "models.teacher", "cli.main", "hints")),
    ],
)
def test_a_module_reaches_only_the_stages_that_run_it(of_stages, module, stages):
    assert [stage for stage, found in of_stages.items() if f"chessmill.{module}" in found["code"]] == stages


@pytest.mark.parametrize(
    ("library", "stages"), [("transformers", []), ("matplotlib", ["openings"]), ("accelerate", ["train"])]
)
def test_a_library_reaches_only_the_stages_that_use_it(of_stages, library, stages):
    assert [stage for stage, found in of_stages.items() if library in found["libraries"]] == stages


def test_the_list_of_infrastructure_names_real_modules_that_no_stage_has(of_stages):
    assert all(map(importlib.util.find_spec, INFRASTRUCTURE))
    assert not [module for found in of_stages.values() for module in found["code"] if is_infrastructure(module)]

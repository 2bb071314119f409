import importlib

import pytest

from chessmill.errors import ConfigError
from chessmill.fingerprints import code as fingerprint
from chessmill.project.folder import OUTPUTS, STAGES


def test_a_users_package_is_followed_but_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine").mkdir()

    def after(**sources):
        for name, source in sources.items():
            (tmp_path / "mine" / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        fingerprint._read.cache_clear()
        return fingerprint.code_fingerprint(["mine.net"])

    first = after(net="import torch\ndef f():\n    from . import layers", layers="WIDTH = 1", other="")
    assert "torch" in first["libraries"]
    assert after(layers='"""Layers."""\nWIDTH = (1)  # wide', other="CHANGED = 1") == first
    assert after(layers="WIDTH = 2") != first
    assert "chessmill.dataset.encodings.fen_tokens" in after(layers="from chessmill import encode_positions")["code"]
    with pytest.raises(ConfigError, match=r"no module 'mine\.absent'"):
        fingerprint.code_fingerprint(["mine.absent"])


def test_a_pages_template_and_plotting_library_count(tmp_path):
    (tmp_path / "templates").mkdir()
    (source := tmp_path / "page.py").write_text("from chessmill.runtime.pages import page_templates")
    hashes = set()
    for text in ("<h1>", "<h2>"):
        (tmp_path / "templates" / "page.html.jinja").write_text(text)
        hashes.add(fingerprint._read.__wrapped__("mine.page", source))
    assert len(hashes) == 2
    libraries = {stage: fingerprint.code_fingerprint([f"chessmill.stages.{stage}"])["libraries"] for stage in STAGES}
    assert [stage for stage in STAGES if "matplotlib" in libraries[stage]] == ["openings"]


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("games.filters", ["filter"]),
        ("labels.store", ["annotate"]),
        ("dataset.choose", ["sample"]),
        ("training.loop", ["train"]),
        ("models.family", ["train", "evaluate"]),
        ("evaluation.puzzles", ["evaluate"]),
        ("sources.selfplay", ["download"]),
        ("cli.main", []),
    ],
)
def test_a_module_reaches_only_the_stages_that_run_it(module, stages):
    code = {stage: fingerprint.code_fingerprint([f"chessmill.stages.{stage}"])["code"] for stage in OUTPUTS}
    assert [stage for stage in OUTPUTS if f"chessmill.{module}" in code[stage]] == stages

"""Real runs: comparing them, taking out their models, and rebuilding one in a fresh clone."""

import json
import re
import shutil

import pytest

from tests.docs.readme import SHARED, readme_project
from tests.projects import SMOKE, call, report

pytestmark = [SHARED, pytest.mark.slow]
NAME, OTHER = "mine", "<b>slower"


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    """One experiment from `chessmill run`, and one from `dvc exp run`, which the workspace holds."""
    folder = readme_project(tmp_path_factory)
    shutil.copytree(folder / "data" / "model", folder.parent / "first-model")
    call(folder, "dvc", "exp", "run", "--name", OTHER, *(f"-S{setting}" for setting in (*SMOKE, "train.lr=1e-5")))
    return folder


@pytest.fixture
def reviewer(author, tmp_path):
    """A fresh clone, with no experiments and no cache, and a copy of the games."""
    call(tmp_path, "git", "clone", "--quiet", "--no-local", author, "reviewer")
    shutil.copy(author / "games.pgn", tmp_path / "reviewer")
    return tmp_path / "reviewer"


def snapshot(folder):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}
    return files, call(folder, "git", "for-each-ref").stdout


def test_compare_reads_runs_however_they_were_made(author, tmp_path):
    done = call(author / "conf", "chessmill", "compare", NAME, "*slower", "--json", "--html", tmp_path / "runs.html")
    comparison = json.loads(done.stdout)
    groups = {group["runs"][0]: group for group in comparison["groups"]}
    assert comparison["differing"] == ["train.lr"] and comparison["warnings"] == [] and set(groups) == {NAME, OTHER}
    assert groups[OTHER]["differences"] == {"train.lr": 1e-5}
    assert groups[OTHER]["scores"]["test_loss"]["mean"] == report(author, "evaluate")["test"]["loss"]
    page = (tmp_path / "runs.html").read_text()
    assert min(page.count("<title>mine</title>"), page.count("<title>&lt;b&gt;slower</title>")) >= 8


def test_dvc_compares_them_too(author, tmp_path):
    metrics = json.loads(call(author, "dvc", "metrics", "diff", "--json", NAME, OTHER).stdout)
    loss = metrics["data/reports/headline/evaluate.json"]["test_loss"]
    assert loss["new"] == report(author, "evaluate")["test"]["loss"] != loss["old"]
    plots = json.loads(call(author, "dvc", "plots", "diff", "--json", "--out", tmp_path, NAME, OTHER).stdout)
    (plot,) = next(found for name, found in plots["data"].items() if name.endswith("validation/loss.tsv"))
    points = plot["content"]["data"]["values"]
    assert "errors" not in plots and {point["rev"] for point in points} == {NAME, OTHER}
    assert report(author, "train")["validation_loss"] in [float(point["loss"]) for point in points]


def test_an_experiments_model_comes_from_the_cache(author, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    expected = files(author.parent / "first-model")
    assert expected != files(author / "data" / "model")
    folder = author / call(author, "chessmill", "model", f"exp:{NAME}").stdout.strip()
    assert files(folder) == expected
    (folder / "model.safetensors").unlink()
    call(author, "chessmill", "model", f"exp:{NAME}", "--out", tmp_path / "copy")
    assert files(tmp_path / "copy") == expected
    assert "already exists" in call(author, "chessmill", "model", f"exp:{OTHER}", "--out", tmp_path, status=1).stderr


def test_a_clone_gets_the_experiments_as_the_message_says(reviewer):
    advice = re.search("`(dvc exp pull.*?)`", call(reviewer, "chessmill", "compare", status=1).stderr)[1]
    call(reviewer, *advice.split())
    assert "slower" in call(reviewer, "chessmill", "compare", "--markdown").stdout
    assert "neither the DVC cache nor" in call(reviewer, "chessmill", "model", f"exp:{OTHER}", status=1).stderr


@pytest.mark.long
def test_an_untouched_experiment_verifies_in_a_fresh_clone(author, reviewer, tmp_path):
    before = snapshot(reviewer)
    resources = {"OMP_NUM_THREADS": 2, "CHESSMILL_PROCESSES": 2, "CHESSMILL_WORK": author / ".work"}
    done = call(reviewer, "chessmill", "verify", NAME, "--json", "--keep", tmp_path / "kept", **resources)
    result = json.loads(done.stdout)
    assert (result["verdict"], result["differences"], set(result["stages"].values())) == ("identical", [], {"same"})
    labels = report(tmp_path / "kept", "annotate")
    assert labels["analysed"] > 200 and labels["reused"] == 0
    assert snapshot(reviewer) == before


def test_a_changed_game_names_the_input(reviewer, tmp_path):
    games = reviewer / "games.pgn"
    games.write_text(games.read_text().replace("white3", "someone", 1))
    (tmp_path / "temporary").mkdir()
    done = call(reviewer, "chessmill", "verify", NAME, status=1, TMPDIR=tmp_path / "temporary")
    assert f"{NAME} is not verified. The first difference is the input games.pgn (stage download)" in done.stdout
    assert not list((tmp_path / "temporary").glob("chessmill*"))


def test_a_missing_input_is_named(author, tmp_path):
    done = call(author, "chessmill", "verify", OTHER, "--inputs", tmp_path, status=1)
    assert "no file matches 'games.pgn'" in done.stderr and "--inputs DIR" in done.stderr

"""Scratch disks, dry runs, cleaning and repair, on copies of one real project."""

import json
import re
import shutil
import subprocess

import pytest

from chessmill.errors import DamagedError
from chessmill.experiments.disk.clean import FREED_BY_DEFAULT, clean
from chessmill.experiments.disk.scratch import use_scratch
from chessmill.models.model import Model
from chessmill.project.compose import compose
from chessmill.project.folder import OUTPUTS, STAGES, Project
from chessmill.stages.planning.estimate import estimate
from chessmill.stages.planning.plan import plan
from chessmill.tracking.cache import Cache, md5
from chessmill.tracking.repair import discard_damaged
from tests.disks import flip, other_disk, own_environment, tree
from tests.projects import BUILT, call, new_project, write_games

__all__ = ["other_disk", "own_environment"]

SHARD = "data/dataset/train/part-000000.parquet"
TOKENS, WEIGHTS = "data/tokens/train/part-000000.npy", "data/model/model.safetensors"

pytestmark = pytest.mark.slow


@pytest.fixture
def project(built, tmp_path):
    subprocess.run(["cp", "-a", built, tmp_path / "copy"], check=True)  # which keeps hard links
    return Project(tmp_path / "copy")


def predict(project, *overrides, until="evaluate"):
    stages = list(OUTPUTS)[: list(OUTPUTS).index(until) + 1]
    steps = plan(project, compose(project, [*BUILT, *overrides]), stages)
    return {step.stage: step for step in steps if step.action != "skip"}


def actions(done):
    """What DVC says that it did."""
    said = done.stdout + done.stderr
    ran = {stage: "run" for stage in re.findall(r"Running stage '(\w+)'", said) if stage != "prepare"}
    return ran | dict.fromkeys(re.findall(r"Stage '(\w+)' is cached", said), "restore")


def test_a_first_dry_run_names_every_stage_and_about_the_disk_that_it_takes(built, tmp_path):
    before = tree(new_project(tmp_path))
    predicted = json.loads(call(tmp_path, "chessmill", "run", "--dry-run", "--json", *BUILT).stdout)
    assert tree(tmp_path) == before
    assert {stage["stage"]: stage["action"] for stage in predicted["stages"]} == dict.fromkeys(STAGES, "run")
    taken = sum(file.stat().st_size for top in (".dvc/cache", ".work") for file in (built / top).rglob("*.*"))
    taken += sum(file.stat().st_size for file in (built / ".dvc/cache/files").glob("md5/*/*") if not file.suffix)
    assert 0.5 < predicted["estimate"]["bytes"] / taken < 2


def test_a_dry_run_gives_the_reason_and_changes_nothing(project):
    before = tree(project.root)
    assert predict(project) == {}
    changed = predict(project, "train.lr=1e-5")
    assert {stage: step.reasons for stage, step in changed.items()} == {
        "train": ["train.lr: 0.005 -> 1e-05"],
        "evaluate": ["data/model is rebuilt first"],
    }
    assert list(predict(project, "evaluate.puzzles=http://127.0.0.1:1/never-asked.csv")) == ["evaluate"]
    assert tree(project.root) == before
    write_games(project.root / "games.pgn", 5)
    assert predict(project)["download"].reasons == ["input changed: games.pgn"]


def test_a_table_of_names_reaches_only_the_study_of_openings(project):
    (project.root / "names.csv").write_text("name,pgn\nKing's Pawn,1. e4\n")
    steps = plan(project, compose(project, [*BUILT, "openings.names=names.csv"]), project.stages())
    assert {step.stage: step.reasons for step in steps if step.action != "skip"} == {
        "openings": [
            "openings.names: None -> names.csv, openings.enabled: False -> True",
            "input changed: openings.names",
            "the request changed",
        ]
    }


def test_the_estimate_follows_the_settings(project):
    def seconds(stage, *overrides):
        params = compose(project, [*BUILT, *overrides])
        return estimate(project, params, plan(project, params, list(OUTPUTS))).costs[stage].seconds

    assert seconds("annotate", "annotate.depth=12") > 50 * seconds("annotate", "annotate.depth=3")
    assert seconds("train", "train.steps=2000000") == pytest.approx(2 * seconds("train", "train.steps=1000000"), 0.01)


def test_dvc_runs_and_restores_what_was_predicted_and_clean_keeps_what_is_current(project):
    for overrides, expected in (
        (["sample.seed=1"], dict.fromkeys(("sample", "annotate"), "run")),
        ([], dict.fromkeys(("sample", "annotate"), "restore")),
    ):
        predicted = {stage: step.action for stage, step in predict(project, *overrides, until="annotate").items()}
        done = call(project.root, "chessmill", "run", "--until", "annotate", *BUILT, *overrides)
        assert predicted == actions(done) == expected
    shown = json.loads(call(project.root, "chessmill", "clean", "--json").stdout)
    assert shown["kinds"]["old_data"]["bytes"] > 0
    assert shown["kinds"]["labels"]["bytes"] > 0 and not shown["kinds"]["labels"]["freed"]
    assert predict(project) == {}
    assert predict(project, "sample.seed=1")["sample"].action == "run"


def test_an_experiments_model_outlives_its_data_until_models_are_cleaned(project):
    weights, shard = (Cache.of(project).path(md5(project.root / name)) for name in (WEIGHTS, SHARD))
    (project.root / "dvc.lock").unlink()
    shutil.rmtree(project.root / "data")
    clean(project, FREED_BY_DEFAULT)
    assert weights.exists() and not shard.exists()
    clean(project, ["models"])
    assert not weights.exists()


def test_plain_dvc_keeps_everything_on_a_scratch_disk(project, other_disk):
    use_scratch(project, other_disk)
    assert not (project.root / ".dvc/cache").exists()
    assert predict(project) == {}
    params = project.root / "params.yaml"
    params.write_text(params.read_text().replace("  min_plies: 1\n", "  min_plies: 2\n"))
    call(project.root, "dvc", "repro", "filter")
    for stage in (stage for stage, folder in OUTPUTS.items() if folder):
        files = [file for file in project.output(stage).rglob("*") if not file.is_dir()]
        assert files and all(file.is_file() for file in files)
        assert all(file.resolve().is_relative_to(other_disk / "chessmill-cache") for file in files)
    assert "??" not in call(project.root, "git", "status", "--short", ".work", ".dvc").stdout

    shutil.rmtree(other_disk / "chessmill-work")
    assert "mount its disk" in call(project.root, "chessmill", "run", status=1).stderr


@pytest.mark.long
def test_a_run_rebuilds_files_that_were_damaged_in_place(project):
    good = {name: md5(project.root / name) for name in (SHARD, TOKENS, WEIGHTS)}
    for name in good:
        flip(project.root / name)
    predicted = predict(project, until="train")
    done = call(project.root, "chessmill", "run", "--until", "train", *BUILT)
    assert actions(done) == {stage: step.action for stage, step in predicted.items()}
    assert done.stderr.count("is damaged, and will be built again") == 3
    assert {name: md5(project.root / name) for name in good} == good


def test_the_advice_on_damage_that_left_no_trace_works(project):
    good = md5(project.root / SHARD)
    for name in (SHARD, WEIGHTS):
        flip(project.root / name, keep_time=True)
    assert discard_damaged(project, thorough=False) == []
    with pytest.raises(DamagedError, match="`chessmill repair` and then `dvc repro`"):
        Model.from_pretrained(project.root / "data/model")
    assert call(project.root, "chessmill", "repair").stdout.count("was damaged") == 2
    assert actions(call(project.root, "dvc", "repro", "shard")) == {"shard": "run"}
    assert md5(project.root / SHARD) == good

"""The verdict on rebuilds that one machine cannot make: other versions, other CPUs, GPUs."""

from copy import deepcopy

import pytest

from chessmill.experiments.verification.clone import Clone
from chessmill.experiments.verification.rebuild import describe, verify
from chessmill.project.folder import OUTPUTS, STAGES, Project
from chessmill.tracking.runs import find_run
from tests.experiments.recorded import make_run, new_repository, record_run, write_run

GPU = {"train": {"device": "NVIDIA H100"}}


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Verify `recorded` on a machine whose stages give `rebuilt`."""

    def check(recorded, rebuilt, failing=None, **options):
        def build(clone, stage):
            if stage == "prepare":
                assert not list(clone.project.root.glob("data/*/*")) and not (clone.project.root / "dvc.lock").exists()
                write_run(clone.project, rebuilt)
            return stage != failing

        project = new_repository(tmp_path, "subfolder")
        record_run(project, recorded)
        monkeypatch.setattr(Clone, "build", build)
        result = verify(project, find_run(project, recorded.name), **options)
        return result, list(describe("it", result))[-1]

    return check


def changed(run, *stages, version=None):
    run = deepcopy(run)
    run.hashes.update(dict.fromkeys(stages, "other.dir"))
    if version:
        run.fingerprints[version]["libraries"]["numpy"] = "3.0"
    return run


def test_another_version_that_changes_nothing_is_named_but_passes(check):
    result, line = check(make_run("it"), changed(make_run("it"), version="train"))
    assert result.verdict == "identical" and result.first_difference.name == "numpy" and "despite" in line


def test_the_first_stage_that_differs_is_named_and_not_a_later_stages_version(check):
    result, line = check(make_run("it"), changed(make_run("it"), "annotate", "shard", version="train"))
    assert list(result.stages.values()) == ["same"] * 4 + ["differs"] + ["not rebuilt"] * 4
    assert line.endswith("the output data/annotated (stage annotate): recorded annotate.dir, here other.dir.")


def test_the_version_behind_a_differing_stage_comes_first(check):
    result, line = check(make_run("it"), changed(make_run("it"), "tokenize", version="tokenize"), keep_going=True)
    assert result.verdict == "different" and result.stages["evaluate"] == "same"
    assert "first difference is the version of numpy (stage tokenize): recorded 2.4, here 3.0" in line


def test_a_changed_input_never_passes(check):
    rebuilt = make_run("it")
    rebuilt.fingerprints["download"]["inputs"]["more.pgn"] = "99"
    result, line = check(make_run("it"), rebuilt, keep_going=True)
    assert result.verdict == "different" and "the input more.pgn" in line


@pytest.mark.parametrize(
    ("recorded", "rebuilt", "accuracy", "verdict", "note"),
    [
        (GPU, GPU, 0.31, "close", "trained on a GPU"),
        (GPU, GPU, 0.25, "different", "not shown to be within"),
        ({}, {"train": {"device": "CPU (AVX512)"}}, 0.31, "close", "only with the same CPU"),
        ({}, {}, 0.31, "different", "A CPU of another model"),
    ],
)
def test_other_weights_pass_only_on_other_hardware_and_with_like_scores(
    check, recorded, rebuilt, accuracy, verdict, note
):
    result, _ = check(make_run("it", reports=recorded), changed(make_run("it", accuracy, reports=rebuilt), "train"))
    assert result.verdict == verdict and note in " ".join(result.notes)


def test_no_scores_are_no_evidence(check):
    unscored = make_run("it", reports=GPU, evaluate={"test": {"rows": 0}})
    assert check(unscored, changed(unscored, "train"))[0].verdict == "different"


def test_a_score_that_the_same_model_does_not_give_is_named(check):
    result, line = check(make_run("it", 0.35, evaluate={"seconds": 1}), make_run("it", 0.3, evaluate={"seconds": 2}))
    assert [one.name for one in result.differences] == ["test.loss", "test.best_move_accuracy"]
    assert result.verdict == "different" and "the score test.loss" in line


def test_a_score_that_a_later_release_added_is_no_difference(check):
    assert check(make_run("it"), make_run("it", evaluate={"new_score": 0.5}))[0].verdict == "identical"


def test_a_stage_that_was_added_after_the_run_is_not_rebuilt(check, monkeypatch):
    recorded = make_run("it")
    for table in (OUTPUTS, STAGES):
        monkeypatch.setitem(table, "distil", "distilled")
    result, _ = check(recorded, recorded, failing="distil")
    assert result.verdict == "identical" and list(result.stages) == list(recorded.reports)


def test_training_that_resumed_under_other_code_is_noted(check):
    recorded = make_run("it", reports={"train": {"resumed_under_other_code": [{"step": 3, "changes": []}]}})
    result, _ = check(recorded, changed(make_run("it"), "train"))
    assert result.verdict == "different" and "resumed from a checkpoint" in result.notes[0]


@pytest.mark.parametrize(("recorded", "compiles"), [({}, "0"), ({"compiled": False}, "0"), ({"compiled": True}, "1")])
def test_training_is_made_to_use_the_cpus_as_the_recorded_run_did(monkeypatch, tmp_path, recorded, compiles):
    monkeypatch.setattr("chessmill.tracking.fresh_clone.rebuild_stage", lambda *arguments: arguments[-1])
    run = make_run("it", reports={"train": {"processes": 2, "threads": 3, **recorded}})
    variables = Clone(Project(tmp_path), run, tmp_path).build("train")
    names = ("CHESSMILL_PROCESSES", "OMP_NUM_THREADS", "CHESSMILL_COMPILE", "CHESSMILL_CLUSTER")
    assert [variables[name] for name in names] == ["2", "3", compiles, ""]


@pytest.mark.parametrize(("differing", "training"), [(["shard"], "same"), (["shard", "tokenize"], "not rebuilt")])
def test_an_earlier_releases_run_is_trained_again_if_its_tokens_match(check, differing, training):
    recorded = make_run("it", code="earlier")
    recorded.fingerprints["download"]["libraries"] = {"numpy": "2.4+cpu", "chess": "2.0"}
    result, _ = check(recorded, changed(make_run("it"), *differing))
    assert (result.verdict, result.stages["train"]) == ("different", training)
    assert {one.kind for one in result.differences} == {"code", "output"} and "other code" in result.notes[0]


def test_a_stage_that_fails_is_named(check):
    result, line = check(make_run("it"), make_run("it"), failing="annotate")
    assert result.verdict == "different" and line == "it is not verified: annotate failed, for the reason above."


def test_git_variables_of_a_hook_do_not_reach_the_users_repository(check, tmp_path, monkeypatch):
    create = Clone.create

    def in_a_hook(*arguments):
        with monkeypatch.context() as hook:
            hook.setenv("GIT_DIR", str(tmp_path / ".git"))
            return create(*arguments)

    monkeypatch.setattr(Clone, "create", in_a_hook)
    assert check(make_run("it"), make_run("it"))[0].verdict == "identical"
    assert (tmp_path / ".git" / "HEAD").read_text().startswith("ref: ")

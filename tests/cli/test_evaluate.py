import gc
import shutil
import weakref

import pytest

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.leela import LeelaEncoding
from chessmill.errors import ChessmillError
from chessmill.evaluation.held_out import score_split
from chessmill.evaluation.stored import read_evaluations
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.network import Leela
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.play import kinds
from chessmill.storage.manifest import read_manifest, write_manifest
from chessmill.tracking import saved_model
from tests.cli.test_strength import folder, run  # noqa: F401
from tests.data import annotated, random_rows, sampled, sharded, stored_games
from tests.experiments.recorded import make_run, new_repository, record_run


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Two datasets of the same games. The first trains on games that the second tests on."""
    root = tmp_path_factory.mktemp("datasets")
    games = stored_games(root, random_rows(40))
    own = sharded(root, sampled(root, games, test_share=0.15)[0])
    other = sampled(root, games, max_rows=10, test_share=0.7, extra_columns=["start_fen", "moves"])[0]
    return own, sharded(root, annotated(root, other)[0])


def save_model(path, dataset):
    Model(Squareformer(SquareformerConfig("tiny"), BoardEncoding())).save_pretrained(path)
    provenance = {"train_split": dataset.digest("train"), "base": None}
    write_manifest(path, "model", read_manifest(path, "model").all_parts, {"provenance": provenance})


@pytest.mark.slow
def test_runs_and_outside_players_are_scored_on_one_set_and_stored(tmp_path, datasets):
    own, other = datasets
    project = new_repository(tmp_path)
    record_run(project, make_run("wide"))
    stored_model = tmp_path / "saved"
    save_model(stored_model, own)
    shutil.copytree(own.folder, tmp_path / "dataset")
    command = ("--dataset", str(other.folder), "--puzzles", "puzzles.csv")
    with pytest.MonkeyPatch.context() as patch:  # the made-up run has no DVC cache
        resolve = saved_model.resolve_model
        patch.setattr(saved_model, "resolve_model", lambda name: stored_model if name == "exp:wide" else resolve(name))
        found = run("evaluate", "wi*", "stockfish,depth=2,name=fish", "saved,seed=0", *command, "--json")
    wide, fish, chosen = stored = read_evaluations(tmp_path)
    assert [vars(one) for one in stored] == found["evaluations"]
    assert [(one.name, one.model_hash) for one in stored[:2]] == [("wide", "train.dir"), ("fish", None)]
    assert {one.test_set for one in stored} == {found["test_set"]}
    assert wide.report["test"] == score_split(Model.from_pretrained(stored_model), other, "test").overall
    assert chosen.report["test"]["best_move_accuracy"] == wide.report["test"]["best_move_accuracy"]
    assert chosen.report["test"]["value_error"] == pytest.approx(wide.report["test"]["value_error"], abs=1e-5)
    assert fish.report["test"]["best_move_accuracy"] > 0.6 and fish.report["puzzle_accuracy"] == 0.5
    assert wide.report["test_positions_in_train"] > 20 and "are in its training data" in wide.warnings[0]
    assert not fish.warnings

    assert "test positions are in" not in run("evaluate", "saved", "--dataset", "dataset")
    shutil.rmtree(tmp_path / "dataset")
    assert "was not checked" in run("evaluate", "saved", *command)
    run("evaluate", "stockfish,depth=2,name=fish", *command)
    assert len(read_evaluations(tmp_path)) == 5


def test_a_missing_file_is_reported_before_anyone_is_scored(tmp_path):
    new_repository(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent\.pb\.gz"):
        run("evaluate", "random", "absent.pb.gz", "--puzzles", "puzzles.csv")
    assert not read_evaluations(tmp_path)


def test_each_model_is_freed_before_the_next_and_warned_of_missing_history(tmp_path, datasets, monkeypatch):
    loaded = []

    def load_model(_):
        gc.collect()
        assert not any(reference() for reference in loaded)
        model = Model(Leela(LeelaConfig("tiny"), LeelaEncoding()))
        loaded.append(weakref.ref(model))
        return model

    monkeypatch.setattr(kinds, "load_model", load_model)
    (tmp_path / "net.pb.gz").touch()
    found = run("evaluate", "net.pb.gz", "net.pb.gz,seed=1", "--dataset", str(datasets[0].folder), "--json")
    assert len(loaded) == 2
    assert all("earlier moves" in one["warnings"][0] for one in found["evaluations"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate random", "give --dataset DIR"),
        ("evaluate nobody --puzzles puzzles.csv", "is not random.*only in a project"),
        ("evaluate random --dataset .", "not a chessmill dataset"),
        ("evaluate random --puzzles absent.csv", "cannot read absent.csv"),
        ("evaluate random --ladder-games 3", "even number"),
    ],
)
def test_a_mistake_names_its_cause(arguments, message):
    with pytest.raises(ChessmillError, match=message):
        run(*arguments.split(" "))

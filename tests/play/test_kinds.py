import pickle
import subprocess
import sys

import chess
import pytest

from chessmill.errors import ConfigError
from chessmill.evaluation.config import EvaluateConfig
from chessmill.play.spec import describe_player, open_player
from chessmill.project.folder import Project
from chessmill.stages.opponents import describe_opponents, opponent_dependencies

OWN = "tests.play.own_players"


def test_a_class_is_a_player_whose_constructor_declares_its_options(tmp_path):
    player = open_player(f"{OWN}.Greedy,seed=1,captures=False,notes={tmp_path}")
    assert (player.captures, player.notes) == (False, tmp_path)
    assert player.name.startswith("Greedy, seed=1")
    board = chess.Board("4k3/8/8/3p4/4P3/8/8/4K3 w - - 0 1")
    assert open_player(f"{OWN}.Greedy").play(board).move.uci() == "e4d5"


def test_a_class_is_a_search_with_its_own_options_and_the_usual_limits(model, model_dir):
    choice = open_player(f"{model_dir},search={OWN}.NthMove,rank=3,nodes=7").play(chess.Board())
    assert choice.move.uci() == list(model.predict([chess.STARTING_FEN])[0].moves)[2]
    assert choice.counters == {"nodes": 7}


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (f"{OWN}.Unfinished", "must define choose"),
        (f"{OWN}.Absent", "cannot load"),
        ("pathlib.Path", "not a subclass of .*Player"),
        (f"{OWN}.Greedy,sed=1", "no option 'sed'; it takes name, seed, captures, notes"),
        (f"{OWN}.Greedy,seed=x", "write a whole number"),
        (f"{OWN}.Greedy,captures=maybe", "choose from true, false"),
        (f".,search={OWN}.UnfinishedSearch", "must define choose"),
        (f".,search={OWN}.NthMove,width=2", "no option 'width'.*rank"),
        ("stockfish,hash=1,Hash=2", "twice"),
    ],
)
def test_a_mistake_is_found_before_the_player_starts(description, message):
    with pytest.raises(ConfigError, match=message):
        describe_player(description).check()


def test_each_batch_of_games_gets_its_own_random_choices_also_in_a_worker():
    def moves(kind, batch):
        return [choice.move for choice in kind.open(batch).choose([chess.Board()] * 20)]

    kind = describe_player("random,seed=3")
    assert moves(kind, 1) == moves(pickle.loads(pickle.dumps(kind)), 1) != moves(kind, 0)


def test_an_opponents_code_and_files_are_in_the_fingerprint(tmp_path, model_dir):
    (tmp_path / "notes.txt").write_text("one")
    project = Project(tmp_path)
    config = EvaluateConfig(opponents=[f"{OWN}.Greedy,notes=notes.txt", f"{model_dir},search={OWN}.NthMove"])
    modules, before = opponent_dependencies(project, config)
    assert {OWN, "chessmill.models.squareformer"} <= set(modules)
    assert "evaluate.opponents[1] model.safetensors" in before
    assert describe_opponents(project, config)[0].open().notes == tmp_path / "notes.txt"
    (tmp_path / "notes.txt").write_text("other")
    after = opponent_dependencies(project, config)[1]
    assert [label for label in before if before[label] != after[label]] == ["evaluate.opponents[0] notes"]
    with pytest.raises(ConfigError, match="which this run replaces"):
        describe_opponents(project, EvaluateConfig(opponents=["data/model"]))


def test_describing_a_model_imports_no_torch(model_dir):
    code = (
        "import sys, chessmill.stages.opponents as o; kind = o.describe_player(sys.argv[1] + ',search=tree,nodes=5');"
        "kind.check(); kind.modules(); kind.files(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, str(model_dir)], check=True)

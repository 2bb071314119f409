import sys

import chess
import chess.engine
import pytest

from chessmill.play.match import game_result
from tests.projects import SMOKE, call, environment, new_project, report

FAMILIES = {
    "squareformer": [],
    "chessformer": [],
    "cls_encoder": [],
    "geographical": [],
    "gpt2": [],
    "gpt2_finetune": ["encoding.pretrained=distilbert/distilgpt2"],
    "functional": [],
    "leela": [],
    "nnue": [],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return new_project(tmp_path_factory.mktemp("families") / "project")


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_runs_the_smoke_experiment_and_plays_a_legal_game_over_uci(project, family):
    call(project, "chessmill", "run", *SMOKE, f"model={family}", *FAMILIES[family])
    scores = report(project, "evaluate")
    assert sum(scores["vs_random"][name] for name in ("wins", "draws", "losses")) == 4
    assert ("vs_random_written" in scores) == family.startswith("gpt2")
    board, command = chess.Board(), [sys.executable, "-m", "chessmill", "uci", "data/model"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300, cwd=project, env=environment()) as engine:
        while not game_result(board):
            move = engine.play(board, chess.engine.Limit(nodes=4)).move
            assert move in board.legal_moves
            board.push(move)

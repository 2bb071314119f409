"""Other sources and labels, from their files to a trained model."""

import json

import chess.engine
import chess.pgn
import numpy as np
import pytest

from chessmill.board.scores import score_column
from chessmill.engine.find import find_stockfish
from chessmill.storage.manifest import read_manifest
from tests.data import table_of
from tests.projects import call, new_project, report
from tests.sources.test_scid import make_base
from tests.support import random_game

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """A project with Stockfish's scores from White's side in a PGN and a JSONL file; and those from the mover's."""
    project, movers = new_project(tmp_path_factory.mktemp("sources")), {}
    with (
        chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine,
        (project / "evals.pgn").open("w") as pgn,
        (project / "evals.jsonl").open("w") as jsonl,
    ):
        for seed in range(20):
            game = chess.pgn.Game.from_board(random_game(seed, 30))
            game.headers["Result"] = game.headers["Result"].replace("*", "1-0")
            for node in game.mainline():
                if (board := node.board()).is_game_over():
                    continue
                found = engine.analyse(board, chess.engine.Limit(depth=2))
                node.set_eval(found["score"])
                white, movers[board.epd()] = found["score"].white(), found["score"].relative.score(mate_score=32_000)
                score = {"mate": white.mate()} if white.is_mate() else {"cp": white.score()}
                line = {**score, "line": board.uci(found["pv"][0], chess960=True)}
                print(json.dumps({"fen": board.epd(), "evals": [{"knodes": 1, "depth": 2, "pvs": [line]}]}), file=jsonl)
            print(game, end="\n\n", file=pgn)
    return project, movers


@pytest.mark.parametrize(
    "overrides",
    [
        "source=files source.paths=[evals.pgn] annotate=pgn_evals",
        "source=positions source.paths=[evals.jsonl] annotate=none",
    ],
)
def test_imported_scores_train_a_model_and_are_the_movers(scored, overrides):
    project, movers = scored
    call(
        project,
        "chessmill",
        "run",
        "experiment=smoke",
        *overrides.split(),
        "source.max_games=null",
        "openings.enabled=true",
    )
    assert report(project, "train")["train_value_loss"] > 0 == report(project, "annotate")["analysed"]
    assert ("there are no games to study" in report(project, "openings")["notes"]) == ("positions" in overrides)
    rows = table_of(read_manifest(project / "data" / "dataset", "dataset"), "train")
    fens = rows["fen"].to_pylist()
    assert {fen.split()[1] for fen in fens} == {"w", "b"}
    expected = [movers[fen.rsplit(" ", 2)[0]] for fen in fens]
    assert np.mean(score_column(rows["cp"], rows["mate"]) == expected) > 0.95  # a few openings were scored twice


def test_a_scid_base_trains_a_model(scored):
    project, _ = scored
    make_base(project, (project / "games.pgn").read_bytes())
    call(project, "chessmill", "run", "experiment=smoke", "source=files", "source.paths=[club.sg4]")
    assert report(project, "ingest")["rows_out"] == 40 and report(project, "train")["samples"] == 640

import io

import chess.engine
import chess.pgn
import pytest

from chessmill.engine.find import find_stockfish
from chessmill.fingerprints.code import code_fingerprint
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.labels.from_games import PgnEvalsTeacher
from chessmill.sources.fetched import Fetched
from chessmill.sources.selfplay import SelfplaySource, generate
from chessmill.storage.manifest import read_manifest
from tests.data import SERIAL, annotated, fresh, rows_of, sampled


def played(tmp_path, **settings):
    work = fresh(tmp_path)
    generate(SelfplaySource(max_nodes=400, **settings), work / "games.pgn", SERIAL, work)
    return (work / "games.pgn").read_text()


def test_games_are_legal_varied_mostly_decisive_and_seeded(tmp_path):
    text = played(tmp_path, games=12)
    stream = io.StringIO(text)
    games = list(iter(lambda: chess.pgn.read_game(stream), None))
    assert len({tuple(game.mainline_moves())[:4] for game in games}) == 12
    assert not any(game.errors for game in games)
    decisive = [game for game in games if game.headers["Result"] in ("1-0", "0-1")]
    assert len(decisive) >= 8
    assert all(game.end().board().result() == game.headers["Result"] for game in decisive)
    assert text.startswith(played(tmp_path, games=12, max_games=3))
    assert played(tmp_path, games=1, seed=1).split("\n\n")[1] != text.split("\n\n")[1]


def test_kept_scores_label_the_same_games_with_what_the_engine_found(tmp_path):
    settings = {"games": 2, "min_nodes": 400, "opening_plies": 4}
    (tmp_path / "scored.pgn").write_text(played(tmp_path, keep_scores=True, **settings))
    ingest(Fetched.of(tmp_path / "scored.pgn").files, tmp_path / "games", IngestConfig(), SERIAL, tmp_path)
    games = read_manifest(tmp_path / "games", "games")
    positions, _ = sampled(tmp_path, games, validation_share=0, test_share=0)
    rows = rows_of(annotated(tmp_path, positions, PgnEvalsTeacher(played_is_best=True))[0], "train")

    stream = io.StringIO(played(tmp_path, **settings))
    plain = [move.uci() for game in iter(lambda: chess.pgn.read_game(stream), None) for move in game.mainline_moves()]
    assert [row["played_move"] for row in rows] == plain
    assert not any(row["best_move"] for row in rows if row["ply"] < 2)  # a varied opening move is not the best one
    searched = [row for row in rows if row["ply"] >= 4]
    assert all(row["best_move"] == row["played_move"] for row in searched)
    assert rows[-1]["mate"] == 1 and rows[-2]["mate"] == -1

    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        clear = [row for row in searched if abs(row["cp"] or 0) > 300]
        found = [engine.analyse(chess.Board(row["fen"]), chess.engine.Limit(depth=3))["score"] for row in clear]
    agree = [(row["cp"] > 0) == (score.relative > chess.engine.Cp(0)) for row, score in zip(clear, found, strict=True)]
    assert len(agree) > 20 and sum(agree) / len(agree) == pytest.approx(1, abs=0.1)


def test_stockfishs_games_do_not_depend_on_the_code_of_networks():
    assert not [name for name in code_fingerprint([SelfplaySource.__module__])["code"] if ".models" in name]

import threading
from dataclasses import replace

import chess
import chess.engine
import pyarrow as pa
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.engine.find import find_stockfish
from chessmill.errors import EngineError, InputError
from chessmill.games.rows import ROWS
from chessmill.labels import store as store_module
from chessmill.labels.analyse import analyse, analyse_into
from chessmill.labels.config import AnnotateConfig, SearchSettings
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.labels.store import LabelStore
from chessmill.storage.manifest import write_manifest
from chessmill.storage.parquet import write_part
from tests.data import QUICK_LABELS, annotated, game_row, random_rows, rows_of, sampled, stored_games
from tests.engine.scripted import flaky_stockfish
from tests.support import random_game

POSITIONS = [random_game(seed, 30).epd() for seed in range(12)]
SETTINGS = SearchSettings("depth", 2, 3, 1)


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return stored_games(tmp_path_factory.mktemp("games"), random_rows(40))


def stored_rows(folder, rows):
    return write_manifest(
        folder, "positions", [write_part(pa.Table.from_pylist(rows, ROWS), folder, "train/0.parquet")]
    )


def test_labels_are_stockfishs_and_deeper_when_held_out(tmp_path, games):
    labelled, _ = annotated(tmp_path, sampled(tmp_path, games, max_rows=25)[0])
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        engine.configure({"Hash": 1})
        for split, depth in (("train", 1), ("test", 2)):
            for row in rows_of(labelled, split)[:25]:
                board = chess.Board(row["fen"].rsplit(" ", 2)[0] + " 0 1")
                infos = engine.analyse(board, chess.engine.Limit(depth=depth), multipv=256, game=object())
                best = infos[0]["score"].relative
                assert (row["cp"], row["mate"], row["depth"]) == (best.score(), best.mate(), depth)
                assert [UCI_OF_CODE[move] for move in row["scored_moves"]] == [i["pv"][0].uci() for i in infos]
                assert row["best_move"] == infos[0]["pv"][0].uci()


@pytest.mark.parametrize("settings", [SETTINGS, SearchSettings("nodes", 700, 1, 1), SearchSettings("nodes", 1, 5, 1)])
def test_a_label_does_not_depend_on_what_came_before(settings):
    forwards = list(analyse(POSITIONS, [find_stockfish()], settings))
    assert forwards == list(analyse(POSITIONS[::-1], [find_stockfish()], settings))[::-1]
    assert all(1 <= len(label.scores) <= settings.multipv for label in forwards)


def test_nothing_is_analysed_twice_and_a_warm_store_gives_the_same_bytes(tmp_path, games):
    small, large = (sampled(tmp_path, games, max_rows=rows)[0] for rows in (100, 200))
    cold, everything = annotated(tmp_path / "cold", large)
    first, second = annotated(tmp_path, small)[1], annotated(tmp_path, large)
    assert first["reused"] == 0
    assert (second[1]["analysed"], second[1]["reused"]) == (
        everything["analysed"] - first["analysed"],
        first["analysed"],
    )
    assert second[0].digest() == cold.digest()
    assert annotated(tmp_path, large, replace(QUICK_LABELS, multipv=2))[1]["analysed"] > 150


def test_two_runs_at_once_share_the_work(tmp_path, games):
    sample, results = sampled(tmp_path, games, max_rows=100)[0], []
    runs = [threading.Thread(target=lambda: results.append(annotated(tmp_path, sample))) for _ in range(2)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    (first, one), (second, other) = results
    assert one["analysed"] + other["analysed"] == one["analysed"] + one["reused"]
    assert first.digest() == second.digest()


def test_damage_and_compaction_change_no_label(tmp_path, games, monkeypatch):
    expected, _ = annotated(tmp_path, sampled(tmp_path, games, max_rows=60)[0])
    [segment] = (tmp_path / "labels").glob("depth1-*/*.parquet")
    segment.write_bytes(segment.read_bytes()[:-9])
    monkeypatch.setattr(store_module, "_SMALL_SEGMENTS_ALLOWED", 1)
    assert annotated(tmp_path, sampled(tmp_path, games, max_rows=30)[0])[1]["analysed"] > 20
    assert annotated(tmp_path, sampled(tmp_path, games, max_rows=60)[0])[0].digest() == expected.digest()
    assert [path.name[:7] for path in segment.parent.glob("*.parquet")] == ["merged-"]


def test_a_label_that_is_stored_twice_counts_once(tmp_path, games):
    sample = sampled(tmp_path, games, max_rows=30)[0]
    expected, _ = annotated(tmp_path, sample)
    [segment] = (tmp_path / "labels").glob("depth1-*/*.parquet")
    segment.with_name(f"0{segment.name}").write_bytes(segment.read_bytes())
    assert annotated(tmp_path, sample)[0].digest() == expected.digest()


def test_a_crashed_engine_is_restarted(tmp_path):
    labels = list(analyse(POSITIONS, flaky_stockfish(tmp_path, [3, 4, 9]), SETTINGS))
    assert labels == list(analyse(POSITIONS, [find_stockfish()], SETTINGS))


def test_an_engine_that_keeps_crashing_names_the_position_and_loses_nothing(tmp_path):
    store, engine = LabelStore.open(tmp_path, {}, SETTINGS), flaky_stockfish(tmp_path, [6, 7, 8])
    with pytest.raises(EngineError, match=f"crashed, 3 times on the position {POSITIONS[5]}"):
        analyse_into(store, POSITIONS, engine, SETTINGS)
    analyse_into(store, POSITIONS, engine, SETTINGS)
    assert (tmp_path / "searches").stat().st_size == len(POSITIONS) + 3


def test_imported_labels_are_kept_unless_asked(tmp_path):
    fens = [f"{position} 0 1" for position in POSITIONS[:2]]
    source = stored_rows(tmp_path, [{"fen": fens[0], "cp": 12345}, {"fen": fens[1]}])
    kept, filled = rows_of(annotated(tmp_path, source)[0], "train")
    assert (kept["cp"], kept["depth"], filled["depth"]) == (12345, None, 1)
    relabelled, _ = annotated(tmp_path, source, replace(QUICK_LABELS, relabel=True))
    assert [row["depth"] for row in rows_of(relabelled, "train")] == [1, 1]


def test_the_games_own_evaluations_and_no_labels_need_no_engine(tmp_path, games, monkeypatch):
    monkeypatch.setenv("CHESSMILL_STOCKFISH", "/no/such/engine")
    evaluated = stored_games(tmp_path, [game_row(random_game(0, 4), evals=[30, -31998, -31999, None])])
    sample, _ = sampled(tmp_path, evaluated, validation_share=0, test_share=0)
    rows = rows_of(annotated(tmp_path, sample, AnnotateConfig("pgn_evals"))[0], "train")
    assert [(row["cp"], row["mate"]) for row in rows] == [(None, None), (-30, None), (None, -2), (None, 1)]
    assert annotated(tmp_path, sample, AnnotateConfig("none"))[0].digest("train") == sample.digest("train")
    with pytest.raises(InputError, match=r"found no \[%eval\]"):
        annotated(tmp_path, sampled(tmp_path, games)[0], AnnotateConfig("pgn_evals"))
    with pytest.raises(EngineError, match="CHESSMILL_STOCKFISH"):
        annotated(tmp_path, sample, StockfishTeacher())

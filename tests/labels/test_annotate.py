import threading
from dataclasses import replace

import chess
import chess.engine
import pyarrow as pa
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.engine.find import find_stockfish
from chessmill.engine.script import run_script
from chessmill.errors import EngineError, InputError
from chessmill.executors.local import LocalExecutor
from chessmill.games.rows import ROWS
from chessmill.labels import fast
from chessmill.labels import store as store_module
from chessmill.labels.analyse import analyse, analyse_into
from chessmill.labels.config import AnnotateConfig, SearchSettings
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.labels.store import LabelStore
from chessmill.storage.manifest import write_manifest
from chessmill.storage.parquet import write_part
from tests.data import QUICK_LABELS, annotated, game_row, random_rows, rows_of, sampled, stored_games
from tests.engine.scripted import flaky_stockfish, scripted_engine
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


FAST_LABELS = replace(QUICK_LABELS, depth=3, multipv=2, fast=True)


@pytest.mark.slow
def test_fast_labels_do_not_depend_on_workers_batches_or_the_store(tmp_path, games, monkeypatch):
    sample = sampled(tmp_path, games, max_rows=200, validation_share=0, test_share=0)[0]
    expected, report = annotated(tmp_path / "alone", sample, FAST_LABELS)
    exact, _ = annotated(tmp_path, sample, replace(FAST_LABELS, fast=False))
    assert exact.digest() != expected.digest()

    monkeypatch.setattr(fast, "_BATCH_SECONDS", 0.05)
    annotated(tmp_path, sampled(tmp_path, games, max_rows=20, validation_share=0, test_share=0)[0], FAST_LABELS)
    before = set(tmp_path.glob("labels/*/*.parquet"))
    with LocalExecutor(2) as executor:
        shared, again = annotated(tmp_path, sample, FAST_LABELS, executor)
    assert (shared.digest(), again["analysed"]) == (expected.digest(), report["analysed"])

    min(set(tmp_path.glob("labels/*/*.parquet")) - before).unlink()  # as if a kill had come before this batch
    resumed, rest = annotated(tmp_path, sample, FAST_LABELS)
    assert resumed.digest() == expected.digest()
    assert 0 < rest["analysed"] < rest["analysed"] + rest["reused"] == report["analysed"]


@pytest.mark.slow
def test_fast_labels_belong_to_their_rows_and_spare_imported_and_held_out_ones(tmp_path, games):
    fens = [f"{position} 0 1" for position in POSITIONS]
    source = stored_rows(tmp_path, [{"fen": fens[0], "cp": 12345}, *({"fen": fen} for fen in fens * 2)])
    kept, *filled = rows_of(annotated(tmp_path, source, replace(FAST_LABELS, multipv="all"))[0], "train")
    assert (kept["cp"], kept["depth"]) == (12345, None)
    for row in filled:
        assert {UCI_OF_CODE[move] for move in row["scored_moves"]} == {
            move.uci() for move in chess.Board(row["fen"]).legal_moves
        }
    sample = sampled(tmp_path, games, max_rows=5)[0]
    quick, exact = (annotated(tmp_path, sample, teacher)[0] for teacher in (FAST_LABELS, QUICK_LABELS))
    assert quick.digest("test") == exact.digest("test")


def test_a_block_starts_as_an_exact_search_does_and_a_failed_batch_is_tried_again(tmp_path):
    positions = POSITIONS * 3
    labels = fast.analyse_in_blocks(positions, [find_stockfish()], SETTINGS)
    size = fast.block_size(SETTINGS)
    assert labels[::size] == list(analyse(positions[::size], [find_stockfish()], SETTINGS))
    with pytest.raises(EngineError, match="crashed, 3 times"):
        fast.analyse_in_blocks(POSITIONS, scripted_engine(tmp_path, "sys.exit(1)"), SETTINGS)
    with pytest.raises(EngineError, match="answered 0 of 12 searches"):
        fast.analyse_in_blocks(POSITIONS, scripted_engine(tmp_path, "pass"), SETTINGS)
    with pytest.raises(EngineError, match="stopped answering"):
        run_script(scripted_engine(tmp_path, "time.sleep(60)"), ["go depth 1"], patience=0.2)

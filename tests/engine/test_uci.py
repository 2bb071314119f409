import threading

import chess
import chess.engine
import pytest

from chessmill.board.scores import MATE
from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine, Line
from chessmill.errors import EngineError
from tests.engine.scripted import scripted_engine
from tests.support import random_game


def test_all_move_scores_equal_those_that_python_chess_reads():
    with Engine([find_stockfish()]) as ours, chess.engine.SimpleEngine.popen_uci(find_stockfish()) as theirs:
        ours.configure(Hash=1, MultiPV=256)
        theirs.configure({"Hash": 1})
        for seed in range(8):
            board = chess.Board(random_game(seed, 31 + seed).fen())
            infos = theirs.analyse(board, chess.engine.Limit(depth=3), multipv=256, game=seed)
            expected = [Line(i["pv"][0].uci(), i["score"].relative.score(mate_score=MATE), 3) for i in infos]
            assert ours.search(f"fen {board.fen()}", "depth 3").lines == expected


def answering(tmp_path, *lines):
    return Engine(scripted_engine(tmp_path, f"print({chr(10).join(lines)!r}, flush=True)"))


def test_a_bound_gives_way_to_the_last_exact_line(tmp_path):
    lines = (
        "info depth 4 seldepth 4 multipv 1 score cp 20 nodes 90 pv e2e4 e7e5",
        "info depth 5 seldepth 6 multipv 1 score cp 55 lowerbound nodes 200 pv d2d4",
        "bestmove d2d4",
    )
    with answering(tmp_path, *lines) as engine:
        assert engine.search("startpos", "nodes 200") == ("d2d4", [Line("e2e4", 20, 4)])


def test_an_unfinished_depth_gives_way_to_the_last_whole_one(tmp_path):
    lines = [
        f"info depth {depth} multipv {rank} score {score} pv {move}"
        for depth, rank, score, move in [
            (1, 1, "mate 2", "e2e4"),
            (1, 2, "mate -3", "f2f3"),
            (2, 1, "cp 9", "e2e4"),
            (1, 2, "mate -3", "f2f3"),
        ]
    ]
    with answering(tmp_path, *lines, "bestmove e2e4") as engine:
        assert engine.search("startpos", "nodes 9").lines == [Line("e2e4", MATE - 2, 1), Line("f2f3", 3 - MATE, 1)]


@pytest.mark.parametrize(("on_go", "cause"), [("sys.exit(1)", "crashed"), ("time.sleep(600)", "stopped answering")])
def test_a_dead_or_hung_engine_is_an_error_and_is_ended(tmp_path, on_go, cause):
    engine = Engine(scripted_engine(tmp_path, on_go))
    engine._patience = 0.2
    with pytest.raises(EngineError, match=cause):
        engine.search("startpos", "depth 1")
    assert engine._process.poll() is not None


def test_a_stop_signal_ends_an_endless_search():
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    with Engine([find_stockfish()]) as engine:
        assert chess.Board().parse_uci(engine.search("startpos", "infinite", stop=stop).best_move)


def test_text_cannot_become_a_second_command():
    with Engine([find_stockfish()]) as engine, pytest.raises(EngineError, match="control character"):
        engine.configure(SyzygyPath="1\nquit")


def test_what_is_no_engine_is_named(monkeypatch):
    with pytest.raises(EngineError, match="does not answer as a UCI engine"):
        Engine(["cat"], patience=0.2)
    monkeypatch.setenv("CHESSMILL_STOCKFISH", "/no/such/engine")
    with pytest.raises(EngineError, match="CHESSMILL_STOCKFISH is '/no/such/engine'"):
        find_stockfish()


def test_a_choice_must_be_one_that_the_engine_lists():
    script = (
        "read _; echo 'option name Style type combo default Solid var Solid var Very Risky'; echo uciok; read _; read _"
    )
    with Engine(["sh", "-c", script]) as engine:
        engine.configure(Style="very risky")
        with pytest.raises(EngineError, match="takes Solid or Very Risky"):
            engine.configure(Style="Riksy")


def test_option_names_ignore_case():
    with Engine([find_stockfish()]) as engine:
        engine.configure(multipv=3, HASH=2)
        engine.configure_if_declared(NNCacheSize=0)
        assert len(engine.search("startpos", "depth 1").lines) == 3


def test_an_info_line_may_give_its_fields_in_any_order(tmp_path):
    lines = (
        "info multipv 1 score cp 20 depth 4 pv e2e4",
        "info multipv 2 depth 4 score mate 3 pv d2d4",
        "bestmove e2e4",
    )
    with answering(tmp_path, *lines) as engine:
        assert engine.search("startpos", "depth 4").lines == [Line("e2e4", 20, 4), Line("d2d4", MATE - 3, 4)]


def test_an_engine_is_asked_to_quit_before_it_is_killed(tmp_path):
    script = 'echo uciok; while read line; do [ "$line" = quit ] && touch cleaned-up && exit; done'
    Engine(["sh", "-c", script], cwd=tmp_path).close()
    assert (tmp_path / "cleaned-up").exists()


def test_the_best_line_need_not_be_numbered(tmp_path):
    lines = ("info depth 4 score cp 20 pv e2e4", "info depth 4 multipv 2 score cp 5 pv d2d4", "bestmove e2e4")
    with answering(tmp_path, *lines) as engine:
        assert engine.search("startpos", "depth 4").lines == [Line("e2e4", 20, 4), Line("d2d4", 5, 4)]

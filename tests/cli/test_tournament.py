"""`chessmill match` as engine authors use it, and `chessmill tournament`."""

import json
import shlex

import chess.pgn
import pytest

from chessmill.engine.find import find_stockfish
from chessmill.errors import ChessmillError
from chessmill.evaluation import matches
from chessmill.play import pairs
from tests.cli.test_strength import folder, run  # noqa: F401

GREEDY = "tests.play.own_players.Greedy"


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("CHESSMILL_WORKERS", "1")


def games_in(path):
    with path.open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert not any(game.errors for game in games)
    return games


def test_a_sequential_test_stops_as_soon_as_it_decides(tmp_path):
    won = run("match", "stockfish,depth=1,hash=2", "random", "--sprt", "0,200", "--pgn", "games.pgn", "--json")
    assert (won["sprt"]["accepted"], won["pentanomial"]) == ("H1", [0, 0, 0, 0, 8])  # each adds log(0.76 / 0.5)
    assert len(games_in(tmp_path / "games.pgn")) == 16
    drawn = ("match", "random", "random", "--sprt", "0,200", "--max-moves", "1")
    assert "H0 accepted: the lead is +0 Elo rather than +200" in run(*drawn)
    assert "undecided" in run(*drawn, "--max-games", "4")


@pytest.mark.slow
def test_the_games_do_not_depend_on_the_number_of_workers(tmp_path):
    command = ("match", f"{GREEDY},seed=1", "stockfish,nodes=1", "--games", "20", "--max-moves", "15", "--json")
    assert run(*command, "--pgn", "1.pgn") == run(*command, "--pgn", "2.pgn", "--workers", "2")
    assert (tmp_path / "1.pgn").read_text() == (tmp_path / "2.pgn").read_text()


def test_a_slow_player_loses_on_time_and_the_pgn_says_so(tmp_path):
    players = ("tests.play.own_players.Slow", "stockfish,depth=1")
    found = run("match", *players, "--games", "2", "--tc", "0.5", "--pgn", "games.pgn", "--json")
    assert found["time_losses"] == [2, 0]
    game = games_in(tmp_path / "games.pgn")[0]
    assert [game.headers[tag] for tag in ("Result", "Termination", "TimeControl")] == ["0-1", "time forfeit", "0.5"]
    assert game.end().clock() < 0.5


def interrupt_batch(monkeypatch, number):
    """Have Ctrl-C arrive in one batch, and return the list of all the batches that were started."""
    started, play = [], pairs._play_batch

    def interrupted(batch):
        started.append(batch)
        if len(started) == number:
            raise KeyboardInterrupt
        return play(batch)

    monkeypatch.setattr(pairs, "_play_batch", interrupted)
    return started


def test_an_interrupted_match_keeps_its_finished_games(tmp_path, monkeypatch):
    interrupt_batch(monkeypatch, 2)
    assert (
        run("match", "random", "random", "--max-moves", "2", "--pgn", "games.pgn", "--json", status=130)["draws"] == 8
    )
    assert len(games_in(tmp_path / "games.pgn")) == 8


def test_a_match_that_is_interrupted_while_it_writes_reports_the_games_in_its_file(tmp_path, monkeypatch):
    write_pgn = matches.write_pgn

    def interrupted(tables, file):
        if tables[0]["round"][0].as_py() == "2.1":
            file.write('[Event "half a game')
            raise KeyboardInterrupt
        write_pgn(tables, file)

    monkeypatch.setattr(matches, "write_pgn", interrupted)
    found = run("match", "random", "random", "--max-moves", "1", "--pgn", "games.pgn", "--json", status=130)
    assert found["draws"] == (tmp_path / "games.pgn").read_text().count("[Event") == 2


@pytest.mark.slow
def test_a_tournament_resumes_grows_and_replays_a_changed_player(tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("one")
    players = ("random", f"{GREEDY},notes=notes,name=greedy", "stockfish,depth=1")
    command = ("tournament", *players, "--games", "2", "--anchor", "greedy", "--json")
    whole = run(*command, "--out", "whole")
    best = whole["standings"][0]
    assert (best["score"], whole["anchor"]) == (1, "greedy") and best["low"] < best["elo"] < best["high"] < 4000
    assert json.loads((tmp_path / "whole/report.json").read_text()) == whole
    assert len(games_in(tmp_path / "whole/games.pgn")) == 6

    started = interrupt_batch(monkeypatch, 2)
    run(*command[:-1], status=130)
    assert run(*command) == whole and len(started) == 2 + 2
    assert (tmp_path / "tournament/games.pgn").read_text() == (tmp_path / "whole/games.pgn").read_text()
    (tmp_path / "notes").write_text("two")
    run(*command)
    assert len(started) == 4 + 2
    said = run("tournament", *players, "random", "--games", "2")
    assert len(started) == 6 + 3 and "random #4" in said and "won every game" in said


def test_a_tournament_replays_a_script_whose_engine_has_a_new_network(tmp_path, monkeypatch):
    script = tmp_path / "launcher"
    script.write_text(
        '#!/bin/sh\necho "option name ModelChecksum type string default $(cat checksum)"\n'
        f"exec {shlex.quote(find_stockfish())}\n"
    )
    script.chmod(0o755)
    started = interrupt_batch(monkeypatch, None)
    for checksum, batches in (("old", 1), ("old", 1), ("new", 2)):
        (tmp_path / "checksum").write_text(checksum)
        run("tournament", "./launcher,depth=1", "random", "--games", "2", "--max-moves", "1")
        assert len(started) == batches


def test_a_book_whose_lines_end_in_a_semicolon(tmp_path):
    fens = [
        "rnb1kbnr/pppq1ppp/4p3/3p4/2PP4/2N5/PP2PPPP/R1BQKBNR w KQkq - 0 4",
        "rnb1kbnr/pp2pppp/2p5/q2p4/2PP4/5N2/PP2PPPP/RNBQKB1R w KQkq - 1 4",
    ]
    (tmp_path / "book.epd").write_text("".join(f"{fen};\n" for fen in fens))
    run("match", "random", "random", "--games", "4", "--openings", "book.epd", "--max-moves", "1", "--pgn", "games.pgn")
    assert sorted(game.headers["FEN"] for game in games_in(tmp_path / "games.pgn")) == sorted(fens * 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("match random random --sprt 5", "write two Elo differences"),
        ("match random random --sprt 5,0", "first must be below the second"),
        ("match random random --sprt 0,nan", "first must be below the second"),
        ("match random random --sprt 0,5 --alpha 5", "alpha is 5.0"),
        ("match random random --sprt 0,5 --sprt-model bayes", "choose from logistic, normalized"),
        ("match random random --beta 0.1", "add --sprt"),
        ("match random random --tc fast", r"as in 10\+0.1"),
        ("match random random --tc 0+1", "starts with no time"),
        ("match random random --time-margin 1", "add --tc"),
        ("match random random --resign 600", "2 whole numbers"),
        ("match random random --resign 3,5000", "1 to 1000 centipawns"),
        ("match random random --draw 40,0,10", "1 move or more"),
        ("match stockfish,uci_elo=800 random", r"takes 13\d0 to"),
        ("tournament random", "two players or more"),
        ("tournament random random --anchor nobody", "one of the players"),
        ("tournament random random --out .", "not an empty folder"),
    ],
)
def test_a_mistake_names_its_cause(arguments, message):
    with pytest.raises(ChessmillError, match=message):
        run(*arguments.split(" "))

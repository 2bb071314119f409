import json

import chess.pgn
import pytest
from typer.testing import CliRunner

import chessmill
from chessmill.cli.main import app
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.engine.find import find_stockfish
from chessmill.errors import ChessmillError
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer, SquareformerConfig

PUZZLES = """PuzzleId,FEN,Moves,Rating,Themes
a,6k1/5ppp/8/8/8/8/8/RR4K1 b - - 0 1,g8h8 a1a8,600,mateIn1
b,rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1,e2e4 f7f6,2000,odd
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "puzzles.csv").write_text(PUZZLES)
    return tmp_path


def run(*arguments, status=0):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def test_the_version_is_printed():
    assert run("--version") == f"chessmill {chessmill.__version__}\n"


def test_puzzles_say_who_played_and_whether_it_searched(folder):
    found = run("puzzles", "stockfish,depth=3", "--csv", "puzzles.csv", "--json")
    assert (found["search"], found["accuracy"], found["rating"]["elo"]) == (True, 0.5, 1300)
    assert found["player"].endswith("depth=3")
    assert run("puzzles", find_stockfish(), "--csv", "puzzles.csv", "--skip", "1", "--json")["accuracy"] == 0
    Model(Squareformer(SquareformerConfig("tiny"), BoardEncoding())).save_pretrained(folder / "my, model")
    said = run("puzzles", "my, model,avoid_repetition=false", "--csv", "puzzles.csv")
    assert said.startswith("my, model (no search) solves") and "600-799" in said and "mateIn1" in said
    (folder / "suite.epd").write_text("7k/5ppp/8/8/8/8/8/R5K1 w - - bm Ra8#;")
    assert "100.0%" in run("puzzles", "stockfish", "--epd", "suite.epd")


def test_a_match_swaps_colours_repeats_and_writes_its_games(folder):
    name = 'fish "one" \\ [x]'
    command = ("match", f"stockfish,depth=2,name={name}", "random,seed=3", "--games", "6", "--json")
    found = run(*command, "--pgn", "games.pgn")
    assert (found["wins"], found["elo"], found["high"], found["second"]["search"]) == (6, None, None, False)
    with (folder / "games.pgn").open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert [game.headers["Result"] for game in games] == ["1-0", "0-1"] * 3
    assert (
        [game.headers["White"] for game in games[1::2]]
        == [game.headers["Black"] for game in games[::2]]
        == ["random"] * 3
    )
    assert all(game.end().board().is_checkmate() for game in games)
    openings = [tuple(game.mainline_moves())[:6] for game in games]
    assert openings[::2] == openings[1::2] and len(set(openings)) == 3
    run(*command, "--pgn", "again.pgn")
    assert (folder / "again.pgn").read_text() == (folder / "games.pgn").read_text()


def test_equal_players_tie_from_an_opening_with_black_to_move(folder):
    (folder / "book.epd").write_text("7k/5ppp/8/8/8/8/r4PPP/6K1 b - -")
    said = run("match", *["stockfish,depth=1"] * 2, "--games", "2", "--openings", "book.epd", "--pgn", "games.pgn")
    assert "1 wins, 0 draws, 1 losses: 50.0%, Elo +0" in said
    assert (folder / "games.pgn").read_text().count("1... Ra1# 0-1") == 2


def test_the_ladder_stops_where_the_player_is_outclassed():
    rungs = run("ladder", "random,seed=1", "--games", "4", "--json")["rungs"]
    assert [rung["opponent"].split()[-1] for rung in rungs] == ["random", "nodes=1"] and rungs[-1]["score"] == 0
    said = run("ladder", "random", "--games", "2", "--uci-elo", "--seconds", "0.005")
    assert "UCI_Elo scale of Stockfish" in said and "not a human" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("match nobody random", "'nobody' is not random, stockfish"),
        ("match ./puzzles.csv random", "a program that can be run or"),
        ("match . random", "model"),
        ("match stockfish,depth=0 random", "depth is '0'; write a whole number from 1 up"),
        ("match stockfish,seconds=nan random", "seconds is 'nan'"),
        ("match stockfish,depth=1,depth=2 random", "twice"),
        ("match stockfish,Hsah=1 random", "has no option 'Hsah'"),
        ("match stockfish,UCI_Elo=800 random", r"UCI_Elo is '800'; .* takes 13\d0 to"),
        ("match stockfish,Ponder=yes random", "takes true or false"),
        ("match stockfish,SyzygyPath=a\nquit random", "control character"),
        ("match stockfish,depth:3 random", "write options as ,KEY=VALUE"),
        ("match ~no-such-user/model random", "is not random"),
        ("ladder random --seconds 1", "goes with --uci-elo"),
        ("ladder random --uci-elo --seconds inf", "at most 3600"),
        ("match random,depth=2 random", "random has no option 'depth'"),
        ("match .,depth=2 random", "does not search"),
        ("match random random --games 3", "even number"),
        ("match random random --pgn puzzles.csv", "already exists"),
        ("puzzles random", "one of --csv FILE and --epd FILE"),
        ("puzzles random --csv puzzles.csv --skip 2", "skip fewer"),
        ("puzzles random --csv absent.csv", "cannot read absent.csv"),
    ],
)
def test_a_mistake_names_its_cause(arguments, message):
    with pytest.raises(ChessmillError, match=message):
        run(*arguments.split(" "))

import io
import signal
import subprocess
import sys

import chess
import chess.pgn
import httpx
import pytest

from chessmill.app.listen import listen
from chessmill.app.server import MAX_REQUEST_BYTES
from chessmill.app.verdict import Judge
from chessmill.cli.serve import serve
from chessmill.errors import ConfigError
from tests.app.clients import searching, unfinished_request
from tests.projects import environment
from tests.support import random_game

FOOLS = ["f2f3", "e7e5", "g2g4"]


@pytest.fixture
def ask(client):
    def ask(name, status=200, **question):
        response = client.post(name, json=question)
        assert response.status_code == status, response.text
        return response.json()

    return ask


def test_a_game_survives_download_and_load(ask, client):
    start = "4k3/P6p/8/8/8/8/8/R3K3 b Q - 3 20"
    moves = [move.uci() for move in random_game(5, 30, start).move_stack]
    tags = {"white": 'A "b" \\ ü]', "black": "<b>", "white_elo": 1500, "result": "0-1"}
    text = ask("pgn", start=start, moves=moves, tags=tags)["pgn"]
    assert client.post("load", content=text).json()["games"] == [{"start": start, "moves": moves, "tags": tags}]
    assert [move.uci() for move in chess.pgn.read_game(io.StringIO(text)).mainline_moves()] == moves
    assert ask("pgn", moves=[*FOOLS, "d8h4"], tags={"result": "1-0"})["pgn"].endswith("Qh4# 0-1\n\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1. e4 e5 2. Sf3 *", "'Sf3'"),  # python-chess reads the pawn move f3
        ("1. e4 e5 2. Ke3 *", "not legal"),
        ("1. e4 -- 2. d4 *", "null move"),
        ('[Variant "Atomic"]\n\n1. e4 *', "not standard chess"),
        ("8/8/8/8/8/8/8/8 w - - 0 1", "exactly one king"),
        ("rnbqkbnr/pppppppp/8 w", "bad FEN"),
        (f"{chess.STARTING_FEN}\n{chess.STARTING_FEN}", "one line"),
        ("4k3/8/8/8/8/8/8/4KX2 w - - 0 1", "'X' is not a piece"),
        ("hello", "neither a FEN nor a PGN"),
        ("", "neither a FEN nor a PGN"),
    ],
)
def test_bad_text_gets_its_reason(client, text, message):
    response = client.post("load", content=text)
    assert response.status_code == 400 and message in response.json()["error"]


@pytest.mark.parametrize("quotes", ['"{}"', "'{}'\n", "“{}”", "`{}`"])
def test_a_fen_may_be_in_quotes(client, quotes):
    fen = "4k3/8/8/8/8/8/8/R3K3 b Q - 3 20"
    assert client.post("load", content=quotes.format(fen)).json()["games"][0]["start"] == fen


def test_a_bad_game_among_good_ones_is_named(client):
    answer = client.post("load", content="1. e4 *\n\n1. e5 *\n\n1. d4 *\n").json()
    assert [game["moves"] for game in answer["games"]] == [["e2e4"], ["d2d4"]]
    assert len(answer["problems"]) == 1 and "line 3" in answer["problems"][0]


@pytest.mark.parametrize(
    ("name", "question", "message"),
    [
        ("move", {"text": "Sf3"}, "not a move"),
        ("move", {"text": "a8", "start": "4k3/P7/8/8/8/8/8/4K3 w - - 0 1"}, "which piece"),
        ("export", {"tree": {"steps": [[0, "e2e4"]]}}, "tree:"),
        ("move", {"text": "--"}, "not a move"),
        ("move", {"text": "e2e5"}, "not legal for White"),
        ("move", {"text": "Nd2", "start": "4k3/8/8/8/8/8/8/1N2KN2 w - - 0 1"}, "more than one"),
        ("position", {"moves": "e2e4"}, "moves:"),
        ("verdict", {"start": f"{chess.STARTING_FEN}\nquit"}, "bad FEN"),
        ("verdict", {"moves": ["e2e4\nquit"]}, "not a move"),
        ("pgn", {"tags": {"white_elo": 10**30}}, "rating tag"),
        ("reply", {"model": "absent"}, "no model 'absent'"),
        ("reply", {"seconds": 3600}, "seconds:"),
        ("reply", {"search": "psychic"}, "choose from"),
        ("reply", {"search": "chessmill.play.searches.TreeSearch"}, "choose from"),
        ("reply", {"moves": [*FOOLS, "d8h4"]}, "game is over"),
        ("reply", {"rating": 1500}, "not trained on ratings"),
    ],
)
def test_a_bad_question_gets_its_reason(ask, folders, name, question, message):
    model = {"model": folders["blind"]} if name == "reply" else {}
    assert message in ask(name, 400, **model | question)["error"]


@pytest.mark.slow
def test_every_search_that_is_offered_plays_a_legal_move(ask):
    offered, board = ask("about")["models"][:2], random_game(2, 11)
    assert "tree" in offered[0]["searches"] and "tree" not in offered[1]["searches"]
    for model in offered:
        for search in model["searches"]:
            moves = [move.uci() for move in board.move_stack]
            answer = ask("reply", model=model["name"], moves=moves, search=search, seconds=0.05)
            assert chess.Move.from_uci(answer["move"]) in board.legal_moves


def test_the_server_says_which_fields_each_search_has(ask):
    about = ask("about")
    assert about["models"][0]["searches"] == ["policy", "value", "depth", "tree", "none"]
    assert about["searches"]["depth"] == {"title": "fixed depth", "depth": True, "seconds": True}
    assert about["searches"]["policy"] == {"title": "policy", "depth": False, "seconds": False}


def test_a_temperature_varies_the_moves(ask, folders):
    cold, warm = ({ask("reply", model=folders["blind"], temperature=t)["move"] for _ in range(12)} for t in (0, 5))
    assert len(cold) == 1 < len(warm)


def test_a_random_move_is_not_passed_off_as_the_models(ask, folders):
    assert "chosen at random" in ask("reply", model=folders["gpt2"], moves=FOOLS[:2], temperature=0)["note"]
    assert not ask("reply", model=folders["gpt2"], moves=FOOLS[:2], decode="legal")["note"]


def test_values_and_scores_are_from_whites_side(ask, folders, models):
    board = chess.Board()
    for move in FOOLS:
        board.push_uci(move)
    (prediction,) = models["squares"].predict_games([board])
    analysis, verdict = ask("analysis", model=folders["squares"], moves=FOOLS), ask("verdict", moves=FOOLS)
    assert analysis["value"] == pytest.approx(-prediction.value) and dict(analysis["moves"]) == prediction.moves
    assert verdict["moves"][0] == {"uci": "d8h4", "score": "#-1", "loss": 0} and verdict["value"] < -0.9
    assert {line["uci"] for line in verdict["moves"]} == set(prediction.moves)


def test_an_nnues_lines_are_scored_from_whites_side(ask, folders, monkeypatch):
    monkeypatch.setattr("chessmill.app.lines._SECONDS", 0.2)
    lines = ask("lines", model=folders["nnue"], moves=FOOLS)["lines"]
    assert len(lines) == 3 and lines[0] == {"score": "#-1", "moves": ["d8h4"], "sans": ["Qh4#"]}
    assert "over" in ask("lines", 400, model=folders["nnue"], moves=[*FOOLS, "d8h4"])["error"]
    assert "NNUE" in ask("lines", 400, model=folders["squares"])["error"]


def test_a_finished_game_can_be_analysed(ask, folders):
    moves = [*FOOLS, "d8h4"]
    assert ask("position", moves=moves)["ending"] == "Black wins by checkmate, 0-1"
    assert "no move" in ask("verdict", moves=moves)["note"]
    for name in ("squares", "gpt2"):
        assert ask("analysis", model=folders[name], moves=moves)["moves"] == []
        assert len(ask("attention", model=folders[name], moves=moves)["squares"]) == 64


def test_without_stockfish_the_verdict_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("CHESSMILL_STOCKFISH", str(tmp_path / "absent"))
    assert "No verdict: CHESSMILL_STOCKFISH" in Judge().verdict(chess.Board())["note"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),  # through an SSH tunnel
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "[localhost"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(client, headers, status):
    assert client.post("about", headers=headers).status_code == status


def test_a_large_request_is_refused(client):
    assert client.post("load", content=b" " * (MAX_REQUEST_BYTES + 1)).status_code == 413


def test_a_huge_request_is_refused_before_it_has_all_arrived(url, monkeypatch):
    monkeypatch.setattr("chessmill.app.server._DRAIN_SECONDS", 0.05)
    with unfinished_request(url, sent=2 * MAX_REQUEST_BYTES) as connection:
        assert connection.getresponse().status == 413


def test_deeply_nested_json_is_refused(client):
    assert client.post("position", content=b'{"moves":' + b"[" * 100_000).status_code == 400


def test_a_busy_port_and_a_missing_extra_are_named(monkeypatch):
    with listen("127.0.0.1", 0) as taken, pytest.raises(ConfigError, match="is in use; choose another"):
        serve(["model"], port=taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ConfigError, match=r"needs the app extra; run `.*pip install .*uvicorn"):
        serve(["model"])


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_on_loopback_and_leaves_nothing_behind(folders, tmp_path, stop):
    command = [sys.executable, "-m", "chessmill", "serve", folders["squares"], "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(TMPDIR=tmp_path), **pipes) as server:
        try:
            url = server.stdout.readline().split()[1]
            assert url.startswith("http://127.0.0.1:") and "chessmill" in httpx.get(url, trust_env=False).text
            with searching(url, folders["squares"], 10), unfinished_request(url):
                assert httpx.get(url, trust_env=False).is_success
                server.send_signal(stop)
                # The searches alone would take 100 seconds.
                assert (server.communicate(timeout=60), server.returncode) == (("", ""), 0)
        finally:
            server.kill()
    assert not list(tmp_path.glob("chessmill-*"))

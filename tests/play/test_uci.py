import io
import os
import queue
import random
import re
import subprocess
import sys
import threading

import chess
import chess.engine
import pytest
import yaml
from typer.testing import CliRunner

from chessmill.cli.main import app
from chessmill.errors import InputError
from chessmill.play.style import SEARCHES, Style
from chessmill.play.uci.commands import read_go
from chessmill.play.uci.server import UciServer
from chessmill.storage.manifest import read_manifest
from tests.projects import call, environment


class Gui(io.TextIOBase):
    """Talks to a server in this process."""

    def __init__(self, folder):
        self.sent, self.heard, self.failures = queue.Queue(), queue.Queue(), []
        server = UciServer("mill\nbestmove", lambda: folder, Style("auto"), self, self.failures.append)
        self.thread = threading.Thread(target=server.serve, args=(iter(self.sent.get, None),), daemon=True)
        self.thread.start()

    def write(self, text):
        for line in text.splitlines():
            self.heard.put(line)

    def ask(self, *commands, until="bestmove"):
        for command in commands:
            self.sent.put(command)
        lines = [self.heard.get(timeout=200)]
        while not lines[-1].startswith(until):
            lines.append(self.heard.get(timeout=200))
        return lines

    def move(self, *commands):
        return self.ask(*commands)[-1].split()[1]


@pytest.fixture
def gui(model_dir):
    gui = Gui(model_dir)
    yield gui
    gui.sent.put("quit")
    gui.thread.join(200)
    assert not gui.failures and not gui.thread.is_alive()


def test_go_nodes_1_is_the_policys_best_move_whatever_the_options(gui, model):
    fen = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"
    [policy] = model.predict([fen])
    assert next(iter(policy.moves)) != "a1a8"
    assert gui.move("setoption name Temperature value 9", f"position fen {fen}", "go nodes 1") == next(
        iter(policy.moves)
    )
    assert " score mate 1 " in gui.ask("go nodes 2")[0]


@pytest.mark.parametrize("search", ["auto", "none", "policy", "value", "depth", "tree"])
def test_a_score_comes_before_the_move_of_a_bare_clock(gui, search):
    gui.ask(
        f"setoption name search value {search}", "setoption name UCI_ShowWDL value true", "isready", until="readyok"
    )
    *_, info, best = gui.ask("position startpos moves e2e4", "go wtime 100 searchmoves a7a6 h7h6")
    words = info.split()
    assert -3000 < int(words[words.index("cp") + 1]) < 3000 and best.split()[1] in ("a7a6", "h7h6")
    assert sum(map(int, words[words.index("wdl") + 1 :][:3])) == 1000


@pytest.mark.parametrize("position", ["startpos", "fen 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"])
@pytest.mark.parametrize(("go", "end"), [("infinite", "stop"), ("ponder movetime 1", "ponderhit"), ("ponder", "stop")])
def test_an_endless_search_holds_its_move_back_and_gives_just_one(gui, position, go, end):
    lines = gui.ask(f"position {position}", f"go {go}", until="info") + gui.ask("isready", until="readyok")
    assert not any(line.startswith("bestmove") for line in lines)
    gui.ask(end)
    assert gui.ask("stop", "ponderhit", "isready", until="readyok") == ["readyok"]


def test_stop_ends_every_search_and_a_new_game_repeats_the_last(gui):
    gui.ask("go movetime 999999999", "go movetime 999999999", "stop")
    gui.ask()
    searches = [
        gui.ask("ucinewgame", "position fen 4k3/8/8/8/8/8/8/R3K3 w KQkq -", "go nodes 200")[-2] for _ in range(2)
    ]
    assert len({re.sub(r" nps .* pv", "", info) for info in searches}) == 1 and " nodes 200 " in searches[0]


def test_a_position_that_cannot_be_read_is_never_answered_from_the_one_before(gui):
    for position, cause in [
        ("startpos moves e2e4 e2e4", "e2e4 is not a legal move"),
        ("startpos moves 0000", "0000 is not a legal move"),
        ("fen 8/8/8/8/8/8/8/8 w - - 0 1", "not a possible position"),
        ("fen k7/8/8/8/8/8/QQQQQQQQ/KQQ5 b - - 0 1", "position"),
        ("fen", "cannot be read"),
        ("startpos e2e4", "takes startpos or fen"),
    ]:
        lines = gui.ask("position startpos", f"position {position}", "go nodes 2")
        assert cause in lines[0] and lines[-1] == "bestmove 0000"
    assert gui.ask("position startpos moves f2f3 e7e5 g2g4 d8h4", "go") == [
        "info depth 0 score mate 0",
        "bestmove 0000",
    ]
    assert gui.move("position fen 4k3/8/8/8/8/8/8/4K2R w K - 0 1 moves e1h1", "go nodes 2").startswith("e8")


def test_a_bad_option_or_one_that_the_model_cannot_heed_is_explained(gui):
    for option, cause in [
        ("Hash value 0", "it takes 1 to"),
        ("Temperature value nan", "a number from 0 up"),
        ("Search value deep", "choose from"),
        ("Nothing value 1", "no option 'Nothing'"),
        ("UCI_LimitStrength value true", "not trained on ratings"),
    ]:
        assert cause in gui.ask(f"setoption name {option}", "isready", until="readyok")[0]
    assert gui.ask("\ufeffjunk uci\r\n", until="uciok")[0] == "id name mill bestmove"


def test_it_survives_any_jumble_of_commands(gui):
    generator = random.Random(0)
    commands = [
        "go",
        "go ponder",
        "position",
        "position startpos moves",
        "position fen",
        "setoption name",
        "ponderhit",
        "",
    ]
    words = ["nodes", "depth", "wtime", "movestogo", "mate", "movetime", "searchmoves", "value", "Depth", "e2e4", "w"]
    words += ["-1", "0", "2", "nan", "1e999", "²", "\0", "8/8/8/8/8/8/8/k1K5", "ucinewgame"]
    for _ in range(300):
        gui.sent.put(" ".join([generator.choice(commands), *generator.choices(words, k=generator.randrange(5))]))
        gui.sent.put("stop")
    gui.ask("position startpos moves a2a3", "go nodes 2 searchmoves h7h5", until="bestmove h7h5")
    assert gui.ask("isready", until="readyok") == ["readyok"]


def test_the_mover_reads_its_own_clock_less_the_overhead():
    board = chess.Board()
    board.push_san("e4")
    limits = read_go("wtime 9000 btime 5000 winc 0 binc 100 movestogo 7".split()).limits(board, 0.02, 0.5)  # noqa: SIM905
    assert (limits.clock, limits.increment, limits.moves_to_go) == pytest.approx((4.4, 0.08, 7))


@pytest.mark.slow
def test_uciok_comes_before_torch_and_a_bad_model_ends_the_engine_with_its_cause(model_dir, tmp_path):
    def converse(folder, said):
        command = [sys.executable, "-X", "importtime", "-m", "chessmill", "uci", folder]
        return subprocess.run(command, input=said, capture_output=True, env=environment(), check=False)

    done = converse(model_dir, b"\xff\xfe\nuci\n")
    assert done.stdout.endswith(b"uciok\n") and b"torch" not in done.stderr and b"numba" not in done.stderr
    done = converse(tmp_path, b"isready\n")
    assert done.returncode == 1 and done.stdout.startswith(b"info string") and b"Traceback" not in done.stderr
    assert "not a model's folder" in call(tmp_path, "chessmill", "uci", "absent", status=1).stderr


@pytest.mark.slow
def test_python_chess_plays_the_launcher_as_lichess_bot_would(model_dir, tmp_path):
    out, name = tmp_path / "my $bot's", "it's $(me)"
    command = ["export", "launcher", str(model_dir), "--out", str(out), "--name", name, "--temperature", "0.5"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    with pytest.raises(InputError, match="already exists"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    config = yaml.safe_load((out / "lichess-bot.yml").read_text())["engine"]
    assert os.access(f"{config['dir']}/{config['name']}", os.X_OK)
    (tmp_path / "link").symlink_to(out.rename(tmp_path / "moved") / config["name"])
    with chess.engine.SimpleEngine.popen_uci(str(tmp_path / "link"), timeout=200, cwd="/") as engine:
        assert (engine.id["name"], engine.options["Temperature"].default) == (name, "0.5")
        engine.configure(config["uci_options"] | {"SyzygyPath": "./syzygy/", "UCI_ShowWDL": True})
        board, limit = chess.Board(), chess.engine.Limit(white_clock=1, black_clock=1)
        for _ in range(12):
            played = engine.play(board, limit, ponder=True, info=chess.engine.INFO_ALL)
            assert played.move in board.legal_moves and {"score", "wdl", "pv"} <= set(played.info)
            board.push(played.move)
            board.push(played.ponder or next(iter(board.legal_moves)))


@pytest.mark.slow
def test_multipv_gives_python_chess_ranked_lines_with_every_search(model_dir):
    command = [sys.executable, "-m", "chessmill", "uci", str(model_dir), "--search", "tests.play.own_players.NthMove"]
    board, limit = chess.Board("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"), chess.engine.Limit(nodes=60)
    paths = os.pathsep.join(sys.path)
    with chess.engine.SimpleEngine.popen_uci(command, timeout=200, env=os.environ | {"PYTHONPATH": paths}) as engine:
        assert engine.options["ModelChecksum"].default == read_manifest(model_dir, "model").digest()
        for search in engine.options["Search"].var:
            engine.configure({"Search": search})
            lines = engine.analyse(board, limit, multipv=3)
            assert [line["multipv"] for line in lines] == [1, 2, 3], search
            assert len({line["pv"][0] for line in lines}) == 3, search
            if search in SEARCHES:
                assert [line["score"].relative.mate() for line in lines] == [1, None, None], search
        assert len(engine.analyse(chess.Board("k7/8/8/8/8/8/7r/K7 w - - 0 1"), limit, multipv=3)) == 1

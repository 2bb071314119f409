"""`import chessmill`, and its page in the docs."""

import ast
import inspect
import re
import sys
from pathlib import Path

import chess
import chess.pgn
import pytest

import chessmill
from chessmill.errors import ChessmillError
from chessmill.fingerprints.code import code_fingerprint
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer
from tests.cli.test_strength import PUZZLES, run
from tests.data import labelled_dataset, random_rows, stored_games, tokenized
from tests.docs.pages import examples
from tests.models.networks import tiny
from tests.projects import call, write_games
from tests.support import ROOT, boards_of, random_game

PAGE = ROOT / "docs" / "reference" / "api.md"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    Model(tiny(Squareformer)).save_pretrained(folder / "data" / "model")
    dataset = labelled_dataset(folder, rows=30)
    tokenized(folder, dataset).folder.rename(folder / "data" / "tokens")
    dataset.folder.rename(folder / "data" / "dataset")
    write_games(folder / "games.pgn", count=5)
    (folder / "puzzles.csv").write_text(PUZZLES)
    return folder


@pytest.fixture(autouse=True)
def inside(project, monkeypatch):
    monkeypatch.chdir(project)


def test_the_pages_examples_run_and_use_every_name(capsys):
    code, names = "".join(examples(PAGE, "python")), {}
    exec(code, names)
    assert len(names["games"]) == 5 and len(names["match"]["games"]) == 10 and "bad FEN" in capsys.readouterr().out
    assert set(re.findall(r"chessmill\.(\w+)", PAGE.read_text())) >= set(chessmill.__all__) - {"__version__"}


def test_the_page_and_the_stub_list_the_names_and_signatures_of_the_package():
    def heading(name):
        if not inspect.isfunction(found := getattr(chessmill, name)):
            return name
        plain = [one.replace(annotation=one.empty) for one in inspect.signature(found).parameters.values()]
        return f"{name}{inspect.Signature(plain)}"

    table = PAGE.read_text().partition("\n## ")[0]
    assert re.findall(r"^\| \[?`(.*?)`", table, re.MULTILINE) == [*map(heading, chessmill.__all__)]
    stub = ast.parse(Path(chessmill.__file__).with_suffix(".pyi").read_text()).body
    homes = {alias.name: line.module for line in stub if isinstance(line, ast.ImportFrom) for alias in line.names}
    assert homes == {name: getattr(chessmill, name).__module__ for name in chessmill.__all__[:-1]}
    assert [ast.literal_eval(line.value) for line in stub if isinstance(line, ast.Assign)] == [
        sorted(chessmill.__all__)
    ]


def test_no_name_hides_a_module():
    assert not {path.stem for path in Path(chessmill.__file__).parent.iterdir()} & set(chessmill.__all__)
    assert set(chessmill.__all__) <= set(dir(chessmill)) and not hasattr(chessmill, "read_minds")


def test_importing_loads_nothing_and_reading_games_no_torch(project):
    script = """
import sys
before = set(sys.modules)
import chessmill
print(*sorted(name for name in set(sys.modules) - before if name.partition(".")[0] not in sys.stdlib_module_names))
print(len(chessmill.read_games("games.pgn")), *{"torch", "dvc", "hydra"} & set(sys.modules))
"""
    assert call(project, sys.executable, "-c", script).stdout == "chessmill chessmill._released\n5\n"


def test_the_package_brings_no_module_into_a_fingerprint():
    assert list(code_fingerprint(["chessmill.hints"])["code"]) == ["chessmill.hints"]


def test_games_replay_as_python_chess_reads_them(tmp_path):
    boards = [random_game(1), random_game(2, fen="4k3/P6p/8/8/8/8/p6P/R3K2R b KQ - 3 9")]
    (tmp_path / "a b.pgn").write_text("".join(f"{chess.pgn.Game.from_board(board)}\n\n" for board in boards))
    games = chessmill.read_games(tmp_path / "*.pgn")
    for rows in (games.to_pylist(), games.to_pandas().iloc):
        for index, board in enumerate(boards):
            replayed = chessmill.replay_game(rows[index])
            assert (replayed.fen(), replayed.move_stack) == (board.fen(), board.move_stack)
    assert chessmill.read_games(tmp_path, "games.pgn", max_games=3)[:2] == games


def test_games_that_are_left_out_get_a_warning_and_a_setting_reaches_the_reader(tmp_path):
    (file := tmp_path / "mine.pgn").write_text('[Date "01/02/2024"]\n\n1. e4 1-0\n\n[White "b"]\n\n1. d4 0-1\n')
    with pytest.warns(UserWarning, match="1 ambiguous_date"):
        assert chessmill.read_games(file)["result"].to_pylist() == ["0-1"]
    assert chessmill.read_games(file, date_order="dmy")["date"].to_pylist() == ["2024-02-01", None]


def test_a_stored_games_folder_opens(tmp_path):
    rows = random_rows(7)
    games = chessmill.read_games(stored_games(tmp_path, rows).folder, max_games=5)
    assert games["moves"].to_pylist() == [row["moves"] for row in rows[:5]]


def test_tokens_are_as_the_page_lays_them_out():
    boards = [*boards_of(random_game(3)), chess.Board("4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 300")]
    for board, tokens in zip(boards, chessmill.encode_positions(board.fen() for board in boards).tolist(), strict=True):
        squares = [".PNBRQKpnbrqk".index(str(board.piece_at(square) or ".")) for square in chess.SQUARES]
        rights = [right in board.castling_xfen() for right in "KQkq"]
        target = board.ep_square if board.has_legal_en_passant() else 64
        assert tokens == [
            *squares,
            board.turn,
            *rights,
            target,
            board.halfmove_clock,
            min(board.fullmove_number - 1, 255),
            0,
        ]
    assert chessmill.encode_positions([]).shape == (0, 73)


def test_the_scores_are_those_of_the_commands_and_an_open_player_stays_open():
    with chessmill.open_player("stockfish,depth=2") as stockfish:
        puzzles = chessmill.score_puzzles(stockfish, "puzzles.csv")
        match = chessmill.score_match(stockfish, "random", games=2, seed=1)
    assert puzzles.pop("outcomes") == [True, False]
    assert puzzles.items() <= run("puzzles", "stockfish,depth=2", "--csv", "puzzles.csv", "--json").items()
    assert [board.result() for board in match.pop("games")] == ["1-0", "0-1"]
    assert match.items() <= run("match", "stockfish,depth=2", "random", "--games=2", "--seed=1", "--json").items()


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("read_games()", ChessmillError, "needs a file"),
        ("read_games('absent.pgn')", ChessmillError, "no file matches"),
        ("read_games('games.pgn', max_games=0)", ChessmillError, "1 or more"),
        ("read_games('data/dataset')", ChessmillError, "is a dataset folder"),
        ("read_dataset('data')", ChessmillError, "not a chessmill dataset"),
        ("read_dataset('data/dataset', 'valid')", ChessmillError, "choose from train, validation"),
        ("read_dataset('data/dataset', columns=['fen', 'eval'])", ChessmillError, "no column 'eval'"),
        ("encode_positions([None])", ChessmillError, "bad FEN"),
        ("encode_positions('8/8/8/8/8/8/8/8 w - - 0 1')", TypeError, "not one string"),
        ("load_model('absent')", ChessmillError, "not a chessmill model"),
        ("score_puzzles('random', 'puzzles.csv', limit=0)", ChessmillError, "1 or more"),
        ("score_match('random', 'random', games=3)", ChessmillError, "even number"),
        ("score_match(load_model('data/model'), 'random')", TypeError, "a Model is no player"),
    ],
)
def test_a_mistake_names_its_cause(expression, error, message):
    with pytest.raises(error, match=message):
        eval(expression, {name: getattr(chessmill, name) for name in chessmill.__all__})

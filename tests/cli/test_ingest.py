import json
import shutil

import pytest
import typer
from typer.testing import CliRunner

from chessmill.cli.ingest import ingest
from chessmill.errors import ConfigError, InputError
from tests.support import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CHESSMILL_WORK", raising=False)
    shutil.copy(ROOT / "tests/fixtures/cases/variant.pgn", tmp_path / "my games.pgn")
    app = typer.Typer()
    app.command()(ingest)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_second_run_does_not_read_the_first_ones_results_and_no_work_is_left(run, tmp_path):
    assert "3 set aside (3 variant)" in run(".", "--out", "out")
    assert json.loads(run(".", "--out", "out", "--json"))["games"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my games.pgn", "out"]


def test_options_reach_the_readers(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CHESSMILL_WORK", str(tmp_path / "work"))
    (tmp_path / "t.csv").write_text("Partie,Date\n" + "e4 e5,01/02/2024\n" * 3)
    options = "--column moves=Partie --date-order dmy --max-games 2"
    assert "after 2 games" in run("t.csv", "--out", "out", *options.split())
    assert (tmp_path / "work/ingested").is_dir()


def test_mistakes_leave_nothing_behind(run, tmp_path):
    with pytest.raises(InputError, match="no file matches"):
        run("absent.pgn", "--out", "out")
    with pytest.raises(ConfigError, match="OURS=YOURS"):
        run(".", "--out", "out", "--column", "moves")
    assert [path.name for path in tmp_path.iterdir()] == ["my games.pgn"]


def test_the_summary_says_how_positions_were_read_and_errors_name_the_flags(run):
    field = ROOT / "tests/fixtures/field"
    summary = run(str(field / "09-bullet.txt"), str(field / "13-stale-castling.csv"), "--positions", "--out", "out")
    assert "is bullet's text format" in summary and "3 positions had castling rights" in summary
    arguments = (str(field / "04-pawns-in-cp.csv"), "--positions", "--out", "out", "--point-of-view", "white")
    with pytest.raises(ConfigError, match="command line: --score-unit, --no-check-scores"):
        run(*arguments, "--score-unit", "centipawns")
    assert "8 positions" in run(*arguments, "--score-unit", "centipawns", "--no-check-scores")

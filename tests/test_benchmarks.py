"""`make bench` at a hundredth of its size. No speed is asserted."""

import io
import re
import subprocess
import sys

import chess.pgn
import pytest
import zstandard

from benchmarks.generate import write_games
from benchmarks.table import write_into
from tests.support import ROOT

SECOND_TABLE = "<!-- make bench: beside the release -->\nOld\n<!-- end -->\n"
NNUE_TABLE = "<!-- make bench: NNUE -->\nOld\n<!-- end -->\n"


def test_generated_games_are_distinct_and_in_python_chesss_own_san(tmp_path):
    with zstandard.open(write_games(tmp_path / "games.pgn.zst", 200), "rt") as file:
        text = file.read()
    games = [chess.pgn.read_game(io.StringIO(one)) for one in re.split(r"\n(?=\[Event )", text)]
    assert len({tuple(game.mainline_moves()) for game in games}) == 200 and not any(game.errors for game in games)
    for game, line in zip(games, text.split("\n\n")[1::2], strict=True):
        assert re.findall(r"\. (\S+) \{", line) == [node.san() for node in game.mainline()]


def test_filling_an_empty_table_leaves_the_next_one_alone(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- make bench -->\n<!-- end -->\n" + SECOND_TABLE)
    write_into(page, "New")
    assert page.read_text() == "<!-- make bench -->\nNew\n<!-- end -->\n" + SECOND_TABLE


@pytest.mark.benchmark
def test_it_measures_generated_games_and_rewrites_only_the_table(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- make bench -->\nOld\n<!-- end -->\nAfter\n" + SECOND_TABLE + NNUE_TABLE)
    subprocess.run([sys.executable, "-m", "benchmarks", "--scale", "0.01", "--write", page], cwd=ROOT, check=True)
    text, _, beside = page.read_text().partition(SECOND_TABLE.splitlines()[0])
    assert "Old" not in beside and "Release 883541b" in beside and "GPU feed" in beside
    assert text.startswith("Before\n<!-- make bench -->\nMeasured on") and text.endswith("<!-- end -->\nAfter\n")
    assert "Old" not in text and "from 1,500 games" in text and "An estimate" in text
    assert len(re.findall(r"^\| (Ingest|Annotate|Tokenize|Training|Games to tokens),", text, re.MULTILINE)) == 9
    assert re.findall(r"^\| NNUE (\w+)", beside, re.MULTILINE) == ["labels", "training", "search"]

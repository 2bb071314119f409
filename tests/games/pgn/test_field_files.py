"""Evaluations as engine-match programs write them, and time controls given in minutes."""

import io

import pyarrow as pa
import pytest

from chessmill.board.scores import MATE, MAX_CP
from chessmill.games.export_pgn import write_pgn
from chessmill.games.schema import GAMES
from tests.games.pgn.test_reader import only, read
from tests.support import ROOT

FIELD = ROOT / "tests/fixtures/field"
EVALS = {
    "07-cutechess.pgn": [None, None, 63, 70, 40, 76, 65, 75],
    "07-tcec.pgn": [None, None, -63, 56, 52, 81, -159, 1],
    "07-pychess.pgn": [7, 160, 82, 131, 47, 63, 12, 68],
}


@pytest.mark.parametrize("name", EVALS)
@pytest.mark.parametrize("space", [" ", "\n", "\r\n", "  "])
def test_evaluations_survive_line_wrapping_and_export(name, space):
    tags, moves = (FIELD / name).read_text().split("\n\n", 1)
    game = only(f"{tags}\n\n{moves.replace(' ', space)}")
    assert game["evals"] == EVALS[name]
    write_pgn([pa.Table.from_pylist([game], GAMES)], exported := io.StringIO())
    assert only(exported.getvalue()) == game


def after_each_side(comment):
    return only(f"1. e4 {{{comment}}} e5 {{{comment}}} *")["evals"]


@pytest.mark.parametrize(
    ("comment", "score"),
    [
        ("+0.63/18 1.2s", 63),
        (" -12.05/7 31s ", -1205),
        ("0.00/40 0s", 0),
        ("+0.63/18, 1.2s", 63),
        ("+0.63/18 0.012s, White wins by adjudication", 63),
        ('+0.63/18 1.321s, tl=9.5s, n=1234, sd=20, pv="e2e4 e7e5"', 63),
        ("+999.00/18 1s", MAX_CP),
        ("+M5/30 0.1s", MATE - 2),
        ("-M4/30 0.1s", 2 - MATE),
    ],
)
def test_cutechess_and_fastchess_score_for_the_side_that_moved(comment, score):
    assert after_each_side(comment) == [score, -score]


@pytest.mark.parametrize(
    ("comment", "score"),
    [
        ("d=16, sd=51, pv=Nb3 Be7 e8=Q, tb=null, h=86.3, ph=0.0, wv=1.08, R50=49, mb=+0+0+0+0+0,", 108),
        ("d=20, mt=00:01:05, s=900 kN/s, pv=, wv=-0.25", -25),
        ("d=40, wv=0.00,", 0),
        ("d=40, wv=M9,", MATE - 4),
        ("d=40, wv=-M8,", 4 - MATE),
        ("[%emt 0:00:03][%eval -1.60/14]", -160),
        ("[%eval #-3/14]", 3 - MATE),
    ],
)
def test_tcec_and_pychess_score_for_white(comment, score):
    assert after_each_side(comment) == [score, score]


def test_mates_are_counted_as_lichess_counts_them():
    engine = only("1. f3 e5 2. g4 {-M2/9 1s} Qh4# {+M1/9 0s, Black mates} 0-1")
    lichess = only("1. f3 e5 2. g4 {[%eval #-1]} Qh4# {[%eval #0]} 0-1")
    assert engine["evals"] == lichess["evals"] == [None, None, 1 - MATE, -MATE]


@pytest.mark.parametrize(
    "comment",
    [
        *("book", "book, mb=+0+0+0+0+0,", "", "1.2s", "/0 0.001s", "0.00/0 0.000s", "ERR/5 1s", "-M0/1 0s"),
        *("d=1, sd=1, wv=0.00,", "d=9, wv=,", "d=9, wv=25,", "d=9, wv=0.5x", "d=9, xwv=0.50,", "d=9} {, wv=0.50"),
        *("0.25/18", "+0.25/18 3", "25/18 120ms", "[%eval 25/14]", "+0.63", "+0.63 is better"),
        *("1/2 3s", "3.5/5 so far", "10.50/11 2 seconds", "4.50/9 2s behind", "M1/2", "Move 1/2 1s"),
        *("better was Nf3 +0.63/18 1.2s", "the field wv=0.50, means", "e8=Q, wins, wv=0.50"),
    ],
)
def test_other_comments_are_not_evaluations(comment):
    assert after_each_side(comment) is None


def test_only_the_main_line_counts_and_an_eval_command_comes_first():
    game = only(
        "{+9.00/9 1s} 1. e4 (1. d4 {+5.00/9 1s}) e5 {+1.00/9 1s} {[%eval 0.3]} {[%eval 0.4]}"
        " 2. d4 {[%eval 0.5]} {+1.00/9 1s} d5 {+0.10/9 1s} {+0.20/9 1s} *"
    )
    assert game["evals"] == [None, 30, 50, -10]


def test_whites_scores_in_cutechess_format_are_not_read_with_wrong_signs():
    moves = "Nf3 {{+2.00/9 1s}} Nf6 {{{0}/9 1s}} Ng1 {{+2.00/9 1s}} Ng8 {{{0}/9 1s}} " * 3
    games, _ = read("".join(f'[Event "x"]\n{moves.format(score)} *\n' for score in ("-2.00", "+2.00", "-2.00")))
    assert [game["evals"] for game in games] == [[200] * 12, None, [200] * 12]


def test_clocks_show_that_a_time_control_is_in_minutes():
    games, _ = read((FIELD / "06-minutes.pgn").read_bytes())
    assert [game["speed"] for game in games] == ["classical", "rapid", "ultrabullet"]
    assert [game["time_control"] for game in games] == ["90+30", "15+2", "15+0"]


@pytest.mark.parametrize(
    ("control", "clocks", "speed"),
    [
        ("3+2", ["0:03:00", "0:03:01"], "blitz"),
        ("5", ["0:04:58"], "blitz"),
        ("40/90+30:30+30", ["1:30:57", "1:30:40"], "classical"),
        ("90+30", [None, "0:45:00"], "classical"),  # Black arrived late
        ("90+30", ["0:01:30", "0:01:30"], "rapid"),
        ("90+30", [], "rapid"),
        ("15+0", ["0:01:00", "0:00:15"], "ultrabullet"),  # the opponent gave extra time
        ("0+1", ["0:00:03", "0:00:03"], "bullet"),
        ("60+0", ["72:00:00"], "bullet"),
        ("-", ["72:00:00"], "correspondence"),
        ("?", ["1:30:00"], None),
    ],
)
def test_speed_from_time_control_and_clocks(control, clocks, speed):
    moves = " ".join(f"{move} {{[%clk {clock}]}}" for move, clock in zip(["e4", "e5"], clocks, strict=False))
    games, _ = read(f'[Event "before"]\n1. d4 *\n[TimeControl "{control}"]\n{moves} *\n[Event "after"]\n1. d4 *')
    assert [game["speed"] for game in games] == [None, speed, None]

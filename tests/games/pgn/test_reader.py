"""PGN as people write it: each form gives the right value, or the reason that names its fault."""

import io
import os
import subprocess
import sys

import chess
import chess.pgn
import pyarrow as pa
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import InputError
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn import split
from chessmill.games.pgn.reader import read_chunk
from chessmill.games.streams import Member
from tests.support import ROOT, code, random_game

GOOD = '[Event "Good"]\n[Result "0-1"]\n\n1. d4 d5 0-1\n\n'
PROMOTING = '[FEN "1n2k3/P7/8/3pP3/8/8/8/R3K2R w KQ d6 0 30"]\n'


def read(text, **settings):
    data = text.encode() if isinstance(text, str) else text
    member = Member("a.pgn", io.BufferedReader(io.BytesIO(data)))
    batches = [read_chunk(chunk, IngestConfig(**settings)) for chunk in split.chunks(member)]
    table = pa.concat_tables(batch.table for batch in batches)
    table.validate(full=True)
    return table.to_pylist(), [rejection for batch in batches for rejection in batch.rejected]


def only(text, **settings):
    (game,), rejected = read(text, **settings)
    assert rejected == []
    return game


def uci(game):
    return " ".join(UCI_OF_CODE[move] for move in game["moves"])


@pytest.mark.parametrize(
    "movetext",
    [
        "1.e4 d5 2.exd5 Nf6",
        "1 e4 d5 2 ed Nf6",
        "1. e2-e4 d7-d5 2. e4xd5 Ng8-f6",
        "e2e4 d7d5 e4d5 g8f6",
        "1. Pe4, d5; a note\n2. e:d5 Ngf6",
        "1. e2–e4 1… d5 2. e×d5 ♞f6 ±",
        "1.\xa0e4!! d5?! $6 2. ed5 +- 2. ... N-f6 =",
        "1. e4 (1. d4 {)} (1. c4 ; )\n) 1-0) d5 2. exd5{x}Nf6$1",
        '1. e4 {quoting\n\n[Event "x"]\n\n1. d4 1-0\n} d5 2. exd5 Nf6',
        "1. e4 " + "(" * 5000 + ")" * 5000 + " d5 2. exd5 Nf6",
    ],
    ids=lambda text: text[:30],
)
def test_spellings_of_moves(movetext):
    assert uci(only(f'[Event "?"]\n{movetext} *')) == "e2e4 d7d5 e4d5 g8f6"


@pytest.mark.parametrize(
    ("spellings", "move"),
    [
        ("a8=Q a8Q a8q a8(Q) a8/Q a7a8q a7-a8=♕ a8=Q!?", "a7a8q"),
        ("axb8=N ab8N abN a7xb8=N", "a7b8n"),
        ("exd6 exd6ep exd6e.p. ed e5d6", "e5d6"),
        ("O-O 0-0 o-o OO O–O e1g1 e1h1 Ke1-g1", "e1g1"),
        ("O-O-O 0-0-0 0–0–0 e1c1 e1a1", "e1c1"),
    ],
)
def test_spellings_of_special_moves(spellings, move):
    assert {uci(only(f"{PROMOTING}30. {word} *")) for word in spellings.split()} == {move}


@pytest.mark.parametrize(
    ("text", "reason", "named"),
    [
        ("1. e4 e5 2. nf3 *", "unreadable_move", "'nf3' at White's move 2"),
        ("1. e4 e5 2. ?f3 ?c6 *", "unreadable_move", "'?f3'"),
        ("1. e4 e5 2. ¤f3 *", "unreadable_move", "'¤f3'"),
        ("1. e4 e5 2. N f3 *", "unreadable_move", "'N'"),
        ("1. e4 e5 2. xd4 *", "unreadable_move", "'xd4'"),
        ("1. e4 d5 2. P4xd5 *", "unreadable_move", "'P4xd5'"),
        ("1. P-K4 P-K4 *", "unreadable_move", "'P-K4'"),
        ("1. e4 d5 2. d5 *", "illegal_move", "'d5'"),
        (PROMOTING + "a8 *", "illegal_move", "'a8'"),
        (PROMOTING + "a8=K *", "illegal_move", "'a8=K'"),
        (PROMOTING + "Kg1 *", "illegal_move", "'Kg1'"),
        ("1. d4 d5 2. Nf3 a6 3. Nd2 *", "ambiguous_move", "'Nd2'"),
        ("1. e4 Z0 2. d4 *", "null_move", "'Z0'"),
        ("1. e4 0000 *", "null_move", "'0000'"),
        ("1.-- e5 *", "null_move", "--"),
        ("1. e4 e5 3. Bc4 Bc5 *", "wrong_move_number", "'3.'"),
        ("1. e4 {open e5 *", "unclosed_comment", "Black's move 1"),
        ("1. e4 (1. d4 e5 *", "unbalanced_variation", "parenthesis"),
        ("1. e4 ) e5 *", "unbalanced_variation", "parenthesis"),
        ("1. e4 e5 1-0 2. Nf3", "moves_after_result", "'Nf3'"),
        ("1. e4 e5 1-0\n2. Nf3 1-0", "moves_after_result", "'Nf3'"),
        ("1. e4 e5 1-0 0-1", "result_conflict", "'0-1'"),
        ('[Result "0-0"]\n1. e4 e5 1-0', "result_conflict", "0-0"),
        ('[FEN "7k/8/5K2/6Q1/8/8/8/8 w - -"]\n1. Qg6 1-0', "result_against_board", "stalemate"),
        (PROMOTING + "30. 0-0", "ambiguous_result", "forfeit"),
        ('[Result "White won"]\n1. e4', "bad_result", "'White won'"),
        ("[WhiteElo 1500]\n1. e4 *", "bad_tag", "[WhiteElo 1500]"),
        ('[Result "1-0"]\n[Result "0-1"]\n1. e4', "repeated_tag", "0-1"),
        ('[Date "01/02/2024"]\n1. e4 *', "ambiguous_date", "--date-order"),
        ('[Result "1-0"]\n1. e4 e5 2.', "cut_off", "move number"),
        ('[Result "1-0"][PlyCount "9"]\n1. e4 e5', "cut_off", "PlyCount"),
        ("Nf3 Nf6 Ng1 Ng8 " * 5001 + "*", "too_long", "20,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_game_is_set_aside_alone_with_its_line_and_cause(text, reason, named):
    games, (rejection,) = read(f'{GOOD}[Event "Bad"]\n{text}\n\n{GOOD.replace("d5", "{a} d5")}')
    assert [uci(game) for game in games] == ["d2d4 d7d5"] * 2
    assert (rejection.file, rejection.line, rejection.reason) == ("a.pgn", 6, reason)
    assert named in rejection.detail


def test_no_cut_of_a_won_game_is_kept_as_won():
    whole = '[Event "x"]\n[Result "1-0"]\n\n1. e4 { [%clk 0:01:00] } e5 2. Nf3 (2. f4) Nc6 1-0'
    for size in range(len("[Ev"), len(whole)):
        games, rejected = read(GOOD + whole[:size])
        assert (len(games), len(rejected)) == (1, 1), whole[:size]


@pytest.mark.parametrize(
    ("text", "plies", "result"),
    [
        ("1. e4 ½–½", 1, "1/2-1/2"),
        ("1. e4 1:0", 1, "1-0"),
        ("1. e4 0 - 1", 1, "0-1"),
        ("1. e4 1-0 1-0 (time) White was faster", 1, "1-0"),
        ("1. f3 e6 2. g4 Qh4#0-1", 4, "0-1"),
        ("1. f3 e6 2. g4 Qh4#", 4, "0-1"),
        ('[Result "*"]\n1. e4 1-0', 1, "1-0"),
        ('[Result "1-0"]\n1. e4 *', 1, "1-0"),
        ('[Result "?"]\n1. e4\n', 1, "*"),
        (f'[Result "0-0"]\n{PROMOTING}30. 0-0', 0, "*"),
        (f'[Result "1-0"]\n{PROMOTING}30. 0-0\n', 1, "1-0"),
    ],
)
def test_results(text, plies, result):
    game = only(text)
    assert (len(game["moves"]), game["result"]) == (plies, result)


@pytest.mark.parametrize(
    "text",
    [
        "1. e4 e5\n1. d4\n1... d5\n",
        "1. e4 e5 1-0 1. d4 d5 0-1",
        "e2e4 e7e5 1-0\nd2d4 d7d5 0-1\n",
        "My games\n\n1. e4 e5 1-0\n\n*****\n2. The second\n1. d4 d5 0-1\nSent from my phone\n",
        '[White "A"] [Black "B"] 1. e4 e5 1-0 [White "C"] 1. d4 d5 *',
        '\ufeff[White "A"]\r\r[Black "B"]\r\r1. e4 e5 ; x\r\r\ufeff[White "C"]\r\r1. d4 d5 *\r\x1a',
        '[White "A"]\n{between tags}\n[Black "B"]\n1. e4 e5 1-0 {after}\n\n1. d4 d5 *',
    ],
)
def test_where_games_end(text):
    games, rejected = read(text)
    assert ([uci(game) for game in games], rejected) == (["e2e4 e7e5", "d2d4 d7d5"], [])


def test_moves_with_nothing_to_delimit_them_are_not_joined_into_one_game():
    games, rejected = read("e2e4 e7e5\nd2d4 d7d5\n")
    assert (games, [rejection.reason for rejection in rejected]) == ([], ["not_a_game"])


def test_the_tags_of_a_game_with_no_moves_do_not_leak_into_the_next():
    first = f'[Event "E"]\n[White "A"]\n[Result "1-0"]\n{PROMOTING}\n'
    games, _ = read(first + '[Round "2"]\n[White "B"]\n\n1. e4 *')
    assert [(game["white"], game["round"], bool(game["start_fen"])) for game in games] == [
        ("A", None, True),
        ("B", "2", False),
    ]


def test_tags():
    game = only(
        '[event "A \\\\ [\\"b\\"] c"][White "Ré–ti ♔"][ Black "O"Neil" ][Date "????.??.??"][Round "-"]\n'
        '[UTCDate "2021.10.01"][UTCTime "00:00:14"][WhiteElo "1703?"][BlackTitle "BOT"][TimeControl "180+2"]\n'
        f'[FEN "{chess.STARTING_FEN}"]\n1. e4 *'
    )
    expected = {"event": 'A \\ ["b"] c', "white": "Ré–ti ♔", "black": 'O"Neil', "round": None}
    expected |= {"date": "2021-10-01", "time": "00:00:14", "white_elo": 1703, "black_title": "BOT"}
    expected |= {"speed": "blitz", "start_fen": None, "clocks": None, "evals": None}
    assert {name: game[name] for name in expected} == expected
    assert only('[Date "01/02/2024"]\n1. e4 *', date_order="dmy")["date"] == "2024-02-01"


def test_windows_1252_and_utf8_in_one_file():
    text = '[White "Šoltés €"]\n1. e2–e4 ½–½\n'
    games, _ = read(text.encode("cp1252") + text.encode() + b'[White "\xed\xa0\x80\xc0\x81"]\n*')
    assert [(game["white"], game["result"]) for game in games[:2]] == [("Šoltés €", "1/2-1/2")] * 2
    assert games[2]["white"] == "í\xa0€À\x81"


def test_clocks_and_evaluations_belong_to_the_main_line_move_before_them():
    game = only(
        "{[%eval 9.0]} 1. f3 {[%eval -0.57,20] [%clk 1:02:03.5]} (1. e4 {[%clk 0:00:01]}) e6 {[%eval 25,18]}"
        " 2. g4 {text} {[%eval #-1][%clk\n0:00:00]} Qh4# {[%clk 1:30] [%eval #0]} 0-1"
    )
    assert game["clocks"] == [3723.5, None, 0, None]
    assert game["evals"] == [-57, None, -31999, -32000]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_games_and_lines_do_not_depend_on_where_blocks_end(monkeypatch, line_end):
    cases = ("comments", "variations", "illegal-move", "no-blank", "bad-fen", "figurine", "headerless")
    text = "".join((ROOT / f"tests/fixtures/cases/{name}.pgn").read_text("utf-8") for name in cases)
    expected = read(text)
    assert len(expected[1]) == 3
    monkeypatch.setattr(split, "_CHUNK_PLIES", 60)
    for size in (1, 7, 100):
        monkeypatch.setattr(split, "_BLOCK_BYTES", size)
        assert read(text.replace("\n", line_end)) == expected


def test_a_game_past_the_size_limit_is_skipped_and_reading_goes_on():
    lines = split.MAX_GAME_BYTES // 4
    games, rejected = read(GOOD + '[Event "x"]\n1. e4 {' + "words\n" * lines + f'}} *\n{GOOD}[Event "y"] Ke2 *')
    assert len(games) == 2
    assert [(r.line, r.reason) for r in rejected] == [(6, "too_large"), (13 + lines, "illegal_move")]


BAD = '[Event "y"] Ke2 *\n'


@pytest.fixture
def small_limits(monkeypatch):
    for name, size in {"_BLOCK_BYTES": 1000, "MAX_GAME_BYTES": 8000, "MAX_QUOTED_BYTES": 1000}.items():
        monkeypatch.setattr(split, name, size)


def test_both_games_around_20_mb_of_spaces_are_read():
    games, rejected = read(GOOD + " " * 20_000_000 + GOOD)
    assert (len(games), rejected) == (2, [])


@pytest.mark.parametrize("blank", [" ", "\n", "\r\n", "\r", "\0", " \t\r\n\n"])
@pytest.mark.parametrize("chunk_games", [1, 100])
def test_long_blanks_anywhere_lose_no_game_and_no_line(small_limits, monkeypatch, blank, chunk_games):
    monkeypatch.setattr(split, "_CHUNK_GAMES", chunk_games)
    gap = blank * 20_001
    parts = [gap + GOOD + gap, BAD + GOOD.replace(" d5", gap + "d5") + gap, BAD + GOOD + gap]
    games, rejected = read("".join(parts))
    assert [uci(game) for game in games] == ["d2d4 d7d5"] * 3
    assert [r.line for r in rejected] == [len(("".join(parts[:count]) + "x").splitlines()) for count in (1, 2)]


@pytest.mark.parametrize(
    "gap",
    [
        " ",
        "\n",
        "\n" * 70,
        " " * 30_000,
        "\r\n" * 30_000,
        "\n\ufeff",
        "\xa0" * 20 + "\n",
        "\xa0" * 9000 + "\n",
        "\u2003" * 7000 + "\n",
    ],
    ids=len,
)
@pytest.mark.parametrize("following", [GOOD, "1. d4 d5 0-1\n"], ids=["tags", "no tags"])
def test_the_game_after_an_oversized_one_is_read(small_limits, gap, following):
    for words in range(4000, 4200, 13):
        before = '[Event "x"]\n{note}\n[White "x"]\n1. e4 {' + "word " * words + "} 1-0" + gap + following
        games, rejected = read(before + BAD)
        assert [uci(game) for game in games] == ["d2d4 d7d5"]
        assert [(r.line, r.reason) for r in rejected] == [(1, "too_large"), (before.count("\n") + 1, "illegal_move")]


@pytest.mark.parametrize("filler", [" ", "\n", "word ", "{", '[A "b"]'])
def test_endless_text_without_a_game_is_refused_at_the_limit(small_limits, monkeypatch, filler):
    monkeypatch.setattr(split, "MAX_GAP_BYTES", 64_000)
    stream = io.BufferedReader(io.BytesIO((GOOD + '[Event "x"]' + filler * 1_000_000).encode()))
    with pytest.raises(InputError, match=r"a\.pgn has over .* no game ends, near line"):
        list(split.chunks(Member("a.pgn", stream)))
    assert stream.tell() < 70_000


def test_random_games_agree_with_python_chess():
    boards = [random_game(seed, 200) for seed in range(30)]
    games, rejected = read("\n\n".join(str(chess.pgn.Game.from_board(board)) for board in boards))
    assert rejected == []
    assert [game["moves"] for game in games] == [list(map(code, board.move_stack)) for board in boards]


@pytest.mark.long
def test_mutated_games_with_bounds_checks_on():
    command = [sys.executable, "-m", "benchmarks.fuzz_pgn", "mutate", "--games", "10000", "--seed", "1"]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert '"accepted"' in run.stdout

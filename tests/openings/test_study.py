"""Counts against python-chess, and what the settings do to the arms."""

import random
from collections import Counter

import chess
import pytest

from chessmill.errors import ConfigError, InputError
from chessmill.openings import tally
from chessmill.openings.config import OpeningsConfig
from chessmill.openings.names import read_names
from chessmill.openings.study import study_openings
from chessmill.storage.manifest import write_manifest
from tests.data import SERIAL, game_row, stored_games
from tests.support import random_game


def game(line, result="1-0", **columns):
    return game_row(OpeningsConfig(line=line).board(), result, **columns)


def games(count, line, result, **columns):
    return [game(line, result, site=f"{result} {number}", **columns) for number in range(count)]


def report_of(folder, rows, table=None, **settings):
    config = OpeningsConfig(**{"pulls": 20, "runs": 2, "min_games": 1} | settings)
    stored = stored_games(folder, rows) if rows else write_manifest(folder, "games", [])
    return study_openings(tally.tally_games(stored, config, table, SERIAL, folder), config).report


def ranked(report):
    return {row["name"]: (row["wins"], row["draws"], row["losses"]) for row in report["ranking"]}


def test_counts_equal_python_chesss_however_the_games_are_shared_out(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "_SHARDS_PER_TASK", 2)
    boards = [random_game(seed, 12) for seed in range(90)]
    results = random.Random(0).choices(["1-0", "1/2-1/2", "0-1"], k=len(boards))
    report = report_of(tmp_path, list(map(game_row, boards, results)))
    starts = [chess.Board().variation_san(board.move_stack[:2]).split()[1:] for board in boards]
    assert report["first_moves"] == Counter(first for first, _ in starts)
    for move, replies in report["replies"].items():
        assert replies == Counter(reply for first, reply in starts if first == move)
        own = [result for result, (first, _) in zip(results, starts, strict=True) if first == move]
        assert ranked(report)[move] == tuple(map(own.count, ["1-0", "1/2-1/2", "0-1"]))
    ends = Counter(chess.square_name(move.to_square) for board in boards for move in board.move_stack)
    assert +Counter(report["destinations"]) == ends


def test_every_game_is_kept_or_counted_with_a_reason(tmp_path):
    rated = {"white_elo": 1500, "black_elo": 1600}
    rows = [
        game("e4 e5 Nf3", **rated),
        game("e4 e5", **rated),
        game("e4 e5 Nf3", "*", **rated),
        game_row(random_game(0, 6, "4k3/8/8/8/8/8/PPP5/4K3 w - - 0 1"), **rated),
        game("d4 d5 c4"),
        game("c4 e5 g3", white_elo=1400, black_elo=1410),
        game("e4 e5 Nf3", **rated),
    ]
    usual = {"too_short": 1, "unfinished": 1, "set_up_position": 1}
    for settings, dropped, first_moves in (
        ({}, {"duplicate": 1}, {"e4": 1, "d4": 1, "c4": 1}),
        ({"keep_duplicates": True}, {}, {"e4": 2, "d4": 1, "c4": 1}),
        ({"min_elo": 1500, "max_elo": 1600}, {"duplicate": 1, "rating": 2}, {"e4": 1}),
        ({"max_elo": 1599}, {"rating": 3}, {"c4": 1}),
        ({"max_elo_gap": 99}, {"rating": 3}, {"c4": 1}),
    ):
        report = report_of(tmp_path, rows, **settings)
        assert (report["dropped"], report["first_moves"]) == (usual | dropped, first_moves)


NAMED = [
    *games(3, "e4 c5 Nf3 d6", "1-0", opening="Sicilian: Modern", white_elo=1600, black_elo=1500),
    *games(2, "e4 c5 Nf3 Nc6", "0-1", opening="Sicilian #2"),
    *games(1, "e4 c5 c3", "1/2-1/2", opening="Sicilian: Alapin"),
    *games(4, "d4 c5 Nf3", "0-1", opening="Benoni"),
]


@pytest.mark.parametrize(
    ("settings", "colour", "expected"),
    [
        ({"min_games": 3}, "white", {"Sicilian: Modern": (3, 0, 0), "Benoni": (0, 0, 4)}),
        ({"arms": "families", "colour": "black"}, "black", {"Benoni": (4, 0, 0), "Sicilian": (2, 1, 3)}),
        ({"arms": "moves"}, "white", {"e4": (3, 1, 2), "d4": (0, 0, 4)}),
        ({"line": "1. e4 c5"}, "white", {"Nf3": (3, 0, 2), "c3": (0, 1, 0)}),
        ({"line": "1.e4 1...c5 2.g1f3!"}, "black", {"Nc6": (2, 0, 0), "d6": (0, 0, 3)}),
        ({"line": "e4 c5 Nf3", "arms": "openings"}, "white", {"Sicilian: Modern": (3, 0, 0), "Sicilian #2": (0, 0, 2)}),
    ],
)
def test_the_arms_and_whose_results_they_hold(tmp_path, settings, colour, expected):
    report = report_of(tmp_path, NAMED, **settings)
    assert (report["colour"], ranked(report), report["notes"]) == (colour, expected, [])


def test_each_common_position_ranks_its_moves_for_the_side_to_move(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "_SHARDS_PER_TASK", 1)
    generator = random.Random(0)
    options = [["e4", "d4"], ["e6", "c5", "g6"], ["Nf3", "c3"], ["d6", "h6", ""]]
    played = [(list(map(generator.choice, options)), generator.choice(["1-0", "1/2-1/2", "0-1"])) for _ in range(150)]
    rows = [game(" ".join(moves), result, site=str(number)) for number, (moves, result) in enumerate(played)]
    for line, start in (("", 0), ("1. e4", 1)):
        choices = report_of(tmp_path, rows, line=line)["choices"]
        assert choices[0]["line"] == line and {choice["colour"] for choice in choices} == {"white", "black"}
        for choice in choices:
            before = [word for word in choice["line"].split() if not word.endswith(".")]
            ply = len(before)
            assert ply >= start and choice["colour"] == ("white", "black")[ply % 2]
            counts = Counter((moves[ply], result) for moves, result in played if moves[:ply] == before and moves[ply])
            results = ["1-0", "1/2-1/2", "0-1"][:: -1 if ply % 2 else 1]
            assert ranked(choice) == {move: tuple(counts[move, result] for result in results) for move, _ in counts}


def test_a_lucky_rare_move_is_not_recommended_over_a_proven_one(tmp_path):
    rows = [*games(60, "e4 c5 c3", "0-1"), *games(40, "e4 c5 c3", "1-0"), *games(2, "e4 a5 c3", "0-1")]
    [choice] = report_of(tmp_path, rows)["choices"]
    assert list(ranked(choice)) == ["c5", "a5"]


def test_a_named_opening_has_the_commonest_moves_to_the_position_that_its_games_share(tmp_path):
    lines = ["d4 Nf6 c4 e6 Nc3", "d4 Nf6 c4 e6 Nf3", "c4 e6 d4 Nf6 g3", "c4 Nf6 d4 e6 a3", "d4 e6 c4 Nf6 Bg5"]
    rows = [*NAMED, *(game(line, opening="Indian") for line in lines)]
    moves = {row["name"]: row["moves"] for row in report_of(tmp_path, rows)["ranking"]}
    assert (moves["Indian"], moves["Sicilian #2"]) == ("1. d4 Nf6 2. c4 e6", "1. e4 c5 2. Nf3 Nc6")
    families = {row["name"]: row["moves"] for row in report_of(tmp_path, rows, arms="families")["ranking"]}
    assert families["Sicilian"] == "1. e4 c5 2. Nf3"


def test_the_rating_edge_is_that_of_the_colour(tmp_path):
    edges = {row["name"]: row["rating_edge"] for row in report_of(tmp_path, NAMED, line="e4 c5 Nf3")["ranking"]}
    assert edges == {"d6": -100, "Nc6": None}


@pytest.mark.parametrize(
    ("rows", "settings", "note"),
    [
        ([], {}, "there are no games"),
        (NAMED, {"min_elo": 3000}, "no game is left"),
        (NAMED, {"line": "a4"}, "no game starts with a4"),
        (NAMED, {"line": "e4 c5 c3"}, "fewer than two moves"),
        (games(2, "e4 e5 f4", "1-0"), {}, "no opening names, so the arms are first moves"),
        (games(2, "e4 e5 f4", "1-0"), {"arms": "openings"}, "no opening names, and are in no arm"),
    ],
)
def test_want_of_data_is_a_note(tmp_path, rows, settings, note):
    report = report_of(tmp_path, rows, **settings)
    assert note in report["notes"][0] and report["final_win_rate"] == {}


@pytest.mark.parametrize("line", ["e5", "1. e4 e4", "e4 --", "Sf3", "1... c5"])
def test_a_bad_line_is_refused(line):
    with pytest.raises(ConfigError, match="not one legal move"):
        OpeningsConfig(line=line)


def test_a_table_names_the_last_known_position_by_any_order_of_moves(tmp_path):
    table = tmp_path / "names.tsv"
    table.write_text(
        "eco\tname\tpgn\nB00\tKing's Pawn\t1. e4\nB27\tSicilian\t1. e4 c5 2. Nf3\nB27\tTwin\t1. Nf3 c5 2. e4\n"
    )
    rows = [game(line, opening="Own") for line in ("e4 c5 Nf3", "Nf3 c5 e4 d6", "e4 e5 Nf3", "d4 d5 c4")]
    report = report_of(tmp_path, rows, read_names(table))
    assert ranked(report) == {"Sicilian": (2, 0, 0), "King's Pawn": (1, 0, 0)}
    assert "1 of 4 games have no opening name" in report["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,pgn\nGood,1. e4\nBad,1. e5\n", "line 3: .*e5"),
        ("name,pgn\n,1. e4\n", "line 2: an opening needs a name"),
        ("title,pgn\nGood,1. e4\n", "no name column"),
        ("name,pgn\n", "no openings"),
    ],
)
def test_a_bad_table_of_names_is_refused(tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_names(tmp_path / "names.csv")

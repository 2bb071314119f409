import csv
import datetime
import io
import json
import zipfile

import chess
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chessmill.errors import InputError
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.schema import GAMES
from chessmill.games.streams import members
from chessmill.games.tables import text
from chessmill.games.tables.game_tables import read_game_table
from chessmill.games.tables.recognise import is_game_table
from chessmill.games.tables.timestamps import spelled_out
from tests.support import code, random_game, shared

KAGGLE = (
    "id,rated,created_at,last_move_at,turns,victory_status,winner,increment_code,white_id,white_rating,"
    "black_id,black_rating,moves,opening_eco,opening_name,opening_ply\n"
)
PGN = '[Event "a, b"]\n[White "Tal, M"]\n[Result "1-0"]\n\n1. e4 e5 {good, moves} 2. Nf3 1-0\n'


def batches_of(path, **settings):
    return [batch for member in members(path, "file") for batch in read_game_table(member, IngestConfig(**settings))]


@pytest.fixture
def load(tmp_path):
    def load(content, **settings):
        path = tmp_path / "file"
        if isinstance(content, str):
            path.write_text(content)
        else:
            pq.write_table(content, path)
        assert is_game_table(path.read_bytes())
        batches = batches_of(path, **settings)
        assert all(batch.table.schema == GAMES for batch in batches)
        rows = [row for batch in batches for row in batch.table.to_pylist()]
        return rows, [(rejection.line, rejection.reason) for batch in batches for rejection in batch.rejected]

    return load


def known(row):
    return {name: value for name, value in row.items() if value is not None and not name.endswith("_id")}


def codes(moves):
    return [code(chess.Move.from_uci(move)) for move in moves.split()]


def as_csv(*rows):
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(rows)
    return written.getvalue()


@pytest.mark.parametrize(
    "head",
    [
        "",
        PGN,
        "Moves, results, and more\n" + PGN,
        "1. e4 e5 {good, very}\n2. Nf3 Nc6 {also, good}\n",
        "My games, 2024\n\n1. e4 e5 {good, very} 1-0\n",
        "Moves:\n1. e4 e5 1-0\n",
        "# Games\n\nEach row has an id, the players, the moves, and a result.\nSee games.csv, line 2.\n",
        "Columns: id, white, black, moves, result\nEnjoy.\n",
        "| Column | Meaning |\n|---|---|\n| moves | All moves |\n| white | A name |\n",
        "<!DOCTYPE html>\n<html><body>Sorry, moves, result</body></html>\n",
        '{"error": "Not found"}',
        "name,age\nAl,3\n",
    ],
)
def test_other_files_are_no_tables(head):
    assert not is_game_table(head.encode())


def test_kaggle(load):
    game = 'outoftime,black,15+2,al,1.50E+03,bo,"1,191",d4 d5 c4,D06,"Queen\'s Gambit, x",3\n'
    rows, rejected = load(
        f"{KAGGLE}abc,TRUE,1504210000123,1,3,{game}abc,TRUE,1.50421E+12,1,3,{game}xyz,TRUE,1.50421E+12,1,3,{game}"
    )
    assert known(rows[0]) == {
        "white": "al",
        "black": "bo",
        "white_elo": 1500,
        "black_elo": 1191,
        "result": "0-1",
        "moves": codes("d2d4 d7d5 c2c4"),
        "site": "abc",
        "date": "2017-08-31",
        "time": "20:06:40",
        "time_control": "900+2",
        "speed": "rapid",
        "termination": "Time forfeit",
        "eco": "D06",
        "opening": "Queen's Gambit, x",
    }
    assert (rows[1]["date"], rows[1]["time"], rejected) == ("2017-08-31", None, [])
    assert rows[0]["game_id"] == rows[1]["game_id"] != rows[2]["game_id"]


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        ("1504210001", "2017-08-31 20:06:41"),
        ("1504210000123.0", "2017-08-31 20:06:40"),
        ("1.504210000123e+12", "2017-08-31 20:06:40"),
        ("1,504,210,000,123", "2017-08-31 20:06:40"),
        ("1,50421E+12", "2017-08-31"),
        ("1504210000000", "2017-08-31"),
        ("1.50414E+12", "2017-08"),  # 00:40 on the 31st, give or take 83 minutes
        ("1.50422E+12", "2017"),
        ("1.5E+12", ""),
        ("1503360000", "2017-08-22 00:00:00"),
        ("42978", "2017-08-31"),
        ("42978.75", "2017-08-31 18:00:00"),
        ("20170831", "20170831"),
        ("201708312006", "2017-08-31 20:06:00"),
        ("20170831200641", "2017-08-31 20:06:41"),
        ("2017", "2017"),
    ],
)
def test_numeric_dates_say_only_what_they_know(cell, date):
    assert spelled_out(cell) == date


def test_hugging_face(load):
    columns = {
        "Event": ["Rated Blitz game"],
        "Site": ["https://lichess.org/abcdefgh"],
        "White": ["NaN"],
        "Black": ["bo"],
        "Result": ["1/2-1/2"],
        "WhiteTitle": ["BOT"],
        "BlackTitle": [None],
        "WhiteElo": pa.array([1500], pa.int16()),
        "BlackElo": pa.array([None], pa.int16()),
        "WhiteRatingDiff": pa.array([3], pa.int16()),
        "UTCDate": [datetime.date(2025, 1, 2)],
        "UTCTime": pa.array([datetime.time(3, 4, 5)], pa.time32("ms")),
        "ECO": ["B00"],
        "Termination": ["Normal"],
        "TimeControl": ["180+0"],
        "movetext": pa.array(
            ["1. e4 { [%eval 0.2] [%clk 0:03:00] } 1... a6 { [%clk 0:02:59] } 1/2-1/2"], pa.large_string()
        ),
    }
    (row,), _ = load(pa.table(columns))
    assert known(row) == {
        "white": "NaN",
        "black": "bo",
        "white_elo": 1500,
        "white_title": "BOT",
        "result": "1/2-1/2",
        "moves": codes("e2e4 a7a6"),
        "clocks": [180, 179],
        "evals": [20, None],
        "event": "Rated Blitz game",
        "site": "https://lichess.org/abcdefgh",
        "date": "2025-01-02",
        "time": "03:04:05",
        "time_control": "180+0",
        "speed": "blitz",
        "termination": "Normal",
        "eco": "B00",
    }


def test_any_table_through_a_mapping(load):
    table = "Partien\nWeiß;Sieger;Züge;Tag\nTal;Tal;e2e4 e7e5;01.02.1960\n"
    with pytest.raises(InputError, match=r"its columns are 'Weiß, Sieger, Züge, Tag'.*ingest\.columns\.moves"):
        load(table)
    columns = {"white": "Weiß", "winner": "Sieger", "moves": "Züge", "date": "Tag"}
    assert load(table, columns=columns) == ([], [(3, "ambiguous_date")])
    (row,), _ = load(table, columns=columns, date_order="dmy")
    assert known(row) == {"white": "Tal", "result": "1-0", "moves": codes("e2e4 e7e5"), "date": "1960-02-01"}


def test_a_winner_that_is_one_colour_and_the_others_name_is_not_guessed(load):
    rows, rejected = load("white,black,winner,moves\nBlack,Smith,Black,e4 e5\nSmith,Black,Black,e4 e5\n")
    assert [row["result"] for row in rows] == ["0-1"] and rejected == [(2, "bad_result")]


def test_cells_that_hold_a_whole_pgn(load):
    last = "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq -"
    rows, rejected = load(
        as_csv(("white_rating", "fen", "pgn"), (2700, last, PGN), (1, "", '[Variant "Atomic"]\n' + PGN))
    )
    expected = {"white": "Tal, M", "white_elo": 2700, "result": "1-0", "event": "a, b"}
    assert [known(row) for row in rows] == [expected | {"moves": codes("e2e4 e7e5 g1f3")}]
    assert rejected == [(8, "variant")]


def test_each_bad_row_has_its_reason_line_and_place(load, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 64)
    table = """moves,result,start_fen,variant
e4 e4,1-0,,
e4 e5,½-½,,Standard
e4 e5,Jan-00,,
e4 e5 0-1,1-0,,
f3 e5 g4 Qh4#,1-0,,
e4,1-0,8/8/8/8/8/8/8/8 w - -,
e4,1-0,,crazyhouse
Ke2,NaN,4k3/8/8/8/8/8/8/4K3 w - - 0 1,
e4,1-0
,,,Standard
"""
    rows, rejected = load(table)
    assert [row["result"] for row in rows] == ["1/2-1/2", "*"]
    reasons = ["bad_result", "result_conflict", "result_against_board", "bad_fen", "variant"]
    assert rejected == [
        (2, "illegal_move"),
        *enumerate(reasons, 4),
        (10, "malformed_row"),
        (11, "not_a_game"),
    ]
    assert batches_of(tmp_path / "file")[0].rows_before == [0, 1, 1, 1, 1, 1, 2, 2]


def test_random_games_in_every_shape(load):
    finals = [random_game(seed) for seed in range(20)]
    ucis = [[move.uci() for move in final.move_stack] for final in finals]
    sans = [chess.Board().variation_san(final.move_stack) for final in finals]
    for content in (
        pa.table({"moves": ucis}),
        as_csv(("", "Moves"), *enumerate(ucis)),
        as_csv(("moves",), *zip(sans)),
        "".join(json.dumps({"id": index, "moves": san}) + "\n" for index, san in enumerate(sans)),
    ):
        assert [row["moves"] for row in load(content)[0]] == [codes(" ".join(moves)) for moves in ucis]


def test_the_real_kaggle_table():
    path = shared("games/kaggle-games.zip")
    with zipfile.ZipFile(path) as archive:
        source = list(csv.DictReader(io.TextIOWrapper(archive.open("games.csv"))))
    batches = batches_of(path)
    aside = {rejection.line for batch in batches for rejection in batch.rejected}
    games = pa.concat_tables(batch.table for batch in batches)
    assert (len(games), aside) == (20_058, set())
    assert games["moves"].combine_chunks().value_lengths().to_pylist() == [int(row["turns"]) for row in source]
    assert len(games["game_id"].unique()) == len({row["id"] for row in source}) == 20_058 - 945

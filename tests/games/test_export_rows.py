import csv
import json
import random

import chess
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chessmill.errors import ConfigError
from chessmill.games.export_rows import write_rows
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.rows import LABEL_COLUMNS, ROWS
from chessmill.games.streams import members
from chessmill.games.tables.positions import read_position_file
from chessmill.storage.parquet import write_part
from tests.support import boards_of, code, random_game

FORMATS = ["csv", "jsonl", "epd", "parquet"]
KEPT = ["fen", "played_move", *LABEL_COLUMNS]


@pytest.fixture(scope="module")
def table():
    generator, rows = random.Random(0), []
    for board in (board for seed in range(3) for board in boards_of(random_game(seed))):
        if not (moves := list(board.legal_moves)):
            continue
        row = {"fen": board.fen(), "game_id": 2**64 - 3, "played_move": moves[-1].uci(), "clock": 0.1}
        if scored := generator.sample(moves, min(len(moves), generator.choice([0, 1, 3, 99]))):
            scores = sorted(generator.choices([31997, 1250, 0, -35, -31996], k=len(scored)), reverse=True)
            mate = {31997: 3, -31996: -4}.get(scores[0])
            row |= {"best_move": scored[0].uci(), "cp": None if mate else scores[0], "mate": mate, "depth": 8}
            row |= {"scored_moves": list(map(code, scored)), "scores": scores}
        rows.append(row)
    table = pa.Table.from_pylist(rows, ROWS)
    return table.append_column("white", pa.array(['=cmd(), "x"\ny'] * len(table)))


def read_back(path, **settings):
    batches = [b for member in members(path, "rows") for b in read_position_file(member, IngestConfig(**settings))]
    assert not any(batch.rejected for batch in batches)
    return [row for batch in batches for row in batch.table.select(KEPT).to_pylist()]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_reads_back_with_no_settings(tmp_path, table, format):
    assert write_rows([table[:7], table[7:7], table[7:]], tmp_path / "rows", format) == len(table)
    assert read_back(tmp_path / "rows") == table.select(KEPT).to_pylist()


def test_a_shard_reads_back_whatever_the_settings_for_other_tables(tmp_path, table):
    write_part(table, tmp_path, "shard")
    rows = read_back(tmp_path / "shard", point_of_view="white", score_unit="pawns")
    assert rows == table.select(KEPT).to_pylist()


@pytest.mark.parametrize("format", FORMATS)
def test_no_rows_make_a_file_with_none(tmp_path, format):
    assert write_rows([], tmp_path / "rows", format) == 0
    assert read_back(tmp_path / "rows") == []


def test_values_survive_a_spreadsheet_and_javascript(tmp_path, table):
    row = {"game_id": 2**64 - 3, "clock": 0.1, "scored_moves": [1804, 1739], "scores": [-5, -9]}
    one = pa.Table.from_pylist([row], ROWS).append_column("white", table["white"][:1])
    write_rows([one], tmp_path / "rows.csv", "csv")
    write_rows([one], tmp_path / "rows.jsonl", "jsonl")
    with (tmp_path / "rows.csv").open(newline="") as file:
        (cells,) = csv.DictReader(file)
    record = json.loads((tmp_path / "rows.jsonl").read_text())
    names = [*row, "white"]
    assert [cells[name] for name in names] == [
        "0xfffffffffffffffd",
        "0.1",
        "[e2e4 d2d4]",
        "[-5 -9]",
        '\'=cmd(), "x"\ny',
    ]
    assert [record[name] for name in names] == [
        "0xfffffffffffffffd",
        0.1,
        ["e2e4", "d2d4"],
        [-5, -9],
        '=cmd(), "x"\ny',
    ]


def test_parquet_keeps_every_column(tmp_path, table):
    write_rows([table], tmp_path / "rows", "parquet")
    assert pq.read_table(tmp_path / "rows").equals(table)


def test_python_chess_reads_the_epd(tmp_path, table):
    write_rows([table], tmp_path / "rows", "epd")
    for line, row in zip((tmp_path / "rows").read_text().splitlines(), table.to_pylist(), strict=True):
        board, operations = chess.Board.from_epd(line)
        assert board.fen() == row["fen"]
        assert [move.uci() for move in operations.get("bm", [])] == [row["best_move"]] * bool(row["best_move"])
        assert operations.get("ce") == {3: 32762, -4: -32759}.get(row["mate"], row["cp"])


def test_a_failure_leaves_the_old_file(tmp_path, table):
    def failing():
        yield table
        raise OSError("disk full")

    (tmp_path / "rows").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_rows(failing(), tmp_path / "rows", "csv")
    with pytest.raises(ConfigError, match="choose from csv"):
        write_rows([table], tmp_path / "rows", "xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

"""Files in the shapes that people really have, and other files of the same kinds."""

import csv
import io
import json
import random

import chess
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import ConfigError, InputError
from chessmill.evaluation.suites import read_suite
from chessmill.games.config import FilterConfig
from chessmill.games.filters import filter_games
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.tables import json_rows, text
from chessmill.games.tables.epd_boards import read_records
from chessmill.games.tables.puzzles import read_puzzles
from chessmill.storage.inputs import input_files
from chessmill.storage.manifest import read_manifest
from tests.data import SERIAL, fresh, rows_of, sampled
from tests.support import ROOT, boards_of, random_game

FIELD = ROOT / "tests" / "fixtures" / "field"
WHITE = {"point_of_view": "white"}
MOVER = {"point_of_view": "mover"}
CENTIPAWNS = {"score_unit": "centipawns"}
PAWNS = {"score_unit": "pawns"}


def case(prefix):
    (path,) = FIELD.glob(f"{prefix}*")
    return path.read_text("latin-1")


class Ingested(list):
    def pick(self, *names):
        return [tuple(row[name] for name in names) if len(names) > 1 else row[names[0]] for row in self]


@pytest.fixture
def read(tmp_path):
    def read(*contents, table="positions", **settings):
        folder = fresh(tmp_path)
        for index, content in enumerate(contents):
            if isinstance(content, pa.Table):
                pq.write_table(content, folder / f"file{index}")
            else:
                (folder / f"file{index}").write_bytes(
                    content.encode("latin-1") if isinstance(content, str) else content
                )
        files = input_files(["file*"], folder, folder / "work")
        report = ingest(files, folder / "out", IngestConfig(**settings), SERIAL, folder / "work", table=table)
        manifest = read_manifest(folder / "out", "games")
        rows = Ingested(rows_of(manifest, table))
        rows.report, rows.manifest = report, manifest
        return rows

    return read


@pytest.fixture
def games(read):
    return lambda content, **settings: read(content, table="games", **settings)


def reshaped(content, rename=None, change=None, drop=()):
    """A CSV with its columns in reverse order and in capitals, semicolons, Windows line ends and a title."""
    rows = [(change or dict)(row) for row in csv.DictReader(io.StringIO(content))]
    names = [name for name in reversed(rows[0]) if name not in drop]
    out = io.StringIO()
    header = [(rename or {}).get(name, name).upper() for name in names]
    csv.writer(out, delimiter=";").writerows([["My data"], [], header, *([row[n] for n in names] for row in rows)])
    return out.getvalue()


# Units and points of view


@pytest.mark.parametrize("unit", [PAWNS, CENTIPAWNS])
def test_values_are_refused_as_pawns_or_centipawns(read, unit):
    for content in (case("03"), reshaped(case("03"), {"score": "eval"}, drop=["repetition_count"])):
        with pytest.raises(ConfigError, match=r"all lie in -1\.\.1; set ingest\.score_unit to value"):
            read(content, **MOVER, **unit)


def test_values_become_centipawns(read):
    rows = read(case("03"), point_of_view="side_to_move", score_unit="value")
    assert rows.pick("cp")[:3] == [970, -422, 915]
    by_layout = read(case("03"))
    assert by_layout == rows
    assert "ChessFormer's layout: its scores are read as value" in by_layout.report["notes"][0]


@pytest.mark.parametrize(("unit", "top"), [("probability", 1), ("percent", 100)])
def test_win_probabilities_are_refused_in_any_other_unit(read, unit, top):
    content = reshaped(case("03"), change=lambda row: row | {"score": (float(row["score"]) + 1) / 2 * top})
    for wrong in {"pawns", "centipawns", "value", "percent", "probability"} - {unit}:
        with pytest.raises(ConfigError, match="do not look like"):
            read(content, **MOVER, score_unit=wrong)
    assert read(content, **MOVER, score_unit=unit).pick("cp")[:3] == [975, -424, 919]


def test_a_unit_for_one_file_leaves_anothers_centipawns_alone(read):
    rows = read(case("04-centipawns"), case("04-pawns"), **WHITE, **PAWNS)
    assert rows.pick("cp")[:3] + rows.pick("cp")[8:11] == [407, -545, -72, 95, 226, 639]
    assert rows.report["notes"] == [
        "file0 has whole numbers that it calls centipawns, so they are read as such, not as pawns"
    ]


@pytest.mark.parametrize(
    ("name", "rename", "unit", "better"),
    [("04-pawns", {}, CENTIPAWNS, "pawns"), ("04-centipawns", {"cp": "eval"}, PAWNS, "centipawns")],
)
def test_a_unit_that_the_numbers_contradict_is_refused_unless_the_user_insists(read, name, rename, unit, better):
    content = reshaped(case(name), rename)
    with pytest.raises(ConfigError, match=f"set ingest.score_unit to {better},"):
        read(content, **WHITE, **unit)
    assert len(read(content, **WHITE, **unit, check_scores=False)) == 8


def test_a_point_of_view_that_the_material_contradicts_is_refused(read):
    with pytest.raises(ConfigError, match=r"material balance.*ingest\.point_of_view=mover"):
        read(case("03"), **WHITE, score_unit="value")
    with pytest.raises(ConfigError, match=r"material balance.*ingest\.point_of_view=white"):
        read(case("04-pawns"), **MOVER, **PAWNS)


def test_a_setting_that_contradicts_a_format_is_refused_unless_the_user_insists(read):
    with pytest.raises(ConfigError, match="is bullet's text format"):
        read(case("09-bullet"), **MOVER)
    assert read(case("09-bullet"), **MOVER, check_scores=False).pick("cp") == [-476, -107, 593, 142]


def as_record(row):
    return {"fen": row["fen"], "evaluation": {"type": row["type"], "value": int(row["score"])}}


@pytest.mark.parametrize(
    "shape",
    [
        str,
        lambda content: reshaped(content, {"type": "engine_score_kind", "score": "value"}),
        lambda content: reshaped(content, {"type": "is_mate"}, lambda row: row | {"type": row["type"] == "mate"}),
        lambda content: reshaped(content, {"type": "mate"}, lambda row: row | {"type": row["type"] == "mate"}),
        lambda content: reshaped(content, {"type": "mate"}, lambda row: row | {"type": int(row["type"] == "mate")}),
        lambda content: reshaped(content, {"type": "cp_or_mate"}, lambda row: row | {"game_type": "blitz"}),
        lambda content: reshaped(content, None, lambda row: row | {"score": "{type} {score}".format(**row)}, ["type"]),
        lambda content: content.partition("\n")[2],
        lambda content: reshaped(content, change=as_record),
        lambda content: json.dumps(list(map(as_record, csv.DictReader(io.StringIO(content))))),
        lambda content: pa.Table.from_pylist(list(map(as_record, csv.DictReader(io.StringIO(content))))),
    ],
    ids=[
        "original",
        "renamed",
        "flag",
        "true or false",
        "0 or 1",
        "two types",
        "uci",
        "no header",
        "record",
        "json",
        "parquet",
    ],
)
def test_a_type_column_tells_mates_from_centipawns(read, shape):
    rows = read(shape(case("05")), **WHITE, **CENTIPAWNS)
    assert rows.pick("cp", "mate") == [(181, None), (-213, None), (168, None), (None, 1), (None, 2), (None, -1)]


def test_a_stand_in_for_mate_is_not_taken_for_its_distance(read):
    content = reshaped(case("05"), change=lambda row: row | {"score": 100} if row["type"] == "mate" else row)
    rows = read(content, **WHITE)
    assert (rows.pick("mate"), rows.report["reasons"]) == ([None] * 3, {"bad_score": 3})


# Columns whose names mislead


def labelled_with(**columns):
    """Three positions with a best move and a score, and more columns."""
    rows = list(csv.DictReader(io.StringIO(case("03"))))[:3]
    return as_csv(
        [
            {"fen": row["fen"], "best_move": row["best_move"], "cp": cp}
            | {name: cells[index % len(cells)] for name, cells in columns.items()}
            for index, (row, cp) in enumerate(zip(rows, (470, -330, 460), strict=True))
        ]
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"result": [1, 0, 0.5]},
        {"result": ["solved", "failed"]},
        {"result": ["W", "L", "D"]},
        {"wdl": ["900 90 10"]},
        {"date": ["01/02/2024"]},
        {"rank": [5, 9, 2]},
        {"multipv": [3]},
        {"type": ["mate", "fork", "pin"]},
        {"leads_to_mate": [True, False]},
        {"move": [12, 14, 15], "game_id": [1]},
        {"move": ["h8h1"], "ply": [23, 26, 29]},
    ],
    ids=str,
)
def test_an_extra_column_costs_no_labelled_position(read, columns):
    names = ("fen", "best_move", "played_move", "cp", "mate", "result", "date")
    assert read(labelled_with(**columns), **MOVER).pick(*names) == read(labelled_with(), **MOVER).pick(*names)


def test_best_moves_are_read_without_the_settings_that_their_values_would_need(read):
    content = reshaped(case("03"), {"score": "value"}, drop=["repetition_count"])
    rows = read(content)
    assert rows.pick("best_move", "cp")[0] == ("c4d3", None)
    assert "set ingest.point_of_view and ingest.score_unit" in rows.report["notes"][0]
    assert read(content, **MOVER, score_unit="value").pick("cp")[0] == 970


def test_w_is_a_win_beside_l_and_white_beside_b(read):
    rows = read(labelled_with(result="WLD"), **MOVER, result_point_of_view="mover")
    assert rows.pick("result") == ["0-1", "0-1", "1/2-1/2"]
    assert read(labelled_with(result="WBD"), **MOVER).pick("result") == ["1-0", "0-1", "1/2-1/2"]


def test_moves_that_do_not_lead_to_the_next_row_were_not_played(read):
    plies = list(csv.DictReader(io.StringIO(case("18"))))[:6]
    best = ["g2g3", "e7e5", "e2e4", "d7d6", "c2c4", "a7a6"]
    content = as_csv([{"game": 1, "fen": ply["board"], "move": move} for ply, move in zip(plies, best, strict=True)])
    assert read(content).pick("best_move", "played_move") == [(move, None) for move in best]
    numbered = as_csv([{"move": ply["move_ply"], "uci": ply["move"], "fen": ply["board"]} for ply in plies])
    assert read(numbered).pick("played_move") == [ply["move"] for ply in plies]
    with pytest.raises(InputError, match=r"one move per row.*--positions"):
        read(numbered.replace("move,uci", "id,uci"), table="games")


# What a table's moves are


@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
@pytest.mark.parametrize("shape", ["original", "reshaped", "worst first", "no rank", "pv", "best repeated"])
def test_a_row_per_move_gives_scored_moves(read, monkeypatch, shape, block_bytes):
    header, *lines = case("19").splitlines(keepends=True)
    best = {"w": "b4c6", "b": "f6e4"}
    content = {
        "original": case("19"),
        "reshaped": reshaped(case("19"), {"multipv": "rank", "move": "best move"}),
        "worst first": "".join([header, *lines[2::-1], *lines[:2:-1]]),
        "no rank": reshaped(case("19"), drop=["multipv"]),
        "pv": reshaped(case("19"), {"multipv": "pv"}),
        "best repeated": reshaped(case("19"), change=lambda row: row | {"best": best[row["fen"].split()[1]]}),
    }[shape]
    monkeypatch.setattr(text, "_BLOCK_BYTES", 1 << 20 if shape in ("no rank", "best repeated") else block_bytes)
    rows = read(content, **MOVER)
    assert rows.pick("best_move", "cp", "scores") == [
        ("b4c6", -28, [-28, -536, -640]),
        ("f6e4", 133, [133, -142, -726]),
    ]
    assert [UCI_OF_CODE[move] for move in rows[0]["scored_moves"]] == ["b4c6", "a1b1", "b4d3"]


def test_scattered_or_contradictory_candidate_moves_never_give_a_wrong_best_move(read):
    header, *lines = case("19").splitlines(keepends=True)
    scattered = "".join([header, *(lines[index] for index in (0, 3, 1, 4, 2, 5))])
    assert read(scattered, **MOVER).pick("best_move") == ["b4c6", "f6e4"]
    with pytest.raises(ConfigError, match="sort the rows by position"):
        read(reshaped(scattered, drop=["multipv"]), **MOVER)
    for unscored in (reshaped(case("19"), {"cp": "q"}, drop=["multipv"]), "".join(lines)):
        with pytest.raises(ConfigError, match="does not say which is best"):
            read(unscored, **MOVER)
    with pytest.raises(ConfigError, match="order of the ranked moves"):
        read(case("19"), **WHITE)
    rows = read("".join([header, *lines[1:]]), **MOVER)
    assert (rows.pick("best_move"), rows.report["reasons"]) == (["f6e4"], {"no_best_move": 1})


@pytest.mark.parametrize("settings", [{}, WHITE | PAWNS | {"columns": {"fen": "board", "played_move": "move"}}])
def test_a_row_per_ply_keeps_its_game(read, settings):
    rows = read(case("18"), **settings)
    assert set(rows.pick("result", "white_elo", "black_elo", "speed", "best_move")) == {
        ("1-0", 1500, 1480, "blitz", None)
    }
    assert rows.pick("ply", "played_move", "cp")[:2] == [(0, "g2g3", 34), (1, "e7e5", 18)]
    assert len(set(rows.pick("game_id")) - {None}) == 1


@pytest.mark.parametrize(
    "drop", [["white_active"], ["game_id", "type", "result", "white_elo", "black_elo", "move_ply"]]
)
def test_the_moves_of_rows_from_games_are_not_taken_for_best_moves(read, drop):
    rows = read(reshaped(case("18"), {"board": "fen"}, drop=drop), **WHITE, **PAWNS)
    assert rows.pick("played_move", "best_move")[:2] == [("g2g3", None), ("e7e5", None)]


def test_results_and_ratings_reach_the_sample_and_no_game_lies_in_two_splits(read, tmp_path):
    results = ("1-0", "0-1", "1/2-1/2")
    lines = [
        f"{board.fen()},g{seed},{results[seed % 3]},{1000 + 10 * seed},2000\n"
        for seed in range(30)
        for board in boards_of(random_game(seed, 8))
    ]
    imported = read("fen,game_id,result,white_elo,black_elo\n" + "".join(lines)).manifest
    work = fresh(tmp_path)
    report = filter_games(imported, work / "out", FilterConfig(min_elo=1030), SERIAL, work)
    assert report["dropped"] == {"min_elo": 27}
    sample, _ = sampled(tmp_path, read_manifest(work / "out", "games"), validation_share=0.2, test_share=0.2)
    train, test = (
        {(row["white_elo"], row["black_elo"], row["result"]) for row in rows_of(sample, split)}
        for split in ("train", "test")
    )
    assert train and test and not train & test
    assert train | test <= {(1000 + 10 * seed, 2000, results[seed % 3]) for seed in range(3, 30)}
    assert {result for _, _, result in train} == set(results)


# Text formats that engines are trained from


@pytest.mark.parametrize("separator", [" | ", "|", ",", ";", "\t"])
def test_bullet_text(read, separator):
    rows = read("Positions\n\n" + case("09-bullet").replace(" | ", separator))
    assert rows.pick("cp", "result") == [(-476, "0-1"), (107, "0-1"), (593, "1/2-1/2"), (-142, "1-0")]
    assert "is bullet's text format: its scores are read as centipawns, from White's" in rows.report["notes"][0]


@pytest.mark.parametrize("block_bytes", [30, 100, 1 << 20])
def test_stockfish_plain(read, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block_bytes)
    assert read(case("09-stockfish")).pick("best_move", "cp", "ply", "result") == [
        ("e5d6", 269, 22, "1-0"),
        ("b4c2", 671, 29, "0-1"),
        ("e2e4", 1082, 26, "1/2-1/2"),
        ("b7b6", 507, 21, "0-1"),
    ]


def test_stockfishs_own_unit_mates_and_damaged_records(read):
    content = case("09-stockfish").replace("671", "31997").replace("1082", "32002")
    rows = read(content[:-12], score_unit="stockfish")
    assert rows.pick("cp", "mate") == [(129, None), (None, 2), (None, None)]
    assert rows.report["reasons"] == {"malformed_row": 1}


@pytest.mark.parametrize(
    ("before", "after"), [(" [", "]"), ("; [", "]"), (";", ""), (" ", ""), (' "', '";'), (",", "")]
)
def test_a_list_of_results(read, before, after):
    rows = read(case("09-results").replace(" [", before).replace("]", after))
    assert rows.pick("result", "cp") == [("0-1", None), ("0-1", None), ("1/2-1/2", None), ("1-0", None)]


@pytest.mark.parametrize("opcode", [" c9 ", " c2 ", " "])
def test_results_in_epd(read, opcode):
    assert read(case("09-texel").replace(" c9 ", opcode)).pick("result") == ["1-0", "0-1", "1/2-1/2", "1-0"]


@pytest.mark.parametrize("settings", [{}, MOVER | CENTIPAWNS])
def test_samples_of_c_chess_cli(read, settings):
    rows = read(case("20"), **settings)
    assert rows.pick("cp", "result") == [(238, "1-0"), (549, "0-1"), (-43, "1/2-1/2"), (769, "0-1")]


def test_a_result_that_is_a_number_needs_a_point_of_view(read):
    content = "fen,cp,result\n" + case("20")
    for columns in ({"cp": ""}, {"result": "result"}):
        with pytest.raises(ConfigError, match=r"set ingest\.result_point_of_view"):
            read(content, **MOVER, columns=columns)
    rows = read(content, **MOVER)
    assert rows.pick("cp", "result") == [(238, None), (549, None), (-43, None), (769, None)]
    assert "set ingest.result_point_of_view" in rows.report["notes"][-1]
    assert read(content, **MOVER, result_point_of_view="mover").pick("result") == ["1-0", "0-1", "1/2-1/2", "0-1"]
    assert read(content, **MOVER, result_point_of_view="white").pick("result") == ["1-0", "1-0", "1/2-1/2", "1-0"]
    assert read(content, **MOVER, columns={"result": ""}).pick("result") == [None] * 4


def test_other_tables_without_a_header_ask_for_what_they_need(read):
    content = "".join(f"{line.rpartition(',')[0]}\n" for line in case("20").splitlines())
    with pytest.raises(ConfigError, match=r"has no header, and does not say.*ingest\.point_of_view"):
        read(content)
    two_numbers = content.replace("\n", ",1850\n")
    with pytest.raises(InputError, match="no header, so its columns go by number"):
        read(two_numbers)
    assert read(two_numbers, **MOVER, columns={"cp": "2", "white_elo": "3"}).pick("cp", "white_elo")[0] == (238, 1850)
    with pytest.raises(InputError, match="no fen column; its columns are 'Stellung, Elo'"):
        read("Stellung,Elo\n" + content)


def test_odd_first_rows_do_not_change_what_a_table_without_a_header_is(read):
    _, *lines = case("04-pawns").replace(",", "; ").replace("0.95", "0.5").replace("-2.26", "").splitlines()
    rows = read("\n".join([lines[0].upper(), *lines]), **WHITE, **PAWNS)
    assert rows.pick("cp", "result")[:2] == [(50, None), (639, None)]
    assert rows.report["reasons"] == {"bad_fen": 1, "no_label": 1}


# EPD, FENs and puzzles


@pytest.mark.parametrize(
    ("name", "moves", "mates"),
    [("10", ["d5b6", "d4f3", "d1d8"], [None] * 3), ("23", ["d1d8", "c6b6"], [1, 2])],
)
def test_loosely_written_epd(read, name, moves, mates):
    assert read(case(name)).pick("best_move", "mate") == list(zip(moves, mates, strict=True))
    problems = read_suite(next(FIELD.glob(f"{name}*")))
    assert [move.uci() for problem in problems for move in problem.right] == moves


def test_opcodes_are_told_from_pawn_moves_and_from_comments(read):
    start = chess.Board().epd()
    rows = read(f'{start} bm e4 c4 ce 20 c0 "dm 3"\n{start} c0 the bm is odd; bm c3 c1 "x";\n')
    assert rows.pick("best_move", "cp", "mate") == [("e2e4", 20, None), ("c2c3", None, None)]
    assert [UCI_OF_CODE[move] for move in rows[0]["scored_moves"]] == ["e2e4", "c2c4"]


def test_fens_that_end_in_a_semicolon():
    assert [record.board.fen() + ";" for record in read_records(FIELD / "11-book.epd")] == case("11").splitlines()


def test_stale_castling_rights_are_dropped_and_counted(read):
    rows = read(case("13"))
    assert [fen.split()[2] for fen in rows.pick("fen")] == ["KQq", "KQq", "k"]
    assert rows.report["repaired"] == {"castling_rights": 3}


def test_stale_rights_agree_with_python_chess_and_chess960_is_set_aside(read):
    boards = [board for seed in range(6) for board in boards_of(random_game(seed)) if any(board.legal_moves)]
    stale = [chess.Board(board.fen().replace(f" {board.fen().split()[2]} ", " KQkq ", 1)) for board in boards]
    others = [chess.Board.from_chess960_pos(number) for number in random.Random(0).sample(range(960), 60)]
    others = [board for board in others if chess.Board(board.fen()).fen() != board.fen()]
    written = [" ".join([*board.fen().split()[:2], "KQkq", *board.fen().split()[3:]]) for board in stale + others]
    rows = read("fen,result\n" + "".join(f"{fen},1-0\n" for fen in written))
    assert set(rows.pick("fen")) <= {board.fen() for board in stale}
    assert len(others) <= rows.report["reasons"]["bad_fen"] < len(others) + len(stale) / 20


@pytest.mark.parametrize("separator", ["' '", "', '", "','"])
def test_themes_that_were_saved_as_a_list(tmp_path, separator):
    content = case("14").replace("' '", separator).replace("[", '"[').replace("]", ']"')
    (tmp_path / "puzzles.csv").write_text(content)
    for path in (tmp_path / "puzzles.csv", FIELD / "14-themes.csv"):
        assert [puzzle.themes for puzzle in read_puzzles(path)] == [
            ("mate", "mateIn1"),
            ("backRankMate", "mate", "mateIn1"),
        ]


# Exports of games


def as_csv(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


JSON_SHAPES = {
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "array": json.dumps,
    "indented": lambda records: json.dumps({"games": records}, indent=2),
    "concatenated": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "records in cells": as_csv,
    "flattened": lambda records: as_csv(list(map(json_rows.flattened, records))),
    "parquet": pa.Table.from_pylist,
}


@pytest.mark.parametrize("shape", JSON_SHAPES)
def test_lichess_api_export(games, shape):
    rows = games(JSON_SHAPES[shape](list(map(json.loads, case("01").splitlines()))))
    assert rows == games(case("01"))
    assert rows.pick("white", "white_elo", "black", "black_elo", "time_control", "speed", "site")[0] == (
        *("player1", 1500, "player2", 1620),
        *("180+2", "blitz", "https://lichess.org/gamex000"),
    )
    assert rows.pick("result", "termination") == [("1-0", "Normal"), ("1/2-1/2", "Normal"), ("0-1", "Time forfeit")]


def test_lichess_clocks_analysis_titles_and_draws_on_time(games):
    record = json.loads(case("01").splitlines()[1]) | {"status": "outoftime", "moves": "f3 e5 g4"}
    record |= {"clocks": [18003, 18003, 6150, 100], "analysis": [{"eval": -60}, {"eval": -55}, {"mate": -1}]}
    record["players"]["black"]["user"]["title"] = "BOT"
    (row,) = games(json.dumps(record))
    assert (row["result"], row["black_title"], row["evals"]) == ("1/2-1/2", "BOT", [-60, -55, -31999])
    assert row["clocks"] == pytest.approx([180.03, 180.03, 61.5])
    assert games(json.dumps(record | {"status": "started"})).pick("result") == ["*"]


def test_some_fields_of_a_lichess_game_that_the_computer_drew_when_its_opponent_left(games):
    record = json.loads(case("01").splitlines()[1]) | {"status": "timeout"}
    record["players"]["white"] = {"aiLevel": 3}
    del record["perf"]
    assert games(json.dumps(record)).pick("white", "result", "termination") == [
        ("lichess AI level 3", "1/2-1/2", "Time forfeit")
    ]


@pytest.mark.parametrize(
    "record",
    [
        {"headers": {"White": "a", "WhiteElo": "1500", "Result": "0-1"}, "moves": "e4 e5"},
        {"players": {"white": {"name": "a", "elo": 1500}}, "outcome": "0-1", "moves": [{"move": "e4"}, {"move": "e5"}]},
        {"white": "a", "white_elo": 1500, "outcome": "Black", "moves": "e4 e5"},
        {"white": "a", "white_elo": 1500, "game_result": "0-1", "moves": "e4 e5"},
    ],
)
def test_other_records_of_games_keep_their_players_and_result(games, record):
    assert games(json.dumps(record)).pick("white", "white_elo", "result") == [("a", 1500, "0-1")]


@pytest.mark.parametrize("shape", JSON_SHAPES)
def test_a_chesscom_export_gives_the_games_of_its_pgn(games, shape):
    records = json.loads(case("08"))["games"]
    expected = games("\n".join(record["pgn"] for record in records))
    assert len(expected) == 2
    assert games(JSON_SHAPES[shape](records)) == games(case("08")) == expected


@pytest.mark.parametrize("name", ["02-chesscom-rows", "02-chesscom-nested"])
def test_players_that_are_records(games, name):
    assert games(case(name)).pick("white", "black", "white_elo") == [
        ("player1", "player2", 900),
        ("player1", "player3", 901),
    ]
    assert games(case(name).replace("[White ", "[Other ")).pick("white") == ["player1"] * 2


def test_semicolons_before_moves_start_no_comment(games):
    assert list(map(len, games(case("21")).pick("moves"))) == [8, 9]
    assert list(map(len, games("id,moves,result\n1,e4 e5;Nf3;Nc6,1-0\n2,e4 e5 ; a comment,1-0\n").pick("moves"))) == [
        4,
        2,
    ]


def test_a_draw_that_only_the_ending_shows(games):
    assert games(case("22")).pick("result") == ["1-0", "1/2-1/2", "0-1"]
    for ending, result in (("Threefold Repetition", "1/2-1/2"), ("stalemate", "1/2-1/2"), ("withdrawn", "*")):
        assert (
            games(case("22").replace("draw_agreement", ending).replace("end_type", "Termination"))[1]["result"]
            == result
        )


# Messages and limits


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("12-no-moves", "games", "no column holds moves.*'id, white, black, winner, turns'"),
        *((name, "games", "--positions") for name in ("12-positions", "09-bullet", "09-stockfish", "10", "18", "19")),
        ("24", "positions", "is a damaged binpack"),
        ("24", "games", "is a binpack"),
        ("21", "positions", "holds games, not positions"),
    ],
)
def test_a_file_of_another_kind_is_named_as_such(read, name, table, message):
    with pytest.raises(InputError, match=message):
        read((FIELD / next(FIELD.glob(f"{name}*"))).read_bytes(), table=table)


def test_any_binary_file_is_named_as_such(read):
    with pytest.raises(InputError, match="binary format"):
        read(random.Random(0).randbytes(4000))


@pytest.mark.parametrize(
    ("name", "table"), [("21", "games"), ("13", "positions"), ("10", "positions"), ("22", "games")]
)
@pytest.mark.parametrize("row", [b"\n", b",,,\r\n"])
def test_endless_empty_rows_are_refused(read, monkeypatch, name, table, row):
    monkeypatch.setattr(text, "_MAX_EMPTY_ROWS", 1000)
    with pytest.raises(InputError, match="over 1,000 empty rows"):
        read(zstandard.compress(case(name).encode() + row * 2000), table=table)


@pytest.mark.parametrize("depth", [40, 100_000])
def test_deep_json_is_refused(games, read, depth):
    deep = '{"moves": "e4 e5", "x": ' + "[" * depth + "]" * depth + "}"
    assert games(case("22") + deep).report["reasons"] == {"malformed_row": 1}
    with pytest.raises(InputError, match="nested over 32 levels"):
        games(f"[{deep}]")


def test_a_long_line_or_a_large_document_is_refused(games, monkeypatch):
    monkeypatch.setattr(text, "_MAX_LINE_BYTES", 1 << 20)
    monkeypatch.setattr(json_rows, "_MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(InputError, match="a line of over 1 MB"):
        games(case("21") + "x" * (2 << 20))
    with pytest.raises(InputError, match="save it as JSON Lines"):
        games(case("08"))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("as_column", [list, lambda cells: dict(enumerate(cells))])
def test_json_saved_by_column_is_not_one_long_game(games, as_column, indent):
    columns = {"moves": as_column(["e4 e5", "d4 d5 c4"]), "result": as_column(["1-0", "0-1"])}
    rows = games(json.dumps(columns, indent=indent))
    assert [(len(row["moves"]), row["result"]) for row in rows] == [(2, "1-0"), (3, "0-1")]

import json
import random
import shutil

import chess
import chess.engine
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chessmill.errors import ConfigError, InputError
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.rows import ROWS
from chessmill.games.streams import members
from chessmill.games.tables import positions, text
from chessmill.games.tables.positions import read_position_file
from tests.support import boards_of, code, random_game, shared

WHITE = "r3k2r/pppq1ppp/8/8/8/8/PPPQ1PPP/R3K2R w KQkq -"
BLACK = WHITE.replace(" w ", " b ")
MATED = "R5k1/5ppp/8/8/8/8/8/6K1 b - -"


def read(path, **settings):
    batches = [b for member in members(path, "file") for b in read_position_file(member, IngestConfig(**settings))]
    assert all(batch.table.schema == ROWS for batch in batches)
    rows = [row for batch in batches for row in batch.table.to_pylist()]
    return rows, [(rejection.line, rejection.reason) for batch in batches for rejection in batch.rejected]


@pytest.fixture
def load(tmp_path):
    def load(content, **settings):
        if isinstance(content, str):
            (tmp_path / "file").write_text(content)
        else:
            pq.write_table(pa.Table.from_pylist(content), tmp_path / "file")
        return read(tmp_path / "file", **settings)

    return load


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def codes(*moves):
    return [code(chess.Move.from_uci(move)) for move in moves]


def nested(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def flat(records):
    return [
        {"fen": record["fen"], "depth": run["depth"], "knodes": run["knodes"], "cp": None, "mate": None} | line
        for record in records
        for run in record["evals"]
        for line in run["pvs"]
    ]


def evaluation(depth, knodes, *lines):
    return {
        "depth": depth,
        "knodes": knodes,
        "pvs": [{kind: value, "line": line} for kind, value, line in lines],
    }


DATABASE = [
    {
        "fen": WHITE,
        "evals": [
            evaluation(20, 900, ("cp", 5, "a2a3 a7a6"), ("cp", 1, "b2b3")),
            evaluation(30, 100, ("cp", 9, "h2h3")),
            evaluation(30, 200, ("cp", 40, "e1h1 e8a8"), ("cp", -15, "e1a1"), ("mate", -4, "d2d6")),
        ],
    },
    {
        "fen": BLACK,
        "evals": [evaluation(25, 7, ("mate", -3, "d7d2 e1d2"), ("cp", -70, "e8h8"), ("cp", 8, "e8a8"))],
    },
]


@pytest.mark.parametrize("rows_at_a_time", [1, 2, 4, 100])
@pytest.mark.parametrize("form", [nested, flat])
def test_lichess_keeps_the_deepest_evaluation_for_the_mover(load, monkeypatch, form, rows_at_a_time):
    monkeypatch.setattr(positions, "_BATCH_ROWS", rows_at_a_time)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 100 * rows_at_a_time)
    rows, rejected = load(form(DATABASE))
    assert pick(rows, "fen", "repetitions", "game_id", "best_move", "cp", "mate", "depth") == [
        (f"{WHITE} 0 1", 1, None, "e1g1", 40, None, 30),
        (f"{BLACK} 0 1", 1, None, "d7d2", None, 3, 25),
    ]
    assert pick(rows, "scored_moves", "scores") == [
        (codes("e1g1", "e1c1", "d2d6"), [40, -15, -31996]),
        (codes("d7d2", "e8g8", "e8c8"), [31997, 70, -8]),
    ]
    assert rejected == []


def test_lichess_faults_cost_one_position_each(load):
    good = [evaluation(9, 9, ("cp", 1, "a2a3"))]
    records = [
        {"fen": "8/8/8/8/8/8/8/8 w - -", "evals": good},
        {"fen": BLACK, "evals": good},
        {"fen": MATED, "evals": [evaluation(9, 9, ("mate", 0, ""))]},
        {"fen": WHITE, "evals": []},
        {"fen": WHITE, "evals": "none"},
        {"evals": good},
        {"fen": WHITE, "evals": [evaluation(9, 9, ("cp", 12, ""), ("cp", 3, "a2a3"))]},
    ]
    rows, rejected = load(nested(records) + '\n{"fen": "r3k\n' + nested(DATABASE[:1]))
    reasons = ["bad_fen", "illegal_move", "no_legal_move", "no_label", "malformed_row", "bad_fen"]
    assert rejected == [*enumerate(reasons, 1), (9, "malformed_row")]
    assert pick(rows, "best_move", "cp") == [(None, 12), ("e1g1", 40)]


def test_the_flat_database_as_csv(load, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 90)
    rows = flat(DATABASE)
    lines = [rows[0].keys(), *([str(value or "") for value in row.values()] for row in rows)]
    assert load("".join(",".join(line) + "\n\n" for line in lines)) == load(nested(DATABASE))


@pytest.mark.parametrize(
    ("cell", "unit", "cp", "mate"),
    [
        ("+56", "centipawns", 56, None),
        ("−56", "centipawns", -56, None),
        ("1,250", "centipawns", 1250, None),
        ("1 250", "centipawns", 1250, None),
        ("5.6E+01", "centipawns", 56, None),
        ("56.4", "centipawns", 56, None),
        ("99999", "centipawns", 30000, None),
        ("0.29", "pawns", 29, None),
        ("-1,250", "pawns", -125, None),
        ("1.250", "pawns", 125, None),
        ("(0.50)", "pawns", -50, None),
        ("3", "pawns", 300, None),
        ("#-4", "pawns", None, -4),
        ("#+3", "centipawns", None, 3),
        ("M5", None, None, 5),
        ("-M5", None, None, -5),
        ("mate -2", None, None, -2),
    ],
)
def test_score_spellings_from_either_side(load, cell, unit, cp, mate):
    table = f"FEN;Evaluation\n{WHITE};{cell}\n{BLACK};{cell}\n"
    flipped = (cp and -cp, mate and -mate)
    assert pick(load(table, point_of_view="mover", score_unit=unit)[0], "cp", "mate") == [(cp, mate)] * 2
    assert pick(load(table, point_of_view="white", score_unit=unit)[0], "cp", "mate") == [(cp, mate), flipped]


def test_each_bad_row_has_its_reason_and_line(load):
    table = f"""fen,move,cp,mate
{WHITE},e1h1,10,0
{WHITE},O-O-O,,
{BLACK},,,2
{WHITE},e2e4,10,
{WHITE},Rd9,10,
{WHITE},,NaN,
{WHITE},,about 3,
{WHITE},,inf,
{WHITE},,1.250,
{WHITE},,,0
{MATED},,#0,
{WHITE.replace("K2R", "4")},a2a3,1,
Total,,,
"""
    rows, rejected = load(table, point_of_view="white", score_unit="centipawns")
    assert pick(rows, "best_move", "cp", "mate", "scores") == [
        ("e1g1", 10, None, [10]),
        ("e1c1", None, None, None),
        (None, None, -2, None),
    ]
    reasons = ["illegal_move"] * 2 + ["no_label"] + ["bad_score"] * 4 + ["no_legal_move"] + ["bad_fen"] * 2
    assert rejected == list(enumerate(reasons, 5))


def test_a_position_is_kept_exactly_if_it_has_a_legal_move(load):
    fens = ["7k/5Q2/6K1/8/8/8/8/8 b - - 0 1", "8/8/4Q3/3N2k1/5pP1/4NP1K/8/8 b - g3 0 1"]
    boards = [chess.Board(fen) for fen in fens] + [random_game(seed, 400) for seed in range(25)]
    rows, rejected = load("".join(f"{board.epd()} ce 0;\n" for board in boards))
    assert [line - 1 for line, _ in rejected] == [i for i, b in enumerate(boards) if not any(b.legal_moves)]
    assert len(rows) > 2 < len(rejected)


def test_a_rook_on_e1_goes_to_h1(load):
    assert pick(load("fen,move\n4k3/8/8/8/8/8/K3N3/4R3 w - -,e1h1\n")[0], "best_move") == [("e1h1",)]


@pytest.mark.parametrize(
    ("header", "cell", "settings", "message"),
    [
        ("cp", "35", {}, "'35' on line 2; set ingest.point_of_view to white or mover$"),
        ("mate", "3", {}, "set ingest.point_of_view"),
        ("eval", "35", {}, "ingest.point_of_view to white or mover and ingest.score_unit"),
        ("eval", "1", {"point_of_view": "white"}, "; set ingest.score_unit"),
        ("cp", "0.35", {"point_of_view": "white"}, "; set ingest.score_unit"),
    ],
)
def test_an_open_side_or_unit_is_refused(load, header, cell, settings, message):
    with pytest.raises(ConfigError, match=message):
        load(f"fen,{header}\n{WHITE},{cell}\n", **settings)


def test_whole_numbers_in_a_cp_column_need_no_unit(load):
    rows, _ = load(f'fen,cp\n{WHITE},"1,205"\n{WHITE},35.0\n{WHITE},1.5E+02\n', point_of_view="white")
    assert pick(rows, "cp") == [(1205,), (35,), (150,)]


def test_a_table_like_lichesss_from_the_other_side(load):
    with pytest.raises(ConfigError, match="Lichess's evaluations"):
        load(flat(DATABASE[1:]), point_of_view="mover")
    rows, _ = load(flat(DATABASE[1:]), point_of_view="mover", columns={"knodes": ""})
    assert pick(rows, "scores") == [([8, -70, -31997],)]


def test_any_table_through_a_mapping(load):
    table = [{"Stellung": BLACK, "Zug": ["e8h8", "a2a3"], "Wert": 1.125, "Gespielt": "Qxd2+", "cp": 7}]
    with pytest.raises(InputError, match="no column of moves or scores"):
        load(table, columns={"fen": "Stellung", "cp": ""})
    columns = {"fen": "Stellung", "best_move": "Zug", "score": "Wert", "played_move": "Gespielt"}
    rows, _ = load(table, columns=columns, point_of_view="white", score_unit="pawns")
    assert pick(rows, "best_move", "played_move", "cp") == [("e8g8", "d7d2", -112)]


def test_epd_operations(load):
    rows, rejected = load(
        f"""# EPD
{WHITE} id "x; bm a3; \\" ce 1;"; bm O-O Qxd7+; ce -35; acd 12; hmvc 7; fmvn 21;

{BLACK} 3 9 ; pv 9... O-O-O a3; dm 2; sm e8h8
{BLACK} pm Qd5; ce 32764;
{BLACK} ce -32763;
{BLACK} bm #-5;
{WHITE} am a3;
{WHITE} bm a3 Nf3;
{WHITE} ce high;
{WHITE} bm a3; hmvc x;
not a position
"""
    )
    assert pick(rows, "fen", "best_move", "played_move", "cp", "mate", "depth", "scored_moves") == [
        (f"{WHITE} 7 21", "e1g1", None, -35, None, 12, codes("e1g1", "d2d7")),
        (f"{BLACK} 3 9", "e8c8", "e8g8", None, 2, None, codes("e8c8")),
        (f"{BLACK} 0 1", "d7d5", None, None, 2, None, codes("d7d5")),
        (f"{BLACK} 0 1", None, None, None, -2, None, None),
        (f"{BLACK} 0 1", None, None, None, -5, None, None),
    ]
    assert rejected == list(enumerate(["no_label", "illegal_move", "bad_score", "bad_fen", "bad_fen"], 8))


def test_epd_refuses_a_setting_that_contradicts_it(load):
    with pytest.raises(ConfigError, match="is EPD"):
        load(f"{BLACK} ce 5;\n", point_of_view="white")


@pytest.mark.parametrize("name", ["win_at_chess_test.epd", "STS1-STS15_LAN_v3.epd"])
def test_real_suites_agree_with_python_chess(name):
    path = shared(f"positions/{name}")
    records = [chess.Board.from_epd(line) for line in path.read_text().splitlines() if line.strip()]
    rows, rejected = read(path)
    assert rejected == []
    assert pick(rows, "fen", "best_move") == [(board.fen(), ops["bm"][0].uci()) for board, ops in records]


def test_only_legal_moves_are_kept(load):
    generator, lines, expected = random.Random(0), [], []
    boards = [board for seed in range(8) for board in boards_of(random_game(seed)) if any(board.legal_moves)]
    for board in boards:
        move = generator.choice(list(generator.choice([board, board, *boards[:2]]).pseudo_legal_moves))
        legal = move in board.legal_moves
        spelled = generator.choice([board.san(move), board.uci(move, chess960=True)]) if legal else move.uci()
        lines.append(f"{board.fen(en_passant='fen')},{spelled}\n")
        expected += [(board.fen(), move.uci())] * legal
    rows, rejected = load("fen,best_move\n" + "".join(lines))
    assert pick(rows, "fen", "best_move") == expected
    assert 0 < len(rejected) == len(boards) - len(expected)


@pytest.fixture(scope="module")
def analysed():
    """Stockfish's score and move in positions that each colour wins and loses, mates among them."""
    if not (program := shutil.which("stockfish") or shutil.which("/usr/games/stockfish")):
        pytest.skip("needs Stockfish")
    boards = [random_game(seed, 40 + seed) for seed in range(20)]
    boards += [chess.Board(fen) for fen in ("6k1/5ppp/8/8/8/8/8/R5K1 w - -", "7k/8/6K1/8/8/8/8/R7 b - -")]
    boards = [each for board in boards if any(board.legal_moves) for each in (board, board.mirror())]
    with chess.engine.SimpleEngine.popen_uci(program) as engine:
        infos = [engine.analyse(board, chess.engine.Limit(depth=6)) for board in boards]
    return [(board, info["score"], info["pv"][0]) for board, info in zip(boards, infos, strict=True)]


@pytest.mark.parametrize("form", ["nested", "flat", "epd", "pawns"])
def test_scores_equal_stockfishs_own_for_both_colours(load, analysed, form):
    records, epd, table = [], "", "fen,eval\n"
    for board, score, move in analysed:
        white, mover = score.white(), score.relative
        kind, value = ("mate", white.mate()) if white.is_mate() else ("cp", white.score())
        line = (kind, value, board.uci(move, chess960=True))
        records.append({"fen": board.epd(), "evals": [evaluation(6, 1, line)]})
        operation = f"dm {mover.mate()}" if mover.is_mate() else f"ce {mover.score()}"
        epd += f"{board.epd()} {operation};\n"
        table += f"{board.fen()},{white if white.is_mate() else value / 100}\n"
    content = {"nested": nested(records), "flat": flat(records), "epd": epd, "pawns": table}[form]
    rows, _ = load(content, **({"point_of_view": "white", "score_unit": "pawns"} if form == "pawns" else {}))
    assert pick(rows, "cp", "mate") == [(s.relative.score(), s.relative.mate()) for _, s, _ in analysed]
    kinds = {(board.turn, s.is_mate(), s.relative > chess.engine.Cp(0)) for board, s, _ in analysed}
    assert len(kinds) == 8


def test_the_released_functions_for_one_block_still_read_it():
    from chessmill.games.tables.epd import epd_batch
    from chessmill.games.tables.evaluations import nested_batch

    assert epd_batch(f"{BLACK} ce 5;\n".encode(), "file", 1, IngestConfig()).table["cp"].to_pylist() == [5]
    assert nested_batch(nested(DATABASE).encode(), "file", 1).table["best_move"].to_pylist() == ["e1g1", "d7d2"]

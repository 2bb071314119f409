"""Reading and writing the formats from which NNUE networks are trained."""

import gzip
import random
from collections import Counter

import chess
import numpy as np
import pyarrow as pa
import pytest

from chessmill.board.fen import write_fens
from chessmill.board.moves import uci_column
from chessmill.errors import ConfigError, InputError
from chessmill.games import export_training
from chessmill.games.binary import binpack
from chessmill.games.export_training import TRAINING_FORMATS, write_training_data
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.rows import ROWS
from chessmill.games.streams import members
from chessmill.games.tables import binary
from chessmill.games.tables.positions import read_position_file
from chessmill.games.tables.recognise import why_no_games
from tests.support import boards_of, random_game, shared

RESULTS = ["0-1", "1/2-1/2", "1-0"]
BUSY = "r3k2r/1P1p4/8/2P1P3/1p1p4/8/2P3p1/R3K2R w KQkq - 0 1"  # castling, promotion and en passant are all near
# A game with every kind of move, and what nnue-pytorch's writer and the bulletformat crate make of its `game_rows`.
EVERY_MOVE = "c2c4 b4c3 e1c1 e8g8 b7a8b g2h1n d1d4 d7d5 e5d6 g8h8"
THEIR_BINPACK = (
    "42494e5038000000910a00140a004491ad0d110100e1eb000000000000000000"
    "0a68067a4000000000093d64a6e264b75c2531d984bd12777614a782d01fd3e4"
)
THEIR_BULLET = (
    "9144000a14000a915303880800b8bd0000000000000000003d03000404000000"
    "910a00140e0040915383800808b0bd00000000000000000090ff020404000000"
)


def game_rows(final, result="0-1", seed=0):
    generator = random.Random(seed)
    return [
        {
            "fen": board.fen(),
            "ply": board.ply(),
            "best_move": move.uci(),
            "result": result,
            "cp": generator.randint(-900, 900),
        }
        for board, move in zip(boards_of(final), final.move_stack, strict=False)
    ]


def every_move():
    board = chess.Board(BUSY)
    for move in EVERY_MOVE.split():
        board.push_uci(move)
    return game_rows(board)


def pick(rows, *names):
    return [tuple(row.get(name) for name in names) for row in rows]


@pytest.fixture(scope="module")
def games():
    starts = [BUSY, chess.Board(BUSY).mirror().fen()]
    finals = [random_game(seed, 12, starts[seed % 2]) for seed in range(80)]
    finals += [random_game(seed, 200) for seed in range(3)]
    return [row for seed, final in enumerate(finals) for row in game_rows(final, RESULTS[seed % 3], seed)]


@pytest.fixture
def written(tmp_path):
    def written(rows, format, unit=None):
        write_training_data([pa.Table.from_pylist(rows, ROWS)], tmp_path / "written", format, unit)
        return (tmp_path / "written").read_bytes()

    return written


@pytest.fixture
def table_of(tmp_path):
    def table_of(content, check_scores=False, **settings):  # the tests' random labels would fail the checks
        (tmp_path / "file").write_bytes(content)
        config = IngestConfig(check_scores=check_scores, **settings)
        found = members(tmp_path / "file", "file", config.allow_truncated)
        batches = [batch for member in found for batch in read_position_file(member, config)]
        assert not any(batch.rejected for batch in batches)
        return pa.concat_tables([ROWS.empty_table(), *(batch.table for batch in batches)])

    return table_of


@pytest.fixture
def read(table_of):
    return lambda content, **settings: table_of(content, **settings).to_pylist()


@pytest.mark.slow
def test_a_real_binpack_has_the_values_that_nnue_pytorch_reads(table_of, tmp_path, monkeypatch):
    content = shared("positions/small.binpack").read_bytes()
    table = table_of(content, check_scores=True, score_unit="centipawns")  # this unit leaves the numbers as they are
    assert pick(table.take([0, 1, 99_999, 434_920]).to_pylist(), "fen", "best_move", "cp", "ply", "result") == [
        ("2kr3q/1ppn4/p2p1b1n/P2P1pNB/7P/4RP2/1PP3P1/1KB4Q b - - 0 17", "f5f4", -655, 33, "1-0"),
        ("2kr3q/1ppn4/p2p1b1n/P2P2NB/5p1P/4RP2/1PP3P1/1KB4Q w - - 0 18", "e3e1", 779, 34, "1-0"),
        ("r2qr1k1/ppp1bppp/5n2/2Pp4/3P4/2N1BQ2/PPn1BPPP/R3R1K1 w - - 5 15", "b2b4", -368, 28, "1/2-1/2"),
        ("8/8/8/8/p4Q2/8/1kp4K/8 w - - 24 55", "f4e5", 17, 108, "1/2-1/2"),
    ]
    signs = np.where([" w " in fen for fen in table["fen"].to_pylist()], 1, -1)
    results = np.array([RESULTS.index(result) - 1 for result in table["result"].to_pylist()])
    assert Counter(results * signs) == {1: 133_616, 0: 167_663, -1: 133_642}
    assert (table["cp"].null_count, table["mate"].null_count) == (10_200, len(table))
    assert table["cp"].fill_null(32_002).to_numpy().sum(dtype=np.int64) == 413_711_924

    monkeypatch.setattr(export_training, "_BLOCK_ROWS", len(table))
    write_training_data([table], tmp_path / "again", "binpack", "centipawns")
    assert (tmp_path / "again").read_bytes() == content


def test_the_bytes_are_those_of_the_formats_own_writers(written):
    assert written(every_move(), "binpack", "centipawns").hex() == THEIR_BINPACK
    assert written(every_move()[:2], "bullet").hex() == THEIR_BULLET


def test_the_text_formats_have_their_own_points_of_view(written):
    row = {"fen": "4k3/8/8/8/8/8/8/R3K3 b Q - 3 9", "played_move": "e8e7", "cp": -500, "result": "1-0"}
    assert written([row], "bullet-text").decode() == f"{row['fen']} | 500 | 1.0\n"
    assert written([row], "plain").decode() == f"fen {row['fen']}\nmove e8e7\nscore -500\nply 17\nresult -1\ne\n"
    assert b"score -1040\n" in written([row], "plain", "stockfish")


def test_a_binpacks_scores_are_in_stockfishs_unit(read):
    content = bytes.fromhex(THEIR_BINPACK)
    assert pick(read(content), "cp") == [(round(row["cp"] / 2.08),) for row in every_move()]
    for setting in ({"score_unit": "pawns"}, {"point_of_view": "white"}, {"result_point_of_view": "white"}):
        with pytest.raises(ConfigError, match="is a binpack, whose"):
            read(content, check_scores=True, **setting)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("format", "kept"), [("binpack", ["best_move", "ply"]), ("plain", ["best_move", "ply"]), ("bullet-text", [])]
)
def test_a_round_trip_keeps_the_rows(games, written, read, monkeypatch, format, kept, shuffled):
    monkeypatch.setattr(export_training, "_BLOCK_ROWS", 500)
    monkeypatch.setattr(binary, "_CHUNK_ROWS", 300)
    rows = random.Random(0).sample(games, len(games)) if shuffled else games
    names = ("fen", "cp", "result", *kept)
    assert pick(read(gzip.compress(written(rows, format))), *names) == pick(rows, *names)


def test_bullets_records_come_back_with_white_to_move(games, written, read, monkeypatch):
    monkeypatch.setattr(binary, "_CHUNK_ROWS", 500)
    expected = []
    for row in games:
        board = chess.Board(row["fen"])
        result = row["result"] if board.turn else RESULTS[2 - RESULTS.index(row["result"])]
        expected.append(((board if board.turn else board.mirror()).board_fen() + " w - - 0 1", row["cp"], result))
    assert pick(read(written(games, "bullet")), "fen", "cp", "result") == expected


@pytest.mark.parametrize(
    ("first_ranks", "start"),
    [
        ("8/1PPPPPPP/RNBQKBNR", b"\xff\xfe"),
        ("8/PPPPPPPP/1NBQKBNR", b"\xfe\xff"),
        ("3P4/PP1P3P/RNBQK3", b"\x1f\x8b\x08"),
    ],
)
def test_a_board_is_not_mistaken_for_utf16_or_gzip(written, read, first_ranks, start):
    fen = f"4k3/8/8/8/8/{first_ranks} w - - 0 1"
    content = written([{"fen": fen, "cp": 900, "result": "1-0"}], "bullet")
    assert content.startswith(start)
    assert pick(read(content), "fen") == [(fen,)]


@pytest.mark.parametrize("format", TRAINING_FORMATS)
def test_mates_huge_scores_and_missing_labels(written, read, format):
    labels = [{"mate": 1}, {"mate": -1}, {"mate": 40}, {"cp": 29_000}, {"cp": -29_000}, {}, {"cp": 5, "result": "*"}]
    rows = [row | {"cp": None} | label for row, label in zip(every_move(), labels, strict=False)]
    huge = 15_266 if format == "binpack" else 29_000
    expected = [(None, 1), (None, -1), (None, 40), (huge, None), (-huge, None), (None, None)]
    if format.startswith("bullet"):
        expected = [(30_000, None), (-30_000, None), (30_000, None), (huge, None), (-huge, None)]
    assert pick(read(written(rows, format)), "cp", "mate") == expected


def test_bullet_data_that_came_from_a_binpack_may_have_no_score(written, read):
    record = bytearray(written(every_move()[:1], "bullet"))
    record[24:26] = (32_002).to_bytes(2, "little")
    text = f"{BUSY} | 32002 | 0.5\n{BUSY} | -32002 | 1.0\n{BUSY} | 35 | 0.0\n"
    assert pick(read(bytes(record)) + read(text.encode()), "cp") == [(None,), (None,), (None,), (35,)]


def test_rows_that_a_format_cannot_hold_are_refused(written, tmp_path):
    with pytest.raises(InputError, match="has both a score and its game's result"):
        written([row | {"cp": None} for row in every_move()], "bullet")
    with pytest.raises(InputError, match="has both a move and its game's result"):
        written([row | {"result": None} for row in every_move()], "binpack")
    with pytest.raises(ConfigError, match="score unit of bullet-text"):
        written(every_move(), "bullet-text", "stockfish")
    assert not list(tmp_path.iterdir())


def test_the_entries_of_a_chain_share_a_game_id(written, read):
    first, second = (game_rows(random_game(seed, 5)) for seed in range(2))
    ids = [row["game_id"] for row in read(written([*first, *second, first[2], *first], "binpack"))]
    assert ids == [ids[0]] * 5 + [ids[5]] * 5 + [None] + [ids[0]] * 5
    assert len(set(ids)) == 3


@pytest.mark.parametrize(("format", "shortest"), [("binpack", 4), ("bullet", 32)])
def test_a_truncated_file_is_refused_or_read_up_to_the_cut(written, read, format, shortest):
    rows = every_move()
    half = written(rows[:3], format)
    content = half + written(rows[3:6], format)
    whole = read(content)
    for size in range(shortest, len(content)):
        if size == len(half) or (format == "bullet" and size % 32 == 0):
            continue
        with pytest.raises(InputError, match="file is truncated; fetch it again"):
            read(content[:size])
        count = size // 32 if format == "bullet" else 3 * (size > len(half))
        assert read(content[:size], allow_truncated=True) == whole[:count]


@pytest.mark.parametrize(
    ("format", "at", "byte", "cause"),
    [
        ("binpack", 7, 0xFF, "the block at byte 0 claims"),
        ("binpack", 12, 0xFF, "entry 1 on starts from a position"),
        ("binpack", 32, 0x3F, "entry 1 on has an illegal move"),
        ("binpack", 36, 0xC0, "entry 1 on has an impossible score or result"),
        ("binpack", 41, 10, "entry 1 on (runs past the end|has an illegal move)"),
        ("bullet", 32 + 26, 3, "record 2 is malformed"),
        ("bullet", 27, 9, "record 1 is malformed"),
    ],
)
def test_a_damaged_file_is_refused(written, read, format, at, byte, cause):
    content = bytearray(written(every_move(), format))
    content[at] = byte
    with pytest.raises(InputError, match=f"file is a damaged .*{cause}"):
        read(bytes(content), allow_truncated=True)


def test_bytes_after_the_last_block_are_refused(read):
    with pytest.raises(InputError, match="no block starts at byte"):
        read(bytes.fromhex(THEIR_BINPACK) + b"\n")


def test_no_damage_makes_the_decoder_give_an_impossible_entry(games, written):
    block = np.frombuffer(written(games[:40], "binpack")[8:], np.uint8)
    generator = np.random.default_rng(0)
    problems = set()
    for _ in range(300):
        damaged = block.copy()
        damaged[generator.integers(len(block))] = generator.integers(256)
        positions, entries, _, problem = binpack.decode_chains(np.frombuffer(bytes(damaged), np.uint8), 0, 100)
        problems.add(problem)
        fens = write_fens(positions[-3:]).to_pylist()
        for fen, move in zip(fens, uci_column(entries["move"][-3:]).to_pylist(), strict=True):
            assert move is None or chess.Move.from_uci(move) in chess.Board(fen).legal_moves
    assert len(problems) > 3


@pytest.mark.parametrize("format", ["binpack", "bullet"])
def test_binary_files_are_recognised_by_their_first_bytes(games, written, format):
    content = written(games, format)
    assert "which holds positions; read it with --positions" in why_no_games(content)
    assert len(games) - 200 <= binary.count_entries(content[:-1]) < binary.count_entries(content) == len(games)
    assert binary.count_entries(random.Random(0).randbytes(4000)) is None

import gzip
import io
import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import InputError
from chessmill.executors.local import LocalExecutor
from chessmill.games import ingest as driver
from chessmill.games import ingest_file
from chessmill.games.export_pgn import write_pgn
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn import split
from chessmill.storage.files import files_under
from chessmill.storage.inputs import input_files
from chessmill.storage.manifest import read_manifest
from chessmill.storage.parquet import read_part
from tests.support import ROOT, shared

CASES = ROOT / "tests" / "fixtures" / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


@pytest.fixture
def ingest(tmp_path):
    def ingest(*paths, out="out", work="work", workers=1, config=None, **options):
        files = input_files(list(map(str, paths)), tmp_path, tmp_path / work)
        with LocalExecutor(workers) as executor:
            config = config or IngestConfig()
            return driver.ingest(files, tmp_path / out, config, executor, tmp_path / work, **options)

    return ingest


@pytest.fixture
def many(tmp_path, monkeypatch):
    """A file of several parts: 100 games, of which every tenth is illegal."""
    monkeypatch.setattr(split, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(split, "_CHUNK_PLIES", 40)
    monkeypatch.setattr(driver, "_SMALL_BYTES", 1000)
    monkeypatch.setattr(driver, "_WORTH_WORKERS_BYTES", 1000)
    games = (f'[Round "{n}"]\n\n1. e4 {"e4" if n % 10 == 9 else "e5"} 1-0\n\n' for n in range(100))
    (tmp_path / "many.pgn").write_text("".join(games))
    return tmp_path / "many.pgn"


@pytest.fixture
def chunks_read(monkeypatch):
    """The first line of each chunk that is read in this process."""
    lines, read_chunk = [], ingest_file.read_chunk
    monkeypatch.setattr(
        ingest_file, "read_chunk", lambda chunk, config: lines.append(chunk.first_line) or read_chunk(chunk, config)
    )
    return lines


def table_in(out, name="games"):
    return pa.concat_tables(map(read_part, read_manifest(out, "games").parts(name)))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in files_under(folder)}


def matches(games, report, outcome):
    seen = [g | {"uci": " ".join(map(UCI_OF_CODE.get, g["moves"])), "fen": g["start_fen"]} for g in games]
    return (
        not outcome.get("refuse")
        and (len(seen), report["rejected"]) == (len(outcome["games"]), outcome["rejected"])
        and all(wanted.items() <= game.items() for wanted, game in zip(outcome["games"], seen, strict=True))
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_cases(ingest, tmp_path, name):
    outcomes = EXPECTED[name]["acceptable"]
    if all(outcome.get("refuse") for outcome in outcomes):
        with pytest.raises(InputError, match=r"web page|truncated"):
            ingest(CASES / name)
        assert not (tmp_path / "out").exists()
    else:
        report = ingest(CASES / name)
        assert any(matches(table_in(tmp_path / "out").to_pylist(), report, outcome) for outcome in outcomes)


def test_real_games_have_the_published_counts(ingest, tmp_path):
    report = ingest(shared("games/lichess-rated.pgn.zst"))
    games = table_in(tmp_path / "out")
    assert (report["games"], report["rejected"]) == (14_989, 0)
    assert len(games["moves"].combine_chunks().flatten()) == 1_030_128
    assert sum(result in ("1-0", "0-1") for result in games["result"].to_pylist()) == 14_495


def test_other_readers_samples_are_read_or_set_aside(ingest):
    report = ingest(shared("formats"))
    assert (report["games"], report["reasons"]) == (526, {"cut_off": 1, "null_move": 2, "variant": 8})


def test_report_and_rejections(ingest, tmp_path):
    shutil.copy(CASES / "weekly.zip", tmp_path)
    (tmp_path / "atomic.pgn").write_text('\n[Variant "Atomic"]\n1. e4 *')
    assert ingest("weekly.zip", "atomic.pgn") == {
        "games": 3,
        "rejected": 1,
        "reasons": {"variant": 1},
        "files": [
            {"file": "weekly.zip", "games": 3, "rejected": 0},
            {"file": "atomic.pgn", "games": 0, "rejected": 1},
        ],
        "skipped": ["weekly.zip/readme.txt"],
        "caps": [],
    }
    rejection = json.loads((tmp_path / "out/rejected.jsonl").read_bytes())
    assert (rejection["file"], rejection["line"], rejection["reason"]) == ("atomic.pgn", 2, "variant")
    with pytest.raises(InputError, match=r"no games could be read \(1 variant\); atomic.pgn, line 2"):
        ingest("atomic.pgn")


@pytest.mark.parametrize("content", [b"", b"Dear all,\nsee you at 8.\n", bytes(range(256)) * 9])
def test_a_file_with_no_games_is_an_error_that_leaves_the_old_result(ingest, tmp_path, content):
    ingest(CASES / "elo.pgn")
    before = contents(tmp_path / "out")
    (tmp_path / "nothing.pgn").write_bytes(content)
    with pytest.raises(InputError, match=r"nothing\.pgn holds no games"):
        ingest(CASES / "bom.pgn", "nothing.pgn")
    assert contents(tmp_path / "out") == before


@pytest.mark.slow
def test_workers_change_no_byte(ingest, tmp_path, many):
    small = [CASES / name for name in ("elo.pgn", "variant.pgn", "weekly.zip")]
    ingest(many, *small, out="one", work="w1")
    ingest(many, *small, out="two", work="w2", workers=3)
    assert len(read_manifest(tmp_path / "one", "games").all_parts) > 5
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_a_broken_run_resumes_and_damage_is_redone(ingest, tmp_path, many, chunks_read, monkeypatch):
    ingest(many, out="whole", work="other")
    every_chunk, add = chunks_read.copy(), driver._Result.add

    def interrupt(result, *arguments):
        if len(result.parts) == 2:
            raise KeyboardInterrupt
        add(result, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver._Result, "add", interrupt)
        ingest(many)
    next(tmp_path.glob("work/ingested/*/rows/part-000001.parquet")).write_bytes(b"damaged")
    chunks_read.clear()
    ingest(many)
    assert chunks_read == every_chunk[1:2] + every_chunk[3:]
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.parametrize("max_games", [None, 20])
@pytest.mark.parametrize("workers", [1, 3])
def test_nothing_is_kept_from_a_file_that_changed_and_changed_back(
    ingest, tmp_path, many, monkeypatch, workers, max_games
):
    whole, before, add = many.read_bytes(), many.stat(), driver._Result.add

    def download_again(result, *arguments):
        many.write_bytes(whole)
        os.utime(many, ns=(before.st_atime_ns, before.st_mtime_ns))
        add(result, *arguments)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"many\.pgn changed while it was being read"):
        patch.setattr(driver._Result, "add", download_again)
        ingest(many, workers=workers, max_games=max_games)
    assert not (tmp_path / "out").exists() and not list(tmp_path.glob("work/ingested/*/*"))
    assert ingest(many)["games"] == 90


def test_a_file_that_changed_after_it_was_hashed_is_not_read(tmp_path, many):
    files = input_files([many.name], tmp_path, tmp_path / "work")
    many.write_text("1. e4 1-0\n")
    with pytest.raises(InputError, match=r"many\.pgn changed"):
        driver.ingest(files, tmp_path / "out", IngestConfig(), LocalExecutor(1), tmp_path / "work")


def test_only_new_content_settings_or_code_is_read_again(ingest, tmp_path, many, chunks_read):
    ingest(many)
    chunks_read.clear()
    ingest(many.rename(tmp_path / "renamed.pgn"), CASES / "elo.pgn")
    assert len(chunks_read) == 1
    assert "renamed.pgn" in (tmp_path / "out/rejected.jsonl").read_text()
    ingest(CASES / "elo.pgn", code="new")
    ingest(CASES / "elo.pgn", config=IngestConfig(date_order="dmy"))
    assert len(chunks_read) == 3


def test_a_cap_stops_reading_and_is_reported_only_if_it_cuts(ingest, tmp_path, many, chunks_read):
    cold = ingest(many, CASES / "error-page.pgn", max_games=12)
    assert (cold["games"], cold["rejected"], len(cold["caps"]), len(chunks_read)) == (12, 1, 1, 1)
    assert table_in(tmp_path / "out")["round"][-1].as_py() == "12"
    assert ingest(many, max_games=90)["caps"] == []
    assert ingest(many, max_games=12) == cold


@pytest.mark.parametrize("workers", [1, 8])
def test_a_cut_beyond_the_cap_is_not_met_however_far_workers_read_ahead(ingest, tmp_path, many, workers):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(many.read_bytes() + b" " * 200_000)[:-8])
    assert ingest("cut.gz", max_games=12, workers=workers)["games"] == 12
    with pytest.raises(InputError, match="truncated"):
        ingest("cut.gz", workers=workers)


def test_an_allowed_cut_is_reported_and_its_stump_set_aside(ingest, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b'1. e4 1-0\n[Result "1-0"]\n1. d4\n')[:-8])
    report = ingest("cut.gz", config=IngestConfig(allow_truncated=True))
    assert (report["games"], report["reasons"]) == (1, {"cut_off": 1})
    assert report["caps"] == ["cut.gz is truncated, and was read up to the cut"]


def test_old_results_go_and_other_files_stay(ingest, tmp_path, many):
    ingest(many)
    for name in ("notes.txt", "games/mine.pgn"):
        (tmp_path / "out" / name).write_text("mine")
    ingest(CASES / "elo.pgn")
    names = "_manifest.json games/mine.pgn games/part-000000.parquet notes.txt rejected.jsonl report.json"
    assert set(contents(tmp_path / "out")) == set(map(Path, names.split()))


@pytest.mark.parametrize("name", ["report.json", "rejected.jsonl", "games/part-000007.parquet", "games"])
def test_a_strangers_file_is_never_replaced(ingest, tmp_path, name):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    pq.write_table(pa.table({"a": [1]}), path)
    with pytest.raises(InputError, match="another --out"):
        ingest(CASES / "elo.pgn")
    assert list(contents(tmp_path / "out")) == [Path(name)]


def test_tables_are_cut_into_parts(ingest, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_file, "_PART_PLIES", 29)
    monkeypatch.setattr(ingest_file, "_PART_ROWS", 4)
    (tmp_path / "games.csv").write_text("white,black,result,moves\n" + "A,B,1-0,e4 e5\n" * 25)
    (tmp_path / "tests.epd").write_text("4k3/8/8/8/8/8/8/4K2R w K - bm O-O;\n" * 6)
    for path, table, sizes in (("games.csv", "games", [10, 10, 5]), ("tests.epd", "positions", [4, 2])):
        assert ingest(path, table=table)[table] == sum(sizes)
        assert [part.rows for part in read_manifest(tmp_path / "out", "games").parts(table)] == sizes


def test_exported_games_read_back_the_same(ingest, tmp_path):
    (tmp_path / "timed.pgn").write_text(
        '[White "a\\\\"][Date "1999.05.??"][UTCTime "01:02:03"][TimeControl "-"][BlackTitle "GM"]\n'
        "1. f3 {[%clk 1:00:00] [%eval -0.05]} e6 {[%clk 0:00:10.25]} 2. g4 {[%eval #-1]} Qh4# {[%eval #0]} 0-1"
    )
    names = ("fen-start", "tag-quotes", "elo", "encoding", "zero-moves", "loose-san", "castle-zeros")
    ingest("timed.pgn", *(CASES / f"{name}.pgn" for name in names))
    games, text = table_in(tmp_path / "out"), io.StringIO()
    assert write_pgn([games], text) == len(games)
    (tmp_path / "exported.pgn").write_text(text.getvalue(), "utf-8")
    ingest("exported.pgn")
    assert table_in(tmp_path / "out").to_pylist() == games.to_pylist()

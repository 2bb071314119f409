import csv
import json

import chess.pgn
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from chessmill.cli.main import app
from chessmill.dataset.config import SPLITS, SampleConfig, ShardConfig
from chessmill.dataset.sample import sample
from chessmill.dataset.shard import shard
from chessmill.errors import ConfigError, DamagedError, InputError
from chessmill.executors.local import LocalExecutor
from chessmill.games.config import FilterConfig
from chessmill.games.filters import filter_games
from chessmill.storage.manifest import read_manifest
from tests.disks import bare_project, flip, own_environment, tree
from tests.projects import write_games

__all__ = ["own_environment"]


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """As after `chessmill run --until shard`."""
    project, executor = bare_project(tmp_path / "project"), LocalExecutor(1)
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("CHESSMILL_WORKERS", "1")
    with write_games(project.root / "games.pgn", 20, plies=20).open("a") as file:
        file.write("1. e4 e5 1/2-1/2\n")
    run("ingest games.pgn --out data/games")
    for function, before, kind, stage, config in (
        (filter_games, "ingest", "games", "filter", FilterConfig()),
        (sample, "filter", "games", "sample", SampleConfig(validation_share=0.2, test_share=0.2)),
        (shard, "sample", "positions", "shard", ShardConfig(rows=100)),
    ):
        (tmp_path / stage).mkdir()
        function(read_manifest(project.output(before), kind), project.output(stage), config, executor, tmp_path / stage)
    return project


def games_in(path):
    with path.open() as file:
        games = iter(lambda: chess.pgn.read_game(file), None)
        return [(game.headers["White"], list(game.mainline_moves())) for game in games]


def test_games_come_back_from_a_project_or_a_folder(project, tmp_path, monkeypatch):
    original = games_in(project.root / "games.pgn")
    assert "20 games" in run("export games --filtered --out kept.pgn")
    assert games_in(project.root / "kept.pgn") == original[:20]
    monkeypatch.chdir(tmp_path)
    for source in ("project", "project/data/games"):
        run(f"export games --from {source} --out all.pgn --force")
        assert games_in(tmp_path / "all.pgn") == original


def test_parquet_copies_are_a_dataset_of_their_own(project):
    run("export dataset --out all")
    run("export dataset --out test --split test")
    original, copy = (read_manifest(project.root / name, "dataset") for name in ("data/dataset", "all"))
    assert copy.digest() == original.digest()
    assert all(part.intact() and part.path.lstat().st_nlink == 1 for part in copy.all_parts)
    assert (copy.folder / "README.md").read_text() == (original.folder / "README.md").read_text()
    card = (project.root / "test/README.md").read_text()
    assert "train/*" not in card and "| `fen` | `string` | 100% |" in card
    assert pq.read_table("test/test") == pq.read_table("data/dataset/test")


def test_text_files_have_every_row_of_their_split(project):
    for format in ("csv", "jsonl", "epd"):
        run(f"export dataset --out text --format {format}")
    for split in SPLITS:
        fens = pq.read_table(f"data/dataset/{split}")["fen"].to_pylist()
        lines = {
            format: (project.root / f"text/{split}.{format}").read_text().splitlines()
            for format in ("csv", "jsonl", "epd")
        }
        assert [row["fen"] for row in csv.DictReader(lines["csv"])] == fens
        assert [json.loads(line)["fen"] for line in lines["jsonl"]] == fens
        assert [chess.Board.from_epd(line)[0].fen() for line in lines["epd"]] == fens


def test_the_language_models_formats_say_how_many_lines_they_kept(project):
    for format, name, start in (("gpt2", "test.txt", "["), ("prompts", "test.prompts.jsonl", '{"prompt": "FEN: ')):
        said = run(f"export dataset --out text --format {format} --split test")
        lines = (project.root / "text" / name).read_text().splitlines()
        assert said == f"{len(lines)} rows written to text/{name}\n" and all(line.startswith(start) for line in lines)


def test_ingested_positions_convert_to_the_formats_of_nnue_trainers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = "fen 4k3/8/8/8/8/8/8/R3K3 b Q - 3 9\nmove e8e7\nscore {}\nply 17\nresult -1\ne\n"
    (tmp_path / "in.plain").write_text(record.format(-500) + record.format(32002))
    run("ingest in.plain --positions --out first")
    assert "2 rows written" in run("export dataset --from first --out out --format binpack")
    run("ingest out/positions.binpack --positions --out second")
    run("export dataset --from second --out out --format plain --score-unit stockfish")
    assert (tmp_path / "out" / "positions.plain").read_text() == record.format(-1040) + record.format(32002)
    assert "1 rows lack a score" in run("export dataset --from second --out out --format bullet")
    for flags, message in (("", "is Parquet already"), ("--format csv --score-unit stockfish", "is only for binpack")):
        with pytest.raises(ConfigError, match=message):
            run(f"export dataset --from second --out out {flags}")


def test_nothing_is_overwritten_unasked_and_a_refusal_writes_nothing(project):
    for name in ("out/README.md", "out/test.csv", "old/train/part-000099.parquet"):
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text("mine")
    before = tree(project.root)
    for line, message in (
        ("games --out games.pgn", "already exists"),
        ("games --out out --force", "is a folder"),
        ("games --out games.pgn.zst", "plain PGN"),
        *((f"games --out data/{name}/a.pgn", "stage's output") for name in ("games", "openings", "live")),
        ("games --out a.pgn --from data/dataset", "where a games folder is needed"),
        ("games --out a.pgn --from data/games --filtered", "needs a project"),
        ("dataset --out out", "README.md already exists"),
        ("dataset --out out --format csv", "test.csv already exists"),
        ("dataset --out old --force", "would be read as part"),
        ("dataset --out data/dataset --force", "the dataset itself"),
        ("dataset --out rows.csv", "takes a folder"),
        ("dataset --out new --format xlsx", "choose from parquet"),
    ):
        with pytest.raises((InputError, ConfigError), match=message):
            run(f"export {line}")
    assert tree(project.root) == before
    run("export dataset --out out --format csv --split test --force")
    assert (project.root / "out/test.csv").read_text().startswith('"fen"')


def test_a_damaged_shard_is_not_exported(project):
    flip(project.output("shard") / "test/part-000000.parquet")
    with pytest.raises(DamagedError):
        run("export dataset --out out")
    assert not (project.root / "out").exists()

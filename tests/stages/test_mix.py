"""A mixed source, through the stages from `download` to `shard`."""

import importlib
from collections import Counter

import chess
import pyarrow.parquet as pq
import pytest

from chessmill.errors import InputError
from chessmill.project.folder import Project
from chessmill.sources import selfplay
from chessmill.stages.context import Stage
from chessmill.storage.files import remove
from chessmill.storage.manifest import read_manifest
from tests.data import SERIAL, rows_of, table_of
from tests.projects import write_games
from tests.support import boards_of, random_game

SPLITS = ("train", "validation", "test")
HELD_OUT = {"validation_share": 0.15, "test_share": 0.15, "validation_rows": 100, "test_rows": 100}
FIRST = {"name": "files", "paths": ["first.pgn"]}
SECOND = {"name": "files", "paths": ["second.pgn"]}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project with two files of 60 games, of which 20 are in both."""
    monkeypatch.delenv("CHESSMILL_WORK", raising=False)
    write_games(tmp_path / "first.pgn", 60, plies=20)
    write_games(tmp_path / "second.pgn", 60, first_seed=40, plies=20)
    return Project(tmp_path)


def built(project, source, filter=None, annotate=None, **sample):
    """Run the stages, and return the dataset and the reports. A source with no name stands for the parts of a mix."""
    params = {
        "source": source if "name" in source else {"name": "mix", "parts": source},
        "source.max_games": None,
        "ingest": {},
        "filter": filter or {},
        "sample": HELD_OUT | sample,
        "encoding.extra_columns": [],
        "evaluate.dataset": None,
        "annotate": annotate or {"name": "none"},
        "shard": {"rows": 150},
    }
    reports = {}
    for name in ("download", "ingest", "filter", "sample", "annotate", "shard"):
        remove(project.output(name))
        reports[name] = importlib.import_module(f"chessmill.stages.{name}").run(
            Stage(name, project, params, {}, SERIAL)
        )
    for report in list(reports.values())[1:]:
        assert report["rows_in"] == report["rows_out"] + sum(report["dropped"].values())
    return read_manifest(project.output("shard"), "dataset"), reports


def sources(dataset, split="train"):
    return Counter(row["source"] for row in rows_of(dataset, split))


def require_no_leak(dataset):
    for key in (lambda row: row["game_id"], lambda row: row["fen"].rsplit(" ", 2)[0]):
        groups = [set(map(key, rows_of(dataset, split))) - {None} for split in SPLITS]
        assert all(groups)
        assert sum(map(len, groups)) == len(set.union(*groups))


def test_weights_are_shares_of_the_training_rows(project):
    parts = {"b": SECOND | {"weight": 30}, "a": FIRST | {"weight": 70}}
    dataset, reports = built(project, parts, max_rows=400)
    assert sources(dataset) == {"a": 280, "b": 120}
    assert reports["filter"]["dropped"] == {"drop_duplicates": 20}
    assert reports["shard"]["sources"]["b"]["test_rows"] == sources(dataset, "test")["b"] > 0
    assert reports["shard"]["notes"] == ["the training rows are 70.0% a, 30.0% b"]
    assert "| `b` | 120 | 30.0% | 30.0% |" in (dataset.folder / "README.md").read_text()
    digest = dataset.digest()
    assert built(project, dict(reversed(parts.items())), max_rows=400)[0].digest() == digest

    whole = sources(built(project, parts)[0])
    assert whole["a"] > 600 and whole["b"] / whole.total() == pytest.approx(0.3, abs=0.005)

    _, reports = built(project, parts, max_rows=1500)
    assert reports["shard"]["sources"]["a"]["share"] < reports["shard"]["sources"]["a"]["wanted_share"] == 0.7
    assert "of the 1,050 positions that its weight asks for" in reports["sample"]["caps"][-1]


@pytest.mark.parametrize("seed", range(2))
def test_nothing_leaks_between_sources_that_split_the_same_games_differently(project, seed):
    everything, _ = built(project, FIRST, validation_share=0, test_share=0)
    rows = table_of(everything, "train")
    assert "source" not in rows.column_names
    pq.write_table(rows.select(["fen", "game_id", "ply", "played_move"]), project.root / "rows.parquet")
    fens = [f"{board.epd()} ce 0;" for game in range(60) for board in boards_of(random_game(game, 19))]
    (project.root / "bare.epd").write_text("\n".join(fens) + "\n")
    parts = {
        "games": FIRST,
        "resplit": SECOND | {"sample": {"held_out_seed": seed + 10}, "filter": {"drop_duplicates": False}},
        "rows": {"name": "positions", "paths": ["rows.parquet"]},
        "bare": {"name": "positions", "paths": ["bare.epd"]},
    }
    dataset, reports = built(project, parts, held_out_seed=seed, validation_rows=40, test_rows=40)
    assert sources(dataset).keys() == parts.keys()
    assert reports["sample"]["dropped"]["held_out_elsewhere"] > 0
    require_no_leak(dataset)


def test_a_part_that_holds_nothing_out_leaves_the_held_out_sets_as_they_were(project):
    hashes = built(project, FIRST, max_rows=300)[1]["shard"]
    only_training = {"validation_share": 0, "test_share": 0, "validation_rows": 0, "test_rows": 0}
    again = FIRST | {"sample": only_training, "filter": {"drop_duplicates": False}}
    dataset, reports = built(project, {"first": FIRST, "again": again}, max_rows=300)
    assert all(reports["shard"][key] == hashes[key] for key in ("test_hash", "validation_hash"))
    require_no_leak(dataset)


def test_a_part_has_its_own_filters_and_its_games_are_played_once(project, monkeypatch):
    own = {"games": 10, "max_nodes": 50, "max_plies": 12}  # all unfinished
    with pytest.raises(InputError, match=r"in source\.parts\.selfplay, none of the 10 games .*decisive_only"):
        built(project, {"first": FIRST, "selfplay": own})
    monkeypatch.setattr(selfplay, "_play_batch", lambda *_: pytest.fail("the games were played again"))
    own |= {"weight": 3, "filter": {"decisive_only": False}, "sample": {"min_ply": 8}}
    rows = rows_of(built(project, {"first": FIRST, "selfplay": own})[0], "train")
    assert min(row["ply"] for row in rows if row["source"] == "selfplay") == 8
    assert min(row["ply"] for row in rows if row["source"] == "first") < 8


def test_only_the_part_that_asks_for_it_keeps_its_worst_moves(project):
    labels = {"name": "stockfish", "depth": 1, "held_out_depth": 1}
    parts = {"a": FIRST, "b": SECOND | {"sample": {"mistake_candidates": 4}}}
    dataset, reports = built(project, parts, annotate=labels, max_rows=60, validation_rows=10, test_rows=10)
    assert sources(dataset) == {"a": 30, "b": 30}
    assert reports["shard"]["dropped"] == {"mistake_candidates": 90}

    def loss(row):
        def chance(score):
            return 1 / (1 + 2.718281828 ** (-0.00368208 * max(-1000, min(1000, score))))

        move = chess.Move.from_uci(row["played_move"])
        played = row["scored_moves"].index(move.from_square | move.to_square << 6)
        return chance(max(row["scores"])) - chance(row["scores"][played])

    labelled = rows_of(read_manifest(project.output("annotate"), "positions"), "train")
    candidates = sorted(loss(row) for row in labelled if row["source"] == "b")
    kept = sorted(loss(row) for row in rows_of(dataset, "train") if row["source"] == "b")
    assert kept == pytest.approx(candidates[-30:], abs=1e-6)
    means = {"candidates": sum(candidates) / 120, "kept": sum(kept) / 30}
    assert reports["shard"]["given_away"] == {"b": pytest.approx(means, abs=1e-4)}
    assert "of `b` are the one in 4" in (dataset.folder / "README.md").read_text()

    single, _ = built(project, FIRST, annotate=labels, max_rows=5, mistake_candidates=3, validation_rows=0, test_rows=0)
    assert single.rows("train") == 5
    with pytest.raises(InputError, match="labels that score several moves"):
        built(project, FIRST, mistake_candidates=2)

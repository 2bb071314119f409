import re
from dataclasses import replace

import datasets
import numpy as np
import pytest
from huggingface_hub import DatasetCard

from chessmill.dataset.batches import Epochs
from chessmill.dataset.card import credit, dataset_card
from chessmill.dataset.config import ShardConfig
from chessmill.dataset.shard import hash_of_test_rows, shard
from chessmill.executors.local import LocalExecutor
from chessmill.games.rows import ROWS
from chessmill.storage.files import files_under, link_tree
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part, write_part
from tests.data import annotated, random_rows, rows_of, sampled, sharded, stored_games, tokenized


@pytest.fixture(scope="module")
def positions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("positions")
    return sampled(folder, stored_games(folder, random_rows(60)))[0]


def test_the_work_folder_need_not_exist(tmp_path, positions):
    report = shard(positions, tmp_path / "out", ShardConfig(), LocalExecutor(1), tmp_path / "new" / "work")
    assert report["rows_out"] == report["rows_in"] > 0


def test_the_shuffle_keeps_every_row_and_is_global(tmp_path, positions):
    dataset = sharded(tmp_path, positions, rows=300)
    place = {(row["game_id"], row["ply"]): index for index, row in enumerate(rows_of(positions, "train"))}
    order = [place[row["game_id"], row["ply"]] for row in rows_of(dataset, "train")]
    assert sorted(order) == list(range(len(place)))
    assert len(dataset.parts("train")) > 4
    assert abs(np.corrcoef(order, range(len(order)))[0, 1]) < 0.1
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.1
    assert sharded(tmp_path, positions, rows=300, seed=1).digest("train") != dataset.digest("train")


def test_datasets_loads_the_folder_afresh_and_the_card_names_every_column(tmp_path, positions, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    for seed in (0, 1):
        dataset = sharded(tmp_path, positions, rows=500, seed=seed)
        link_tree(dataset.folder, tmp_path / "dataset")
        loaded = datasets.load_dataset(str(tmp_path / "dataset"), cache_dir=str(tmp_path / "cache"))
        assert loaded.num_rows == {split: positions.rows(split) for split in ("train", "validation", "test")}
        assert loaded["test"].to_list() == rows_of(dataset, "test")
    assert loaded["train"].features == datasets.Features.from_arrow_schema(ROWS)
    card = (dataset.folder / "README.md").read_text()
    assert all(f"| `{name}` |" in card for name in loaded["train"].column_names)


@pytest.mark.parametrize(
    ("source", "licence", "credit", "rows", "size"),
    [
        ("lichess", "cc0-1.0", "database.lichess.org", 100_000, "100K<n<1M"),
        ("selfplay", None, "Stockfish played", 1000, "1K<n<10K"),
        ("chesscom", None, "Chess.com.* check it", 6_600_000_000, "1B<n<10B"),
        (None, None, "check it", 999, "n<1K"),
    ],
)
def test_the_hub_reads_the_size_and_the_licence(tmp_path, source, licence, credit, rows, size):
    part = replace(write_part(ROWS.empty_table(), tmp_path, "train/0.parquet"), rows=rows)
    details = {"source": source, "filled": dict.fromkeys(ROWS.names, 0), "labels": {"engine": {"name": "Fish 1"}}}
    card = DatasetCard(dataset_card(Manifest(tmp_path, "dataset", [part], details)))
    assert (card.data.license, card.data.size_categories) == (licence, [size])
    assert re.search(f"{credit}.* labels are by Fish 1", card.text) and str(tmp_path) not in card.content


def test_the_test_hash_goes_by_the_rows_and_not_by_the_columns_that_an_encoding_adds(tmp_path, positions):
    dataset = sharded(tmp_path, positions)
    rows = read_part(dataset.parts("test")[0])

    def hashed(table):
        return hash_of_test_rows(Manifest(tmp_path, "dataset", [write_part(table, tmp_path, "test/rows.parquet")]))

    assert hashed(rows.append_column("white", rows["fen"])) == hash_of_test_rows(dataset) != hashed(rows.slice(1))


@pytest.mark.slow
def test_one_worker_and_two_give_the_same_bytes(tmp_path):
    games, found = stored_games(tmp_path, random_rows(40), parts=4), []
    for workers in (1, 2):
        folder = tmp_path / str(workers)
        with LocalExecutor(workers) as executor:
            sample, _ = sampled(folder, games, executor, max_rows=500, dedupe="position")
            labelled, _ = annotated(folder, sample, executor=executor)
            dataset = sharded(folder, labelled, executor, rows=200)
            outputs = sample, labelled, dataset, tokenized(folder, dataset, executor)
        found.append([file.read_bytes() for output in outputs for file in files_under(output.folder)])
    assert found[0] == found[1]


def test_an_epoch_has_each_record_once_and_any_stretch_can_be_read_alone(tmp_path, positions):
    tokens = tokenized(tmp_path, sharded(tmp_path, positions, rows=300))
    stream, rows = Epochs(tokens.parts("train"), seed=3), tokens.rows("train")
    first, second = stream.read(0, rows), stream.read(rows, 2 * rows)
    stored = np.concatenate([np.load(part.path) for part in tokens.parts("train")])
    assert sorted(map(bytes, first)) == sorted(map(bytes, second)) == sorted(map(bytes, stored))
    assert first.tobytes() != second.tobytes()
    across = Epochs(tokens.parts("train"), seed=3).read(rows - 400, rows + 7)
    assert across.tobytes() == first[-400:].tobytes() + second[:7].tobytes()


def test_a_manifests_own_credit_comes_before_the_one_for_its_sources_name():
    assert credit({"source": "lichess", "credit": "From our club."}) == "From our club."
    assert "Lichess open database" in credit({"source": "lichess"})

"""`PositionDataset` under real `DataLoader` workers, against the stored rows."""

import shutil

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from chessmill import PositionDataset
from chessmill.errors import ChessmillError, DamagedError
from tests.data import labelled_dataset, rows_of, tokenized
from tests.projects import call

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*multi-threaded.*fork")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    found = labelled_dataset(tmp_path_factory.mktemp("torch"), rows=302)
    assert len(found.parts("train")) > 2
    return found


def identities(batches):
    return [pair for batch in batches for pair in zip(batch["fen"], batch["ply"].tolist(), strict=True)]


def stored(dataset):
    return [(row["fen"], row["ply"]) for row in rows_of(dataset, "train")]


@pytest.mark.parametrize(("workers", "batch_size"), [(0, 7), (2, 7), (2, None), (3, 200)])
@pytest.mark.parametrize("even_ranks", [True, False])
def test_ranks_and_workers_share_out_every_row_once(dataset, workers, batch_size, even_ranks):
    seen, steps = [], []
    for rank in range(3):
        own = PositionDataset(dataset.folder, batch_size=batch_size, even_ranks=even_ranks, rank=rank, world_size=3)
        batches = list(DataLoader(own, batch_size=None if batch_size else 16, num_workers=workers))
        assert len(own) == len(batches if batch_size else identities(batches))
        seen += identities(batches)
        steps.append(sorted(len(batch["fen"]) for batch in batches))
    whole = identities(PositionDataset(dataset.folder, batch_size=1000))
    assert sorted(whole) == sorted(stored(dataset)) and len(whole) % 3
    assert sorted(seen) == sorted(whole[: len(whole) // 3 * 3] if even_ranks else whole)
    assert not even_ranks or steps[0] == steps[1] == steps[2]


def test_the_order_follows_the_epoch_in_persistent_workers_too(dataset):
    own = PositionDataset(dataset.folder, batch_size=50)
    loader = DataLoader(own, batch_size=None, num_workers=1, persistent_workers=True)
    orders = []
    for epoch in (0, 1, 0):
        own.set_epoch(epoch)
        orders.append(identities(loader))
    assert orders[0] == orders[2] != orders[1] and sorted(orders[0]) == sorted(orders[1])
    assert identities(PositionDataset(dataset.folder, batch_size=50, seed=1)) != orders[0]
    assert identities(PositionDataset(dataset.folder, batch_size=50, shuffle=False)) == stored(dataset)


def test_columns_hold_the_stored_values(dataset):
    [batch] = PositionDataset(dataset.folder, "test", batch_size=1000, shuffle=False)
    rows = rows_of(dataset, "test")
    assert batch["game_id"].numpy().view(np.uint64).tolist() == [row["game_id"] for row in rows]
    assert batch["white_elo"].isnan().all() and set(batch["speed"]) == {""}
    assert batch["scored_moves"].dtype == torch.int32
    for index, row in enumerate(rows):
        assert batch["best_move"][index] == row["best_move"]
        assert batch["cp"][index].isnan() if row["cp"] is None else batch["cp"][index] == row["cp"]
        for name in ("scored_moves", "scores"):
            assert batch[name][index].tolist() == row[name] + [0] * (batch[name].shape[1] - len(row[name]))


def test_tokens_are_the_stored_records_in_the_order_of_their_rows(dataset, tmp_path):
    tokens = tokenized(tmp_path, dataset)
    records = np.concatenate([np.load(part.path) for part in tokens.parts("train")])
    [batch] = DataLoader(PositionDataset(tokens.folder, shuffle=False), batch_size=1000)
    assert list(batch) == list(records.dtype.names)
    for name, values in batch.items():
        np.testing.assert_array_equal(values.numpy(), records[name])
    [shuffled], [rows] = (PositionDataset(one.folder, batch_size=1000, seed=3) for one in (tokens, dataset))
    assert shuffled["tokens"][:, 64].tolist() == [" w " in fen for fen in rows["fen"]]


TWO_PROCESSES = """
import sys
import torch
from chessmill import PositionDataset

def main(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
    dataset = PositionDataset(folder, columns=["ply"], batch_size=32)
    total = torch.zeros(2)
    for batch in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2):
        step = torch.tensor([len(batch["ply"]), batch["ply"].sum()])
        torch.distributed.all_reduce(step)  # it would hang if a process took fewer steps
        total += step
    if rank == 0:
        print(*total.int().tolist(), flush=True)
    torch.distributed.destroy_process_group()

torch.multiprocessing.start_processes(main, (sys.argv[1],), 2, start_method="fork")
"""


@pytest.mark.slow
def test_processes_find_their_own_rank_and_stay_in_step(dataset, tmp_path):
    printed = call(tmp_path, "python", "-c", TWO_PROCESSES, dataset.folder, tmp_path / "store").stdout
    plies = [ply for _, ply in stored(dataset)]
    assert printed.split() == [str(len(plies)), str(sum(plies))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "valid"}, "validation"),
        ({"columns": ["fens"]}, "'fens'"),
        ({"columns": "fen"}, "give a list"),
        ({"columns": ["scores"]}, "give a batch_size"),
        ({"rank": 2, "world_size": 2}, "rank is 2"),
        ({"rank": 1}, "give both"),
        ({"batch_size": 0}, "1 or more"),
    ],
)
def test_a_mistake_is_named(dataset, arguments, message):
    with pytest.raises(ChessmillError, match=message):
        PositionDataset(dataset.folder, **arguments)


def test_a_damaged_shard_is_not_read(dataset, tmp_path):
    copy = shutil.copytree(dataset.folder, tmp_path / "copy")
    (copy / dataset.parts("train")[-1].name).write_bytes(b"cut off")
    with pytest.raises(DamagedError):
        list(PositionDataset(copy))

"""What an earlier release offered still works, and what it stored opens whole. `record.py` made the fixtures."""

import importlib
import operator
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from chessmill.experiments.params import read_params
from chessmill.runtime.files import read_json
from chessmill.runtime.manifest import read_manifest

from chessmill._released import MOVED_MODULES, MOVED_NAMES
from chessmill.labels.config import SearchSettings
from chessmill.labels.store import LabelStore
from chessmill.models.model import Model
from chessmill.stages.validate import validate
from chessmill.tracking.training_data import read_provenance
from chessmill.training.launch import train
from tests.data import sampled, sharded, table_of, tokenized
from tests.released.record import SAMPLE, answers, content, flags, job_of, parameters, public_names, stand_in
from tests.support import ROOT

RELEASES = sorted((ROOT / "tests" / "fixtures" / "released").glob("*/"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.fixture
def expected(stored):
    return read_json(stored / "expected.json")


def test_functions_and_classes_take_the_arguments_that_they_took(stored):
    for line in (stored / "names.txt").read_text().splitlines():
        name, *then = line.split()
        if not line.startswith(" "):
            module = importlib.import_module(name)
            continue
        now, by_place = parameters(operator.attrgetter(name)(module)), then[: [*then, "*"].index("*")]
        assert now[: len(by_place)] == by_place and {*then} - {"*"} <= {*now}, f"{module.__name__}.{name}"


def test_the_names_that_the_manual_calls_public_exist():
    listed = public_names()
    assert len(listed) > 10
    for module, names in listed.items():
        assert all(hasattr(importlib.import_module(module), name) for name in names), module


def test_every_forwarded_name_leads_somewhere():
    for module, names in MOVED_NAMES.items():
        assert all(hasattr(importlib.import_module(module), name) for name in names), module
    for old, new in MOVED_MODULES.items():
        assert importlib.import_module(old) is importlib.import_module(new)


def test_commands_keep_their_flags(stored):
    assert set((stored / "flags.txt").read_text().splitlines()) <= set(flags())


def test_its_params_are_valid(stored, tmp_path):
    assert validate(read_params(stored / "params.yaml"), tmp_path).train.steps == 6


def test_its_games_give_the_same_sample(stored, expected, tmp_path):
    assert content(stored / "games", "games") == expected["games"]
    again = sharded(tmp_path, sampled(tmp_path, read_manifest(stored / "games", "games"), **SAMPLE)[0])
    for split in ("train", "validation", "test"):
        then, now = (table_of(one, split) for one in (read_manifest(stored / "dataset", "dataset"), again))
        columns = ["fen", "game_id", "ply", "played_move", "clock", "pgn_score"]
        assert then.select(columns) == now.select(columns)


def test_its_dataset_gives_the_same_tokens(stored, expected, tmp_path):
    assert content(stored / "dataset", "dataset") == expected["dataset"]
    again = tokenized(tmp_path, read_manifest(stored / "dataset", "dataset"))
    for then, now in zip(read_manifest(stored / "tokens", "tokens").all_parts, again.all_parts, strict=True):
        assert np.array_equal(np.load(then.verified()), np.load(now.path))


def test_its_labels_are_found_again(stored):
    dataset = read_manifest(stored / "dataset", "dataset")
    store = LabelStore.open(stored / "labels", dataset.details["labels"]["engine"], SearchSettings("depth", 1, 3, 1))
    labels = {row["position"]: row["scores"] for row in pq.read_table(store.segments()).to_pylist()}
    rows = table_of(dataset, "train").to_pylist()
    assert [labels[row["fen"].rsplit(" ", 2)[0]] for row in rows] == [row["scores"] for row in rows]


def test_its_model_answers_as_it_did(stored, expected):
    assert answers(Model.from_pretrained(stored / "model")) == pytest.approx(expected["answers"], abs=1e-5)
    assert read_provenance(stored / "model").train_hash == read_manifest(stored / "dataset", "dataset").digest("train")


def test_each_familys_weights_mean_what_they_meant(expected):
    for family in expected["families"]:
        assert answers(stand_in(family)) == pytest.approx(family["answers"], abs=1e-4), family["model"]


def test_its_checkpoint_trains_on_to_its_model(stored, expected, capsys):
    job = job_of(read_params(stored / "params.yaml"), read_manifest(stored / "tokens", "tokens"), stored)
    assert [record["train/loss"] for record in train(job, 1).history] == pytest.approx(expected["losses"], abs=1e-4)
    assert "Resuming after step 3" in capsys.readouterr().err
    assert answers(Model.from_pretrained(job.out)) == pytest.approx(expected["answers"], abs=1e-4)

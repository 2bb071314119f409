import functools

import pytest
import torch

from chessmill.dataset.tokenize import tokenize
from chessmill.models.squareformer import Squareformer
from chessmill.storage.manifest import read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from tests.data import SERIAL, fresh, labelled_dataset


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return labelled_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="session")
def make_job(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")

    @functools.cache
    def tokens(encoding_class):
        work = fresh(folder)
        tokenize(dataset, work / "out", encoding_class(), SERIAL, work)
        return read_manifest(work / "out", "tokens")

    def make(family=Squareformer, dropout=0.0, **settings):
        usual = {"steps": 12, "batch_size": 15, "log_every": 3, "precision": "fp32", "checkpoint_seconds": 0}
        model, work = family.config_class(size="tiny", dropout=dropout), fresh(folder)
        encoding, config = family.encoding_class, TrainConfig(**usual | settings)
        return TrainingJob(family, model, encoding(), config, tokens(encoding), work / "out", work)

    return make


@pytest.fixture
def graphs():
    """What `torch.compile` captures. It runs as it is, as generating code for it would take minutes."""
    captured = []
    torch.compiler.reset()
    torch.compiler.set_default_backend(lambda graph, inputs: captured.append(graph) or graph)
    yield captured
    torch.compiler.set_default_backend(None)
    torch.compiler.reset()

from dataclasses import replace

import pytest

from chessmill.dataset.encodings.leela import LeelaEncoding
from chessmill.dataset.tokenize import tokenize
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.network import Leela
from chessmill.storage.manifest import read_manifest
from chessmill.training.launch import train
from tests.data import SERIAL, random_rows, sampled, sharded, stored_games
from tests.training.test_loop import interrupted, weights

pytestmark = pytest.mark.slow


def test_a_resumed_leela_run_equals_an_unbroken_one(make_job, tmp_path):
    encoding = LeelaEncoding()
    games = stored_games(tmp_path, random_rows(12, 20))
    dataset = sharded(tmp_path, sampled(tmp_path, games, extra_columns=encoding.extra_columns)[0])
    tokenize(dataset, tmp_path / "tokens", encoding, SERIAL, tmp_path)
    leela = {"family": Leela, "model": LeelaConfig("tiny"), "encoding": encoding}
    unbroken, broken = (replace(make_job(), tokens=read_manifest(tmp_path / "tokens", "tokens"), **leela) for _ in "ab")
    train(unbroken, 1)
    interrupted(broken, 9)
    train(broken, 1)
    assert weights(broken) == weights(unbroken)

import os
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest
import torch

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.errors import ConfigError
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.runtime import device as devices
from chessmill.runtime.affinity import sleep_when_idle
from chessmill.runtime.device import DEVICE_VARIABLE, best_device
from chessmill.stages import tokenize
from chessmill.storage.manifest import Manifest
from chessmill.training import launch, time_limit
from chessmill.training.config import TrainConfig
from chessmill.training.devices import choose_precision, passes_needed
from chessmill.training.job import TrainingJob
from chessmill.training.launch import process_count
from chessmill.training.memory import require_memory


@pytest.fixture
def machine(monkeypatch):
    def have(*kinds, forced=""):
        monkeypatch.setenv(DEVICE_VARIABLE, forced)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in kinds)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 4 * ("cuda" in kinds))
        monkeypatch.setattr(devices, "_has_mps", lambda: "mps" in kinds)

    monkeypatch.delenv("CHESSMILL_PROCESSES", raising=False)
    return have


@pytest.mark.parametrize(
    ("kinds", "forced", "expected"),
    [
        (["cuda", "mps"], "", ("cuda", "cuda", 4)),
        (["mps"], "", ("mps", "cpu", 1)),
        (["mps"], "mps", ("mps", "cpu", 1)),
        ([], "", ("cpu", "cpu", 1)),
        (["cuda"], "cpu", ("cpu", "cpu", 1)),
    ],
)
def test_the_device_is_the_best_or_the_one_named(machine, kinds, forced, expected):
    machine(*kinds, forced=forced)
    assert (best_device(), best_device(mps=False), process_count()) == expected


@pytest.mark.parametrize(("forced", "message"), [("gpu", "choose from cuda, mps, cpu"), ("cuda", "cannot use here")])
def test_a_device_that_is_not_there_is_named(machine, forced, message):
    machine("mps", forced=forced)
    with pytest.raises(ConfigError, match=f"{DEVICE_VARIABLE} is .*{message}"):
        best_device()


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a machine with no MPS")
def test_mps_that_cannot_allocate_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert best_device() != "mps"


@pytest.mark.parametrize(
    ("cores", "size", "steps", "variables", "expected"),
    [
        (2, "medium", 11_000, {}, 2),
        (2, "medium", 100, {}, 1),
        (2, "large", 11_000, {}, 1),
        (6, "medium", 11_000, {}, 3),
        (64, "medium", 11_000, {}, 4),
        (2, "medium", 11_000, {"OMP_NUM_THREADS": "2"}, 1),
        (2, "medium", 100, {"CHESSMILL_PROCESSES": "3"}, 3),
    ],
)
def test_a_long_run_on_a_cpu_gets_several_processes(machine, monkeypatch, cores, size, steps, variables, expected):
    machine()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(launch, "usable_cores", lambda: cores)
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    tokens = Manifest(None, "tokens", [])
    job = TrainingJob(
        Squareformer, SquareformerConfig(size), BoardEncoding(), TrainConfig(steps=steps), tokens, None, None
    )
    assert process_count(job) == expected


@pytest.mark.parametrize(
    ("rows", "forced", "expected"),
    [
        (10**7, "", ("cpu", True)),
        (10**7, "cuda", ("cpu", True)),
        (10, "", ("cpu", False)),
        (10, "cuda", ("cuda", False)),
    ],
)
def test_a_gpu_does_not_cost_tokenize_its_workers(machine, monkeypatch, rows, forced, expected):
    machine("cuda", forced=forced)
    stage = MagicMock()
    stage.input().rows.return_value = rows
    monkeypatch.setattr(tokenize, "build_encoding", lambda settings: None)
    monkeypatch.setattr(tokenize, "tokenize", lambda *arguments: {"workers": arguments[3] is stage.executor})
    report = tokenize.run(stage)
    assert (report["device"], report["workers"]) == expected


@pytest.mark.parametrize(
    ("model", "batch_size", "message"),
    [
        ({"width": 100_000}, 128, r"parameters needs at least .* GB .* lower model\.width \(100000\)"),
        ({"size": "huge"}, 128, r"lower model\.size \(huge\)"),
        ({}, 10**9, r"train\.batch_size \(1,000,000,000\) needs at least 32,\d+ GB"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_by_name(model, batch_size, message):
    require_memory(Squareformer, SquareformerConfig("large"), BoardEncoding(), TrainConfig(batch_size=20_000), 1e9)
    with pytest.raises(ConfigError, match=message):
        require_memory(
            Squareformer, SquareformerConfig(**model), BoardEncoding(), TrainConfig(batch_size=batch_size), 1e9
        )


@pytest.mark.parametrize(("own", "expected"), [({}, "1000"), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)])
def test_idle_threads_sleep_unless_the_user_chose_otherwise(own, expected):
    with patch.dict(os.environ, own, clear=True):
        sleep_when_idle()
        assert os.environ.get("GOMP_SPINCOUNT") == expected


def test_precision_and_passes_follow_the_card(monkeypatch):
    for has_bf16, memory, expected in ((False, 15e9, ("fp16", 2)), (True, 80e9, ("bf16", 1))):
        card = SimpleNamespace(total_memory=memory, has_bf16=has_bf16)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation, card=card: card.has_bf16)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda card=card: card)
        assert (choose_precision("auto", "cuda"), passes_needed(1024, 9_290_247, "cuda")) == expected
    assert (choose_precision("auto", "mps"), choose_precision("fp16", "mps")) == ("fp32", "fp16")
    with pytest.raises(ConfigError, match="fp16 needs a GPU"):
        choose_precision("fp16", "cpu")


@pytest.mark.parametrize(("seconds_a_step", "most_looks"), [(0.01, 70), (5, 13)])
def test_the_time_limit_is_looked_at_about_once_a_second(monkeypatch, seconds_a_step, most_looks):
    now, looks = 0, []
    monkeypatch.setattr(time_limit, "time", SimpleNamespace(monotonic=lambda: now))
    limit = time_limit.TimeLimit(SimpleNamespace(time_is_up=lambda: looks.append(now) or now >= 60))
    while not limit.is_near():
        now += seconds_a_step
    assert len(looks) <= most_looks and 60 <= now <= 61.1

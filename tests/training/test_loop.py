from dataclasses import replace

import numpy as np
import pytest
import torch

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.errors import ConfigError, TrainingError
from chessmill.evaluation.held_out import score_split
from chessmill.models.chessformer import Chessformer
from chessmill.models.losses import Averages
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer
from chessmill.training.config import TrainConfig
from chessmill.training.launch import launch, train
from chessmill.training.optimizers import MuonAdamW, orthogonalise, rate_factor
from tests.language import gpt2_model


def weights(job):
    return (job.out / "model.safetensors").read_bytes()


def first_gradient(trainer):
    trainer.backward(0, Averages())
    return torch.cat([weight.grad.flatten() for weight in trainer.network.parameters()]).numpy()


@pytest.mark.slow
@pytest.mark.parametrize("family", [Squareformer, Chessformer])
def test_the_gradient_is_the_same_however_the_batch_is_divided(make_job, family):
    whole = launch(first_gradient, make_job(family), 1)
    assert abs(whole).max() > 0.01
    for accumulation, processes in ((4, 1), (2, 2)):
        divided = launch(first_gradient, make_job(family, accumulation=accumulation), processes)
        assert np.allclose(divided, whole, atol=1e-5, rtol=1e-6)  # from 64 up, float32's own steps are nearly 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        (Squareformer, {"steps": 100, "precision": "bf16"}),
        (Chessformer, {"steps": 300, "optimizer": "adamw", "schedule": "cosine"}),
    ],
)
def test_a_small_model_learns(make_job, dataset, family, settings):
    job = make_job(family, batch_size=32, log_every=10, checkpoint_seconds=600, **settings)
    history = train(job, 1).history
    assert history[-1]["train/loss"] < 0.85 * history[0]["train/loss"]
    model = Model.from_pretrained(job.out)
    assert score_split(model, dataset, "train").overall["best_move_accuracy"] > 0.25
    assert score_split(model, dataset, "validation").overall["loss"] == pytest.approx(
        history[-1]["validation/loss"], rel=0.02
    )
    assert dataset.digest("train") in (job.out / "README.md").read_text()


def interrupted(job, step):
    def log(record):
        if record["step"] == step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(replace(job, make_logger=lambda: log), 1)


@pytest.mark.parametrize("damage", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(make_job, capsys, damage):
    unbroken, broken = make_job(dropout=0.1), make_job(dropout=0.1)
    train(unbroken, 1)
    interrupted(broken, 9)
    if damage:
        max((broken.work / "checkpoints").glob("step-*/optimizer.bin")).write_bytes(b"damage")
    assert [record["step"] for record in train(broken, 1).history] == [3, 6, 9, 12]
    assert f"Resuming after step {3 if damage else 6}" in capsys.readouterr().err
    assert weights(broken) == weights(unbroken)


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_diverging_run_stops_with_no_model_or_checkpoint(make_job, processes):
    job = make_job(lr=1e30)
    with pytest.raises(TrainingError, match=r"stopped being finite by step 3; lower train\.lr"):
        train(job, processes)
    assert not job.out.exists()
    assert not list(job.work.glob("checkpoints/step-*"))


def test_a_batch_too_small_to_divide_is_named(make_job):
    with pytest.raises(ConfigError, match=r"train\.batch_size \(15\) is too small"):
        train(make_job(accumulation=16), 1)


def test_the_optimiser_agrees_with_torchs_own():
    networks = []
    for _ in range(2):
        torch.manual_seed(0)
        networks.append(Squareformer(Squareformer.config_class(size="tiny"), BoardEncoding()))
    ours, hidden = MuonAdamW(networks[0], TrainConfig(weight_decay=0)), networks[1].hidden_matrices()
    rest = [weight for weight in networks[1].parameters() if weight not in set(hidden)]
    theirs = torch.optim.Muon(hidden, lr=0.01, weight_decay=0), torch.optim.AdamW(rest, lr=0.01, weight_decay=0)
    for group in ours.param_groups:
        group["lr"] = 0.01
    pairs = list(zip(*(network.parameters() for network in networks), strict=True))
    for _ in range(3):
        for mine, other in pairs:
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimizer in (ours, *theirs):
            optimizer.step()
    for mine, other in pairs:
        assert (mine - other).abs().max() < (1e-3 if other in set(hidden) else 1e-6)  # theirs is in bfloat16
    singular = torch.linalg.svdvals(orthogonalise(torch.randn(2, 48, 16)))
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_muon_scales_a_step_by_a_layers_outputs_however_its_weights_are_stored(tmp_path):
    network = gpt2_model(tmp_path).network
    optimizer, layers = MuonAdamW(network, TrainConfig(weight_decay=0)), network.lm.transformer.h[0].mlp
    optimizer.param_groups[0]["lr"] = 1
    for layer, factor in ((layers.c_fc, 2**0.5), (layers.c_proj, 1)):  # to twice the width, and back
        before, gradient = layer.weight.detach().clone(), torch.randn_like(layer.weight)
        layer.weight.grad = gradient
        optimizer.step()
        torch.testing.assert_close(before - layer.weight, factor * orthogonalise(gradient[None])[0], atol=1e-4, rtol=0)


def test_schedules():
    def rates(schedule):
        return [rate_factor(step, TrainConfig(steps=6, warmup=1 / 3, schedule=schedule)) for step in range(6)]

    assert rates("linear") == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert rates("constant") == [0.5, 1, 1, 1, 1, 1]
    assert rates("cosine") == pytest.approx([0.5, 1, 1, 0.8536, 0.5, 0.1464], abs=1e-4)

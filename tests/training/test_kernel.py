"""Squareformer's fused CPU kernel, against the PyTorch code that defines the network."""

import copy
from dataclasses import replace

import pytest
import torch

from chessmill.dataset.batches import Epochs
from chessmill.errors import ConfigError
from chessmill.models.fused.build import build
from chessmill.models.losses import summed_loss
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.training.config import TrainConfig
from chessmill.training.launch import train
from chessmill.training.optimizers import MuonAdamW, orthogonalise
from tests.training.test_loop import interrupted, weights

# Heads of 24 are no whole number of vectors, and the last block has no attention.
SHAPE = {"size": "small", "attention_every": 2}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Squareformer.has_cpu_kernel(SquareformerConfig()), reason="needs AVX-512 with bfloat16"),
]


@pytest.fixture
def kernel_job(make_job):
    def make(**settings):
        return replace(make_job(**{"precision": "bf16", "compile": True} | settings), model=SquareformerConfig(**SHAPE))

    return make


@pytest.mark.parametrize(
    ("family", "shape", "threads"),
    [
        (Squareformer, SHAPE, 1),
        (RatedSquareformer, SHAPE, 3),
        (Squareformer, {"size": "medium", "layers": 2, "relation_width": 32, "sight": False}, 2),  # no attention
    ],
)
def test_the_kernel_gives_torchs_losses_and_gradients(make_job, monkeypatch, family, shape, threads):
    torch.manual_seed(0)
    network = family(family.config_class(**shape), family.encoding_class())
    with torch.no_grad():
        for name, weight in network.named_parameters():
            weight += 0.05 * torch.randn_like(weight)  # norms start at 1 and 0, which would hide a mix-up
            weight *= 3 if "query" in name or "key" in name else 1
    batch = Squareformer.collate(network, Epochs(make_job().tokens.parts("train"), 0).read(0, 50))
    batch["own_moves"][:, 0] |= 5 << 12  # a promotion
    batch["conditions"] = torch.randn(50, 6)
    fused, mixed = copy.deepcopy(network), copy.deepcopy(network)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    fused.use_cpu_kernel()

    expected, found = network(batch), fused(batch)
    for name in ("policy_loss", "value_loss"):
        torch.testing.assert_close(found[name].values, expected[name].values, atol=0.02, rtol=0)
    summed_loss(expected).backward()
    summed_loss(found).backward()
    with torch.autocast("cpu", torch.bfloat16):
        loss = summed_loss(mixed(batch))
    loss.backward()
    for (name, exact), *others in zip(network.named_parameters(), fused.parameters(), mixed.parameters(), strict=True):
        ours, torchs = ((weight.grad - exact.grad).norm() for weight in others)
        assert ours < 2 * torchs + 0.01 * exact.grad.norm() + 1e-4, name  # no worse than torch's own bfloat16


def test_its_orthogonalisation_is_the_optimisers():
    torch.manual_seed(0)
    network = Squareformer(SquareformerConfig(**SHAPE), Squareformer.encoding_class())
    network.use_cpu_kernel()
    optimizer = MuonAdamW(network, TrainConfig())
    for shape in {matrix.shape for matrix in network.hidden_matrices()}:
        matrices = torch.randn(3, *shape)
        found, expected = optimizer._orthogonalise(matrices), orthogonalise(matrices)
        # Five steps in bfloat16 lose a few percent. The iteration itself leaves singular values up to 30% from 1.
        assert 0 < (found - expected).norm() < 0.05 * expected.norm()
    with pytest.raises(ValueError, match="no hidden matrix"):
        optimizer._orthogonalise(torch.randn(1, 16, 16))


def test_it_learns_as_torch_does_and_resumes_exactly(kernel_job):
    unbroken, broken = kernel_job(), kernel_job()
    found, expected = train(unbroken, 1), train(kernel_job(compile=False), 1)
    assert found.compiled and not expected.compiled
    for name in ("train/loss", "validation/loss"):
        assert found.history[-1][name] == pytest.approx(expected.history[-1][name], rel=0.01)
    interrupted(broken, 9)
    train(broken, 1)
    assert weights(broken) == weights(unbroken)


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_compiler_training_goes_on_unless_it_was_required(kernel_job, monkeypatch, capsys, compiler):
    build.cache_clear()
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("CHESSMILL_COMPILE", "1")
    assert not train(kernel_job(compile=None, steps=1), 1).compiled
    assert "needs a C++ compiler" in capsys.readouterr().err
    with pytest.raises(ConfigError, match=f"cannot compile here .*{compiler}"):
        train(kernel_job(), 1)


def test_other_networks_are_left_to_torch():
    class Own(Squareformer):
        pass

    assert not Own.has_cpu_kernel(SquareformerConfig())
    for settings in ({"size": "large"}, {"dropout": 0.1}, {"relation_width": 0}, {"width": 40}):
        assert not Squareformer.has_cpu_kernel(SquareformerConfig(**settings))

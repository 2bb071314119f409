from dataclasses import replace

import pytest
import torch

from chessmill.dataset.encodings.piece_values import PerPiece
from chessmill.errors import ConfigError
from chessmill.models.chessformer import Chessformer
from chessmill.models.parallel import Functional
from chessmill.models.squareformer import Squareformer
from chessmill.training import compiling
from chessmill.training.compiling import compile_blocks, wants_compiling
from chessmill.training.launch import train
from tests.models.networks import tiny


def weights(job):
    return (job.out / "model.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("family", [Squareformer, Chessformer])
def test_each_kind_of_block_is_one_graph_and_the_weights_are_the_same(make_job, graphs, family):
    eager = make_job(family, dropout=0.1, steps=6, validate_every=3)
    eager = replace(eager, model=replace(eager.model, layers=4))
    train(eager, 1)
    assert not graphs
    compiled = replace(make_job(), family=family, model=eager.model, config=replace(eager.config, compile=True))
    train(compiled, 1)
    assert len(graphs) == 1 + 2  # the trial, and blocks with and without attention, or the last and the others
    assert weights(compiled) == weights(eager)


def test_with_no_compiler_the_default_goes_on_and_an_order_stops(graphs, capsys, monkeypatch):
    def missing(graph, inputs):
        raise OSError("no C compiler\nat all")

    torch.compiler.set_default_backend(missing)
    network, cpu = tiny(Squareformer), torch.device("cpu")
    with pytest.raises(ConfigError, match=r"cannot compile here \(.*no C compiler\); set it to false"):
        compile_blocks(network, True, cpu)
    monkeypatch.setattr(compiling, "_obstacle", lambda device: "no Triton")
    compile_blocks(network, None, torch.device("cuda"))
    assert "nothing compiles here (no Triton)" in capsys.readouterr().err
    assert not any(block._compiled_call_impl for block in network.blocks)


def test_only_a_long_run_is_compiled_on_a_cpu_unless_the_user_says(make_job, monkeypatch):
    short, long = make_job(), make_job(steps=10**6)
    assert [wants_compiling(job, "cpu", "fp32") for job in (short, long)] == [False, True]
    assert wants_compiling(short, "cuda", "bf16") and not wants_compiling(long, "mps", "fp32")
    monkeypatch.setenv("CHESSMILL_COMPILE", "0")
    assert not wants_compiling(long, "cpu", "fp32") and wants_compiling(make_job(compile=True), "cpu", "fp32")
    monkeypatch.setenv("CHESSMILL_COMPILE", "yes")
    with pytest.raises(ConfigError, match="CHESSMILL_COMPILE"):
        wants_compiling(long, "cpu", "fp32")


@pytest.mark.long
def test_inductor_takes_uneven_passes_in_several_processes(make_job):
    job = make_job(steps=2, batch_size=10, accumulation=2, compile=True)
    job = replace(job, model=Squareformer.config_class(size="large", layers=1))  # torch splits only blocks over 1 MB
    assert train(job, 2).compiled


def test_a_network_with_no_blocks_says_so(capsys):
    compile_blocks(tiny(Functional, PerPiece()), True, torch.device("cpu"))
    assert "does nothing for a Functional" in capsys.readouterr().err

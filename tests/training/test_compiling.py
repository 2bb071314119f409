from dataclasses import replace

import pytest
import torch

from chessmill.dataset.encodings.piece_values import PerPiece
from chessmill.errors import ConfigError
from chessmill.models.chessformer import Chessformer
from chessmill.models.parallel import Functional
from chessmill.models.squareformer import Squareformer
from chessmill.training import compiling
from chessmill.training.compiling import compile_blocks
from chessmill.training.launch import train
from tests.models.networks import tiny


def weights(job):
    return (job.out / "model.safetensors").read_bytes()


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


def test_a_network_with_no_blocks_says_so(capsys):
    compile_blocks(tiny(Functional, PerPiece()), True, torch.device("cpu"))
    assert "does nothing for a Functional" in capsys.readouterr().err

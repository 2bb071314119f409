"""The loop's CUDA code, with the CPU or the meta device standing in for the GPU."""

import threading
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.training import run_while
from chessmill.dataset.batches import Epochs
from chessmill.dataset.encodings.fen_tokens import TOKENS
from chessmill.errors import TrainingError
from chessmill.executors.slurm.allocation import FOLDER_VARIABLE, NODES_VARIABLE
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.losses import Averages
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer
from chessmill.training import feed, loop, reporting
from chessmill.training.config import TrainConfig
from chessmill.training.feed import DRAWS, DeviceFeed, Feed, Share
from chessmill.training.loop import Trainer
from chessmill.training.optimizers import MuonAdamW, orthogonalise
from tests.models.networks import tiny

aten = torch.ops.aten
READS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXES = {aten.index, aten.index_put, aten.index_put_}


class Waits(Exception):
    pass


class NoWaiting(TorchDispatchMode):
    """Raises where CUDA would make the host wait, or would refuse a tensor of the host's."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options, kind = options or {}, operation.overloadpacket
        tensors = [leaf for leaf in tree_leaves([arguments, options]) if isinstance(leaf, torch.Tensor)]
        if kind in INDEXES:
            waits = any(index is not None and index.dtype == torch.bool for index in arguments[1])
        elif kind is aten._to_copy and options.get("device", tensors[0].device) != tensors[0].device:
            waits = not (options.get("non_blocking") and getattr(tensors[0], "pinned", False))
        else:
            waits = READS & set(operation.tags)
        if waits or len({tensor.device for tensor in tensors if tensor.dim()}) > 1:
            raise Waits(operation)
        self.seen.add(kind.__name__)
        return operation(*arguments, **options)


class NoLiterals(TorchFunctionMode):
    """`torch.tensor` copies to a device, and waits, below the dispatcher's notice."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function in (torch.tensor, torch.as_tensor) and (options or {}).get("device"):
            raise Waits(function)
        return function(*arguments, **options or {})


class Scaling(Accelerator):
    """accelerate gives a CPU no fp16."""

    def __init__(self, **options):
        super().__init__(**options)
        if self.mixed_precision == "fp16":
            self.native_amp, self.scaler = True, torch.amp.GradScaler("cpu")


@pytest.fixture
def as_on_cuda(make_job, monkeypatch):
    def pin(tensor):
        assert threading.current_thread() is not threading.main_thread()
        pinned = tensor.clone()
        pinned.pinned = True
        return pinned

    def trainer(stand_in, *arguments, room=1e9, **settings):
        monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", stand_in)
        monkeypatch.setattr(loop, "best_device", lambda mps: "cuda")
        monkeypatch.setattr(loop, "Accelerator", Scaling)
        monkeypatch.setattr(loop, "room_for_tokens", lambda: room)
        monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
        return Trainer(make_job(*arguments, accumulation=2, **settings), 1)

    return trainer


def watched(trainer, *modes):
    """Run the loop from its second step to just before its first record."""
    with ExitStack() as stack:

        def goes_on(step, averages):
            for mode in modes if step == 1 else ():
                stack.enter_context(mode)
            return step < 2

        run_while(trainer, goes_on)


@pytest.mark.parametrize("family", [Squareformer, RatedSquareformer, Chessformer, ClsEncoder])
@pytest.mark.parametrize(
    ("stand_in", "precision", "room"), [("meta", "fp32", 0), ("meta", "fp32", 1e9), ("cpu", "fp16", 1e9)]
)
def test_a_step_never_waits_for_the_device(as_on_cuda, monkeypatch, tmp_path, family, stand_in, precision, room):
    monkeypatch.setattr(feed, "_BLOCK_ROWS", 1)  # so that the watched step also fetches a block
    monkeypatch.setenv(NODES_VARIABLE, "1")  # so that it also watches the time limit
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    mode = NoWaiting()
    watched(as_on_cuda(stand_in, family, dropout=0.1, precision=precision, room=room), mode, NoLiterals())
    assert {"_fused_adamw_", "_foreach_lerp_", "_foreach_sub_"} <= mode.seen
    assert stand_in == "meta" or "_scaled_dot_product_flash_attention_for_cpu" in mode.seen


@pytest.mark.parametrize(
    "fault",
    [
        lambda tensor: bool(tensor.any()),
        lambda tensor: tensor.tolist(),
        lambda tensor: tensor[tensor > 0],
        lambda tensor: tensor + torch.ones(1),
        lambda tensor: torch.ones(1).to(tensor.device, non_blocking=True),
        lambda tensor: torch.tensor([1], device=tensor.device),
    ],
)
def test_that_check_notices_a_wait(fault):
    with pytest.raises(Waits), NoWaiting(), NoLiterals():
        fault(torch.ones(3, device="meta"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", [Squareformer, Chessformer])
def test_a_step_never_waits_for_a_real_gpu(make_job, family):
    trainer, averages = Trainer(make_job(family, precision="auto"), 1), Averages()
    trainer.step(0, averages)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(1, averages)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert averages.means()["loss"] > 0


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.02), ("fp16", 0.02)])
def test_the_cuda_code_gives_the_cpus_losses(make_job, as_on_cuda, precision, tolerance):
    expected = Trainer(make_job(steps=6), 1).run().history
    found = as_on_cuda("cpu", steps=6, precision=precision).run().history
    for ours, theirs in zip(found, expected, strict=True):
        assert ours["train/loss"] == pytest.approx(theirs["train/loss"], rel=tolerance)
    assert found[-1]["validation/loss"] == pytest.approx(expected[-1]["validation/loss"], rel=tolerance)


@pytest.mark.parametrize("room", [0, 1e9], ids=["streamed", "resident"])
def test_the_device_feed_gives_the_hosts_rows_from_any_step(make_job, monkeypatch, room):
    monkeypatch.setattr(feed, "_BLOCK_ROWS", 200)
    parts, share = make_job().tokens.parts("train"), Share(101, seed=3, rank=1, processes=2)
    assert len(parts) > 1
    stream = Epochs(parts, 3)
    rows = DeviceFeed(Epochs(parts, 3), share, 2, 1000, torch.device("cpu"), room, pinned=False)
    for step in range(4, 4 + 2 * stream.rows // 101):
        passes, records = rows.batches(step), stream.read(101 * step + 50, 101 * step + 101)
        assert [len(fields["tokens"]) for fields in passes] == [26, 25]
        expected = {name: records[name] for name in records.dtype.names}
        expected[DRAWS] = np.random.default_rng([step, 3]).random(101)[50:]
        for name, values in expected.items():
            assert np.array_equal(torch.cat([fields[name] for fields in passes]), values), name


@pytest.mark.slow
@pytest.mark.parametrize("family", [Squareformer, RatedSquareformer, Chessformer, ClsEncoder])
def test_everything_from_token_rows_to_the_loss_is_one_graph(as_on_cuda, graphs, family):
    trainer, averages = as_on_cuda("cpu", family, batch_size=16, precision="bf16", compile=True), Averages()
    graphs.clear()  # of the trial that shows whether compiling works
    for step in range(3):
        trainer.step(step, averages)
    [graph] = graphs
    inputs = [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]
    assert any(value.dtype == torch.uint8 and value.shape == (8, TOKENS) for value in inputs)
    [output] = graph.graph.find_nodes(op="output")
    assert {node.meta["example_value"].shape for node in output.args[0]} == {(8,)}  # the loss terms of each row


@pytest.mark.long
def test_inductor_compiles_that_graph(make_job, as_on_cuda):
    settings = {"steps": 3, "batch_size": 16}
    expected = Trainer(make_job(**settings), 1).run().history[-1]
    result = as_on_cuda("cpu", compile=True, **settings).run()
    assert result.compiled and result.history[-1]["train/loss"] == pytest.approx(expected["train/loss"], rel=1e-4)


def test_an_architecture_with_only_collate_is_fed_by_the_host(as_on_cuda):
    class Own(Squareformer):
        def collate(self, records):
            return super().collate(records)

    assert isinstance(as_on_cuda("cpu").feed, DeviceFeed)
    trainer, averages = as_on_cuda("cpu", Own), Averages()
    trainer.step(0, averages)
    assert isinstance(trainer.feed, Feed) and averages.means()["loss"] > 0


def test_too_few_rows_or_cores_for_the_gpus_get_a_note(monkeypatch, capsys):
    monkeypatch.setattr(reporting, "usable_cores", lambda: 4)
    reporting.note_idle_gpus(128, 2)
    assert not capsys.readouterr().err
    reporting.note_idle_gpus(64, 8)
    notes = capsys.readouterr().err
    assert "only 8 rows per step; raise train.batch_size to 512" in notes and "4 CPU cores here; it needs 16" in notes


def test_a_card_with_only_fp16_resumes_the_cpus_checkpoint(make_job, as_on_cuda, capsys):
    first = Trainer(make_job(steps=6), 1)
    run_while(first, lambda step, averages: step < 4)
    second = as_on_cuda("cpu", steps=6, precision="fp16")
    second.checkpoints = first.checkpoints
    assert [record["step"] for record in second.run().history] == [3, 6]
    assert "Resuming after step 3" in capsys.readouterr().err
    assert {state["step"].item() for state in second.optimizer.state.values() if "step" in state} == {6}


@pytest.mark.parametrize("clipped", [False, True])
def test_the_fused_optimiser_skips_an_overflow_as_the_scaler_would(clipped):
    def trained(fused):
        network, scaler = tiny(Squareformer), torch.amp.GradScaler("cpu", init_scale=64)
        optimizer = MuonAdamW(network, TrainConfig(weight_decay=0.5), fused)
        for group in optimizer.param_groups:
            group["lr"] = 0.01
        for factor in (torch.inf, 1, torch.nan, 1):
            noise = [(weight * torch.randn_like(weight)).sum() for weight in network.parameters()]
            scaler.scale(factor * sum(noise)).backward()
            if clipped:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        return scaler.get_scale(), network.state_dict(), optimizer.state_dict()["state"]

    torch.testing.assert_close(trained(fused=True), trained(fused=False))


def test_orthogonalising_in_bfloat16_changes_little():
    matrices = 1e-6 * torch.randn(2, 48, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(orthogonalise(matrices, torch.bfloat16), orthogonalise(matrices), atol=0.03, rtol=0)


@pytest.mark.parametrize("family", [Squareformer, Chessformer, ClsEncoder])
def test_every_size_has_heads_that_the_fused_kernels_take(family):
    for shape in family.config_class.sizes.values():
        assert shape["width"] / shape["heads"] in range(8, 129, 8)


@pytest.mark.parametrize("in_training", [True, False])
@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory"), None])
def test_running_out_of_memory_names_the_setting(make_job, error, in_training):
    def fill(network, *_):
        if network.training == in_training:
            raise error or torch.empty(1 << 60, dtype=torch.uint8)

    trainer = Trainer(make_job(accumulation=3, steps=1), 1)
    trainer.network.register_forward_hook(fill)
    with pytest.raises(TrainingError, match=r"ran out of memory; raise train\.accumulation, which is 3"):
        trainer.run()

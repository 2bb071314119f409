import os
import pickle
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import chess
import numpy as np
import pytest

from benchmarks import gpu, gpu_feed, gpu_measures, training
from benchmarks.gpu_input import write_dataset
from benchmarks.gpu_worker import Failure, Worker
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.squareformer import Squareformer
from chessmill.runtime.resources import DEVICE_VARIABLE
from tests.data import rows_of
from tests.support import ROOT, code

RESULT = re.compile(r"^\| (.+?) \| [\d,]+ \|.*?\| [\d.]+% \| ([\d.]+) \|", re.MULTILINE)
VARIANTS = ["fp32", "+ bf16", "+ fused attention", "+ prefetch", "+ `torch.compile`"]


@pytest.mark.slow
def test_the_gpu_benchmark_runs_on_a_cpu_and_outlives_a_failure(tmp_path, capsys, graphs, monkeypatch):
    def call(function, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        if function is gpu_measures.training and (arguments[0].family, arguments[1].name) == (Chessformer, "fp32"):
            raise Failure("out of | memory")
        return function(*arguments)

    monkeypatch.setenv(DEVICE_VARIABLE, "cpu")
    benchmark = gpu.Benchmark(replace(gpu.TINY, games=4, seconds=0, side=64), SimpleNamespace(call=call), tmp_path)
    benchmark.run()
    text = capsys.readouterr().out
    names, losses = zip(*RESULT.findall(text), strict=True)
    assert list(names) == VARIANTS + VARIANTS[1:]
    assert list(map(float, losses[:5])) == pytest.approx([float(losses[0])] * 5, rel=0.01)
    assert "| Yes |" in text and "| fp32 | **Failed**: out of / memory |" in text and "measured on a product" in text
    assert benchmark.failures == 1 and graphs


@pytest.mark.benchmark
def test_the_gpu_benchmark_as_a_command():
    environment = os.environ | {DEVICE_VARIABLE: "cpu"}
    text = subprocess.check_output([sys.executable, "-m", "benchmarks.gpu"], cwd=ROOT, env=environment, text=True)
    assert [name for name, _ in RESULT.findall(text)] == 2 * VARIANTS


@pytest.mark.slow
def test_a_worker_is_replaced_after_any_failure():
    with closing(Worker(600, 600)) as worker:
        first = worker.call(os.getpid)
        assert worker.call(os.getpid) == first
        for function, argument, reason in ((int, "x", "invalid literal"), (os._exit, 1, "its process died")):
            with pytest.raises(Failure, match=reason):
                worker.call(function, argument)
        assert worker.call(os.getpid) != first
    for worker, reason in ((Worker(600, 0.01), "took over"), (Worker(0, 600), "no time was left")):
        with pytest.raises(Failure, match=reason):
            worker.call(time.sleep, 600)


def test_flops_are_those_of_the_products(make_job):
    job = make_job(Chessformer)
    _, width, _, hidden = job.model.shape

    def block(read):
        return 2 * 75 * width**2 + read * (2 * width**2 + 2 * 75 * width + 3 * width * hidden)

    assert gpu_measures.model_cost(job, "cpu")[1] == 6 * (block(75) + block(2) + width * (1969 + 1))


@pytest.mark.parametrize("family", [Squareformer, Chessformer, ClsEncoder])
def test_an_architectures_estimate_of_its_cost_is_close(make_job, family):
    job = replace(make_job(family), model=family.config_class(size="medium"))
    assert family.cost(job.model) == pytest.approx(gpu_measures.model_cost(job, "cpu")[1], rel=0.1)


def test_the_host_sends_a_row_or_its_number_and_a_draw(make_job):
    tokens = make_job().tokens
    record_bytes = np.load(tokens.parts("train")[0].path).itemsize
    assert [gpu_feed.measure(tokens, 1, resident)[1] for resident in (True, False)] == [8 + 8, record_bytes + 8]


def test_a_card_is_known_only_by_its_whole_name():
    cards = ("NVIDIA L4", "NVIDIA L40S", "NVIDIA L40", "NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-40GB MIG 1g.5gb")
    assert list(map(gpu_measures.datasheet_peak, cards)) == [121e12, 362e12, None, 312e12, None]


def test_generated_rows_score_every_legal_move(tmp_path):
    rows = rows_of(write_dataset(tmp_path, 2), "train")
    assert len(rows) == 128
    for row in rows:
        legal = list(chess.Board(row["fen"]).legal_moves)
        assert sorted(row["scored_moves"]) == sorted(map(code, legal))
        assert chess.Move.from_uci(row["played_move"]) in legal and row["cp"] == max(row["scores"])


def test_the_training_benchmark_times_the_same_steps_twice(make_job, tmp_path, monkeypatch):
    monkeypatch.setenv("CHESSMILL_COMPILE", "0")
    rates = training.measure(make_job().tokens, tmp_path, seconds=0)
    assert set(rates) == {"chessmill", "baseline"} and min(rates.values()) > 0

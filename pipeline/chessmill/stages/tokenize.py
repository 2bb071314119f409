"""`tokenize`: encode the dataset, on a CUDA GPU if there is one."""

from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.runtime.device import best_device
from chessmill.stages.context import Report, Stage
from chessmill.stages.settings.encoding import build_encoding

_ROWS_WORTH_WORKERS = 4_000_000  # each worker must first import torch


def run(stage: Stage) -> Report:
    dataset, encoding = stage.input("shard", "dataset"), build_encoding(stage.params["encoding"])
    device = best_device(mps=False)  # MPS lacks some operations on small integers
    in_parallel = device == "cpu" and dataset.rows("train") >= _ROWS_WORTH_WORKERS
    with stage.work(dataset) as work:
        executor = stage.executor if in_parallel else LocalExecutor(1)
        return {**tokenize(dataset, work / "out", encoding, executor, work, device), "device": device}

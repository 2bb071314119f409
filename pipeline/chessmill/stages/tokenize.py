"""The `tokenize` stage: encodes the dataset's rows as the arrays that training reads."""

from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.runtime.device import best_device
from chessmill.runtime.resources import chosen_device
from chessmill.stages.context import Report, Stage
from chessmill.stages.settings.encoding import build_encoding

_ROWS_WORTH_WORKERS = 4_000_000  # each worker must first import torch


def run(stage: Stage) -> Report:
    dataset = stage.input("shard", "dataset")
    encoding = build_encoding(stage.params["encoding"])
    in_parallel = dataset.rows("train") >= _ROWS_WORTH_WORKERS
    # Most of the work stays on the host. So a GPU gains less than workers do on a large dataset, and less than starting
    # CUDA costs on a small one. It is used only where the user asks for it and there would be no workers.
    asked_for = best_device(mps=False) if chosen_device() else "cpu"  # MPS lacks some operations on small integers
    device = "cpu" if in_parallel else asked_for
    with stage.work(dataset) as work:
        executor = stage.executor if in_parallel else LocalExecutor(1)
        return {**tokenize(dataset, work / "out", encoding, executor, work, device), "device": device}

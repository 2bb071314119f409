"""The `shard` stage: shuffle the labelled rows into the final dataset, and write its card."""

from dataclasses import replace

from chessmill.dataset.config import ShardConfig
from chessmill.dataset.shard import shard
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    rows = stage.input("annotate", "positions")
    config = build(ShardConfig, "shard", stage.params["shard"])
    if source := stage.params.get("source.name"):  # the dvc.yaml of the first release does not list it
        rows = replace(rows, details=rows.details | {"source": source})
    rows = replace(rows, details=rows.details | stage.fingerprint.get("credit", {}))
    with stage.work(rows) as work:
        return shard(rows, work / "out", config, stage.executor, work)

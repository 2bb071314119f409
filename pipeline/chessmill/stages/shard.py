"""`shard`: shuffle the rows into the dataset."""

from dataclasses import replace

from chessmill.dataset.config import ShardConfig
from chessmill.dataset.shard import shard
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    rows, config = stage.input("annotate", "positions"), build(ShardConfig, "shard", stage.params["shard"])
    if source := stage.params.get("source.name"):  # for the cards' credit; an older project's dvc.yaml lacks it
        rows = replace(rows, details=rows.details | {"source": source})
    with stage.work(rows) as work:
        return shard(rows, work / "out", config, stage.executor, work)

"""The `sample` stage: split the games into train, validation and test, and choose positions from them."""

from chessmill.dataset.config import SampleConfig
from chessmill.dataset.sample import sample
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage
from chessmill.stages.inputs.fixed_dataset import fixed_dataset


def run(stage: Stage) -> Report:
    games = stage.input("filter", "games")
    config = build(SampleConfig, "sample", stage.params["sample"])
    keep_out = fixed_dataset(stage.project, stage.params["evaluate.dataset"])
    extra = stage.params["encoding.extra_columns"]
    with stage.work(games) as work:
        return sample(games, work / "out", config, stage.executor, work, keep_out=keep_out, extra_columns=extra)

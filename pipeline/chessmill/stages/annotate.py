"""`annotate`: label the positions."""

from chessmill.labels.annotate import annotate
from chessmill.labels.config import ANNOTATORS
from chessmill.project.params import build_named
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    positions = stage.input("sample", "positions")
    config = build_named(ANNOTATORS, "annotate", stage.params["annotate"])
    with stage.work(positions) as work:
        return annotate(positions, work / "out", config, stage.executor, work, stage.project.work / "labels")

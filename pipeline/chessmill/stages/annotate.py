"""The `annotate` stage: have the chosen teacher label the sampled positions."""

from chessmill.labels.annotate import annotate
from chessmill.labels.registry import TEACHERS
from chessmill.project.params import build_chosen
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    positions = stage.input("sample", "positions")
    teacher = build_chosen(TEACHERS, "annotate", stage.params["annotate"])
    stores = stage.project.work / "labels"
    with stage.work(positions) as work:
        return annotate(positions, work / "out", teacher, stage.executor, work, stores, stage.locations)

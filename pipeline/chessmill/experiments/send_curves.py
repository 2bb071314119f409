"""Sending the curves of a run that has already been recorded to TensorBoard, Weights & Biases or MLflow."""

from collections import defaultdict
from collections.abc import Sequence

from chessmill.errors import InputError
from chessmill.experiments.compare.curves import read_logs
from chessmill.project.folder import Project
from chessmill.project.params import flatten
from chessmill.tracking.runs import Run
from chessmill.training.trackers import Trackers, Tracking


def send_curves(project: Project, run: Run, trackers: Sequence[str]) -> list[str]:
    """Make a new run in each tracker, as training would have. Returns the trackers that failed, each with a warning.

    Raises:
        InputError: The run was recorded without its curves.
    """
    records: dict[int, dict[str, float]] = defaultdict(dict)
    for name, values in read_logs(project, [run])[0].items():
        for step, value in values.items():
            records[step] |= {"step": step, name: value}
    if not records:
        raise InputError(f"{run.name} was recorded without its curves, which are in data/live")
    tracking = Tracking(tuple(trackers), project.base.name, run.name, project.work, dict(flatten(run.params)))
    with Trackers(tracking) as opened:
        for step in sorted(records):
            opened.log(records[step])
    return opened.failed

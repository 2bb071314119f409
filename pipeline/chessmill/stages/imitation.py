"""The sections of the `evaluate` report that exist only for a model that takes ratings or was fine-tuned."""

from chessmill.evaluation.imitation import conditioning_report, fine_tuning_report
from chessmill.models.model import Model
from chessmill.runtime.device import best_device
from chessmill.stages.context import Report, Stage
from chessmill.stages.inputs.base_model import base_folder
from chessmill.storage.manifest import Manifest


def imitation_reports(stage: Stage, model: Model, dataset: Manifest, seed: int) -> Report:
    """Return `conditioning` and `fine_tuning`, each only if it applies to this model."""
    reports = {"conditioning": conditioning_report(model, dataset, seed)}
    if folder := base_folder(stage):
        base = Model.from_pretrained(folder, best_device())
        reports["fine_tuning"] = fine_tuning_report(base, model, dataset, stage.input("shard", "dataset"))
    return {name: report for name, report in reports.items() if report}

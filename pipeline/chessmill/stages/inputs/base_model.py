"""Where `train` and `evaluate` find the base model, which `train.init_from` names. `keep_base` puts it there."""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.stages.context import Stage

INIT_FROM = "train.init_from"


def kept_folder(project: Project, digest: str) -> Path:
    """Return the folder of the copy that has this hash."""
    return project.work / "models" / digest[:24] / "model"


def base_folder(stage: Stage) -> Path | None:
    """Return the folder of the stage's base model, or None if training starts from scratch."""
    digest = stage.fingerprint.get("inputs", {}).get(INIT_FROM)
    return kept_folder(stage.project, digest) if digest else None

"""The model that `train.init_from` names, as the stages after `prepare` find it."""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.stages.context import Stage

INIT_FROM = "train.init_from"


def kept_folder(project: Project, digest: str) -> Path:
    """Where `prepare` keeps a base, so that a stage reads the very bytes that its fingerprint names."""
    return project.work / "models" / digest[:24] / "model"


def base_folder(stage: Stage) -> Path | None:
    digest = stage.fingerprint.get("inputs", {}).get(INIT_FROM)
    return kept_folder(stage.project, digest) if digest else None

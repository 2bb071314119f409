"""The players that `evaluate.opponents` names, and what they add to the fingerprint of the `evaluate` stage."""

from pathlib import Path

from chessmill.errors import require
from chessmill.evaluation.config import EvaluateConfig
from chessmill.play.kinds import PlayerKind
from chessmill.play.spec import describe_player
from chessmill.project.folder import Project
from chessmill.storage.inputs import content_hash
from chessmill.tracking.saved_model import resolve_model


def describe_opponents(project: Project, config: EvaluateConfig) -> list[PlayerKind]:
    """Return the opponents, not yet started. Relative paths start at the user's checkout."""

    def find_model(name: str) -> Path:
        if name.startswith(("exp:", "hf:")):
            return resolve_model(name, Project(project.base))
        path = project.input(name)
        require(
            path.resolve() != project.input("data/model").resolve(),
            "evaluate.opponents has data/model, which this run replaces; name a copy of it, or exp:NAME",
        )
        return path

    return [describe_player(description, find_model, project.base) for description in config.opponents]


def opponent_dependencies(project: Project, config: EvaluateConfig) -> tuple[list[str], dict[str, str]]:
    """Check the opponents' options, and return the modules and the file checksums that decide their moves.

    This imports no torch, unless a user's own class does.
    """
    modules: list[str] = []
    checksums: dict[str, str] = {}
    for index, opponent in enumerate(describe_opponents(project, config)):
        opponent.check()
        modules += opponent.modules()
        for label, path in opponent.files().items():
            checksums[f"evaluate.opponents[{index}] {label}"] = content_hash(path, project.work)
    return modules, checksums

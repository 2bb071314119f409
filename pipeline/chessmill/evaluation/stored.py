"""The scores that `chessmill evaluate` keeps in a project's `evaluations/` folder, and that `compare` reads.

There is one small JSON file per test set and player. The files are meant to be committed to Git.
"""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from chessmill.errors import DamagedError
from chessmill.storage.files import checksum, digest_of, read_json, write_json

FOLDER = "evaluations"


@dataclass(frozen=True)
class Evaluation:
    """One player's scores on one test set.

    Attributes:
        name: The name of the run or of the outside player.
        player: The player's description, such as `exp:wide` or `stockfish,depth=1`.
        model_hash: DVC's hash of a recorded run's model, or None for an outside player.
        test_set: A short hash of the positions, puzzles and games. Scores with the same hash can be compared.
        test_set_title: The test set in words.
        date: When it was scored, in ISO 8601.
        warnings: Reasons to doubt the scores, such as test positions that the model was trained on.
        report: The scores, with the keys of the `evaluate` stage's report.
        files: For an outside player, the checksum of each file that decided its moves, by path.
    """

    name: str
    player: str
    model_hash: str | None
    test_set: str
    test_set_title: str
    date: str
    warnings: list[str]
    report: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)


def file_checksums(project_root: Path, paths: Iterable[Path]) -> dict[str, str]:
    """Return the `files` of an evaluation. A path inside the project is made relative, so that it holds in a clone."""
    found = {}
    for path in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (a link may later point elsewhere)
        name = path.relative_to(project_root) if path.is_relative_to(project_root) else path
        found[name.as_posix()] = checksum(path)
    return found


def changed_files(project_root: Path, evaluation: Evaluation) -> list[str]:
    """Return the player's files that have changed since it was scored. One that is not on this machine has not."""
    here = [name for name in evaluation.files if (project_root / name).is_file()]
    return [name for name in here if checksum(project_root / name) != evaluation.files[name]]


def write_evaluation(project_root: Path, evaluation: Evaluation) -> Path:
    """Store an evaluation in place of any earlier one of the same player on the same set, and return its file."""
    player = digest_of(evaluation.model_hash or evaluation.player)[:16]
    path = project_root / FOLDER / evaluation.test_set / f"{player}.json"
    write_json(path, asdict(evaluation))
    return path


def read_evaluations(project_root: Path) -> list[Evaluation]:
    """Return every stored evaluation, oldest first.

    Raises:
        DamagedError: A file cannot be read.
    """
    found = []
    for path in sorted((project_root / FOLDER).glob("*/*.json")):
        try:
            stored = read_json(path)
            found.append(Evaluation(**{one.name: stored[one.name] for one in fields(Evaluation) if one.name in stored}))
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"{path} is damaged; delete it, and run `chessmill evaluate` again") from error
    return sorted(found, key=lambda evaluation: evaluation.date)

"""Running a recorded run's stages again, in a clone that shares no cache and no results with the user's project.

`chessmill verify` is built on this.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from chessmill.project.folder import Project
from chessmill.storage.files import remove
from chessmill.tracking.cache import hashes, read_lock, set_cache_folder
from chessmill.tracking.commands import checked_git, environment
from chessmill.tracking.usage import DVC_FOLDER, default_cache

_RESULTS_IN_GIT = ("dvc.lock", "data/fingerprints", "data/reports", "data/live")
_GIT_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a Git hook, these name the user's own repository


def _isolated(variables: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in variables.items() if key not in _GIT_LOCATION}


def _git(folder: Path, *arguments: str) -> str:
    return checked_git(folder, *arguments, env=_isolated(os.environ))


def clone_without_results(original: Project, commit: str, folder: Path) -> Project:
    """Check out one commit of a project in a new or empty folder, delete its results, and return the clone."""
    top = _git(original.root, "rev-parse", "--show-toplevel")
    _git(original.root, "init", "--quiet", str(folder))
    # The commit is fetched by its hash: an experiment is on no branch, and one that came from a remote has no ref.
    _git(folder, "-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", "--depth=1", top, commit)
    _git(folder, "checkout", "--quiet", "--detach", commit)
    clone = Project(folder / _git(original.root, "rev-parse", "--show-prefix"))
    for path in _RESULTS_IN_GIT:
        remove(clone.root / path)
    set_cache_folder(clone, default_cache(clone))  # the committed settings may name a shared cache
    return clone


def rebuild_stage(clone: Project, stage: str, inputs: Path, variables: Mapping[str, str]) -> bool:
    """Run one stage through DVC, and return whether it succeeded. Its messages go to standard error.

    Args:
        clone: A project from `clone_without_results`, in which the earlier stages have run.
        stage: The name of the stage.
        inputs: The folder that relative input paths start from.
        variables: Further environment variables for the stage.
    """
    command = [sys.executable, "-m", "dvc", "repro", "--single-item", "--no-run-cache", stage]
    places = {"DVC_ROOT": str(inputs), "DVC_SITE_CACHE_DIR": str(clone.root / DVC_FOLDER / "tmp" / "site")}
    variables = {**_isolated(environment(clone)), **places, **variables}
    with subprocess.Popen(command, cwd=clone.root, env=variables, stdout=subprocess.DEVNULL) as process:
        try:
            return process.wait() == 0
        except KeyboardInterrupt:  # the stage got Ctrl-C too, and must end before its folder is deleted
            process.wait()
            raise


def output_hash(project: Project, stage: str) -> str:
    """Return DVC's hash of the folder that a stage has written."""
    return hashes(read_lock(project)[stage], "outs")[project.output(stage).relative_to(project.root).as_posix()]

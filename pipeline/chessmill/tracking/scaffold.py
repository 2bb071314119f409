"""Making a new project folder that runs from the installed package."""

import shutil
import subprocess
from pathlib import Path

from chessmill.errors import ChessmillError
from chessmill.project.compose import compose, write_params
from chessmill.project.folder import Project
from chessmill.storage.files import copy_tree, remove, require_empty
from chessmill.tracking.commands import environment, git

# What a project consists of. The wheel holds these under `template/`, as listed in pyproject.toml.
TEMPLATE = (
    "conf",
    "dvc.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "pipeline/run.py",
    "pipeline/hydra_plugins/chessmill_schema.py",
)


def _original(name: str) -> Path:
    """Find a template file. A wheel stores it under a name that DVC and Git ignore, and a checkout under its own."""
    package = Path(__file__).parents[1]
    if (package / "template").is_dir():
        return package / "template" / name.replace(".dvc/", "dvc/").replace(".", "_")
    return package.parent.parent / name


def _start_repository(folder: Path) -> None:
    """Run `git init`. This comes first, so that after a failure the folder is still empty for another try."""
    folder.mkdir(parents=True, exist_ok=True)
    done = git(folder, "init", "--quiet")
    if done.returncode:
        remove(folder / ".git")
        raise ChessmillError(
            f"Git cannot make a repository in {folder} ({' '.join(done.stderr.split())});"
            " run `chessmill doctor` there, or choose a folder on another disk"
        )


def create_project(folder: Path) -> Project:
    """Lay out a project in a new or empty folder, and commit it, as DVC's experiments need a first commit."""
    require_empty(folder, but_for=[".venv"])  # chessmill may have been installed there
    _start_repository(folder)
    for name in TEMPLATE:
        original, target = _original(name), folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if original.is_dir():
            copy_tree(original, target)
        else:
            shutil.copyfile(original, target)
    project = Project(folder.resolve())
    write_params(project, compose(project))
    git(folder, "add", "--all")
    commit = ["git", "commit", "--quiet", "--message", "Start a chessmill project"]
    done = subprocess.run(commit, cwd=folder, env=environment(project), capture_output=True, text=True, check=False)
    if done.returncode:
        raise ChessmillError(f"{folder} is laid out, but Git could not commit it: {' '.join(done.stderr.split())}")
    return project

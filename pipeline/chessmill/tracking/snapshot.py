"""A snapshot of the user's checkout as it was when a sweep began, and the clone of it in which each job runs DVC.

DVC locks a checkout while it runs and moves its files aside. So jobs can share Git's objects and DVC's cache, but each
needs a checkout of its own.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from chessmill.project.folder import Project
from chessmill.runtime.resources import NAME_VARIABLE
from chessmill.storage.files import remove
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import checked_git, environment, git
from chessmill.tracking.usage import DVC_FOLDER, EXPERIMENT_REFS

_BRANCH = "chessmill-snapshot"

FAILURE_REPORT = "ERROR: failed to reproduce"  # starts the line that DVC prints after a stage has failed
COMMAND_ECHO = "> "  # starts the line that DVC prints before it runs a stage's command

# The files that a job needs even if Git does not track them, and those that it needs even if Git ignores them.
_UNTRACKED = ("conf", "pipeline", "dvc.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
_IGNORED = ("conf/*.yaml", "pipeline/*.py")
_SUBMODULE_MODE = "160000"


def _prefix(project: Project) -> str:
    """Return the project's path within its Git repository."""
    return checked_git(project.root, "rev-parse", "--show-prefix")


def _write_dvc_config(project: Project, target: Path) -> None:
    """Write the local DVC settings for the jobs, which point to the user's cache.

    Remotes and their passwords are left out, because jobs use no network. `dvc config` would have to be started once
    per setting, so DVC's own reader and writer are used.
    """
    from dvc.config import Config

    users = Config(str(project.root / DVC_FOLDER))
    with Config(str(target)).edit("local") as config:
        config["cache"] = {key: value for key, value in users["cache"].items() if value is not None}
        config["cache"]["dir"] = str(Cache.of(project).folder)
        config["core"] = {"hardlink_lock": users["core"].get("hardlink_lock", False)}
        config["exp"] = {"auto_push": False}


def take_snapshot(project: Project, sweep: Path) -> None:
    """Commit the checkout, with its uncommitted changes, to a new repository inside the folder `sweep`.

    The project's `pipeline/` is also copied to `sweep/code`, for all the jobs to import.
    """
    top = checked_git(project.root, "rev-parse", "--show-toplevel")
    snapshot = sweep / "snapshot"
    head = checked_git(project.root, "rev-parse", "HEAD")
    others = ("ls-files", "-z", "--others", "--full-name")
    changed = checked_git(project.root, "diff-index", "-z", "--name-only", "--ignore-submodules", head)
    changed += checked_git(project.root, *others, "--exclude-standard", "--", *_UNTRACKED)
    changed += checked_git(project.root, *others, "--", *_IGNORED)

    checked_git(sweep, "clone", "--quiet", "--shared", "--no-checkout", top, str(snapshot))
    checked_git(snapshot, "read-tree", head)
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    checked_git(Path(top), f"--git-dir={snapshot / '.git'}", f"--work-tree={top}", *update, stdin=changed)
    tree = checked_git(snapshot, "write-tree")
    commit = checked_git(
        snapshot, "commit-tree", "-p", head, "-m", "Snapshot", tree, env=environment(Project(snapshot))
    )
    checked_git(snapshot, "update-ref", f"refs/heads/{_BRANCH}", commit)
    checked_git(snapshot, "--literal-pathspecs", "restore", "--", f"{_prefix(project)}pipeline")
    (snapshot / _prefix(project) / "pipeline").rename(sweep / "code")
    _write_dvc_config(project, sweep)


def _clone_submodules(top: Path, target: Path) -> None:
    """Check out the submodules at their recorded commits. DVC cannot record an experiment if one is empty."""
    for entry in checked_git(target, "ls-files", "-z", "--stage").split("\0"):
        details, _, path = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (top / path / ".git").exists():
            checked_git(target, "clone", "--quiet", "--shared", "--no-checkout", "--", str(top / path), path)
            checked_git(target / path, "checkout", "--quiet", "--detach", details.split()[1])


def clone_snapshot(project: Project, sweep: Path, target: Path) -> Project:
    """Check a snapshot out in `target`. The clone is at the user's commit, with their changes still uncommitted."""
    remove(target)
    identity = {key: git(project.root, "config", key).stdout.strip() for key in ("user.name", "user.email")}
    settings = [f"--config={key}={value}" for key, value in identity.items() if value]
    checked_git(sweep, "clone", "--quiet", "--shared", f"--branch={_BRANCH}", *settings, "snapshot", str(target))
    checked_git(target, "reset", "--quiet", "--soft", "HEAD~")
    _clone_submodules(Path(checked_git(project.root, "rev-parse", "--show-toplevel")), target)
    clone = Project(target / _prefix(project))
    (clone.root / DVC_FOLDER / "config.local").write_bytes((sweep / "config.local").read_bytes())
    return clone


def clone_variables(project: Project, name: str, scratch: str) -> dict[str, str]:
    """Return the environment variables for running DVC in a clone of a project.

    Args:
        project: The user's checkout, where relative input paths start.
        name: The name of the experiment that the clone will become, which also names its run in trackers.
        scratch: A temporary folder for DVC's SQLite files, which it would otherwise keep for each clone for ever.
    """
    return {"DVC_ROOT": str(project.root), NAME_VARIABLE: name, "DVC_SITE_CACHE_DIR": scratch}


def repro_command(stages: Sequence[str]) -> list[str]:
    """Return the command that brings some stages, and those that they depend on, up to date."""
    return [sys.executable, "-m", "dvc", "repro", *stages]


def hand_over(clone: Project, project: Project, name: str) -> None:
    """Copy an experiment from a clone to the user's repository. Only its own ref is written, so jobs never collide."""
    ref = checked_git(clone.root, "for-each-ref", "--format=%(refname)", f"{EXPERIMENT_REFS}/*/*/{name}")
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
    checked_git(
        project.root, "fetch", *quietly, checked_git(clone.root, "rev-parse", "--show-toplevel"), f"+{ref}:{ref}"
    )

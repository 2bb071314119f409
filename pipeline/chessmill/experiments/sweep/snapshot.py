"""The user's checkout as it was when a sweep began, and a clone of it for each job.

DVC locks a checkout while it runs and moves its files aside, so jobs can share objects and a cache but no checkout.
"""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.storage.files import remove
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import checked_git, environment, git

_BRANCH = "chessmill-snapshot"

# What a job needs even where Git does not track it, and even where Git is told to ignore it.
_UNTRACKED = ("conf", "pipeline", "dvc.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
_IGNORED = ("conf/*.yaml", "pipeline/*.py")
_SUBMODULE_MODE = "160000"


def _prefix(project: Project) -> str:
    """Where the project lies in its repository."""
    return checked_git(project.root, "rev-parse", "--show-prefix")


def _write_dvc_config(project: Project, target: Path) -> None:
    """The user's cache, wherever it is set. Remotes and their secrets stay behind, as jobs use no network."""
    from dvc.config import Config

    cache, theirs = Cache.of(project), Config(str(project.root / ".dvc"))
    with Config(str(target)).edit("local") as config:
        config["cache"] = {key: value for key, value in theirs["cache"].items() if value is not None}
        config["cache"]["dir"] = str(cache.folder)
        config["core"] = {"hardlink_lock": theirs["core"].get("hardlink_lock", False)}
        config["exp"] = {"auto_push": False}


def take_snapshot(project: Project, sweep: Path) -> None:
    """Commit the checkout, with its uncommitted changes, in a repository of the sweep's own."""
    top, snapshot = checked_git(project.root, "rev-parse", "--show-toplevel"), sweep / "snapshot"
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
    """At their recorded commits. DVC cannot record an experiment beside an empty one."""
    for entry in checked_git(target, "ls-files", "-z", "--stage").split("\0"):
        details, _, path = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (top / path / ".git").exists():
            checked_git(target, "clone", "--quiet", "--shared", "--no-checkout", "--", str(top / path), path)
            checked_git(target / path, "checkout", "--quiet", "--detach", details.split()[1])


def clone_snapshot(project: Project, sweep: Path, target: Path) -> Project:
    """A fresh checkout at the user's commit, with their changes uncommitted as they were."""
    remove(target)
    identity = {key: git(project.root, "config", key).stdout.strip() for key in ("user.name", "user.email")}
    settings = [f"--config={key}={value}" for key, value in identity.items() if value]
    checked_git(sweep, "clone", "--quiet", "--shared", f"--branch={_BRANCH}", *settings, "snapshot", str(target))
    checked_git(target, "reset", "--quiet", "--soft", "HEAD~")
    _clone_submodules(Path(checked_git(project.root, "rev-parse", "--show-toplevel")), target)
    clone = Project(target / _prefix(project))
    (clone.root / ".dvc" / "config.local").write_bytes((sweep / "config.local").read_bytes())
    return clone


def hand_over(clone: Project, project: Project, name: str) -> None:
    """Put a clone's experiment in the user's repository. Only its own ref is written, so jobs never collide."""
    ref = checked_git(clone.root, "for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}")
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
    checked_git(
        project.root, "fetch", *quietly, checked_git(clone.root, "rev-parse", "--show-toplevel"), f"+{ref}:{ref}"
    )

"""Running DVC and Git for a project."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from chessmill.errors import ChessmillError
from chessmill.hints import GIT
from chessmill.project.folder import Project
from chessmill.tracking.interpreter import python_folders
from chessmill.tracking.rwlock import clear_stale_rwlock

_IDENTITY = {"NAME": "chessmill", "EMAIL": "chessmill@localhost"}


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run a Git command, and return its output and exit status."""
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise ChessmillError(GIT.missing) from None


def checked_git(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run a Git command, and return its output without the final newline. A failure raises `ChessmillError`."""
    done = subprocess.run(
        ["git", *arguments], cwd=folder, input=os.fsencode(stdin), env=env, capture_output=True, check=False
    )
    if done.returncode:
        raise ChessmillError(f"Git failed in {folder}: {' '.join(os.fsdecode(done.stderr).split())}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def default_git_remote(project: Project) -> str | None:
    """Return `origin`, if the project has a Git remote of that name."""
    return "origin" if "origin" in git(project.root, "remote").stdout.split() else None


def environment(project: Project) -> dict[str, str]:
    """Return the environment for DVC and Git: `python` is this interpreter, and there is always a Git identity."""
    variables = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    variables["PATH"] = os.pathsep.join([*python_folders(), *os.get_exec_path()])
    if git(project.root, "config", "user.email").returncode or git(project.root, "config", "user.name").returncode:
        for role in ("AUTHOR", "COMMITTER"):
            variables = {f"GIT_{role}_{field}": value for field, value in _IDENTITY.items()} | variables
    return variables


def run_dvc(project: Project, arguments: Sequence[str], variables: Mapping[str, str] | None = None) -> int:
    """Run a DVC command in the project's root, and return its exit status. All it says goes to standard error."""
    clear_stale_rwlock(project)
    command = [sys.executable, "-m", "dvc", *arguments]
    variables = {**environment(project), **(variables or {})}
    with subprocess.Popen(command, cwd=project.root, env=variables, stdout=sys.stderr) as process:
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the stage, which then stops cleanly
        try:
            return process.wait()
        finally:
            signal.signal(signal.SIGINT, usual)


def running_dvc_arguments() -> list[str]:
    """Return the arguments of the DVC command that started this stage, if any. DVC itself tells a stage nothing."""
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:2]:  # DVC starts a shell, which may or may not stay
            words: list[str] = parent.cmdline()
            for place, word in enumerate(words[:3]):  # dvc, python /bin/dvc, or python -m dvc
                if Path(word).name == "dvc":
                    return words[place + 1 :]
    return []


def current_remotes(project: Project) -> dict[str, Any]:
    """Return the workspace's DVC remotes, as settings. DVC would use those of a run's own commit, which may be none."""
    from dvc.config import Config

    settings = Config(str(project.root / ".dvc"), validate=False)
    default = settings["core"].get("remote")
    return {"remote": settings["remote"], "core": {"remote": default} if default else {}}


def dvc_get(project: Project, path: str, commit: str | None, target: Path) -> bool:
    """Copy an output of a commit, or of the workspace, from DVC's cache or remote. Returns whether it was found."""
    from dvc.api import DVCFileSystem

    try:
        files = DVCFileSystem(str(project.root), rev=commit, config=current_remotes(project))
        files.get(path, str(target), recursive=True)
    except OSError as error:
        if not isinstance(error, FileNotFoundError):
            raise
        return False
    except Exception:  # for missing data DVC raises several classes that are not part of its public API
        return False
    return True

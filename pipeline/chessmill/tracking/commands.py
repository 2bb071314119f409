"""Running DVC and Git for a project."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from chessmill.errors import ChessmillError
from chessmill.hints import GIT
from chessmill.project.folder import Project
from chessmill.tracking.interpreter import python_folders
from chessmill.tracking.rwlock import clear_stale_rwlock

_IDENTITY = {"NAME": "chessmill", "EMAIL": "chessmill@localhost"}


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise ChessmillError(GIT.missing) from None


def checked_git(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """What a Git command prints, less its last line end. A failure raises `ChessmillError`."""
    done = subprocess.run(
        ["git", *arguments], cwd=folder, input=os.fsencode(stdin), env=env, capture_output=True, check=False
    )
    if done.returncode:
        raise ChessmillError(f"Git failed in {folder}: {' '.join(os.fsdecode(done.stderr).split())}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def environment(project: Project) -> dict[str, str]:
    """What DVC and Git need: this interpreter as `python`, and a committer where the user has set none."""
    variables = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    variables["PATH"] = os.pathsep.join([*python_folders(), *os.get_exec_path()])
    if git(project.root, "config", "user.email").returncode or git(project.root, "config", "user.name").returncode:
        for role in ("AUTHOR", "COMMITTER"):
            variables = {f"GIT_{role}_{field}": value for field, value in _IDENTITY.items()} | variables
    return variables


def run_dvc(project: Project, arguments: Sequence[str]) -> int:
    """Run a DVC command in the project's root, and return its exit status. All it says goes to standard error."""
    clear_stale_rwlock(project)
    command = [sys.executable, "-m", "dvc", *arguments]
    with subprocess.Popen(command, cwd=project.root, env=environment(project), stdout=sys.stderr) as process:
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the stage, which ends in good order
        try:
            return process.wait()
        finally:
            signal.signal(signal.SIGINT, usual)

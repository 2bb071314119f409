"""Recording the workspace as a DVC experiment.

`dvc repro` and then `dvc exp save` is used in place of `dvc exp run`, which leaves HEAD detached when killed.
"""

import json
import subprocess
import sys

from chessmill.errors import ChessmillError, require
from chessmill.project.folder import Project
from chessmill.tracking.commands import checked_git, environment, git
from chessmill.tracking.runs import WORKSPACE

# An experiment includes these paths even if Git does not track them yet.
_WRITTEN = ("dvc.lock", "params.yaml", "data/fingerprints", "data/reports", "data/live")  # by a run
_RECORDED = (*_WRITTEN, "conf", "pipeline")


def check_name(project: Project, name: str | None) -> None:
    """Raise `ConfigError` if a run could not be recorded under this name. Call this before the work starts."""
    require(
        git(project.root, "rev-parse", "--verify", "HEAD").returncode == 0,
        f"{project.root} has no Git commit to record experiments on; run `git init`, `git add .` and `git commit`",
    )
    if name is not None:
        valid = "/" not in name and git(project.root, "check-ref-format", "--branch", name).returncode == 0
        require(valid, f"{name!r} cannot name an experiment; use letters, digits, - and _")
        require(name != WORKSPACE, f"{name} already means something to DVC; choose another name")
        taken = git(project.root, "for-each-ref", f"refs/exps/*/*/{name}").stdout
        require(
            not taken,
            f"there is already an experiment {name}; choose another name, or `dvc exp remove {name}`",
        )


def _unstage_undone(project: Project) -> None:
    """Unstage the files that the run has changed back to their committed content, as DVC cannot save those."""
    names = ("-z", "--name-only", "--relative", "--no-renames", "HEAD", "--", *_WRITTEN)
    staged = set(checked_git(project.root, "diff", "--cached", *names).split("\0"))
    changed = set(checked_git(project.root, "diff", *names).split("\0"))
    if undone := staged - changed:
        checked_git(project.root, "--literal-pathspecs", "reset", "--quiet", "--", *undone)


def record(project: Project, name: str | None = None) -> str:
    """Save the workspace as an experiment, and return its name."""
    _unstage_undone(project)
    command = [sys.executable, "-m", "dvc", "exp", "save", "--json", *([f"--name={name}"] if name else [])]
    command += [f"--include-untracked={path}" for path in _RECORDED if (project.root / path).exists()]
    done = subprocess.run(
        command, cwd=project.root, env=environment(project), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ChessmillError(f"the run is complete, but DVC could not record it: {' '.join(done.stderr.split())}")
    commit = json.loads(done.stdout.splitlines()[-1])["ref"]
    found = git(project.root, "for-each-ref", "--format=%(refname)", f"--points-at={commit}", "refs/exps").stdout
    return name or found.split()[0].rpartition("/")[2]

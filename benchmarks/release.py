"""Runs the same script under today's code and under an earlier release, which comes from Git's history."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

COMMIT = "883541b"
NAME = f"Release {COMMIT}"
SCRIPTS = Path(__file__).with_name("scripts")
_ROOT = Path(__file__).parents[1]

# What a user would not have set, and what this process has set for itself.
_TUNING = ("OMP_", "MKL_", "GOMP_", "KMP_", "CHESSMILL_PROCESSES", "CHESSMILL_COMPILE", "CHESSMILL_WORK")


def checkout(scratch: Path) -> Path:
    """Unpack the release's package into a new folder in `scratch`, and return that folder."""
    folder = scratch / COMMIT
    folder.mkdir()
    archive = subprocess.run(["git", "archive", COMMIT, "pipeline"], cwd=_ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise SystemExit(f"this clone lacks commit {COMMIT}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def run_script(script: Path, *args: object, release: Path | None = None, env: dict[str, str] | None = None) -> Any:
    """Run a stand-alone script in a new process, and return the JSON on the last line that it prints.

    Args:
        script: A Python file that imports chessmill only by paths that the release has.
        args: Its arguments.
        release: The folder from `checkout`, or None for today's code.
        env: Environment variables to add.
    """
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_TUNING)}
    variables |= {"PYTHONPATH": str((release or _ROOT) / "pipeline"), **(env or {})}
    command = [sys.executable, "-P", str(script), *map(str, args)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{script.name} failed under {NAME if release else 'this code'}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])

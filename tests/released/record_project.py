"""Record a whole project folder as a release leaves it.

Run `python -m tests.released.record_project FOLDER` in that release's checkout. The project has the experiments
`first` and `second`, a label store, and a third run that was killed during training.
"""

import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.projects import SMOKE, call, environment, new_project, write_games
from tests.released.interface import JSON_COMMANDS, environment_variables, printed_keys, report_keys
from tests.released.record import answers

SETTINGS = (
    *SMOKE,
    *("model.layers=1", "model.width=4", "model.heads=1", "model.feed_forward=4", "model.relation_width=2"),
    *("model.attention_every=1", "train.precision=fp32", "evaluate.puzzles=puzzles.csv", "evaluate.ladder_games=2"),
)
INTERRUPTED = (*SETTINGS, "train.steps=200", "train.validate_every=100", "train.checkpoint_seconds=0")

_PUZZLES = """PuzzleId,FEN,Moves,Rating,Themes
a,6k1/p4ppp/8/8/8/8/5PPP/3R2K1 b - - 0 1,a7a6 d1d8,800,mate mateIn1
b,3r2k1/5ppp/8/8/8/8/P4PPP/6K1 w - - 0 1,a2a3 d8d1,1200,mate mateIn1
"""
# These describe the machine and its processes, and DVC, Git or chessmill makes them again.
_LEFT_OUT = (".dvc/tmp", ".git/hooks", ".git/logs", ".work/checked", ".work/checksums", "ingested", "studied")


def _kill_during_training(project):
    command = ["chessmill", "run", "--name", "third", *INTERRUPTED]
    with subprocess.Popen(
        command, cwd=project, env=environment(), stderr=subprocess.DEVNULL, start_new_session=True
    ) as run:
        while len(list(project.glob(".work/stages/train/*/checkpoints/step-*"))) < 2:
            assert run.poll() is None
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGKILL)


def _portable(member):
    left_out = any(member.name.startswith(f"project/{name}") for name in _LEFT_OUT)
    if left_out or member.name.endswith((".holder", "__pycache__")):
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def record_project(out, project):
    from chessmill import load_model

    (new_project(project) / "puzzles.csv").write_text(_PUZZLES)
    write_games(project / "games.pgn", first_seed=20)  # these fill the test split too
    call(project, "chessmill", "run", "--name", "first", *SETTINGS)
    first = answers(load_model(project / "data" / "model"))
    call(project, "chessmill", "run", "--name", "second", *SETTINGS, "train.lr=0.001")
    expected = {
        "first": first,
        "reports": sorted(report_keys(project)),
        "commands": {command: sorted(printed_keys(project, command)) for command in JSON_COMMANDS},
        "environment": sorted(environment_variables()),
    }
    _kill_during_training(project)
    with tarfile.open(out / "project.tar.xz", "w:xz") as archive:
        archive.add(project, "project", filter=_portable)
    call(project, "chessmill", "run", "--name", "third", *INTERRUPTED)
    expected["third"] = answers(load_model(project / "data" / "model"))
    (out / "project.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record_project(Path(sys.argv[1]).absolute(), Path(scratch, "project"))

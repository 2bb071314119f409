"""Real projects for tests, driven as a user would drive them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import chess.pgn

from chessmill.tracking.scaffold import create_project
from tests.support import random_game

# The smoke experiment on the project's own games.pgn.
SMOKE = ("experiment=smoke", "source=files", "source.paths=[games.pgn]")
BUILT = (*SMOKE, "train.precision=fp32", "train.tensorboard=true")  # the settings of the `built` fixture


def write_games(path, count=40, first_seed=0, plies=60):
    """A PGN file of seeded random games, each with a winner."""
    with Path(path).open("w") as file:
        for seed in range(first_seed, first_seed + count):
            board = random_game(seed, plies)
            game = chess.pgn.Game.from_board(board)
            game.headers.update(White=f"white{seed % 5}", Black=f"black{seed % 7}")
            game.headers["Result"] = board.result() if board.is_checkmate() else ("1-0", "0-1")[seed % 2]
            print(game, end="\n\n", file=file)
    return path


def environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("DVC_")}
    for name in ("CHESSMILL_WORK", "CHESSMILL_CLUSTER", "CHESSMILL_PROCESSES"):
        inherited.pop(name, None)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    identity = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    # One thread and one worker, as tests run side by side.
    usual = {"PATH": path, "DVC_NO_ANALYTICS": "1", "OMP_NUM_THREADS": "1", "CHESSMILL_WORKERS": "1", **identity}
    return inherited | usual | {key: str(value) for key, value in variables.items()}


def call(folder, *command, status=0, **variables):
    """Run `chessmill`, `dvc` or `git` in a folder. `status=None` accepts any exit status."""
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment(**variables), capture_output=True, text=True, check=False
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def new_project(folder):
    """A project with an untracked games.pgn."""
    create_project(folder)
    write_games(folder / "games.pgn")
    return folder


def report(folder, stage):
    return json.loads((folder / "data" / "reports" / f"{stage}.json").read_text())

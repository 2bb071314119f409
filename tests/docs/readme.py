"""Following the README in a project where the quickstart is the smoke experiment, and Lichess is on loopback.

Whole runs are slow, so other tests start from copies of that project. `SHARED` keeps them all on one worker.
"""

import functools
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass

import httpx
import pytest
import zstandard

from chessmill.project.compose import compose, write_params
from chessmill.project.folder import Project
from tests.docs.pages import README, examples, shell_lines
from tests.projects import call, environment, new_project, write_games
from tests.sources.servers import Server
from tests.sources.test_lichess import publish
from tests.support import ROOT

SHARED = pytest.mark.xdist_group("readme")
PUZZLES = b"a,6k1/5ppp/8/8/8/8/8/RR4K1 b - - 0 1,g8h8 a1a8,600,80,90,10,mateIn1\n"
# The environment that the tests run in is the one that `make` sets up.
MAKE = f'make() {{ command make --file {shlex.quote(str(ROOT / "Makefile"))} --old-file setup "$@"; }}'


@dataclass
class Step:
    printed: str
    reports: dict  # by stage, once it has ended


def _shrink(folder, server):
    publish(server, {"2013-01": zstandard.compress((folder / "games.pgn").read_bytes())})
    conf, puzzles = folder / "conf", server.put("/puzzles.csv", PUZZLES)
    shutil.copyfile(conf / "experiment" / "smoke.yaml", conf / "experiment" / "quickstart.yaml")
    for name, real, local in (
        ("source/lichess.yaml", "https://database.lichess.org", server.url),
        ("experiment/lichess.yaml", "puzzles: lichess", f"puzzles: {puzzles}\n  ladder_games: 2"),
    ):
        text = (conf / name).read_text()
        assert real in text, "the test would reach Lichess itself"
        (conf / name).write_text(text.replace(real, local))
    write_params(Project(folder), compose(Project(folder)))
    call(folder, "git", "commit", "--all", "--message", "Shrink")
    (folder / ".venv").symlink_to(sys.prefix)


def _served_page(folder, line):
    command = [*shlex.split(line), "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            return httpx.get(server.stdout.readline().split()[1], trust_env=False, timeout=300).text
        finally:
            server.send_signal(signal.SIGINT)


@functools.cache
def _follow(folder):
    folder, steps = new_project(folder), {}
    write_games(folder / "games.pgn", first_seed=20)  # some of these are held out for the test
    with closing(Server()) as server:
        _shrink(folder, server)
        for line in shell_lines(README):
            if line == "make test":  # is running
                continue
            if line.startswith("chessmill serve"):
                printed = _served_page(folder, line)
            else:
                printed = call(folder, "bash", "-c", f"{MAKE}; {line}", no_proxy="*", MAKEFLAGS="").stdout
            steps[line] = Step(printed, Project(folder).reports())
    steps["python"] = Step(call(folder, "python", "-c", "".join(examples(README, "python"))).stdout, {})
    (folder / ".venv").unlink()
    return folder, steps


def follow_readme(tmp_path_factory):
    """Run its commands in order, and then its Python. Returns the project, and the step of each line and "python"."""
    return _follow(tmp_path_factory.getbasetemp() / "the readme")


def readme_project(tmp_path_factory):
    """A copy to change. It has the experiments `human` and `mine`, and holds `mine`: the smoke run on games.pgn."""
    return shutil.copytree(follow_readme(tmp_path_factory)[0], tmp_path_factory.mktemp("copy") / "a project")

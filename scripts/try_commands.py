"""Try every chessmill command at smoke size, as a new user of the environment whose Python runs this.

The user has an empty home folder, so no Git identity and no compiled kernels, and activates the environment only for
DVC. A step that fails is reported and the rest go on. A command that no step tries is a failure too.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import time
import traceback
import urllib.request
from pathlib import Path

BIN = Path(sysconfig.get_path("scripts"))
SMOKE = "experiment=smoke"
INNER = {"stage", "sweep job", "sweep supervise"}  # `dvc repro` and `sweep start` call these
PUZZLES = "PuzzleId,FEN,Moves,Rating\nfool,rnbqkbnr/pppp1ppp/8/4p3/8/5P2/PPPPP1PP/RNBQKBNR w KQkq - 0 2,g2g4 d8h4,600\n"


def all_commands() -> set[str]:
    import typer

    from chessmill.cli.main import app

    found = set()
    for name, command in typer.main.get_command(app).commands.items():
        found |= {f"{name} {inner}" for inner in getattr(command, "commands", ())} or {name}
    return found


class User:
    """Runs commands as a new user would, and remembers which of chessmill's commands have been tried."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.folder = options.folder.resolve()
        self.project = self.folder / "my project"
        self.install_extras = options.install_extras
        self.no_links = options.no_links
        self.tried: set[str] = set()
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        theirs = re.compile("GIT_|DVC_|XDG_|EMAIL$|CHESSMILL_(?!STOCKFISH|SCID)")
        self.variables = {name: value for name, value in os.environ.items() if not theirs.match(name)} | {
            "HOME": str(self.folder / "home"),
            "PATH": os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != BIN),
            "GIT_CONFIG_NOSYSTEM": "1",
            "DVC_SITE_CACHE_DIR": str(self.folder / "home" / "dvc"),
            "HF_HUB_OFFLINE": "1",
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # as a notebook leaves it for its children
        }
        if self.no_links:
            paths = [str(Path(__file__).resolve().with_name("no_links")), os.environ.get("PYTHONPATH")]
            self.variables |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "CHESSMILL_WORKERS": "2"}

    def start(self, line: str, **pipes: int) -> subprocess.Popen[str]:
        """Start `chessmill`, `dvc` or a program of the project's."""
        program, *arguments = shlex.split(line)
        variables = dict(self.variables)
        if program == "chessmill":
            self.tried |= {arguments[0], " ".join(arguments[:2])}
        elif program == "dvc":
            variables["PATH"] = f"{BIN}{os.pathsep}{variables['PATH']}"
        folder = self.project if self.project.is_dir() else self.folder
        command = [program if "/" in program else BIN / program, *arguments]
        return subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True, **pipes)

    def run(self, line: str, says: str = "", typed: str = "", status: int = 0) -> str:
        """Run a command with `typed` as its input, and check its exit status and that it prints the pattern `says`.

        Returns its standard output, or its standard error if it is expected to fail.
        """
        started = time.monotonic()
        process = self.start(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(typed)
        print(f"{time.monotonic() - started:6.1f} s  {line}", flush=True)
        fine = process.returncode == status and "Traceback" not in err and re.search(says, out + err)
        assert fine, f"expected status {status} and {says!r}, but got {process.returncode} and:\n{out}{err}"
        return err if status else out

    def json(self, line: str) -> dict:
        return json.loads(self.run(f"{line} --json"))

    def doctor(self) -> dict[str, dict[str, str]]:
        return {check["name"]: check for check in self.json("chessmill doctor")["checks"]}


def hint_in(check: dict[str, str]) -> str:
    """Return the command that one of doctor's findings tells the user to run, or "" if there is none."""
    return "".join(re.findall("run `([^`]*)`$", check["detail"]))


def init(user: User) -> None:
    user.run("chessmill --help", "doctor")
    user.run("chessmill init 'my project'", "Made a project")


def extras(user: User) -> None:
    """Check that a command whose extra is missing gives the same advice as `chessmill doctor`."""
    found = user.doctor()
    assert found["Git identity"]["status"] == "note", found
    assert not user.no_links or "no links" in found["work folder"]["detail"], found
    if user.install_extras:
        for extra, line in {"app": "serve data/model", "gpt2": f"compose {SMOKE} model=gpt2"}.items():
            hint = hint_in(found[f"{extra} extra"])
            assert hint, f"the {extra} extra is already installed"
            assert user.run(f"chessmill {line}", re.escape(hint), status=1).count("\n") == 1


def repro(user: User) -> None:
    user.run(f"chessmill compose {SMOKE}")
    user.run("dvc repro", "Running stage 'openings'")
    assert user.json("chessmill report")["ingest"]["rows_out"] == 40
    user.run(f"chessmill run --name first {SMOKE}", "Recorded as the experiment first")
    user.run("chessmill show first", "chessmill run experiment=smoke")
    user.run("chessmill track first", "name a tracker with --to", status=1)
    user.run("chessmill push first", "there is no default DVC remote", status=1)


def export(user: User) -> None:
    user.run("chessmill export games --out 'my games.pgn'", "40 games")
    user.run("chessmill export dataset --out 'my data'", "600 rows")
    user.run("chessmill export dataset --out 'my text' --format gpt2", "rows written to my text/train.txt")
    user.run("chessmill export snns --out 'my patterns' --per piece", "patterns for")
    user.run("chessmill export suggestions exp:first --out 'my moves.epd'", "positions written")
    user.run("chessmill model exp:first --out 'my model'")
    for card in ("my data", "my model"):
        text = (user.project / card / "README.md").read_text()
        assert "Stockfish played the games" in text and str(user.folder) not in text, text


def read(user: User) -> None:
    assert user.json("chessmill ingest 'my games.pgn' --out 'my table'")["games"] == 40
    user.run("chessmill openings 'my table' --out 'my openings' --min-games 1 --pulls 100 --runs 2", "Thompson")
    assert "<img" in (user.project / "my openings" / "report.html").read_text()


def play(user: User) -> None:
    (user.project / "my puzzles.csv").write_text(PUZZLES)
    assert user.json("chessmill puzzles stockfish,depth=2 --csv 'my puzzles.csv'")["accuracy"] == 1
    user.run("chessmill match 'my model' random --games 2", "wins")
    user.run("chessmill tournament random stockfish,depth=1 --games 2 --out 'my tournament'", "random")
    assert len(user.json("chessmill evaluate first --puzzles 'my puzzles.csv'")["evaluations"]) == 1
    user.run("chessmill ladder random --games 2", "Stockfish")
    user.run("chessmill play 'my model' --search policy --pgn 'my game.pgn'", typed="e4\nresign\n")
    assert "1. e4 " in (user.project / "my game.pgn").read_text()
    user.run("chessmill export launcher 'my model' --out 'my engine'")
    for engine in ("chessmill uci 'my model'", "'./my engine/chessmill-engine'"):
        with user.start(engine, stdin=subprocess.PIPE) as process:
            print("uci\nisready\nposition startpos\ngo nodes 1", file=process.stdin, flush=True)
            assert any(re.match("bestmove [a-h][12][a-h][34]", line) for line in process.stdout), engine


def sweep(user: User) -> None:
    user.run(f"chessmill sweep start --name grid {SMOKE} train.seed=1", "Each point is an experiment")
    assert {job["state"] for job in user.json("chessmill sweep status")["jobs"]} == {"done"}
    user.run("chessmill sweep logs", "Running stage 'train'")
    user.run("chessmill sweep cancel", "Nothing is waiting")
    user.run("chessmill sweep retry", "Nothing has failed")


def rounds(user: User) -> None:
    user.run("chessmill rounds --name loop --rounds 1 --from first --games 4", "% round1")


def verify(user: User) -> None:
    assert user.json("chessmill verify first")["verdict"] == "identical"


def leela(user: User) -> None:
    user.run(f"chessmill run --name leela {SMOKE} model=leela")
    user.run("chessmill export leela exp:leela --out 'my network.pb.gz'")
    user.run("chessmill match 'my network.pb.gz' random --games 2", "wins")


def nnue(user: User) -> None:
    user.run(f"chessmill run --name nnue {SMOKE} model=nnue")
    user.run("chessmill export nnue exp:nnue --out 'my network.bin'", "QA 255")
    user.run("chessmill match exp:nnue,nodes=1000 random --games 2", "wins")


def with_extras(user: User) -> None:
    """Follow doctor's advice to set a Git identity and install the extras, and check that they then work."""
    found = user.doctor()
    subprocess.run(hint_in(found["Git identity"]), shell=True, env=user.variables, check=True)
    if user.install_extras:
        for hint in filter(None, (hint_in(found[f"{extra} extra"]) for extra in ("app", "gpt2", "onnx"))):
            print(hint, flush=True)
            subprocess.run(f"{hint} --quiet", shell=True, check=True)
    user.run("chessmill export onnx 'my model' --out 'my model.onnx'")
    assert (user.project / "my model.onnx").is_file()
    user.run(f"dvc exp run --name text -S {SMOKE} -S model=gpt2")
    user.run("chessmill compare --html 'my runs.html'", "text")
    assert "grid-1" in (user.project / "my runs.html").read_text()
    with user.start("chessmill serve 'my model' --port 0") as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for page, text in {"": b"chessmill", "main.js": b"import", "pieces/n.svg": b"<svg"}.items():
                assert text in browser.open(address + page, timeout=120).read(), page
        finally:
            server.terminate()


def disk(user: User) -> None:
    if user.no_links:
        user.run("chessmill scratch '../my scratch'", "set CHESSMILL_WORK", status=1)
        assert not [path for path in user.project.rglob("*") if path.is_symlink()]
        assert not [path for path in user.project.glob("data/*/*") if path.is_file() and path.stat().st_nlink > 1]
    else:
        user.run("chessmill scratch '../my scratch'", "my scratch")
    user.run("chessmill clean", "Freed")
    user.run("chessmill repair", "No file is damaged")


_IN_ORDER = (init, extras, repro, export, read, play, sweep, rounds, verify, leela, nnue, with_extras, disk)
STEPS = {step.__name__: step for step in _IN_ORDER}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder, or with --steps one of an earlier run")
    parser.add_argument("--steps", nargs="+", choices=STEPS, help="run only these")
    parser.add_argument("--install-extras", action="store_true", help="expect no extras, and install them as told")
    parser.add_argument("--no-links", action="store_true", help="make every link fail, and spawn two workers")
    options = parser.parse_args()
    user = User(options)
    failures = []
    for name in options.steps or STEPS:
        try:
            STEPS[name](user)
        except Exception:
            traceback.print_exc()
            failures.append(f"the step {name} failed")
    if not options.steps and (untried := all_commands() - user.tried - INNER):
        failures.append(f"no step tried {', '.join(sorted(untried))}")
    sys.exit("; ".join(failures) or None)


if __name__ == "__main__":
    main()

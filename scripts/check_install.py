"""Install chessmill as a new user would, into clean environments outside the checkout, and try every command there.

There are two installs:

wheel  A wheel of the working tree, into an empty environment.
git    The last commit by its Git URL, over a torch that must be left alone, and then used where no link can be made.

Needs Python 3.11 with venv, Git, Stockfish and a package index.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS = ROOT / "constraints.txt"

# With these variables, chessmill could be imported from somewhere other than the install, or every import be slow.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")


class Environment:
    """A new virtual environment, under a path with spaces in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = folder / "the env" / "bin" / "python"
        self.constraints = CONSTRAINTS
        folder.mkdir(parents=True)
        self.run(sys.executable, "-m", "venv", self.python.parents[1])

    def run(self, *command: object) -> None:
        variables = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        # As a URL, since pip splits this variable at spaces.
        variables |= {"PIP_CONSTRAINT": self.constraints.as_uri(), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables["PIP_COMPILE"] = "0"  # most modules are never imported
        subprocess.run([*map(str, command)], cwd=self.folder, env=variables, check=True)

    def pip(self, command: str, *arguments: object) -> None:
        print("pip", command, *arguments, flush=True)
        self.run(self.python, "-m", "pip", command, "--quiet", *arguments)

    def try_commands(self, *flags: str) -> None:
        self.run(self.python, "-m", "pip", "check")
        self.run(self.python, ROOT / "scripts" / "try_commands.py", self.folder / "a tour", "--install-extras", *flags)


def from_wheel(environment: Environment) -> None:
    environment.pip("wheel", "--no-deps", "--wheel-dir", environment.folder, ROOT)
    (wheel,) = environment.folder.glob("chessmill-*.whl")
    environment.pip("install", wheel)
    wheel.unlink()  # no hint may depend on it
    environment.try_commands()


def from_git(environment: Environment) -> None:
    def torch_files() -> dict[Path, int]:
        records = environment.python.parents[1].glob("lib/*/site-packages/torch-*.dist-info/RECORD")
        return {record: record.stat().st_ctime_ns for record in records}

    environment.pip("install", "torch")
    before = torch_files()
    environment.constraints = environment.folder / "all but torch.txt"
    pins = CONSTRAINTS.read_text().splitlines(keepends=True)
    environment.constraints.write_text("".join(pin for pin in pins if not pin.startswith("torch==")))
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    environment.pip("install", f"git+{ROOT.as_uri()}@{commit}")
    environment.try_commands("--no-links")
    if not before or torch_files() != before:
        sys.exit("The preinstalled torch was replaced.")


def main() -> None:
    installs = {"wheel": from_wheel, "git": from_git}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=installs, help="check just this install")
    parser.add_argument("--keep", action="store_true", help="keep the environments even if all is well")
    options = parser.parse_args()
    top = Path(tempfile.mkdtemp(prefix="chessmill install ")).resolve()
    for name in [options.only] if options.only else installs:
        print(f"== From {name}, in {top / name}", flush=True)
        started = time.monotonic()
        try:
            installs[name](Environment(top / name))
        except subprocess.CalledProcessError:
            sys.exit(f"The install from {name} failed. It is kept in {top / name}")
        print(f"== The install from {name} passed in {time.monotonic() - started:.0f} s", flush=True)
    if not options.keep:
        shutil.rmtree(top)


if __name__ == "__main__":
    main()

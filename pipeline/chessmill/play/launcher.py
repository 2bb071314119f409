"""Writing a folder that chess GUIs and lichess-bot can run: a copy of a model, and a script that starts the engine."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from chessmill.errors import require
from chessmill.fingerprints.code import users_packages
from chessmill.play.style import Style
from chessmill.storage.files import copy_tree

LAUNCHER = "chessmill-engine"
BOT_CONFIG = "lichess-bot.yml"
_MODEL = "model"
_CODE = "code"

# -P keeps the folder that the GUI runs in off the import path.
_SCRIPT = """\
#!/bin/sh
here="$(dirname -- "$(readlink -f -- "$0")")"
export PYTHONPATH="$here/{code}"{paths}
set -- {arguments} -- "$here/{model}"
if [ -x {python} ]; then
    exec {python} -P -m chessmill "$@"
fi
exec chessmill "$@"  # on another machine, the one on the PATH
"""


def _script(model_name: str, arguments: Sequence[str], import_paths: Sequence[Path]) -> str:
    return _SCRIPT.format(
        code=_CODE,
        paths="".join(shlex.quote(f"{os.pathsep}{path}") for path in import_paths),
        arguments=shlex.join(["uci", *arguments]),
        model=model_name,
        python=shlex.quote(sys.executable),
    )


def _copy_code(modules: Sequence[str], folder: Path) -> None:
    """Copy the user's own packages that some modules need. Later edits to the originals then leave the engine alone."""
    for package in users_packages(modules):
        folder.mkdir(parents=True, exist_ok=True)
        if package.is_dir():
            require(package.resolve() not in folder.resolve().parents, f"--out is inside {package}; choose another")
            shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        else:
            shutil.copyfile(package, folder / package.name)


def _bot_config(folder: Path) -> str:
    options = {"Move Overhead": 100, "Threads": 1, "Hash": Style.megabytes}
    engine = {"dir": str(folder), "name": LAUNCHER, "protocol": "uci", "ponder": False, "uci_options": options}
    heading = "# Set these keys in the engine section of lichess-bot's config.yml.\n"
    return heading + yaml.safe_dump({"engine": engine}, sort_keys=False, allow_unicode=True)


def write_launcher(
    model: Path, folder: Path, arguments: Sequence[str], import_paths: Sequence[Path], modules: Sequence[str] = ()
) -> None:
    """Write copies of the model and of the user's own code, the script and lichess-bot's settings.

    Args:
        model: A model's folder or a Leela weights file.
        folder: Where to write them.
        arguments: The flags that the script passes to `chessmill uci`.
        import_paths: Further folders for the script's `PYTHONPATH`, after the copied code.
        modules: Those of the architecture, its encoding and the search.
    """
    _copy_code(modules, folder / _CODE)
    if model.is_dir():
        model_name = _MODEL
        copy_tree(model, folder / model_name)
    else:
        model_name = _MODEL + (".pb.gz" if model.suffix.lower() == ".gz" else ".pb")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model, folder / model_name)
    script = _script(model_name, arguments, import_paths)
    (folder / LAUNCHER).write_text(script, encoding="utf-8", errors="surrogateescape")
    if not os.access(folder / LAUNCHER, os.X_OK):  # on filesystems where chmod fails, every file is executable
        (folder / LAUNCHER).chmod(0o755)
    (folder / BOT_CONFIG).write_text(_bot_config(folder.absolute()), encoding="utf-8")

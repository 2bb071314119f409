"""A folder that chess GUIs and lichess-bot can run: a copy of a model, and one executable file."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from chessmill.play.style import Style
from chessmill.storage.files import copy_tree

LAUNCHER, BOT_CONFIG = "chessmill-engine", "lichess-bot.yml"
_MODEL = "model"


def _script(arguments: Sequence[str], import_paths: Sequence[Path]) -> str:
    # -P keeps the folder that the GUI runs in off the import path.
    command = shlex.join([sys.executable, "-P", "-m", "chessmill", "uci", *arguments])
    paths = f"export PYTHONPATH={shlex.quote(os.pathsep.join(map(str, import_paths)))}\n" if import_paths else ""
    return f'#!/bin/sh\n{paths}exec {command} -- "$(dirname -- "$(readlink -f -- "$0")")/{_MODEL}"\n'


def _bot_config(folder: Path) -> str:
    options = {"Move Overhead": 100, "Threads": 1, "Hash": Style.megabytes}
    engine = {"dir": str(folder), "name": LAUNCHER, "protocol": "uci", "ponder": False, "uci_options": options}
    heading = "# Set these keys in the engine section of lichess-bot's config.yml.\n"
    return heading + yaml.safe_dump({"engine": engine}, sort_keys=False, allow_unicode=True)


def write_launcher(model: Path, folder: Path, arguments: Sequence[str], import_paths: Sequence[Path]) -> None:
    """`arguments` go to `chessmill uci`."""
    copy_tree(model, folder / _MODEL)
    (folder / LAUNCHER).write_text(_script(arguments, import_paths), encoding="utf-8", errors="surrogateescape")
    if not os.access(folder / LAUNCHER, os.X_OK):  # where chmod fails, every file may be run
        (folder / LAUNCHER).chmod(0o755)
    (folder / BOT_CONFIG).write_text(_bot_config(folder.absolute()), encoding="utf-8")

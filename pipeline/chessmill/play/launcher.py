"""Writing a folder that chess GUIs and lichess-bot can run: a copy of a model, and a script that starts the engine."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from chessmill.play.style import Style
from chessmill.storage.files import copy_tree

LAUNCHER = "chessmill-engine"
BOT_CONFIG = "lichess-bot.yml"
_MODEL = "model"


def _script(model_name: str, arguments: Sequence[str], import_paths: Sequence[Path]) -> str:
    # -P keeps the folder that the GUI runs in off the import path.
    command = shlex.join([sys.executable, "-P", "-m", "chessmill", "uci", *arguments])
    paths = f"export PYTHONPATH={shlex.quote(os.pathsep.join(map(str, import_paths)))}\n" if import_paths else ""
    return f'#!/bin/sh\n{paths}exec {command} -- "$(dirname -- "$(readlink -f -- "$0")")/{model_name}"\n'


def _bot_config(folder: Path) -> str:
    options = {"Move Overhead": 100, "Threads": 1, "Hash": Style.megabytes}
    engine = {"dir": str(folder), "name": LAUNCHER, "protocol": "uci", "ponder": False, "uci_options": options}
    heading = "# Set these keys in the engine section of lichess-bot's config.yml.\n"
    return heading + yaml.safe_dump({"engine": engine}, sort_keys=False, allow_unicode=True)


def write_launcher(model: Path, folder: Path, arguments: Sequence[str], import_paths: Sequence[Path]) -> None:
    """Write the model's copy, the script and lichess-bot's settings.

    Args:
        model: A model's folder or a Leela weights file.
        folder: Where to write them.
        arguments: The flags that the script passes to `chessmill uci`.
        import_paths: The script's `PYTHONPATH`, for models and searches from a user's own package.
    """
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

"""Making `python`, which `dvc.yaml` calls, mean this interpreter."""

import atexit
import functools
import shlex
import sys
import tempfile
from pathlib import Path

from chessmill.storage.files import remove


@functools.cache
def python_folders() -> tuple[str, ...]:
    """Return the folders to put first on a child process's PATH.

    Debian, Colab and Homebrew have only `python3`, so there a temporary `python` script is made.
    """
    beside = Path(sys.executable).with_name("python")
    if beside.exists() and beside.samefile(sys.executable):
        return (str(beside.parent),)
    folder = Path(tempfile.mkdtemp(prefix="chessmill-python-"))
    atexit.register(remove, folder)
    # This is a script because Python would lose its virtual environment if it were started through a link.
    (folder / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n', errors="surrogateescape")
    (folder / "python").chmod(0o700)
    return str(folder), str(beside.parent)

"""Finding Stockfish."""

import functools
import os
import shutil
import sys
from pathlib import Path

from chessmill.engine.uci import Engine
from chessmill.errors import EngineError
from chessmill.hints import STOCKFISH

# Debian's games folders are not on root's PATH, and `make` unpacks a local copy beside the interpreter.
_EXTRA_FOLDERS = (os.path.dirname(sys.executable), "/usr/games", "/usr/local/games")  # noqa: PTH120


def find_stockfish() -> str:
    """Return the path of the program that `CHESSMILL_STOCKFISH` names, or else of the installed `stockfish`.

    Raises:
        EngineError: There is no such program.
    """
    named = os.environ.get("CHESSMILL_STOCKFISH")
    found = shutil.which(named or "stockfish", path=os.pathsep.join([*os.get_exec_path(), *_EXTRA_FOLDERS]))
    if found:
        return os.path.abspath(found)  # noqa: PTH100 (links are kept: some launchers need their own name)
    if named:
        raise EngineError(f"CHESSMILL_STOCKFISH is {named!r}, which is not a program that can be run")
    raise EngineError(STOCKFISH.missing)


@functools.cache
def _identity(program: str, file_status: tuple[int, ...]) -> dict[str, str]:
    """Ask a program who it is. `file_status` only keys the cache, so that a replaced program is asked again."""
    with Engine([program]) as engine:
        return engine.identity


def stockfish_identity() -> dict[str, str]:
    """Return the name and the network of the Stockfish that `find_stockfish` finds."""
    program = find_stockfish()
    status = Path(program).stat()
    return _identity(program, (status.st_ino, status.st_ctime_ns))

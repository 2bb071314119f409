"""Running an engine on a whole list of commands at once, which is much faster than a dialogue for tiny searches.

This suits Stockfish, whose `go` and `ucinewgame` wait for the search before them. UCI does not promise that.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress

from chessmill.errors import EngineError


def run_script(command: Sequence[str], script: Iterable[str], patience: float = 120) -> str:
    """Run an engine until it has worked through a script, and return its output.

    Both go through files, so that the engine never waits for this process and never wakes it.

    Args:
        command: The program and its arguments.
        script: UCI commands.
        patience: After this many seconds without output, the engine counts as hung.

    Raises:
        EngineError: The engine cannot start, crashes or hangs.
    """
    with tempfile.TemporaryFile("w+") as commands, tempfile.TemporaryFile("w+", errors="replace") as output:
        # `quit` would cut the last search short, so `ucinewgame` first waits for it.
        commands.write("\n".join([*script, "ucinewgame", "quit", ""]))
        commands.seek(0)
        try:
            engine = subprocess.Popen(command, stdin=commands, stdout=output, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise EngineError(f"cannot start the engine {command[0]}: {error.strerror}") from error
        try:
            # On Linux, this stops the engine's two threads from interrupting each other at every handover.
            with suppress(AttributeError, OSError):
                os.sched_setscheduler(engine.pid, os.SCHED_BATCH, os.sched_param(0))
            written = -1
            while engine.returncode is None and written < (written := os.fstat(output.fileno()).st_size):
                with suppress(subprocess.TimeoutExpired):
                    engine.wait(patience)
            if engine.returncode != 0:
                what = "stopped answering" if engine.returncode is None else "crashed"
                raise EngineError(f"the engine {command[0]} {what}")
        finally:
            engine.kill()
            engine.wait()
        output.seek(0)
        return output.read()

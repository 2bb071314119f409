"""Ending a process when the one that started it has ended."""

import os
import threading
import time


def exit_with_parent(parent: int | None = None) -> None:
    """Make this process exit soon after its parent does, even if that is killed, so that no orphan goes on writing.

    A chess engine that this process has started then exits too, because its input is closed.

    Args:
        parent: The id of the parent process. Pass it if the parent may have died before this call.
    """
    expected = os.getppid() if parent is None else parent

    def watch() -> None:
        while os.getppid() == expected:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

"""Ending a process when the one that started it has ended."""

import os
import threading
import time


def exit_with_parent(parent: int | None = None) -> None:
    """End this process soon after its parent ends, even by SIGKILL, so that no orphan goes on writing.

    An engine follows in turn, when its input closes.
    """
    expected = os.getppid() if parent is None else parent

    def watch() -> None:
        while os.getppid() == expected:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

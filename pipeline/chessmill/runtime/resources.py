"""The resources that a run may use: its workers, its device and its cluster.

They come from environment variables and not from the settings, because they are part of no hash: changing them never
makes a stage run again.
"""

import os

from chessmill.errors import ConfigError

DEVICE_VARIABLE = "CHESSMILL_DEVICE"
CLUSTER_VARIABLE = "CHESSMILL_CLUSTER"

# chessmill sets these for the stages that it starts.
NAME_VARIABLE = "DVC_EXP_NAME"  # the name that the run will be recorded under; `dvc exp run` sets it too
PACE_VARIABLE = "CHESSMILL_PACE"  # the pace of the timed run that `verify` repeats, as JSON
STAGES_VARIABLE = "CHESSMILL_STAGES_FILE"  # where stages list their names for `run`, which prints their reports itself
PROGRESS_VARIABLE = "CHESSMILL_PROGRESS_FILE"  # where training keeps its step and losses for `sweep status`


def count_from_environment(name: str) -> int | None:
    """Return the positive whole number in an environment variable, or None if it is unset or empty."""
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ConfigError(f"{name} is {text!r}; set it to a whole number from 1 up")
    return int(text)


def usable_cores() -> int:
    """Return how many cores this process may run on. Under a scheduler, that may be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count() -> int:
    """Return how many worker processes the data stages use: `CHESSMILL_WORKERS`, or else one per core."""
    return count_from_environment("CHESSMILL_WORKERS") or usable_cores()


def chosen_device() -> str:
    """Return `CHESSMILL_DEVICE`, or "" if the user has left the choice of device to chessmill."""
    return os.environ.get(DEVICE_VARIABLE, "").strip()

"""What a command that runs in a Slurm job and the job's script tell each other.

They do it through files, which reach through DVC and into a container, where signals and `srun` do not.
"""

import os
import shlex
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chessmill.storage.files import write_text

FOLDER_VARIABLE = "CHESSMILL_JOB_FOLDER"  # new for every start of a job
NODES_VARIABLE = "CHESSMILL_JOB_NODES"  # set in training jobs only
TIME_UP = "time-up"  # the script makes this file when the time limit is near
JOIN = "join.sh"  # once the command has made this file, the script runs it on every other node


def python_call(python: str, function: Callable[[str], None], argument: Path) -> list[str]:
    """A command that calls a module's function in a new interpreter, which finds the user's code as this one does."""
    standard = Path(sysconfig.get_path("stdlib"))  # an image has its own, and its own installed packages
    folders = [Path(entry).absolute() for entry in sys.path if not entry.endswith(("-packages", ".zip"))]
    own = os.pathsep.join(str(folder) for folder in folders if not folder.is_relative_to(standard))
    code = f"import sys; from {function.__module__} import {function.__name__} as call; call(sys.argv[1])"
    return ["env", f"PYTHONPATH={own}", python, "-P", "-c", code, str(argument.absolute())]


@dataclass(frozen=True)
class Allocation:
    """The nodes of a training job."""

    folder: Path
    nodes: int

    @classmethod
    def current(cls) -> "Allocation | None":
        """The training job that this process runs in, if there is one."""
        if NODES_VARIABLE not in os.environ:
            return None
        return cls(Path(os.environ[FOLDER_VARIABLE]), int(os.environ[NODES_VARIABLE]))

    def time_is_up(self) -> bool:
        """Whether to save and fail now, upon which the script requeues the job."""
        return (self.folder / TIME_UP).exists()

    def call_on_other_nodes(self, function: Callable[[str], None], argument: Path) -> None:
        """Start a call on each node but this one. There, SLURM_PROCID counts them from 0."""
        write_text(self.folder / JOIN, f"exec {shlex.join(python_call(sys.executable, function, argument))}\n")

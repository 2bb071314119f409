"""How a command that runs inside a Slurm training job uses the job's nodes and learns of its time limit.

The command and the job's script (see `script.py`) talk through files in a folder that every node sees. Signals and
`srun` would not do, because the command may be a child of DVC or run inside a container.
"""

import os
import pickle
import shlex
import socket
import sys
import sysconfig
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chessmill.errors import ChessmillError
from chessmill.executors.backend import ClusterError
from chessmill.executors.node_check import NodeCheck, required_checks
from chessmill.storage.files import write_text

FOLDER_VARIABLE = "CHESSMILL_JOB_FOLDER"  # the shared folder, which is new each time that a job starts
NODES_VARIABLE = "CHESSMILL_JOB_NODES"  # the number of nodes; it is set only in training jobs

# The files in the shared folder:
TIME_UP = "time-up"  # made by the script when the time limit is near
JOIN = "join.sh"  # made by the command, upon which the script runs it on every other node
JOIN_FAILED = "join-failed"  # made by the script if that ended with an error
_CALL = "call.pickle"  # the checks and the function for the other nodes
_VERDICT = ".verdict"  # the suffix of each other node's answer: empty if it passed its checks, or else the error

_JOIN_SECONDS = 900  # as long as torch waits for the nodes to meet
_POLL_SECONDS = 0.2


def python_call(python: str, function: Callable[[str], None], argument: Path) -> list[str]:
    """Return a command that calls a module-level function in a new interpreter, with a path as its argument.

    The new interpreter finds the user's modules where this one does. It keeps its own standard library and installed
    packages, which differ inside an image.
    """
    standard = Path(sysconfig.get_path("stdlib"))
    folders = [Path(entry).absolute() for entry in sys.path if not entry.endswith(("-packages", ".zip"))]
    own = os.pathsep.join(str(folder) for folder in folders if not folder.is_relative_to(standard))
    code = f"import sys; from {function.__module__} import {function.__name__} as call; call(sys.argv[1])"
    return ["env", f"PYTHONPATH={own}", python, "-P", "-c", code, str(argument.absolute())]


def _check_and_call(folder: str) -> None:
    """Run on each node but the first: answer whether the node passes its checks, and if so call the function."""
    verdict = Path(folder, f"node-{os.environ['SLURM_PROCID']}{_VERDICT}")
    with Path(folder, _CALL).open("rb") as file:
        try:
            for _ in range(pickle.load(file)):
                pickle.load(file)()  # one at a time, as loading the next imports code that this one vouches for
            function, argument = pickle.load(file)
        except Exception as error:  # other code or a missing library may raise anything
            cause = str(error) if isinstance(error, ChessmillError) else f"{type(error).__name__}: {error}"
            node = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
            write_text(verdict, f"node {node} cannot join the training: {cause}")
            return
    write_text(verdict, "")
    function(argument)


@dataclass(frozen=True)
class Allocation:
    """The Slurm training job that this process runs in, as seen from its first node."""

    folder: Path
    nodes: int

    @classmethod
    def current(cls) -> "Allocation | None":
        """Return the training job that this process runs in, or None if there is none."""
        if NODES_VARIABLE not in os.environ:
            return None
        return cls(Path(os.environ[FOLDER_VARIABLE]), int(os.environ[NODES_VARIABLE]))

    def time_is_up(self) -> bool:
        """Whether the time limit is near. The command should then save its state and fail, and the job is requeued."""
        return (self.folder / TIME_UP).exists()

    def call_on_other_nodes(
        self, function: Callable[[str], None], argument: Path, check: NodeCheck | None = None
    ) -> None:
        """Start `function(argument)` on every node but this one, and return once all have passed their checks.

        Args:
            function: A module-level function. The variable SLURM_PROCID numbers the other nodes from 0.
            argument: A path that every node sees.
            check: What each node must pass besides the running stage's check of its code and libraries.

        Raises:
            ClusterError: A node failed a check, or did not answer.
        """
        checks = [*required_checks(), *([check] if check else [])]
        with (self.folder / _CALL).open("wb") as file:
            for item in (len(checks), *checks, (function, str(argument.absolute()))):
                pickle.dump(item, file)
        for earlier in self.folder.glob(f"*{_VERDICT}"):
            earlier.unlink()
        command = python_call(sys.executable, _check_and_call, self.folder)
        write_text(self.folder / JOIN, f"exec {shlex.join(command)}\n")
        self._await_verdicts()

    def _await_verdicts(self) -> None:
        deadline = time.monotonic() + _JOIN_SECONDS
        while True:
            hopeless = (self.folder / JOIN_FAILED).exists() or time.monotonic() > deadline
            verdicts = [path.read_text("utf-8") for path in sorted(self.folder.glob(f"*{_VERDICT}"))]
            if refusal := next(filter(None, verdicts), None):
                raise ClusterError(refusal)
            if len(verdicts) == self.nodes - 1:
                return
            if hopeless:
                raise ClusterError(
                    f"{self.nodes - 1 - len(verdicts)} of the job's {self.nodes} nodes did not start chessmill;"
                    f" see the job's log, and check that every node sees {self.folder} and {sys.executable}"
                )
            time.sleep(_POLL_SECONDS)

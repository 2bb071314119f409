"""A clone of a recorded run that has its settings and code, but none of its results, caches or work."""

import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from chessmill.experiments.verification.differences import trained_on_cpu
from chessmill.project.folder import STAGES, Project
from chessmill.runtime.resources import DEVICE_VARIABLE
from chessmill.storage.files import remove, write_text
from chessmill.tracking.cache import hashes, read_lock
from chessmill.tracking.commands import checked_git, environment
from chessmill.tracking.runs import Run

# These would point the rebuild at the user's own repository, or at another machine.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "CHESSMILL_CLUSTER")


def _isolated(variables: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in variables.items() if key not in _NOT_INHERITED}


def _git(folder: Path, *arguments: str) -> str:
    return checked_git(folder, *arguments, env=_isolated(os.environ))


@dataclass(frozen=True)
class Clone:
    project: Project
    run: Run
    inputs: Path  # where relative input paths start

    @classmethod
    def create(cls, original: Project, run: Run, folder: Path, inputs: Path) -> "Clone":
        """Check the run out in the new or empty `folder`."""
        assert run.commit is not None
        top = _git(original.root, "rev-parse", "--show-toplevel")
        _git(original.root, "init", "--quiet", str(folder))
        # One commit, by its hash: an experiment is on no branch, and one that was just fetched has no ref.
        _git(folder, "-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", "--depth=1", top, run.commit)
        _git(folder, "checkout", "--quiet", "--detach", run.commit)
        project = Project(folder / _git(original.root, "rev-parse", "--show-prefix"))
        for stage, output in STAGES.items():
            for path in (
                project.report(stage),
                project.fingerprint(stage),
                *([project.output(stage)] if output else []),
            ):
                remove(path)
        remove(project.root / "dvc.lock")
        remove(project.root / "data" / "live")
        # The committed config may name a shared cache.
        write_text(project.root / ".dvc" / "config.local", "[cache]\n    dir = cache\n")
        return cls(project, run, inputs)

    def _environment(self, stage: str) -> dict[str, str]:
        variables = _isolated(environment(self.project))
        variables |= {
            "DVC_ROOT": str(self.inputs),
            "DVC_SITE_CACHE_DIR": str(self.project.root / ".dvc" / "tmp" / "site"),
            "CHESSMILL_WORK": str(self.project.root / ".work"),
        }
        if os.sep in (engine := variables.get("CHESSMILL_STOCKFISH", "")):
            variables["CHESSMILL_STOCKFISH"] = str(Path(engine).absolute())
        if stage in ("train", "evaluate") and trained_on_cpu(self.run):
            train = self.run.reports["train"]
            variables |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(train["threads"]))
            variables |= {"CHESSMILL_PROCESSES": str(train["processes"]), "CUDA_VISIBLE_DEVICES": ""}
            variables[DEVICE_VARIABLE] = "cpu"
        return variables

    def build(self, stage: str) -> bool:
        """Run one stage through DVC, and return whether it succeeded. Its messages go to standard error."""
        command = [sys.executable, "-m", "dvc", "repro", "--single-item", "--no-run-cache", stage]
        variables = self._environment(stage)
        with subprocess.Popen(command, cwd=self.project.root, env=variables, stdout=subprocess.DEVNULL) as process:
            try:
                return process.wait() == 0
            except KeyboardInterrupt:  # it reached the stage too, which must end before its folder goes
                process.wait()
                raise

    def output_hash(self, stage: str) -> str:
        """DVC's hash of the folder that a stage has built."""
        return hashes(read_lock(self.project)[stage], "outs")[f"data/{STAGES[stage]}"]

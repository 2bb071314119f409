"""The clone in which `chessmill verify` rebuilds a run: it has the run's settings and code, but none of its results."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from chessmill.experiments.verification.differences import trained_on_cpu
from chessmill.project.folder import Project
from chessmill.runtime.resources import CLUSTER_VARIABLE, DEVICE_VARIABLE, PACE_VARIABLE
from chessmill.storage.files import remove
from chessmill.tracking import fresh_clone
from chessmill.tracking.runs import Run
from chessmill.training.trackers import TRACKERS_VARIABLE


def _recorded_hardware(run: Run) -> dict[str, str]:
    """Return the environment variables that repeat the choices which a run made for its training on CPUs."""
    report = run.reports["train"]
    return {
        DEVICE_VARIABLE: "cpu",
        "CUDA_VISIBLE_DEVICES": "",
        "CHESSMILL_PROCESSES": str(report["processes"]),
        "OMP_NUM_THREADS": str(report["threads"]),
        "MKL_NUM_THREADS": str(report["threads"]),
        "CHESSMILL_COMPILE": "1" if report.get("compiled") else "0",
    }


@dataclass(frozen=True)
class Clone:
    """A recorded run, checked out as a project of its own with an empty cache and an empty work folder."""

    project: Project
    run: Run
    inputs: Path  # the folder that relative input paths start from

    @classmethod
    def create(cls, original: Project, run: Run, folder: Path, inputs: Path) -> "Clone":
        """Check out one of the runs of `original` in the new or empty `folder`."""
        assert run.commit is not None
        project = fresh_clone.clone_without_results(original, run.commit, folder)
        for stage in run.hashes:
            remove(project.output(stage))
        return cls(project, run, inputs)

    def _environment(self, stage: str) -> dict[str, str]:
        variables = {"CHESSMILL_WORK": str(self.project.root / ".work"), CLUSTER_VARIABLE: "", "CHESSMILL_RESUME": ""}
        variables |= {PACE_VARIABLE: json.dumps(self.run.reports["train"].get("pace")), TRACKERS_VARIABLE: ""}
        if os.sep in (engine := os.environ.get("CHESSMILL_STOCKFISH", "")):
            variables["CHESSMILL_STOCKFISH"] = str(Path(engine).absolute())
        if stage in ("train", "evaluate") and trained_on_cpu(self.run):
            variables |= _recorded_hardware(self.run)
        return variables

    def build(self, stage: str) -> bool:
        """Run one stage on this machine, and return whether it succeeded. Its messages go to standard error."""
        return fresh_clone.rebuild_stage(self.project, stage, self.inputs, self._environment(stage))

    def output_hash(self, stage: str) -> str:
        """Return the hash of the folder that a stage has built, for comparing with `Run.hashes`."""
        return fresh_clone.output_hash(self.project, stage)

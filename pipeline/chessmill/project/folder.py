"""A project folder: `dvc.yaml`, `conf/`, `params.yaml`, and what the stages write."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chessmill.errors import ConfigError
from chessmill.project.stage_table import STAGE_TABLE, upstream
from chessmill.project.yaml_files import read_yaml
from chessmill.storage.files import read_json

# The folder that each stage writes under `data/`, in running order.
STAGES = {name: spec.output for name, spec in STAGE_TABLE.items()}
# The same for just the stages that lead to a scored model, which make up a run's record.
OUTPUTS = {name: spec.output for name, spec in STAGE_TABLE.items() if not spec.is_side_study}


@dataclass(frozen=True)
class Project:
    """The paths of one project. It only names files, and creates none."""

    root: Path

    @classmethod
    def find(cls) -> "Project":
        """Return the project that contains the current folder, and make the modules in its `pipeline/` importable.

        Raises:
            ConfigError: The current folder is not inside a project.
        """
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "dvc.yaml").is_file() and (folder / "conf").is_dir():
                if str(folder / "pipeline") not in sys.path:
                    sys.path.append(str(folder / "pipeline"))
                return cls(folder)
        raise ConfigError(f"{Path.cwd()} is not in a chessmill project; make one with `chessmill init DIR`")

    @property
    def base(self) -> Path:
        """Where relative input paths start: the user's checkout, even when DVC runs a snapshot of it."""
        return Path(os.environ.get("DVC_ROOT") or self.root)

    @property
    def work(self) -> Path:
        """The work folder, which holds resumable work, downloads and the label store."""
        return self.base / Path(os.environ.get("CHESSMILL_WORK") or ".work").expanduser()

    def input(self, path: str) -> Path:
        """Return the path of a user's file, given as it is written in a setting."""
        return self.base / Path(path).expanduser()

    def output(self, stage: str) -> Path:
        """Return the folder that a stage writes."""
        folder = STAGES[stage]
        assert folder is not None, f"{stage} writes only a report"
        return self.root / "data" / folder

    def fingerprint(self, stage: str) -> Path:
        return self.root / "data" / "fingerprints" / f"{stage}.json"

    def report(self, stage: str) -> Path:
        return self.root / "data" / "reports" / f"{stage}.json"

    def headline(self, stage: str) -> Path:
        """Return the file with the headline figures of a stage's report, which is DVC's metrics file for it."""
        return self.root / "data" / "reports" / "headline" / f"{stage}.json"

    def reports(self) -> dict[str, dict[str, Any]]:
        """The report of each stage that has one."""
        return {stage: read_json(self.report(stage)) for stage in STAGES if self.report(stage).is_file()}

    def declared_stages(self) -> dict[str, Any]:
        """Return the stages in the project's `dvc.yaml`. A project made by an earlier release may have fewer."""
        return dict(read_yaml((self.root / "dvc.yaml").read_bytes(), "dvc.yaml")["stages"])

    def stages(self, until: str | None = None) -> list[str]:
        """Return the stages after `prepare` that a run goes through, in order.

        Args:
            until: The stage to stop after. A run that gets as far as `evaluate` is a whole run.
        """
        if until == "prepare":
            return []
        if until is None or until == "evaluate":
            declared = self.declared_stages()
            return [stage for stage in STAGES if stage in declared]
        needed = {until, *upstream(until)}
        return [stage for stage in STAGES if stage in needed]

    def declared_params(self, stage: str) -> list[str]:
        """The keys that `dvc.yaml` lists for a stage."""
        return list(self.declared_stages()[stage].get("params", []))

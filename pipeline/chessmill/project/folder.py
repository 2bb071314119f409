"""A project folder: `dvc.yaml`, `conf/`, `params.yaml`, and what the stages write."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from chessmill.errors import ConfigError
from chessmill.storage.files import read_json

# The stages from `prepare` to a scored model, in order, and the folder that each writes under `data/`.
OUTPUTS: dict[str, str | None] = {
    "download": "raw",
    "ingest": "games",
    "filter": "filtered",
    "sample": "positions",
    "annotate": "annotated",
    "shard": "dataset",
    "tokenize": "tokens",
    "train": "model",
    "evaluate": None,
}
# Those, and the study of the games. It is no part of a model's record, and a project's `dvc.yaml` may lack it.
STAGES = OUTPUTS | {"openings": "openings"}


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls) -> "Project":
        """The project that the current folder lies in. Modules in its `pipeline/` become importable, as in a stage."""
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
        """Resumable work, downloads and the label store."""
        return self.base / Path(os.environ.get("CHESSMILL_WORK") or ".work").expanduser()

    def input(self, path: str) -> Path:
        """The user's file that a setting names."""
        return self.base / Path(path).expanduser()

    def output(self, stage: str) -> Path:
        folder = STAGES[stage]
        assert folder is not None, f"{stage} writes only a report"
        return self.root / "data" / folder

    def fingerprint(self, stage: str) -> Path:
        return self.root / "data" / "fingerprints" / f"{stage}.json"

    def report(self, stage: str) -> Path:
        return self.root / "data" / "reports" / f"{stage}.json"

    def reports(self) -> dict[str, dict[str, Any]]:
        """The report of each stage that has one."""
        return {stage: read_json(self.report(stage)) for stage in STAGES if self.report(stage).is_file()}

    def declared_stages(self) -> dict[str, Any]:
        return dict(yaml.safe_load((self.root / "dvc.yaml").read_bytes())["stages"])

    def stages(self, until: str | None = None) -> list[str]:
        """The stages after `prepare` that a run goes through, in order. One that gets to `evaluate` is a whole run."""
        if until in (None, "evaluate"):
            declared = self.declared_stages()
            return [stage for stage in STAGES if stage in declared]
        if until == "openings":
            return [*self.stages("ingest"), until]
        return list(OUTPUTS)[: ["prepare", *OUTPUTS].index(until)]

    def declared_params(self, stage: str) -> list[str]:
        """The keys that `dvc.yaml` lists for a stage."""
        return list(self.declared_stages()[stage].get("params", []))

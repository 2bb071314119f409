"""What a running stage is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.executors.base import Executor
from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.project.publish import PUBLISHED as PUBLISHED
from chessmill.project.publish import end_loans, publish
from chessmill.storage.files import write_json
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.storage.work import work_folder

Report: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    project: Project
    params: Params  # only what `dvc.yaml` declares for this stage, so that it cannot go stale on another
    fingerprint: dict[str, Any]  # of its code, engine and input files, from `prepare`
    executor: Executor

    def input(self, stage: str, kind: str) -> Manifest:
        """The output of an earlier stage."""
        return read_manifest(self.project.output(stage), kind)

    @contextmanager
    def work(self, *inputs: Manifest) -> Iterator[Path]:
        """Yield this job's resumable folder. If the block succeeds, its `out` becomes the stage's output.

        DVC deletes outputs before it runs a stage, so nothing is built in place.
        """
        end_loans(self.project)
        key = [self.params, self.fingerprint, [manifest.digest() for manifest in inputs]]
        with work_folder(self.project.work / "stages", self.name, key) as folder:
            (folder / PUBLISHED).unlink(missing_ok=True)
            yield folder
            publish(folder / "out", self.project, self.name)
            write_json(folder / PUBLISHED, {"project": str(self.project.root)})

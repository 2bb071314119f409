"""What a running stage is given: its settings, its inputs, an executor and a folder to work in."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Locations
from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.project.publish import PUBLISHED as PUBLISHED
from chessmill.project.publish import end_loans, publish
from chessmill.stages.locations import locations_of
from chessmill.storage.files import digest_of, write_json, write_text
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.storage.work import work_folder

Report: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """One run of one stage."""

    name: str
    project: Project
    params: Params  # only those that `dvc.yaml` lists for this stage, so it cannot depend on any other
    fingerprint: dict[str, Any]  # of its code, engine and input files, as `prepare` wrote it
    executor: Executor

    @property
    def locations(self) -> Locations:
        return locations_of(self.project)

    def input(self, stage: str, kind: str) -> Manifest:
        """Open the output of an earlier stage."""
        return read_manifest(self.project.output(stage), kind)

    def _salt_file(self) -> Path:
        # Runs with other settings have their own partial results, except that they all share ingest's parsed files.
        settings = None if self.name == "ingest" else self.params
        return self.project.work / "distrusted" / digest_of([self.name, self.fingerprint, settings])

    def distrust_work(self) -> None:
        """Make later runs ignore this run's partial results, because code or files changed while they were written.

        Nothing is deleted. The fingerprint gets a random salt, which gives later runs new work folders.
        """
        write_text(self._salt_file(), uuid.uuid4().hex)

    def work_key(self, ignoring: Collection[str] = ()) -> dict[str, Any]:
        """Return the fingerprint that keys partial results, without the modules in `ignoring`."""
        code = {module: digest for module, digest in self.fingerprint.get("code", {}).items() if module not in ignoring}
        salt = {"attempt": self._salt_file().read_text()} if self._salt_file().is_file() else {}
        return self.fingerprint | {"code": code} | salt

    @contextmanager
    def work(self, *inputs: Manifest, ignoring: Collection[str] = ()) -> Iterator[Path]:
        """Yield a locked folder to work in. If the block succeeds, the subfolder `out` becomes the stage's output.

        DVC deletes a stage's outputs before it runs the stage, so nothing can be built in place. The folder is named
        after the settings, the fingerprint and the inputs, so a run that was killed finds its partial results again.

        Args:
            *inputs: The outputs of earlier stages that the work reads.
            ignoring: Modules that cannot change any partial result, such as the one that writes a card at the end.
        """
        end_loans(self.project)
        key = [self.params, self.work_key(ignoring), [manifest.digest() for manifest in inputs]]
        with work_folder(self.project.work / "stages", self.name, key) as folder:
            (folder / PUBLISHED).unlink(missing_ok=True)
            yield folder
            publish(folder / "out", self.project, self.name)
            write_json(folder / PUBLISHED, {"project": str(self.project.root)})

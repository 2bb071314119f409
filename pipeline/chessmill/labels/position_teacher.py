"""The base class for teachers whose label depends only on the position, such as engines and networks.

It finds the distinct positions that the label store lacks, has the teacher analyse those in parallel, and then
copies the labels from the store into the rows. So the work resumes after a kill, and no label is computed twice.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from chessmill.engine.find import stockfish_identity
from chessmill.executors.base import Executor
from chessmill.executors.portable import Export, PortableTask
from chessmill.fingerprints.code import code_fingerprint
from chessmill.fingerprints.dependencies import Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.rows import LABEL_COLUMNS
from chessmill.labels.attach import Rewrite, with_stored_labels
from chessmill.labels.label import AnyLabel
from chessmill.labels.lookup import find_labels, find_missing
from chessmill.labels.store import LabelStore, require_labelled, segment_of, table_of
from chessmill.labels.teacher import LabelContext, Labelled, Teacher
from chessmill.runtime.affinity import on_own_core
from chessmill.runtime.targets import target_of
from chessmill.storage.files import digest_of
from chessmill.storage.inputs import InputChangedError
from chessmill.storage.manifest import Manifest, Part
from chessmill.storage.spill import rows_of_part, spill_folder
from chessmill.storage.work import locked

_TASK_SECONDS = 15  # long enough to repay an engine's start, and short enough to keep the workers evenly loaded
_MIN_TASK_SECONDS = 1
_MIN_POSITION_SECONDS = 1e-5


@dataclass
class PositionTeacher(Teacher):
    """A teacher that scores the moves of one position at a time. Define `analyse`, `identity` and `cost`."""

    @abstractmethod
    def analyse(self, positions: Sequence[str], held_out: bool, locations: Locations) -> Iterable[AnyLabel]:
        """Yield a label for each position. This runs in worker processes, once per batch of positions.

        Args:
            positions: The first four fields of each FEN. Every position has a legal move.
            held_out: Whether they are validation or test positions, which may deserve better labels.
            locations: Where to find files.
        """

    @property
    def replaces_imported_labels(self) -> bool:
        """Whether positions that were imported with a label are analysed too."""
        return False

    def columns(self) -> frozenset[str]:
        return frozenset(LABEL_COLUMNS)

    def describe(self, locations: Locations) -> dict[str, str]:
        """Identify the teacher, for the key of its label store and for the dataset card.

        By default this is the hash of everything that `identity` lists, and of any code from outside chessmill.
        """
        found = self.identity(locations)
        code = code_fingerprint([type(self).__module__, *found.modules])["code"]
        outside = {module: digest for module, digest in code.items() if not module.startswith("chessmill.")}
        engine = stockfish_identity() if found.stockfish else None
        return {"name": self.name, "content": digest_of([found.hashes(), outside, found.facts, engine])}

    def open_store(self, root: Path, description: Mapping[str, str], held_out: bool) -> LabelStore:
        """Open the label store for one split. By default its key is the description and all the settings."""
        key = {"class": target_of(self), "teacher": dict(description), "settings": asdict(self), "held_out": held_out}
        return LabelStore.of_teacher(root, key)

    @not_fingerprinted
    def task_size(self, positions: int, held_out: bool, workers: int) -> int:
        """Choose the positions per task so that every worker gets the same number of tasks."""
        seconds = max(self.cost(held_out).seconds, _MIN_POSITION_SECONDS)
        rounds = max(2, math.ceil(positions * seconds / (workers * _TASK_SECONDS)))
        return max(1, math.ceil(positions / (workers * rounds)), round(_MIN_TASK_SECONDS / seconds))

    def executor_for_analysis(self, executor: Executor) -> Executor:
        """Return the executor that runs `analyse`. A teacher on a GPU may want fewer workers than the stage has."""
        return executor

    def for_other_machines(self, locations: Locations) -> tuple[Locations, list[Path]]:
        """Return the locations for a machine that does not see the project, and the files that it must be sent."""
        return locations.knowing(), [file.path for file in self.identity(locations).files]

    def require_unchanged(self, description: Mapping[str, str], locations: Locations) -> None:
        """Raise `InputChangedError` unless `describe` still gives `description`, on the machine that calls this."""
        if self.describe(locations) != description:
            raise InputChangedError(
                f"the teacher {description['name']} is no longer what this run started with, or differs between"
                " machines; run again, with the same engine and weights everywhere"
            )

    def _label_shards(
        self, description: dict[str, str], shards: list[Part], held_out: bool, context: LabelContext
    ) -> Labelled:
        return _label_group(self, description, shards, held_out, context)

    def label(self, rows: Manifest, context: LabelContext) -> Labelled:
        description = self.describe(context.locations)
        groups = {False: rows.parts("train"), True: rows.parts("validation") + rows.parts("test")}
        results = [self._label_shards(description, shards, held, context) for held, shards in groups.items() if shards]
        details: dict[str, Any] = {"engine": description, "settings": asdict(self)}
        return Labelled(
            [shard for result in results for shard in result.shards],
            details,
            analysed=sum(result.analysed for result in results),
            reused=sum(result.reused for result in results),
        )


def _labels_of(
    teacher: PositionTeacher, description: Mapping[str, str], held_out: bool, locations: Locations, batch: pa.Array
) -> bytes:
    positions = batch.to_pylist()
    labels = list(teacher.analyse(positions, held_out, locations))
    teacher.require_unchanged(description, locations)
    require_labelled(positions, {label.position for label in labels})
    return segment_of(table_of(labels))


@dataclass(frozen=True)
class _Analysis(PortableTask[bytes]):
    """A task that labels one batch of the missing positions, and adds the labels to the store."""

    teacher: PositionTeacher
    description: Mapping[str, str]
    held_out: bool
    locations: Locations
    store: LabelStore
    missing: Path
    index: int
    workers: int
    elsewhere: tuple[Locations, list[Path]]  # from `PositionTeacher.for_other_machines`

    def _positions(self) -> pa.Array:
        return rows_of_part(self.missing, self.index)["position"].combine_chunks()

    def export(self) -> Export[bytes]:
        locations, files = self.elsewhere
        call = partial(_labels_of, self.teacher, self.description, self.held_out, locations, self._positions())
        return Export(call, files)

    def finish(self, result: bytes) -> None:
        self.store.add_segment(result, f"batch{self.index}")

    def _analyse(self, positions: Sequence[str]) -> Iterable[AnyLabel]:
        return self.teacher.analyse(positions, self.held_out, self.locations)

    def run(self) -> None:
        """Unlike an exported task, this stores its labels as they come."""
        positions = self._positions().to_pylist()
        check = partial(self.teacher.require_unchanged, self.description, self.locations)
        with on_own_core(self.workers):  # a worker and its engine take turns, and waking another core for that is slow
            self.store.fill(positions, self._analyse, before_saving=check)


def _label_group(
    teacher: PositionTeacher, description: Mapping[str, str], shards: list[Part], held_out: bool, context: LabelContext
) -> Labelled:
    """Label the training shards, or the held-out ones."""
    if type(teacher).__module__.startswith("chessmill.") or "open_store" in vars(type(teacher)):
        store = teacher.open_store(context.stores, description, held_out)
    else:  # a user's subclass of a built-in teacher must not inherit its store, as its labels may differ
        full_description = {**description, **PositionTeacher.describe(teacher, context.locations)}
        store = PositionTeacher.open_store(teacher, context.stores, full_description, held_out)
    relabel = teacher.replaces_imported_labels
    files = [shard.verified() for shard in shards]
    executor = teacher.executor_for_analysis(context.executor)
    task_size = teacher.task_size(sum(shard.rows for shard in shards), held_out, executor.portable_workers)
    with spill_folder(context.folder) as spill:
        missing = spill / "missing.parquet"
        found = spill / "labels.parquet"
        # One run at a time fills a store, so two runs that want the same position never both pay for it.
        with locked(store.folder):
            distinct, count = find_missing(store, files, relabel, task_size, missing)
            if not distinct:
                return Labelled([shard.link(context.out, shard.name) for shard in shards])
            task = partial(_Analysis, teacher, description, held_out, context.locations, store, missing)
            elsewhere = teacher.for_other_machines(context.locations)
            tasks = [task(index, executor.workers, elsewhere) for index in range(math.ceil(count / task_size))]
            executor.map_portable(tasks, f"Analysing {count:,} positions")
            store.compact()
            find_labels(store, files, relabel, found)
        changes = [partial(with_stored_labels, found=found, shard=i, relabel=relabel) for i in range(len(shards))]
        rewrites = [Rewrite(*pair, context.out, context.folder) for pair in zip(shards, changes, strict=True)]
        labelled = context.executor.map(Rewrite.run, rewrites, "Attaching labels")
    return Labelled(labelled, analysed=count, reused=distinct - count)

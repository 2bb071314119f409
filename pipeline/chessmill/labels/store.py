"""The label store: every label that was ever computed, shared by all experiments.

One folder holds the labels of one teacher with one set of settings, as Parquet files ("segments") that never change.
A segment appears by an atomic rename, and its name ends in its checksum, so any number of machines may write at once.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from chessmill.errors import InputError
from chessmill.labels.config import SearchSettings
from chessmill.labels.label import AnyLabel, ValuedLabel
from chessmill.runtime.console import say
from chessmill.storage.files import by_rename, checksum, digest_of, read_json, write_json
from chessmill.storage.manifest import FORMAT_VERSION

LABELS = pa.schema(
    [
        ("position", pa.string()),  # the first four FEN fields; the engine gets them with `0 1`
        ("depth", pa.int16()),
        ("scored_moves", pa.list_(pa.uint16())),
        ("scores", pa.list_(pa.int16())),
    ]
)
_SEGMENT_ROWS = 250_000  # what `compact` aims for
_SMALL_SEGMENTS_ALLOWED = 64
_SAVE_SECONDS = 20  # a kill loses at most this much finished work


def table_of(labels: Sequence[AnyLabel]) -> pa.Table:
    """Turn one or more labels into a table for `LabelStore.add`."""
    schema = LABELS.append(pa.field("value", pa.int16())) if isinstance(labels[0], ValuedLabel) else LABELS
    return pa.table([list(column) for column in zip(*labels, strict=True)], schema=schema)


def segment_of(labels: pa.Table) -> bytes:
    """Encode a table of labels as the content of a segment."""
    sink = pa.BufferOutputStream()
    pq.write_table(labels, sink, compression="zstd", row_group_size=16_384, write_statistics=False)
    return bytes(sink.getvalue())


def require_labelled(positions: Sequence[str], labelled: set[str]) -> None:
    """Raise `InputError` if a teacher has skipped one of the positions."""
    if skipped := [position for position in positions if position not in labelled]:
        raise InputError(f"the teacher gave no label for the position {skipped[0]}")


@dataclass(frozen=True)
class LabelStore:
    """The labels of one teacher with one set of settings."""

    folder: Path

    @classmethod
    def open(cls, root: Path, engine: Mapping[str, str], settings: SearchSettings) -> "LabelStore":
        """Open or create the store below `root` for an engine's identity and search settings."""
        key = {"engine": dict(engine), **asdict(settings)}
        return cls._open(root, f"{settings.unit}{settings.amount}-multipv{settings.multipv}", key)

    @classmethod
    def of_teacher(cls, root: Path, key: Mapping[str, Any]) -> "LabelStore":
        """Open or create the store below `root` for any other teacher. `key` must cover all that decides a label."""
        return cls._open(root, "teacher", key)

    @classmethod
    def _open(cls, root: Path, prefix: str, key: Mapping[str, Any]) -> "LabelStore":
        folder = root / f"{prefix}-{digest_of(key)[:16]}"
        description = folder / "_store.json"
        try:
            version = int(read_json(description)["format_version"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            # The folder's name already pins the key, so a missing or damaged description can be written again.
            write_json(description, {"format_version": FORMAT_VERSION, **key})
        else:
            if version > FORMAT_VERSION:
                raise InputError(f"the label store {folder} has format version {version}; upgrade chessmill")
        return cls(folder)

    def fill(
        self,
        positions: Sequence[str],
        analyse: Callable[[Sequence[str]], Iterable[AnyLabel]],
        before_saving: Callable[[], None] = lambda: None,
    ) -> None:
        """Label positions, and store the labels as they come. A second call with the same positions resumes.

        Args:
            positions: The first four fields of each FEN.
            analyse: Yields the labels of the positions that it is given.
            before_saving: Called before each write. If it raises, the labels since the last write are dropped.
        """
        writer = digest_of(list(positions))[:16]
        stored = (pq.ParquetFile(segment).read(["position"]) for segment in self.segments(writer))
        done = {position for table in stored for position in table["position"].to_pylist()}
        unsaved: list[AnyLabel] = []

        def save() -> None:
            if unsaved:
                before_saving()
                self.add(table_of(unsaved), writer)
                done.update(label.position for label in unsaved)
                unsaved.clear()

        saved_at = time.monotonic()
        try:
            for label in analyse([position for position in positions if position not in done]):
                unsaved.append(label)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
        finally:
            save()
        require_labelled(positions, done)

    def add(self, labels: pa.Table, writer: str) -> None:
        """Store labels as a new segment. `writer` lets a restarted task find its own segments."""
        self.add_segment(segment_of(labels), writer)

    def add_segment(self, content: bytes, writer: str) -> None:
        """Like `add`, for labels that `segment_of` has encoded, perhaps on another machine."""
        with by_rename(self.folder / f"{writer}-{xxhash.xxh3_128_hexdigest(content)}.parquet") as partial:
            partial.write_bytes(content)

    def segments(self, writer: str = "[0-9a-z]*") -> list[Path]:
        """List the intact segments. A damaged one is set aside, so that its positions count as unlabelled again."""
        whole = []
        for path in sorted(self.folder.glob(f"{writer}-*.parquet")):
            if checksum(path) == path.stem.rpartition("-")[2]:
                whole.append(path)
            else:
                path.replace(path.with_suffix(".damaged"))
                say(f"The label segment {path} is damaged; its positions will be analysed again")
        return whole

    def compact(self) -> None:
        """Merge small segments once there are many. Nobody else may be reading the store."""
        sizes = {path: pq.read_metadata(path).num_rows for path in self.segments()}
        small = [path for path, rows in sizes.items() if rows < _SEGMENT_ROWS // 2]
        if len(small) <= _SMALL_SEGMENTS_ALLOWED:
            return
        while len(small) > 1:
            group, rows = [], 0
            while small and rows < _SEGMENT_ROWS:
                group.append(small.pop())
                rows += sizes[group[-1]]
            if len(group) > 1:
                self.add(pa.concat_tables(pq.ParquetFile(path).read() for path in group), "merged")
                for path in group:
                    path.unlink()

"""The label store: every search that was ever paid for, shared by all experiments.

One folder holds the labels of one engine and one set of search settings, as immutable Parquet segments.
A segment appears by rename, under a name that ends in its checksum, so any number of nodes may write.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from chessmill.errors import InputError
from chessmill.labels.config import SearchSettings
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


@dataclass(frozen=True)
class LabelStore:
    folder: Path

    @classmethod
    def open(cls, root: Path, engine: Mapping[str, str], settings: SearchSettings) -> "LabelStore":
        """The store below `root` for an engine's identity and search settings, made if it is new."""
        key = {"engine": dict(engine), **asdict(settings)}
        folder = root / f"{settings.unit}{settings.amount}-multipv{settings.multipv}-{digest_of(key)[:16]}"
        description = folder / "_store.json"
        try:
            version = read_json(description)["format_version"]
        except (FileNotFoundError, ValueError):
            write_json(description, {"format_version": FORMAT_VERSION, **key})
        else:
            if version > FORMAT_VERSION:
                raise InputError(f"the label store {folder} has format version {version}; upgrade chessmill")
        return cls(folder)

    def add(self, labels: pa.Table, writer: str) -> None:
        """Store labels as a new segment. `writer` lets a restarted task find its own segments."""
        sink = pa.BufferOutputStream()
        pq.write_table(labels, sink, compression="zstd", row_group_size=16_384, write_statistics=False)
        content = sink.getvalue()
        with by_rename(self.folder / f"{writer}-{xxhash.xxh3_128_hexdigest(content)}.parquet") as partial:
            partial.write_bytes(content)

    def segments(self, writer: str = "[0-9a-z]*") -> list[Path]:
        """The whole segments. A damaged one is set aside, and its positions count as unlabelled again."""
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

"""Encodes each Parquet shard of a dataset as a `.npy` file of fixed-size records, which training memory-maps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from chessmill.dataset.config import SPLITS
from chessmill.dataset.encodings.base import Encoding
from chessmill.executors.base import Executor
from chessmill.storage.files import by_rename, files_under
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import read_part
from chessmill.storage.work import Piece, resume_piece

FITTED = "encoding"  # the subfolder of tokens and of models that holds what `Encoding.fit` wrote


def filled_columns(dataset: Manifest, encoding: Encoding) -> list[str]:
    """The columns that the encoding reads, except those that are null in every row."""
    return [name for name in encoding.columns if dataset.details["filled"].get(name)]


@dataclass(frozen=True)
class _Task:
    shard: Part
    columns: list[str]
    encoding: Encoding
    device: str
    out: Path
    work: Path


def _encode(task: _Task) -> Part:
    name = task.shard.name.removesuffix(".parquet") + ".npy"

    def build() -> Piece:
        records = task.encoding.encode(read_part(task.shard, task.columns), task.device)
        with by_rename(task.out / name) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(records))
            file.write(records.view(np.uint8).data)  # np.save would hide the cause of a failed write
        return Piece([Part.of(task.out, name, len(records))], {})

    return resume_piece(task.work / "receipts" / f"{name}.json", task.out, build).parts[0]


def tokenize(
    dataset: Manifest, out: Path, encoding: Encoding, executor: Executor, work: Path, device: str = "cpu"
) -> dict[str, Any]:
    """Fit the encoding, write one `.npy` file per shard to `out`, and return the report. It resumes from `work`."""
    columns = filled_columns(dataset, encoding)

    def fit() -> Piece:
        (out / FITTED).mkdir(parents=True, exist_ok=True)
        encoding.fit((read_part(part, columns) for part in dataset.parts("train")), out / FITTED)
        return Piece([Part.of(out, file.relative_to(out).as_posix(), 0) for file in files_under(out / FITTED)], {})

    fitted = resume_piece(work / "receipts" / "fit.json", out, fit).parts
    encoding.load(out / FITTED)
    tasks = [_Task(shard, columns, encoding, device, out, work) for shard in dataset.all_parts]
    details: dict[str, Any] = {
        "dataset": {split: dataset.digest(split) for split in SPLITS},
        "labels": dataset.details.get("labels"),
        "source": dataset.details.get("source"),
        **{key: dataset.details[key] for key in ("credit", "licence") if key in dataset.details},
    }
    manifest = write_manifest(out, "tokens", fitted + executor.map(_encode, tasks, "Tokenising"), details)
    return {
        "rows_in": sum(part.rows for part in dataset.all_parts),
        "rows_out": sum(manifest.rows(split) for split in SPLITS),
        "dropped": {},
        "bytes": sum(part.path.stat().st_size for part in manifest.all_parts),
    }

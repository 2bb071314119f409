"""The `shard` stage: shuffling each split uniformly, without holding it in memory, and writing the final dataset.

The first pass deals every row to a random shard. The second pass shuffles each shard on its own.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.dataset.card import dataset_card
from chessmill.dataset.config import SPLITS, ShardConfig
from chessmill.executors.base import Executor
from chessmill.games.rows import ROWS
from chessmill.storage.files import by_rename, digest_of, remove, write_text
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.work import Piece, finished_piece, resume_piece

_DEAL, _SHUFFLE = range(2)  # give the two passes independent random numbers


@dataclass(frozen=True)
class _Task:
    split: str
    index: int  # in the first pass, the index of an input file; in the second, that of a shard
    count: int  # in the first pass, the number of shards; in the second, that of input files
    seed: int
    work: Path

    def generator(self, use: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, use, SPLITS.index(self.split), self.index])

    def receipt(self, folder: str) -> Path:
        return self.work / folder / f"{self.split}-{self.index}.json"


def _deal(job: tuple[_Task, Part]) -> None:
    """Write one Arrow file whose batch N holds this input file's rows for shard N."""
    task, part = job

    def build() -> Piece:
        rows = read_part(part)
        shards = task.generator(_DEAL).integers(task.count, size=len(rows), dtype=np.int32)
        batch = rows.take(np.argsort(shards, kind="stable")).combine_chunks().to_batches()[0]
        bounds = np.cumsum(np.bincount(shards, minlength=task.count))
        name = part_name(task.split, task.index, ".arrow")
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with (
            by_rename(task.work / "dealt" / name) as partial,
            pa.ipc.new_file(partial, rows.schema, options=options) as file,
        ):
            for start, stop in itertools.pairwise([0, *bounds]):
                file.write_batch(batch.slice(start, stop - start))
        return Piece([Part.of(task.work / "dealt", name, len(rows))], {})

    resume_piece(task.receipt("dealt"), task.work / "dealt", build)


def _shuffle(job: tuple[_Task, Path]) -> Piece:
    """Gather one shard's rows from every dealt file, shuffle them, and write the shard."""
    task, out = job

    def build() -> Piece:
        batches = []
        options = pa.ipc.IpcReadOptions(use_threads=False)
        for index in range(task.count):
            with pa.OSFile(str(task.work / "dealt" / part_name(task.split, index, ".arrow"))) as file:
                batches.append(pa.ipc.open_file(file, options=options).get_batch(task.index))
        rows = pa.Table.from_batches(batches).combine_chunks()
        del batches
        if not len(rows):
            return Piece([], {})
        rows = rows.take(task.generator(_SHUFFLE).permutation(len(rows)))
        filled = {name: len(rows) - rows[name].null_count for name in rows.column_names}
        return Piece([write_part(rows, out, part_name(task.split, task.index))], filled)

    return resume_piece(task.receipt("receipts"), out, build)


def hash_of_test_rows(dataset: Manifest) -> str:
    """Return a hash of the test set, by which runs are known to be comparable.

    It leaves out the extra columns that an encoding asked for, so that runs of different architectures still compare.
    """
    tables = (read_part(part, ROWS.names) for part in dataset.parts("test"))
    return digest_of([digest_of(repr(column.to_pylist())) for table in tables for column in table.columns])


def shard(source: Manifest, out: Path, config: ShardConfig, executor: Executor, work: Path) -> dict[str, Any]:
    """Write shuffled Parquet shards and a dataset card to `out`.

    Args:
        source: The sampled and labelled positions.
        out: The output folder.
        config: The shard size and the seed.
        executor: Runs the tasks of both passes.
        work: The folder for partial results, so that a killed run can resume.

    Returns:
        The report, with the size of each split and the hash of the test set.
    """
    deals, shuffles = [], []
    for split in SPLITS:
        parts = source.parts(split)
        shards = math.ceil(source.rows(split) / config.rows)
        deals += [(_Task(split, index, shards, config.seed, work), part) for index, part in enumerate(parts)]
        shuffles += [(_Task(split, index, len(parts), config.seed, work), out) for index in range(shards)]
    if not all(finished_piece(task.receipt("receipts"), out) for task, _ in shuffles):
        executor.map(_deal, deals, "Dealing rows")
    pieces = executor.map(_shuffle, shuffles, "Shuffling shards")
    remove(work / "dealt")

    filled = Counter[str]()
    for piece in pieces:
        filled.update(piece.facts)
    shards_written = [part for piece in pieces for part in piece.parts]
    manifest = Manifest(out, "dataset", shards_written, {**source.details, "filled": dict(filled)})
    write_text(out / "README.md", dataset_card(manifest))
    write_manifest(out, manifest.kind, manifest.all_parts, manifest.details)
    rows = {split: manifest.rows(split) for split in SPLITS}
    return {
        "rows_in": sum(part.rows for part in source.all_parts),
        "rows_out": sum(rows.values()),
        **{f"{split}_rows": count for split, count in rows.items()},
        "dropped": {},
        "shards": len(shards_written),
        "test_hash": hash_of_test_rows(manifest),
    }

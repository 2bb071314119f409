"""The `shard` stage: shuffling each split uniformly, without holding it in memory, and writing the final dataset.

The first pass deals every row to a random shard. The second pass shuffles each shard on its own. If the sample has
more candidates than training rows, `mistakes` says which of them the first pass leaves out.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.dataset.card import dataset_card
from chessmill.dataset.config import SPLITS, ShardConfig
from chessmill.dataset.mistakes import Mistakes, choose_mistakes
from chessmill.executors.base import Executor
from chessmill.games.mix import SOURCE_COLUMN, mix_of
from chessmill.games.rows import ROWS
from chessmill.storage.files import by_rename, digest_of, remove, write_text
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.spill import rows_of_part, spill_folder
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


def _deal(job: tuple[_Task, Part, Mistakes | None]) -> None:
    """Write one Arrow file whose batch N holds this input file's rows for shard N."""
    task, part, mistakes = job

    def build() -> Piece:
        rows = read_part(part)
        if mistakes:
            rows = rows.take(np.delete(np.arange(len(rows)), rows_of_part(mistakes.passed_over, task.index)["row"]))
        shards = task.generator(_DEAL).integers(task.count, size=len(rows), dtype=np.int32)
        dealt = rows.take(np.argsort(shards, kind="stable"))
        batch = pa.record_batch([column.combine_chunks() for column in dealt.columns], rows.schema)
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
            return Piece([], {"filled": {}, "sources": {}})
        rows = rows.take(task.generator(_SHUFFLE).permutation(len(rows)))
        filled = {name: len(rows) - rows[name].null_count for name in rows.column_names}
        sources = Counter(rows[SOURCE_COLUMN].to_pylist() if SOURCE_COLUMN in rows.column_names else [])
        return Piece([write_part(rows, out, part_name(task.split, task.index))], {"filled": filled, "sources": sources})

    return resume_piece(task.receipt("receipts"), out, build)


def hash_of_test_rows(dataset: Manifest, split: str = "test") -> str:
    """Return a hash of the test set, or of another split, by which runs are known to be comparable.

    It leaves out the extra columns that an encoding asked for, so that runs of different architectures still compare.
    """
    tables = (read_part(part, ROWS.names) for part in dataset.parts(split))
    return digest_of([digest_of(repr(column.to_pylist())) for table in tables for column in table.columns])


def _shares(source: Manifest, rows: dict[str, Counter[str]]) -> dict[str, dict[str, float]]:
    """Return each part of a mix's rows per split, with the share of the training rows that it has and was asked for."""
    mix = mix_of(source)
    return {
        name: {
            **{f"{split}_rows": rows[split][name] for split in SPLITS},
            "share": round(rows["train"][name] / rows["train"].total(), 4),
            "wanted_share": round(part.weight / sum(other.weight for other in mix.values()), 4),
        }
        for name, part in mix.items()
    }


def _notes(shares: dict[str, dict[str, float]], mistakes: Mistakes | None) -> Iterator[str]:
    if shares:
        yield "the training rows are " + ", ".join(f"{part['share']:.1%} {name}" for name, part in shares.items())
    for name, mean in mistakes.given_away.items() if mistakes else ():
        yield (
            f"the played move gave away {100 * mean['kept']:.1f} points of win probability in the rows kept"
            f"{name and f' of {name}'}, and {100 * mean['candidates']:.1f} in all the candidates"
        )


def shard(source: Manifest, out: Path, config: ShardConfig, executor: Executor, work: Path) -> dict[str, Any]:
    """Write shuffled Parquet shards and a dataset card to `out`.

    Args:
        source: The sampled and labelled positions.
        out: The output folder.
        config: The shard size and the seed.
        executor: Runs the tasks of both passes.
        work: The folder for partial results, so that a killed run can resume.

    Returns:
        The report, with the size of each split and the hash of the test set. For a mix, `sources` has each part's rows
        and share. With `sample.mistake_candidates`, `given_away` has the mean win probability that was lost.
    """
    deals = []
    shuffles = []
    with spill_folder(work) as spill:
        mistakes = choose_mistakes(source, executor, spill)
        for split in SPLITS:
            parts = source.parts(split)
            chosen = mistakes if split == "train" else None
            shards = math.ceil((source.rows(split) - (chosen.count if chosen else 0)) / config.rows)
            deals += [
                (_Task(split, index, shards, config.seed, work), part, chosen) for index, part in enumerate(parts)
            ]
            shuffles += [(_Task(split, index, len(parts), config.seed, work), out) for index in range(shards)]
        if not all(finished_piece(task.receipt("receipts"), out) for task, _ in shuffles):
            executor.map(_deal, deals, "Dealing rows")
    pieces = executor.map(_shuffle, shuffles, "Shuffling shards")
    remove(work / "dealt")

    filled = Counter[str]()
    by_source = {split: Counter[str]() for split in SPLITS}
    for (task, _), piece in zip(shuffles, pieces, strict=True):
        filled.update(piece.facts["filled"])
        by_source[task.split].update(piece.facts["sources"])
    shares = _shares(source, by_source)
    sources = {"sources": shares} if shares else {}
    shards_written = [part for piece in pieces for part in piece.parts]
    manifest = Manifest(out, "dataset", shards_written, {**source.details, "filled": dict(filled), **sources})
    write_text(out / "README.md", dataset_card(manifest))
    write_manifest(out, manifest.kind, manifest.all_parts, manifest.details)
    rows = {split: manifest.rows(split) for split in SPLITS}
    return {
        "rows_in": sum(part.rows for part in source.all_parts),
        "rows_out": sum(rows.values()),
        **{f"{split}_rows": count for split, count in rows.items()},
        "dropped": {"mistake_candidates": mistakes.count} if mistakes else {},
        "shards": len(shards_written),
        "test_hash": hash_of_test_rows(manifest),
        "validation_hash": hash_of_test_rows(manifest, "validation"),
        **sources,
        **({"given_away": mistakes.given_away} if mistakes else {}),
        **({"notes": list(_notes(shares, mistakes))} if shares or mistakes else {}),
    }

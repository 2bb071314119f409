"""`annotate.fast`: shallow Stockfish labels without a reset before every position.

Resetting the engine costs several times as much as a search of depth 1. Here it is reset only before each block of
positions, so a label depends on the earlier positions of its block. A shard's content alone decides the blocks, and
labels are stored and found by their whole batch of blocks. So they are the same for any number of workers, after a
kill, and whatever else the store holds. The price is that a different sample cannot reuse them.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.fen import read_positions
from chessmill.board.position import KING, SIDE
from chessmill.engine.find import find_stockfish
from chessmill.engine.script import run_script
from chessmill.errors import DamagedError, EngineError
from chessmill.executors.portable import Export, PortableTask
from chessmill.labels.analyse import ATTEMPTS, read_label
from chessmill.labels.attach import Rewrite, is_unlabelled, with_labels
from chessmill.labels.config import SearchSettings
from chessmill.labels.label import Label
from chessmill.labels.store import LabelStore, segment_of, table_of
from chessmill.labels.teacher import LabelContext, Labelled
from chessmill.runtime.affinity import on_own_core
from chessmill.storage.files import digest_of
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import read_part
from chessmill.storage.spill import spill_folder
from chessmill.storage.work import locked

# Searches of many moves get shorter blocks, as they would fill the hash table until unrelated positions collide.
_BLOCK_FOR_ONE_MOVE = 256
_BLOCK_FOR_MANY_MOVES = 32
_BATCH_SECONDS = 30  # by the estimate, which is for a slow CPU. A kill loses at most one batch per worker


def block_size(settings: SearchSettings) -> int:
    """How many positions the engine searches between two resets."""
    return _BLOCK_FOR_ONE_MOVE if settings.multipv == 1 else _BLOCK_FOR_MANY_MOVES


def analyse_in_blocks(positions: Sequence[str], command: Sequence[str], settings: SearchSettings) -> list[Label]:
    """Label positions with one Stockfish process, which is reset before each block.

    Args:
        positions: The first four fields of each FEN. The positions must be legal, and have a legal move.
        command: Stockfish and its arguments.
        settings: How to search.

    Raises:
        EngineError: The engine failed three times.
    """
    options = {"Threads": 1, "Hash": settings.hash_mb, "MultiPV": settings.multipv}
    script = [f"setoption name {name} value {value}" for name, value in options.items()]
    search = f"go {settings.unit} {settings.amount}"
    size = block_size(settings)
    for start in range(0, len(positions), size):
        script.append("ucinewgame")
        script += [f"position fen {position} 0 1\n{search}" for position in positions[start : start + size]]
    for _ in range(ATTEMPTS):
        try:
            outputs = run_script(command, script).split("\nbestmove")[:-1]
        except EngineError as error:
            problem = str(error)
            continue
        if len(outputs) == len(positions):
            return list(map(read_label, positions, outputs))
        problem = f"the engine {command[0]} answered {len(outputs):,} of {len(positions):,} searches"
    raise EngineError(f"{problem}, {ATTEMPTS} times; with annotate.fast=false, the error names the position")


class _Batch(NamedTuple):
    """Some whole blocks of one shard's positions. A task labels them, and they become one segment of the store."""

    name: str  # a hash of the positions, in order
    file: Path  # lists them
    size: int


def _wanted(rows: pa.Table, relabel: bool) -> tuple[pa.Array, pa.Array]:
    """The numbers of the rows that need a label, and the first four fields of their FENs."""
    numbers = pa.array(np.arange(len(rows))) if relabel else pc.indices_nonzero(is_unlabelled(rows))
    fields = pc.split_pattern(rows["fen"].take(numbers), " ", max_splits=2, reverse=True)
    return numbers, pc.list_element(fields, 0).combine_chunks()


def _plan(shard: Part, relabel: bool, batch_size: int, spill: Path) -> list[_Batch]:
    """Divide a shard's distinct positions into batches.

    They are sorted by the kings' squares. Those choose the weights that Stockfish's network reads, which then stay
    in the CPU's cache from one position to the next.
    """
    distinct = _wanted(read_part(shard, ["fen", "best_move", "cp", "mate"]), relabel)[1].unique().sort()
    boards = read_positions(distinct)
    ordered = distinct.take(np.lexsort([boards[:, KING] & boards[:, SIDE + colour] for colour in (BLACK, WHITE)]))
    batches = []
    for start in range(0, len(ordered), batch_size):
        positions = ordered.slice(start, batch_size)
        file = spill / f"{digest_of([shard.name, start])}.parquet"
        pq.write_table(pa.table({"position": positions}), file, compression="none", use_dictionary=False)
        batches.append(_Batch(digest_of(positions.to_pylist())[:16], file, len(positions)))
    return batches


def _labels_of(positions: pa.ChunkedArray, settings: SearchSettings, check: Callable[[], None]) -> bytes:
    labels = analyse_in_blocks(positions.to_pylist(), [find_stockfish()], settings)
    check()
    return segment_of(table_of(labels))


@dataclass(frozen=True)
class _Analysis(PortableTask[bytes]):
    labeller: "FastLabeller"
    batch: _Batch
    workers: int

    def export(self) -> Export[bytes]:
        positions = pq.read_table(self.batch.file)["position"]
        return Export(partial(_labels_of, positions, self.labeller.settings, self.labeller.before_saving))

    def finish(self, result: bytes) -> None:
        self.labeller.store.add_segment(result, self.batch.name)

    def run(self) -> None:
        with on_own_core(self.workers):  # the engine's two threads take turns, and waking another core for that is slow
            super().run()


@dataclass(frozen=True)
class FastLabeller:
    """Labels shards with the installed Stockfish, in blocks."""

    store: LabelStore
    settings: SearchSettings
    relabel: bool  # whether rows that were imported with a label get a new one
    before_saving: Callable[[], None]  # raises if the engine is no longer the one that the store is for

    @staticmethod
    def open_store(root: Path, engine: dict[str, str], settings: SearchSettings) -> LabelStore:
        """Open the store below `root` for fast labels, which never mix with exact ones."""
        return LabelStore.of_teacher(root, {"engine": engine, **asdict(settings), "block": block_size(settings)})

    def _attach(self, rows: pa.Table, batches: list[_Batch]) -> pa.Table:
        if not batches:
            return rows
        segments = [self.store.segments(batch.name) for batch in batches]
        if not all(segments):
            raise DamagedError("labels vanished from the store while they were being read; run again")
        labels = pa.concat_tables(pq.ParquetFile(found[0]).read() for found in segments)
        numbers, positions = _wanted(rows, self.relabel)
        places = pc.index_in(positions, labels["position"].combine_chunks())
        found = labels.drop_columns("position").take(places).append_column("row", numbers)
        return with_labels(rows, found, self.relabel)

    def label(self, shards: list[Part], context: LabelContext) -> Labelled:
        """Write each shard to `context.out` with its labels. Only the batches that the store lacks are analysed."""
        executor = context.executor
        block = block_size(self.settings)
        batch_size = block * max(1, round(_BATCH_SECONDS / self.settings.rough_seconds(fast=True) / block))
        with spill_folder(context.folder) as spill, locked(self.store.folder):
            plan = partial(_plan, relabel=self.relabel, batch_size=batch_size, spill=spill)
            plans = executor.map(plan, shards, "Listing positions")
            batches = {batch.name: batch for batches in plans for batch in batches}.values()
            missing = [batch for batch in batches if not self.store.segments(batch.name)]
            count = sum(batch.size for batch in missing)
            tasks = [_Analysis(self, batch, executor.workers) for batch in missing]
            executor.map_portable(tasks, f"Analysing {count:,} positions")
        rewrites = [
            Rewrite(shard, partial(self._attach, batches=batches), context.out, context.folder)
            for shard, batches in zip(shards, plans, strict=True)
        ]
        labelled = executor.map(Rewrite.run, rewrites, "Attaching labels")
        return Labelled(labelled, analysed=count, reused=sum(batch.size for batch in batches) - count)

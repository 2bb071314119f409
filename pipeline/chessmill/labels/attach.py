"""Writing labels into the columns of the sampled rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.moves import uci_column
from chessmill.board.scores import cp_and_mate
from chessmill.errors import DamagedError
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import read_part, write_part
from chessmill.storage.spill import rows_of_part
from chessmill.storage.work import Piece, resume_piece


def with_columns(rows: pa.Table, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Return `rows` with some of its columns replaced. Each keeps its type."""
    for name, column in columns.items():
        field = rows.schema.field(name)
        rows = rows.set_column(rows.schema.get_field_index(name), field, column.cast(field.type))
    return rows


def is_unlabelled(rows: pa.Table) -> pa.ChunkedArray:
    """Which rows have neither a best move nor a score."""
    return pc.and_(rows["best_move"].is_null(), pc.and_(rows["cp"].is_null(), rows["mate"].is_null()))


def with_stored_labels(rows: pa.Table, found: Path, shard: int, relabel: bool) -> pa.Table:
    """Fill a shard's label columns from the file that `lookup.find_labels` wrote."""
    return with_labels(rows, rows_of_part(found, shard), relabel)


def with_labels(rows: pa.Table, labels: pa.Table, relabel: bool) -> pa.Table:
    """Fill the label columns from a table of stored labels, whose column `row` says where each belongs.

    A row that was imported with a label keeps it, unless `relabel` is set.
    """
    best_moves = pc.list_element(labels["scored_moves"], 0).to_numpy()
    values = labels["value"] if "value" in labels.column_names else pc.list_element(labels["scores"], 0)
    cp, mate = cp_and_mate(values.to_numpy())
    new = {"best_move": uci_column(best_moves), "cp": cp, "mate": mate}
    new |= {name: labels[name].combine_chunks() for name in ("depth", "scored_moves", "scores")}
    # The old and the new values of a column are concatenated, and each row takes one of them by this index.
    index = np.arange(len(rows))
    index[labels["row"].to_numpy()] = len(rows) + np.arange(len(labels))
    merged = {}
    for name, column in new.items():
        old = pa.nulls(len(rows), rows[name].type) if relabel else rows[name].combine_chunks()
        merged[name] = pa.concat_arrays([old, column.cast(old.type)]).take(index)
    labelled = with_columns(rows, merged)
    if pc.any(is_unlabelled(labelled)).as_py():
        raise DamagedError("labels vanished from the store while they were being read; run again")
    return labelled


@dataclass(frozen=True)
class Rewrite:
    """A task that passes one shard through a function."""

    shard: Part
    change: Callable[[pa.Table], pa.Table]
    out: Path
    work: Path

    def run(self) -> Part:
        """Write the changed shard to `out`, unless an earlier attempt finished it."""

        def build() -> Piece:
            return Piece([write_part(self.change(read_part(self.shard)), self.out, self.shard.name)], {})

        return resume_piece(self.work / "receipts" / f"{self.shard.name}.json", self.out, build).parts[0]

"""Keeping the training rows in which the played move gave away most win probability (`sample.mistake_candidates`).

Only the labels tell what a move gave away. So `sample` draws several candidates for each row that is wanted, `annotate`
labels them all, and `shard` keeps the worst moves among them. Validation and test rows are never chosen in this way.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from chessmill.board.jit import Array
from chessmill.board.moves import code_column
from chessmill.board.scores import win_probability
from chessmill.dataset.config import CANDIDATES
from chessmill.errors import InputError
from chessmill.executors.base import Executor
from chessmill.games.mix import SOURCE_COLUMN, naming_part
from chessmill.storage.manifest import Manifest, Part
from chessmill.storage.parquet import read_part
from chessmill.storage.spill import database, save_by_part, scan


def given_away(rows: pa.Table) -> Array:
    """Return how much win probability, from 0 to 1, each row's played move lost against the label's best move.

    A move that the label did not score is no better than the worst that it did, and counts as that one. The result is
    NaN for a row with no played move, or with fewer than two scored moves.
    """
    owners = pc.list_parent_indices(rows["scores"].combine_chunks()).to_numpy()  # the row of each scored move
    chances = win_probability(pc.list_flatten(rows["scores"]).to_numpy())
    is_played = pc.list_flatten(rows["scored_moves"]).to_numpy() == code_column(rows["played_move"])[owners]
    best = np.zeros(len(rows), np.float32)
    np.maximum.at(best, owners, chances)
    played = np.ones(len(rows), np.float32)
    np.minimum.at(played, owners, chances)
    played[owners[is_played]] = chances[is_played]
    is_known = (np.bincount(owners, minlength=len(rows)) > 1) & rows["played_move"].is_valid().to_numpy()
    return np.where(is_known, best - played, np.nan)


def _list_losses(task: tuple[int, Part, dict[str, int], Path]) -> None:
    """Write what each row of a shard gave away, if its source has more candidates than it keeps."""
    index, shard, candidates, file = task
    rows = read_part(shard)
    sources = rows[SOURCE_COLUMN] if SOURCE_COLUMN in rows.column_names else pa.repeat("", len(rows))
    per_row = pa.array(candidates.values()).take(pc.index_in(sources, pa.array(candidates.keys())))
    losses = {
        "part": np.full(len(rows), index),
        "row": np.arange(len(rows)),
        "source": sources,
        "candidates": per_row,
        "loss": pa.array(given_away(rows), from_pandas=True),  # NaN becomes null
    }
    pq.write_table(pa.table(losses).filter(pc.greater(per_row, 1)), file)


@dataclass(frozen=True)
class Mistakes:
    """The outcome of choosing among the candidates."""

    passed_over: Path  # lists the shard and row of each candidate that is not kept, for `spill.rows_of_part`
    count: int  # of those rows
    # For each source that has candidates, the mean win probability given away in its `candidates` and in those `kept`.
    given_away: dict[str, dict[str, float]]


def choose_mistakes(source: Manifest, executor: Executor, spill: Path) -> Mistakes | None:
    """Rank each source's labelled candidates by what they gave away. Returns None if the sample has no candidates.

    Raises:
        InputError: The labels of a source do not tell what its played moves gave away.
    """
    if CANDIDATES not in source.details:
        return None
    shards = source.parts("train")
    files = [spill / f"losses-{index}.parquet" for index in range(len(shards))]
    tasks = [(index, shard, source.details[CANDIDATES], files[index]) for index, shard in enumerate(shards)]
    executor.map(_list_losses, tasks, "Finding mistakes")
    # Many moves give nothing away. A hash breaks those ties, so that the first games are not favoured.
    rank = "row_number() OVER (PARTITION BY source ORDER BY loss DESC NULLS LAST, md5(part || ' ' || row))"
    ranked = f"(SELECT *, ({rank} - 1) * candidates < count(*) OVER (PARTITION BY source) AS kept FROM {scan(files)})"
    passed_over = spill / "passed_over.parquet"
    with database(spill) as connection:
        connection.execute(f"CREATE TABLE ranked AS {ranked}")
        count = save_by_part(connection, "SELECT part, row FROM ranked WHERE NOT kept", passed_over)
        means = "SELECT source, avg(loss), avg(loss) FILTER (kept) FROM ranked GROUP BY source ORDER BY source"
        found = connection.execute(means).fetchall()
    for name, mean, _ in found:
        if mean is None:
            with naming_part(name):
                raise InputError(
                    "sample.mistake_candidates needs played moves, and labels that score several moves; use games"
                    " with annotate=stockfish annotate.multipv=all"
                )
    losses = {name: {"candidates": round(mean, 4), "kept": round(kept, 4)} for name, mean, kept in found}
    return Mistakes(passed_over, count, losses)

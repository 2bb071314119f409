"""Splitting by date (`sample.split=date`): the latest games become the test set, and those before them validation.

Games are ordered by date, then by time, then by their place in the input. Whatever is unknown counts as early: a game
with no date comes before all that have one, and `2024` comes before `2024-01-01`.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.dataset.config import SampleConfig
from chessmill.dataset.pools import TEST, VALIDATION, sides_of
from chessmill.errors import require
from chessmill.executors.base import Executor
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import read_part
from chessmill.storage.spill import database, save_by_part, scan


def _list_dates(task: tuple[int, Part, SampleConfig, Path]) -> int:
    """Write the dates of one shard's games that `sample.side` takes moves from, and return their count."""
    index, part, config, file = task
    games = read_part(part, ["date", "time", "result", "white", "black"])
    rows = np.flatnonzero(np.logical_or(*sides_of(games, config)))
    dates = {name: games[name].take(rows) for name in ("date", "time")}
    pq.write_table(pa.table({"part": np.full(len(rows), index), "row": rows, **dates}), file)
    return len(rows)


def latest_games(parts: Sequence[Part], config: SampleConfig, executor: Executor, spill: Path) -> Path:
    """Write a file that gives the shard, row and `split` of each held-out game, and return its path."""
    require(
        all(part.name.startswith("games/") for part in parts),
        "sample.split=date needs games, and these are positions; use sample.split=hash",
    )
    files = [spill / f"dates-{index}.parquet" for index in range(len(parts))]
    out = spill / "latest.parquet"
    tasks = [(index, part, config, files[index]) for index, part in enumerate(parts)]
    games = sum(executor.map(_list_dates, tasks, "Reading dates"))
    test, validation = (math.ceil(round(games * share, 6)) for share in (config.test_share, config.validation_share))
    order = "date DESC NULLS LAST, if(date IS NULL, NULL, time) DESC NULLS LAST, part DESC, row DESC"
    aged = f"SELECT part, row, row_number() OVER (ORDER BY {order}) AS age FROM {scan(files)}"
    split = f"if(age <= {test}, {TEST}, {VALIDATION}) AS split"
    with database(spill) as connection:
        save_by_part(connection, f"SELECT part, row, {split} FROM ({aged}) WHERE age <= {test + validation}", out)
    return out

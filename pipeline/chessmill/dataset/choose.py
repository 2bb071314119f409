"""Choosing which positions go into a sample, in memory that does not grow with the number of games.

Each occurrence of a position gets a priority: a seeded hash, divided by its sampling weight. The sample is the
occurrences with the lowest priorities, so a larger sample contains every smaller one.

Validation and test rows are chosen without weights. With `drop_seen`, a position is removed from them if any training
game has it, whether or not it was sampled there. The held-out sets are thus the same for every size and seed of the
training sample, which keeps runs comparable.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.board.hashing import seeded
from chessmill.board.jit import Array
from chessmill.dataset.by_date import latest_games
from chessmill.dataset.config import SPLITS, SampleConfig
from chessmill.dataset.pools import TEST, TRAIN, VALIDATION, Pool, open_pool
from chessmill.executors.base import Executor
from chessmill.runtime.console import progress
from chessmill.storage.manifest import Part
from chessmill.storage.spill import database, rows_of_part, save_by_part, scan

_CANDIDATE = np.dtype([("priority", "u8"), ("part", "i4"), ("row", "i4"), ("position", "u8"), ("move", "u2")])
_HIGHEST = 2**64 - 1
_DEDUPE_KEYS = {"position": ["position"], "position_move": ["position", "move"]}


def _among(values: Array, known: Array) -> Array:
    """Return which values are in the sorted array `known`."""
    if not len(known):
        return np.zeros(len(values), bool)
    return np.asarray(known[np.minimum(np.searchsorted(known, values), len(known) - 1)] == values)


def _lowest(candidates: Array, count: int) -> Array:
    """Return the `count` candidates with the lowest priority. Ties go to the one that is earlier in the input."""
    return candidates[np.lexsort((candidates["row"], candidates["part"], candidates["priority"]))[:count]]


@dataclass(frozen=True)
class Footprint:
    """The positions and the games of some rows, as sorted hashes. Rows that share either would be a leak."""

    positions: Array
    games: Array

    @classmethod
    def of(cls, pool: Pool, rows: Array) -> "Footprint":
        return cls(np.unique(pool.position[rows]), np.unique([ids[rows] for ids in pool.game_ids()]))

    @classmethod
    def union(cls, footprints: Sequence["Footprint"]) -> "Footprint":
        nothing = np.empty(0, np.uint64)
        positions = np.concatenate([nothing, *(footprint.positions for footprint in footprints)])
        games = np.concatenate([nothing, *(footprint.games for footprint in footprints)])
        return cls(np.unique(positions), np.unique(games))

    def touches(self, pool: Pool, by_position: bool) -> Array:
        """Return which occurrences are from one of the games, or with `by_position` also have one of the positions."""
        same_game = np.logical_or.reduce([_among(ids, self.games) for ids in pool.game_ids()])
        return np.asarray(same_game | _among(pool.position, self.positions) if by_position else same_game)


@dataclass(frozen=True)
class PartChoice:
    """Everything that a worker needs to pick the rows of one shard."""

    index: int
    part: Part
    config: SampleConfig
    reserved: Array  # the sorted hashes of positions that must stay out of train and validation
    held_out: dict[int, Array]  # for VALIDATION and TEST, the indices of the chosen occurrences
    chosen: Path | None = None  # the file that lists the chosen training rows; None keeps all
    latest: Path | None = None  # the file that lists the held-out games, when the split is by date
    barred: Footprint | None = None  # in a mix, the held-out rows of all its sources, which training must not touch

    def eligible(self, pool: Pool) -> tuple[Array, Array, Counter[str]]:
        """Return each occurrence's split, whether it may be sampled, and how many each setting ruled out."""
        splits = pool.listed_splits(rows_of_part(self.latest, self.index)) if self.latest else pool.splits(self.config)
        kept = np.ones(len(splits), bool)
        dropped = Counter[str]()
        free = (splits == TEST) | ~_among(pool.position, self.reserved)
        tests = [*pool.tests(self.config), ("in_evaluation_dataset", free)]
        if self.barred:
            tests.append(("held_out_elsewhere", (splits != TRAIN) | ~self.barred.touches(pool, self.config.drop_seen)))
        for setting, passes in tests:
            dropped[setting] = int((kept & ~passes).sum())
            kept &= passes
        return splits, kept, dropped

    def candidates(self, pool: Pool, wanted: Array, seed: int, ceiling: int = _HIGHEST, weight: float = 1) -> Array:
        """Return the `wanted` occurrences whose priority is at most `ceiling`, as `_CANDIDATE` records."""
        rows = np.flatnonzero(wanted)
        priorities = seeded(pool.identity[rows], seed)
        if weight > 1:  # halve first, because as floats the largest hashes would round up to 2**64
            priorities = (priorities / 2 / pool.weights(weight)[rows]).astype(np.uint64)
        low = priorities <= np.uint64(ceiling)
        found = np.empty(low.sum(), _CANDIDATE)
        found["priority"] = priorities[low]
        found["part"] = self.index
        found["row"] = rows[low]
        found["position"] = pool.position[found["row"]]
        found["move"] = pool.move[found["row"]]
        return found

    def rows(self, pool: Pool) -> dict[int, Array]:
        """Return the indices of the chosen occurrences of each split, in ascending order."""
        if self.chosen is not None:
            return {
                TRAIN: rows_of_part(self.chosen, self.index)["row"].to_numpy().astype(np.int64),
                **self.held_out,
            }
        splits, kept, _ = self.eligible(pool)
        return {TRAIN: np.flatnonzero(kept & (splits == TRAIN)), **self.held_out}


def _sizes(config: SampleConfig) -> dict[int, int]:
    return {VALIDATION: config.validation_rows, TEST: config.test_rows}


def _survey(task: PartChoice) -> tuple[Array, Counter[str], dict[int, Array]]:
    """Return one shard's eligible count per split, its counts of dropped rows, and its best held-out candidates."""
    pool = open_pool(task.part)
    splits, kept, dropped = task.eligible(pool)
    lowest = {
        split: _lowest(task.candidates(pool, kept & (splits == split), task.config.held_out_seed), size)
        for split, size in _sizes(task.config).items()
    }
    return np.bincount(splits[kept], minlength=len(SPLITS)), dropped, lowest


@dataclass(frozen=True)
class _Shortlist:
    """The task of listing one shard's training candidates whose priority is at most `ceiling`."""

    choice: PartChoice
    watched: Array  # the sorted hashes of the held-out positions
    ceiling: int
    file: Path | None  # where to list them; None if every candidate will be kept


def _shortlist(task: _Shortlist) -> Array:
    """List a shard's training candidates, and return the watched positions that its training games have."""
    pool = open_pool(task.choice.part)
    splits, kept, _ = task.choice.eligible(pool)
    if task.file is not None:
        config = task.choice.config
        found = task.choice.candidates(pool, kept & (splits == TRAIN), config.seed, task.ceiling, config.sharp_weight)
        columns = {name: np.ascontiguousarray(found[name]) for name in _CANDIDATE.names or ()}
        pq.write_table(pa.table(columns), task.file, use_dictionary=["part", "move"])
    trained = pool.position[splits == TRAIN]
    return np.unique(trained[_among(trained, task.watched)])


def _select(files: list[Path], config: SampleConfig, out: Path) -> tuple[int, int]:
    """Write the chosen training rows. Returns their count, and how many candidates were passed over as duplicates."""
    order = "priority, part, row"
    rows = scan(files)
    ranked = f"SELECT priority, part, row FROM {rows}"
    if config.dedupe != "none":
        ranked += (
            f" QUALIFY row_number() OVER (PARTITION BY {', '.join(_DEDUPE_KEYS[config.dedupe])} ORDER BY {order}) = 1"
        )
    if config.max_drawn is not None:  # not LIMIT, whose heap would have to fit in memory
        ranked = f"SELECT * FROM ({ranked}) QUALIFY row_number() OVER (ORDER BY {order}) <= {config.max_drawn}"
    with database(out.parent) as connection:
        count = save_by_part(connection, ranked, out)
        if config.dedupe == "none":
            return count, 0
        cut = f"priority <= (SELECT max(priority) FROM {scan([out])})" if count == config.max_drawn else "true"
        return count, connection.execute(f"SELECT count(*) FROM {rows} WHERE {cut}").fetchall()[0][0] - count


def _choose_train(
    tasks: list[PartChoice], available: int, watched: Array, executor: Executor, spill: Path
) -> tuple[Path | None, Array, Counter[str]]:
    """Choose the training rows.

    Returns:
        The file that lists them (None if all are kept), the watched positions that occur in training games, and how
        many rows each setting left out.
    """
    config = tasks[0].config
    out = spill / "chosen.parquet"
    cap = available if config.max_drawn is None else config.max_drawn
    keeps_all = cap >= available and config.dedupe == "none"
    files = [spill / f"candidates-{task.index}.parquet" for task in tasks]
    # Hashes are uniform and weights only lower them, so it is enough to list the lowest `cap / available` of their
    # range, plus six standard deviations. If duplicates use that up, the loop tries again with a larger share.
    share = (cap + 6 * math.sqrt(cap) + 30) / max(available, 1) * (1 if config.dedupe == "none" else 1.5)
    while True:
        ceiling = min(int(share * _HIGHEST), _HIGHEST)
        lists = [_Shortlist(t, watched, ceiling, None if keeps_all else f) for t, f in zip(tasks, files, strict=True)]
        seen = np.empty(0, np.uint64)
        with progress("Choosing positions", len(tasks)) as advance:
            for found in executor.stream(_shortlist, lists):
                seen = np.union1d(seen, found)
                advance(1)
        if keeps_all:
            return None, seen, Counter()
        count, repeats = _select(files, config, out)
        if count == cap or ceiling == _HIGHEST:
            return out, seen, Counter(dedupe=repeats, max_rows=available - count - repeats)
        share *= 3


def choose(
    parts: Sequence[Part],
    config: SampleConfig,
    reserved: Array,
    executor: Executor,
    spill: Path,
    barred: Footprint | None = None,
) -> tuple[list[PartChoice], Counter[str]]:
    """Choose the rows of all three splits.

    Args:
        parts: The shards of games or of imported positions.
        config: The sampling settings.
        reserved: The sorted hashes of positions that must stay out of the training and validation sets.
        executor: Runs one task per shard.
        spill: A folder for temporary files, which the returned choices still need.
        barred: What must stay out of the training set. It does not change the held-out sets.

    Returns:
        The choice for each shard, and how many occurrences were left out for each reason.
    """
    latest = latest_games(parts, config, executor, spill) if config.split == "date" else None
    tasks = [
        PartChoice(index, part, config, reserved, {}, latest=latest, barred=barred) for index, part in enumerate(parts)
    ]
    available = np.zeros(len(SPLITS), np.int64)
    dropped = Counter[str]()
    held_out = {split: np.empty(0, _CANDIDATE) for split in (TEST, VALIDATION)}
    with progress("Splitting", len(tasks)) as advance:
        for counts, ruled_out, lowest in executor.stream(_survey, tasks):
            available += counts
            dropped += ruled_out
            for split, size in _sizes(config).items():
                held_out[split] = _lowest(np.concatenate([held_out[split], lowest[split]]), size)
            advance(1)

    watched = np.union1d(held_out[TEST]["position"], held_out[VALIDATION]["position"])
    chosen, taken, left_out = _choose_train(tasks, int(available[TRAIN]), watched, executor, spill)
    dropped += left_out
    for split, candidates in held_out.items():
        dropped["held_out_not_drawn"] += int(available[split]) - len(candidates)
        fresh = candidates[~_among(candidates["position"], taken)] if config.drop_seen else candidates
        dropped["held_out_overlap"] += len(candidates) - len(fresh)
        held_out[split] = fresh
        if config.dedupe != "none":
            held_out[split] = fresh[np.unique(fresh[_DEDUPE_KEYS[config.dedupe]], return_index=True)[1]]
            dropped["dedupe"] += len(fresh) - len(held_out[split])
        taken = np.union1d(taken, fresh["position"])

    def indices(split: int, part: int) -> Array:
        return np.sort(held_out[split]["row"][held_out[split]["part"] == part]).astype(np.int64)

    choices = [replace(t, chosen=chosen, held_out={s: indices(s, t.index) for s in held_out}) for t in tasks]
    return choices, +dropped

"""The `filter` stage: dropping games by their result, length, ratings, speed, date or players, and dropping duplicates.

Each dropped game is counted once, under the first setting that drops it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from chessmill.board.jit import Array
from chessmill.errors import InputError
from chessmill.executors.base import Executor
from chessmill.games.config import FilterConfig
from chessmill.games.mix import mix_of, naming_part, part_of
from chessmill.games.periods import period
from chessmill.games.repeats import list_repeats
from chessmill.games.tags import map_distinct
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import read_part, write_part
from chessmill.storage.spill import rows_of_part, scan, spill_folder
from chessmill.storage.work import Piece, resume_piece


def _day(dates: pa.ChunkedArray, end: int) -> pa.Array:
    """Return the first (`end` = 0) or last (1) day that each date may mean. A date can be just a month or a year."""
    return map_distinct(dates.combine_chunks(), lambda text: period("a game's date", text)[end], pa.date32())


def _shared_tests(rows: pa.Table, config: FilterConfig) -> Iterator[tuple[str, pa.Array | pa.ChunkedArray]]:
    """Yield each active setting that applies to both games and positions, with which rows pass it."""
    ratings = rows["white_elo"], rows["black_elo"]
    if config.min_elo is not None:
        yield "min_elo", pc.and_kleene(*(pc.greater_equal(rating, config.min_elo) for rating in ratings))
    if config.max_elo is not None:
        yield "max_elo", pc.and_kleene(*(pc.less_equal(rating, config.max_elo) for rating in ratings))
    if config.speeds:
        yield "speeds", pc.if_else(rows["speed"].is_valid(), pc.is_in(rows["speed"], pa.array(config.speeds)), None)
    if config.since is not None:
        yield "since", pc.greater_equal(_day(rows["date"], 0), period("filter.since", config.since)[0])
    if config.until is not None:
        yield "until", pc.less_equal(_day(rows["date"], 1), period("filter.until", config.until)[1])


def _game_tests(games: pa.Table, config: FilterConfig) -> Iterator[tuple[str, pa.Array | pa.ChunkedArray]]:
    """Yield each active setting, with which games pass it. The answer is null for a game that lacks the tag."""
    plies = pc.list_value_length(games["moves"])
    if config.decisive_only:
        yield "decisive_only", pc.is_in(games["result"], pa.array(["1-0", "0-1"]))
    yield "min_plies", pc.greater_equal(plies, config.min_plies)
    if config.max_plies is not None:
        yield "max_plies", pc.less_equal(plies, config.max_plies)
    yield from _shared_tests(games, config)
    for words in config.drop_terminations:
        matches = pc.match_substring(games["termination"].fill_null(""), words, ignore_case=True)
        yield "drop_terminations", pc.invert(matches)
    if config.drop_players:
        names = pc.utf8_lower(pa.array([name.strip().lstrip("@") for name in config.drop_players]))
        for side in ("white", "black"):
            yield "drop_players", pc.invert(pc.is_in(pc.utf8_lower(games[side]), names))
    if config.drop_bots:
        for title in ("white_title", "black_title"):
            yield "drop_bots", pc.not_equal(pc.utf8_upper(games[title].fill_null("")), "BOT")


def _passing(rows: pa.Table, config: FilterConfig) -> tuple[Array, Counter[str]]:
    """Return which games or positions pass every filter, and how many each setting dropped."""
    are_games = "moves" in rows.column_names
    kept = np.ones(len(rows), bool)
    dropped = Counter[str]()
    for setting, passes in (_game_tests if are_games else _shared_tests)(rows, config):
        failing = kept & ~passes.fill_null(not are_games).to_numpy(zero_copy_only=False)
        dropped[setting] += int(failing.sum())
        kept &= ~failing
    return kept, dropped


@dataclass(frozen=True)
class _Task:
    index: int
    part: Part
    config: FilterConfig
    spill: Path
    out: Path

    @property
    def ids(self) -> Path:
        return self.spill / f"ids-{self.index}.parquet"


def _list_ids(task: _Task) -> None:
    """Write the id and place of each game that passes, so that duplicates can be found across shards."""
    games = read_part(task.part)
    rows = np.flatnonzero(_passing(games, task.config)[0])
    ids = {"part": np.full(len(rows), task.index), "row": rows, "game_id": games["game_id"].take(rows)}
    pq.write_table(pa.table(ids), task.ids)


def _filter_part(task: _Task) -> Piece:
    def build() -> Piece:
        games = read_part(task.part)
        kept, dropped = _passing(games, task.config)
        if task.config.drop_duplicates:
            repeats = rows_of_part(task.spill / "repeats.parquet", task.index)["row"].to_numpy()
            kept[repeats] = False
            dropped["drop_duplicates"] = len(repeats)
        return Piece([write_part(games.filter(kept), task.out, task.part.name)] if kept.any() else [], dict(dropped))

    return resume_piece(task.spill.parent / "receipts" / f"{task.index}.json", task.out, build)


def _filter_positions(task: _Task) -> Piece:
    """Filter a shard of imported positions. One that loses no row is linked instead of written again."""
    kept, dropped = _passing(read_part(task.part, ["white_elo", "black_elo", "speed", "date"]), task.config)
    if kept.all():
        return Piece([task.part.link(task.out, task.part.name)], {})
    parts = [write_part(read_part(task.part).filter(kept), task.out, task.part.name)] if kept.any() else []
    return Piece(parts, dict(dropped))


def _dropped(pieces: Iterable[Piece]) -> Counter[str]:
    return sum((Counter(piece.facts) for piece in pieces), Counter[str]())


def _require_rows(pieces: Mapping[Part, Piece]) -> None:
    """Raise `InputError` unless something is left of the shards of one source."""
    if not any(piece.parts for piece in pieces.values()):
        table = "positions" if any(shard.name.startswith("positions/") for shard in pieces) else "games"
        rows = sum(shard.rows for shard in pieces)
        dropped = _dropped(pieces.values()).most_common()
        causes = ", ".join(f"filter.{setting} dropped {count:,}" for setting, count in dropped)
        raise InputError(f"none of the {rows:,} {table} is left: {causes}; loosen that, or use other {table}")


def filter_games(source: Manifest, out: Path, config: FilterConfig, executor: Executor, work: Path) -> dict[str, Any]:
    """Write the games or imported positions that pass the filters.

    Args:
        source: The output of `ingest`.
        out: The output folder.
        config: The filters. A part of a mixed source may have its own.
        executor: Runs one task per shard.
        work: The folder for partial results, so that a killed run can resume.

    Returns:
        The report, with the number of rows that each setting dropped.

    Raises:
        InputError: If no row is left, or none of one part of a mixed source.
    """
    configs = {name: replace(config, **part.filter) for name, part in mix_of(source).items()} or {"": config}
    with spill_folder(work) as spill:
        games, positions = (
            [
                _Task(index, shard, configs[part_of(shard)], spill, out)
                for index, shard in enumerate(source.parts(table))
            ]
            for table in ("games", "positions")
        )
        if compared := [task for task in games if task.config.drop_duplicates]:
            executor.map(_list_ids, compared, "Finding duplicates")
            list_repeats(scan([task.ids for task in compared]), spill / "repeats.parquet")
        pieces: dict[Part, Piece] = {}
        for function, tasks in ((_filter_part, games), (_filter_positions, positions)):
            if tasks:
                pieces |= zip((task.part for task in tasks), executor.map(function, tasks, "Filtering"), strict=True)
    for name in configs:
        with naming_part(name):
            _require_rows({shard: piece for shard, piece in pieces.items() if part_of(shard) == name})
    kept = write_manifest(out, "games", [part for piece in pieces.values() for part in piece.parts], source.details)
    return {
        "rows_in": sum(part.rows for part in source.all_parts),
        "rows_out": sum(part.rows for part in kept.all_parts),
        "dropped": dict(sorted(_dropped(pieces.values()).items())),
    }

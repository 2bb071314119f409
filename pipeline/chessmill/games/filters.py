"""Dropping games. Each dropped game is counted once, under the first setting that drops it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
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
from chessmill.games.repeats import list_repeats
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.spill import rows_of_part, scan, spill_folder
from chessmill.storage.work import Piece, resume_piece


def _tests(games: pa.Table, config: FilterConfig) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each active setting, and which games pass it. Null, for a tag that a game lacks, fails."""
    plies = pc.list_value_length(games["moves"])
    ratings = games["white_elo"], games["black_elo"]
    if config.decisive_only:
        yield "decisive_only", pc.is_in(games["result"], pa.array(["1-0", "0-1"]))
    yield "min_plies", pc.greater_equal(plies, config.min_plies)
    if config.max_plies is not None:
        yield "max_plies", pc.less_equal(plies, config.max_plies)
    if config.min_elo is not None:
        yield "min_elo", pc.greater_equal(pc.min_element_wise(*ratings, skip_nulls=False), config.min_elo)
    if config.max_elo is not None:
        yield "max_elo", pc.less_equal(pc.max_element_wise(*ratings, skip_nulls=False), config.max_elo)
    if config.speeds:
        yield "speeds", pc.is_in(games["speed"], pa.array(config.speeds))
    # A partly known date passes only if all the days that it may mean do.
    if config.since is not None:
        earliest = pc.binary_join_element_wise(games["date"], "-01-01", "")
        yield "since", pc.greater_equal(earliest, config.since)
    if config.until is not None:
        latest = pc.binary_join_element_wise(games["date"], "-99", "")
        yield "until", pc.less_equal(latest, f"{config.until}~")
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


def _passing(games: pa.Table, config: FilterConfig) -> tuple[Array, Counter[str]]:
    kept, dropped = np.ones(len(games), bool), Counter[str]()
    for setting, passes in _tests(games, config):
        failing = kept & ~passes.fill_null(False).to_numpy()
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
        name = part_name("games", task.index)
        return Piece([write_part(games.filter(kept), task.out, name)] if kept.any() else [], dict(dropped))

    return resume_piece(task.spill.parent / "receipts" / f"{task.index}.json", task.out, build)


def filter_games(source: Manifest, out: Path, config: FilterConfig, executor: Executor, work: Path) -> dict[str, Any]:
    """Write the games that pass to `out`, and return the report. Rows with no game all pass."""
    with spill_folder(work) as spill:
        tasks = [_Task(index, part, config, spill, out) for index, part in enumerate(source.parts("games"))]
        if config.drop_duplicates and tasks:
            executor.map(_list_ids, tasks, "Finding duplicates")
            list_repeats(scan([task.ids for task in tasks]), spill / "repeats.parquet")
        pieces = executor.map(_filter_part, tasks, "Filtering")
    parts = [part for piece in pieces for part in piece.parts]
    parts += [part.link(out, part.name) for part in source.parts("positions")]
    dropped = sum((Counter(piece.facts) for piece in pieces), Counter[str]())
    rows_in, rows_out = sum(part.rows for part in source.all_parts), sum(part.rows for part in parts)
    if not rows_out:
        causes = ", ".join(f"filter.{setting} dropped {count:,}" for setting, count in dropped.most_common())
        raise InputError(f"none of the {rows_in:,} games is left: {causes}; loosen that, or use other games")
    write_manifest(out, "games", parts)
    return {"rows_in": rows_in, "rows_out": rows_out, "dropped": dict(sorted(dropped.items()))}

"""The first step of the openings study: filter the games table, and count the results of each opening.

Shards are read one at a time and only counts and a few examples are kept, so memory does not grow with the input.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.columns import list_buffers
from chessmill.board.jit import Array
from chessmill.board.moves import CODE_OF_UCI
from chessmill.executors.base import Executor
from chessmill.games.repeats import list_repeats
from chessmill.openings.config import OpeningsConfig
from chessmill.openings.examples import NO_EXAMPLES, examples_of, sample_examples
from chessmill.openings.names import NameTable
from chessmill.runtime.console import progress
from chessmill.storage.manifest import Manifest, Part
from chessmill.storage.parquet import read_part
from chessmill.storage.spill import rows_of_part, scan, spill_folder

# Games are assigned to folds by `game_id`, so that copies of a game are never on both sides of a held-out split.
FOLDS = 16
MIN_PLIES = 3  # shorter games are dropped, as in the paper that the study reproduces
CHOICE_PLIES = 4  # how many moves after the configured line are counted, to recommend two for each side
_OUTCOMES = pa.array(["1-0", "1/2-1/2", "0-1"])
_COLUMNS = ("game_id", "white_elo", "black_elo", "result", "start_fen", "moves", "opening")
_SHARDS_PER_TASK = 20


@dataclass(frozen=True)
class Record:
    """The results of some games."""

    outcomes: Array  # White's wins, the draws and Black's wins, as [FOLDS, 3]
    rated: int = 0  # how many of the games have both ratings
    edge: int = 0  # White's rating minus Black's, summed over those games

    def __add__(self, other: "Record") -> "Record":
        return Record(self.outcomes + other.outcomes, self.rated + other.rated, self.edge + other.edge)

    @property
    def games(self) -> int:
        return int(self.outcomes.sum())


NO_GAMES = Record(np.zeros((FOLDS, 3), np.int64))


@dataclass
class Tally:
    """Everything that the study counts."""

    dropped: Counter[str] = field(default_factory=Counter)
    destinations: Array = field(default_factory=lambda: np.zeros(64, np.int64))  # how many moves end on each square
    starts: dict[int, Record] = field(default_factory=dict)  # keyed by `first_move << 16 | second_move`
    # These two count only games that start with the configured line, by their next move and by their opening name.
    # The key None holds the games that have no next move, or no name.
    next_moves: dict[int | None, Record] = field(default_factory=dict)
    openings: dict[str | None, Record] = field(default_factory=dict)
    continuations: dict[int, Record] = field(default_factory=dict)  # the same games, by their next few moves
    examples: pa.Table = field(default_factory=lambda: NO_EXAMPLES)  # a few of those games for each opening name

    def add(self, other: "Tally") -> None:
        self.dropped += other.dropped
        self.destinations += other.destinations
        self.examples = sample_examples(self.examples, other.examples)
        for table in ("starts", "next_moves", "openings", "continuations"):
            ours = getattr(self, table)
            for key, record in getattr(other, table).items():
                ours[key] = ours.get(key, NO_GAMES) + record


def _edges(games: pa.Table) -> pa.ChunkedArray:
    return pc.subtract(games["white_elo"].cast(pa.int32()), games["black_elo"])


def _tests(games: pa.Table, config: OpeningsConfig) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield each reason to drop a game, with a mask of the games that pass. A missing rating gives null: a fail."""
    yield "too_short", pc.greater_equal(pc.list_value_length(games["moves"]), MIN_PLIES)
    yield "unfinished", pc.is_in(games["result"], _OUTCOMES)
    yield "set_up_position", games["start_fen"].is_null()
    for rating in (games["white_elo"], games["black_elo"]):
        if config.min_elo is not None:
            yield "rating", pc.greater_equal(rating, config.min_elo)
        if config.max_elo is not None:
            yield "rating", pc.less_equal(rating, config.max_elo)
    if config.max_elo_gap is not None:
        yield "rating", pc.less_equal(pc.abs(_edges(games)), config.max_elo_gap)


def _records(games: pa.Table, keys: pa.Array | pa.ChunkedArray) -> dict[Any, Record]:
    distinct = pc.unique(keys)
    groups, size = pc.index_in(keys, distinct).to_numpy(), len(distinct)
    outcomes = np.zeros((size, FOLDS, 3), np.int64)
    folds = games["game_id"].to_numpy() % FOLDS
    np.add.at(outcomes, (groups, folds, pc.index_in(games["result"], _OUTCOMES).to_numpy()), 1)
    edges = _edges(games)
    rated, edge = (np.bincount(groups, column.to_numpy(), size) for column in (edges.is_valid(), edges.fill_null(0)))
    return {key: Record(outcomes[at], int(rated[at]), int(edge[at])) for at, key in enumerate(distinct.to_pylist())}


def _moves_at(moves: Array, offsets: Array, ply: int) -> Array:
    """Each game's move code at a ply, or -1 if it is over by then."""
    places = offsets[:-1] + ply
    return np.where(places < offsets[1:], moves.take(places, mode="clip").astype(np.int64), -1)


def _continuation_keys(moves: Array, offsets: Array, first_ply: int) -> Array:
    """Each game's next moves as one integer, which holds four 16-bit codes."""
    codes = np.stack([_moves_at(moves, offsets, first_ply + ply) for ply in range(CHOICE_PLIES)], 1)
    return codes.astype(np.int16).view(np.int64)[:, 0]


def continuation_moves(key: int) -> tuple[int, ...]:
    """The move codes in a key of `Tally.continuations`. A short game has fewer than `CHOICE_PLIES`."""
    return tuple(code for code in np.array([key], np.int64).view(np.int16).tolist() if code >= 0)


def _count(games: pa.Table, config: OpeningsConfig, names: NameTable | None) -> Tally:
    moves, offsets = list_buffers(games["moves"])
    line = [CODE_OF_UCI[move.uci()] for move in config.board().move_stack]
    follows = np.ones(len(games), bool)
    for ply, code in enumerate(line):
        follows &= _moves_at(moves, offsets, ply) == code
    following, after = games.filter(follows), _moves_at(moves, offsets, len(line))[follows]
    openings = names.name(following["moves"]) if names else following["opening"]
    return Tally(
        destinations=np.bincount(moves >> 6 & 63, minlength=64),
        starts=_records(games, pa.array(_moves_at(moves, offsets, 0) << 16 | _moves_at(moves, offsets, 1))),
        next_moves=_records(following, pa.array(after, mask=after < 0)),
        openings=_records(following, openings),
        continuations=_records(following, pa.array(_continuation_keys(moves, offsets, len(line))[follows])),
        examples=examples_of(following, openings),
    )


@dataclass(frozen=True)
class _Task:
    parts: list[tuple[int, Part]]  # the shards, each with its index in the table
    config: OpeningsConfig
    names: NameTable | None
    repeats: Path | None  # the rows to drop as duplicates


def _tally_parts(task: _Task) -> Tally:
    tally = Tally()
    for index, part in task.parts:
        games = read_part(part, _COLUMNS)
        first_copy, kept = np.ones((2, len(games)), bool)
        if task.repeats:
            first_copy[rows_of_part(task.repeats, index)["row"].to_numpy()] = False
        tests = [(reason, passes.fill_null(False).to_numpy()) for reason, passes in _tests(games, task.config)]
        for reason, passes in (*tests, ("duplicate", first_copy)):
            tally.dropped[reason] += int((kept & ~passes).sum())
            kept &= passes
        tally.add(_count(games.filter(kept), task.config, task.names))
    return tally


def _list_repeats(parts: list[Part], spill: Path) -> Path:
    games = scan([part.verified() for part in parts])
    ids = f"(SELECT file_index AS part, file_row_number AS row, game_id FROM {games})"
    list_repeats(ids, spill / "repeats.parquet")
    return spill / "repeats.parquet"


def tally_games(
    games: Manifest, config: OpeningsConfig, names: NameTable | None, executor: Executor, work: Path
) -> Tally:
    """Count the games that pass the filters. Each other game is counted as dropped, under the first reason."""
    parts, tally = games.parts("games"), Tally()
    with spill_folder(work) as spill, progress("Counting openings", len(parts)) as advance:
        repeats = _list_repeats(parts, spill) if parts and not config.keep_duplicates else None
        numbered = list(enumerate(parts))
        batches = [numbered[start : start + _SHARDS_PER_TASK] for start in range(0, len(parts), _SHARDS_PER_TASK)]
        tasks = (_Task(batch, config, names, repeats) for batch in batches)
        for batch, counted in zip(batches, executor.stream(_tally_parts, tasks), strict=True):
            tally.add(counted)
            advance(len(batch))
    return tally

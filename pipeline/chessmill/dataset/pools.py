"""A pool is all the positions that one stored shard offers to the sampler.

A shard of games offers the position before each move, and a shard of imported positions offers each of its rows. Each
of these is called an occurrence. A pool describes them in cheap arrays, and builds full rows only for the chosen ones.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import WHITE
from chessmill.board.columns import list_buffers
from chessmill.board.fen import read_positions, write_fens
from chessmill.board.hashing import mix_each, position_hashes, seeded
from chessmill.board.jit import Array
from chessmill.board.moves import code_column, uci_column
from chessmill.board.position import TURN
from chessmill.dataset.config import SPLITS, SampleConfig
from chessmill.dataset.replay import gather_positions, hash_positions, start_positions
from chessmill.dataset.sharpness import sharpness
from chessmill.errors import ConfigError
from chessmill.games.rows import ROWS
from chessmill.games.schema import conform
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import read_part

TRAIN, VALIDATION, TEST = range(len(SPLITS))
_SPLIT_SALT = 1 << 62  # keeps the split independent of the choice of rows under the same seed
_GAME_COLUMNS = ("game_id", "result", "white_elo", "black_elo", "speed", "date")


def _equals(column: pa.ChunkedArray, text: str) -> Array:
    return np.asarray(pc.equal(column, text).fill_null(False).to_numpy())


def sides_of(table: pa.Table, config: SampleConfig) -> tuple[Array, Array]:
    """Return for each game or position whether `sample.side` keeps White's moves, and whether it keeps Black's."""
    if config.side == "both":
        return np.ones(len(table), bool), np.ones(len(table), bool)
    if config.side == "winner":
        return _equals(table["result"], "1-0"), _equals(table["result"], "0-1")
    if "white" not in table.column_names:
        raise ConfigError(f"sample.side is {config.side!r}, but these positions have no players; use both")
    name = pc.utf8_lower(config.player).as_py()
    return _equals(pc.utf8_lower(table["white"]), name), _equals(pc.utf8_lower(table["black"]), name)


class Pool(ABC):
    """The occurrences in one shard. Each array attribute has one item per occurrence."""

    position: Array  # the position's hash
    move: Array  # the played move's code
    ply: Array
    white_to_move: Array
    identity: Array  # a hash of the game and the ply, from which the sampling priority is made

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    @abstractmethod
    def _spread(self, values: Array) -> Array:
        """Repeat the value of each row of the table for each of that row's occurrences."""

    @abstractmethod
    def _split_hashes(self) -> Array:
        """Return the hash that decides the split, for each row of the table."""

    @abstractmethod
    def _has_eval(self) -> Array:
        """Return which occurrences have an evaluation from their game."""

    def weights(self, sharp_weight: float) -> Array:
        """Return each occurrence's sampling weight. Without the rest of the game to judge by, all weights are 1."""
        return np.ones(len(self.position))

    @abstractmethod
    def rows(self, chosen: Array, extra_columns: Sequence[str]) -> pa.Table:
        """Build the rows of the occurrences with the ascending indices `chosen`: `ROWS` plus the extra columns."""

    def game_ids(self) -> list[Array]:
        """Return the hashes by which another source may know each occurrence's game, with one array for each kind."""
        return [self._spread(self._split_hashes())]

    def splits(self, config: SampleConfig) -> Array:
        """Return each occurrence's split: TRAIN, VALIDATION or TEST.

        The two held-out sets take opposite ends of the hash range, so resizing one does not change the other.
        """
        place = seeded(self._split_hashes(), config.held_out_seed ^ _SPLIT_SALT) / 2.0**64
        held_out = [place < config.test_share, place > 1 - config.validation_share]
        return self._spread(np.select(held_out, [TEST, VALIDATION], TRAIN).astype(np.uint8))

    def listed_splits(self, held_out: pa.Table) -> Array:
        """Return each occurrence's split, given a table that lists the held-out rows. All others are TRAIN."""
        splits = np.full(len(self.table), TRAIN, np.uint8)
        splits[held_out["row"].to_numpy()] = held_out["split"].to_numpy()
        return self._spread(splits)

    def tests(self, config: SampleConfig) -> Iterator[tuple[str, Array]]:
        """Yield each active setting, with which occurrences pass it."""
        if config.min_ply:
            yield "min_ply", self.ply >= config.min_ply
        if config.side != "both":
            white, black = map(self._spread, sides_of(self.table, config))
            yield "side", np.where(self.white_to_move, white, black)
        if config.require_eval:
            yield "require_eval", self._has_eval()


def _items(column: pa.ChunkedArray, games: Array, plies: Array) -> pa.Array:
    """Return item `plies[i]` of the list of game `games[i]`, or null where there is none."""
    lists = column.combine_chunks()
    present = (plies >= 0) & (plies < lists.value_lengths().fill_null(0).to_numpy()[games])
    return lists.values.take(pa.array(lists.offsets.to_numpy()[games] + plies, mask=~present))


class GamePool(Pool):
    """The position before each move of each game."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table)
        self.move, self._offsets = list_buffers(table["moves"])
        self._starts = start_positions(table)
        self._game = self._spread(np.arange(len(table), dtype=np.int32))
        self.ply = np.arange(len(self.move)) - self._spread(self._offsets[:-1])
        self.white_to_move = (self._spread(self._starts[:, TURN]) ^ self.ply & 1) == WHITE
        self.position = hash_positions(self._starts, self.move, self._offsets)
        self.identity = mix_each(self._spread(table["game_id"].to_numpy()), self.ply)

    def _spread(self, values: Array) -> Array:
        return np.repeat(values, np.diff(self._offsets))

    def _split_hashes(self) -> Array:
        return np.array(self.table["line_id"].to_numpy())

    def game_ids(self) -> list[Array]:
        return [*super().game_ids(), self._spread(self.table["game_id"].to_numpy())]

    def _has_eval(self) -> Array:
        evals = _items(self.table["evals"], self._game, self.ply - 1)
        return np.asarray(evals.is_valid().to_numpy(zero_copy_only=False))

    def weights(self, sharp_weight: float) -> Array:
        by_level = np.array([1, math.sqrt(sharp_weight), sharp_weight])
        return np.asarray(by_level[sharpness(self._starts, self.move, self._offsets)])

    def rows(self, chosen: Array, extra_columns: Sequence[str]) -> pa.Table:
        games = self._game[chosen]
        plies = self.ply[chosen]
        positions, repetitions = gather_positions(self._starts, self.move, self._offsets, self.position, chosen)
        # An [%eval] follows the move that led to the position, and is from White's point of view.
        evals = _items(self.table["evals"], games, plies - 1)
        columns = {name: self.table[name].take(games) for name in _GAME_COLUMNS}
        columns |= {
            "fen": write_fens(positions),
            "ply": pa.array(plies, pa.int16()),
            "repetitions": pa.array(repetitions),
            "clock": _items(self.table["clocks"], games, plies),
            "played_move": uci_column(self.move[chosen]),
            "pgn_score": pc.if_else(self.white_to_move[chosen], evals, pc.negate(evals)),
        }
        rows = conform(columns, ROWS)
        for name in extra_columns:
            if name not in rows.column_names:
                rows = rows.append_column(name, self.table[name].take(games))
        return rows


class PositionPool(Pool):
    """Imported positions. They are split by game if they have a game id, and otherwise by position."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table)
        positions = read_positions(table["fen"])
        self.position = position_hashes(positions)
        self.white_to_move = positions[:, TURN] == WHITE
        self.move = code_column(pc.coalesce(table["played_move"], table["best_move"]))
        self.ply = table["ply"].fill_null(np.iinfo(np.int16).max).to_numpy().astype(np.int64)
        # Within a game, the ply tells the rows apart. If the file gave no plies, the position has to.
        no_ply = table["game_id"].is_valid().to_numpy() & ~table["ply"].is_valid().to_numpy()
        games = np.where(no_ply, self._split_hashes() ^ self.position, self._split_hashes())
        self.identity = mix_each(games, self.ply << 16 | self.move)

    def _spread(self, values: Array) -> Array:
        return values

    def _split_hashes(self) -> Array:
        game = self.table["game_id"]
        return np.where(game.is_valid().to_numpy(), game.fill_null(0).to_numpy(), self.position)

    def _has_eval(self) -> Array:
        return np.asarray(self.table["pgn_score"].is_valid().to_numpy())

    def rows(self, chosen: Array, extra_columns: Sequence[str]) -> pa.Table:
        if extra_columns:
            raise ConfigError(f"the encoding needs the games' {extra_columns[0]}, which positions do not have")
        return self.table.take(chosen)


def open_pool(part: Part) -> Pool:
    """Read a shard of games or of imported positions."""
    table = read_part(part)
    return GamePool(table) if "moves" in table.column_names else PositionPool(table)

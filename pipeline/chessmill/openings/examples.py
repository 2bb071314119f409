"""Find the usual moves of each named opening, from a small sample of the games that have its name.

An `Opening` tag gives only the name, and games reach the same position by several orders of moves.
"""

from collections import Counter

import chess
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.moves import UCI_OF_CODE
from chessmill.openings.names import line_positions

_GAMES_PER_NAME = 40
_PLIES = 24  # the longest that an opening can be
NO_EXAMPLES = pa.schema({"name": pa.string(), "game_id": pa.uint64(), "moves": pa.list_(pa.uint16())}).empty_table()


def sample_examples(*tables: pa.Table) -> pa.Table:
    """Keep each name's games with the lowest ids. Ids are hashes, so this is a random sample in any order of shards."""
    games = pa.concat_tables(tables)
    names = pc.index_in(games["name"], pc.unique(games["name"])).to_numpy()
    order = np.lexsort((games["game_id"].to_numpy(), names))
    places = np.arange(len(games)) - np.searchsorted(names[order], names[order])  # within each name's games
    return games.take(order[places < _GAMES_PER_NAME])


def examples_of(games: pa.Table, names: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The sample of some games, given each one's opening name or null."""
    table = pa.table([names, games["game_id"], games["moves"]], NO_EXAMPLES.column_names).cast(NO_EXAMPLES.schema)
    return sample_examples(table.filter(names.is_valid()))


def usual_moves(examples: pa.Table) -> str:
    """The commonest way to the last position that most of these games reach, or "" if they share none."""
    lines = examples["moves"].to_pylist()
    positions = line_positions(examples["moves"], _PLIES)
    for ply in reversed(range(_PLIES)):
        [(position, games)] = Counter(positions[:, ply].tolist()).most_common(1)
        if position and 2 * games > len(lines):
            ways = Counter(tuple(lines[game][: ply + 1]) for game in np.flatnonzero(positions[:, ply] == position))
            [(way, _)] = ways.most_common(1)
            return chess.Board().variation_san([chess.Move.from_uci(UCI_OF_CODE[code]) for code in way])
    return ""

"""Name each game's opening from a table of openings, such as lichess-org/chess-openings.

Games are matched by position and not by move order, so transpositions get the right name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from chessmill.board.columns import list_buffers
from chessmill.board.hashing import position_hash
from chessmill.board.jit import Array, kernel
from chessmill.board.position import POSITION_SIZE, START, copy_position, push
from chessmill.errors import InputError
from chessmill.games.pgn.replay import replay_movetexts
from chessmill.games.streams import members
from chessmill.games.tables.cells import texts
from chessmill.games.tables.chunks import read_chunks
from chessmill.games.tables.layout import Chunk, Layout

_LAYOUT = Layout({"name": "name opening openingname", "moves": "pgn moves movetext line san uci"}, ("name", "moves"))


@kernel
def _hash_lines(start: Array, moves: Array, offsets: Array, plies: int) -> Array:
    hashes = np.zeros((len(offsets) - 1, plies), np.uint64)
    position = np.empty(POSITION_SIZE, np.int64)
    for game in range(len(hashes)):
        copy_position(start, position)
        for ply in range(min(plies, offsets[game + 1] - offsets[game])):
            push(position, moves[offsets[game] + ply])
            hashes[game, ply] = position_hash(position)
    return hashes


def line_positions(lines: pa.Array | pa.ChunkedArray, plies: int) -> Array:
    """Hash the position after each of the first `plies` moves. The shape is [lines, plies], padded with 0."""
    return _hash_lines(START, *list_buffers(lines), plies)


@dataclass(frozen=True)
class NameTable:
    """The positions that have an opening name."""

    positions: Array  # their hashes, ascending
    names: list[str]  # in the same order
    plies: int  # the length of the longest opening

    def name(self, games: pa.Array | pa.ChunkedArray) -> pa.Array:
        """For each game's list of moves, the name of the last named position that it reaches, or null."""
        reached = line_positions(games, self.plies)[:, ::-1]
        places = np.searchsorted(self.positions, reached) % len(self.positions)
        named = self.positions[places] == reached
        last = places[np.arange(len(places)), named.argmax(axis=1)]
        return pa.array(self.names).take(pa.array(last, mask=~named.any(axis=1)))


def _rows(chunk: Chunk) -> Iterator[tuple[int, str, int]]:
    """For each opening in a chunk of the table, the hash of its last position, its name and its length."""
    errors = {rejection.line: rejection.detail for rejection in chunk.rejected}
    names, nothing = texts(chunk.column("name")).to_pylist(), pa.nulls(len(chunk.lines), pa.string())
    replay = replay_movetexts(texts(chunk.column("moves")), nothing, nothing)
    lengths = replay.columns["moves"].value_lengths().to_pylist()
    for row, line in enumerate(chunk.lines.tolist()):
        if row in replay.problems:
            errors[line] = replay.problems[row][1]
        elif not names[row] or not lengths[row]:
            errors[line] = "an opening needs a name and moves"
    if errors:
        raise InputError(f"{chunk.file}, line {min(errors)}: {errors[min(errors)]}; correct or delete that row")
    hashes = line_positions(replay.columns["moves"], max(lengths, default=0))
    return ((int(hashes[row, plies - 1]), names[row], plies) for row, plies in enumerate(lengths))


def read_names(path: Path) -> NameTable:
    """Read a table with a `name` column and a `pgn` or `moves` column. If a position has two names, the first is used.

    Raises:
        InputError: The file is missing or empty, or has a bad row.
    """
    if not path.is_file():
        raise InputError(f"the table of openings' names, {path}, is not a file")
    chunks = (chunk for member in members(path, str(path)) for chunk in read_chunks(member, _LAYOUT, 10_000))
    rows = [row for chunk in chunks for row in _rows(chunk)]
    if not rows:
        raise InputError(f"{path} has no openings; it should be a table with the columns name and pgn")
    hashes, names, plies = zip(*rows, strict=True)
    positions, firsts = np.unique(np.array(hashes, np.uint64), return_index=True)
    return NameTable(positions, [names[row] for row in firsts], max(plies))

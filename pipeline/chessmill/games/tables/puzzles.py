"""Reading puzzles in the layout of Lichess's puzzle database, from CSV, Parquet or JSON."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.columns import list_buffers
from chessmill.board.fen import FEN_PROBLEMS, parse_fens, write_fens
from chessmill.board.moves import UCI_OF_CODE, code_column
from chessmill.board.position import START
from chessmill.errors import InputError
from chessmill.games.streams import members
from chessmill.games.tables.cells import symbols, texts, whole_numbers, words
from chessmill.games.tables.chunks import read_chunks
from chessmill.games.tables.layout import Chunk, Layout
from chessmill.games.tables.legal import legal_lines
from chessmill.games.tables.text import excerpt

# The columns in the order of https://database.lichess.org/#puzzles; older exports have no header.
_LICHESS_HEADER = ["PuzzleId", "FEN", "Moves", "Rating", "RatingDeviation", "Popularity", "NbPlays", "Themes"]


@dataclass(frozen=True)
class Puzzle:
    """One puzzle. It starts with the opponent's move, to which the solver must find the answer."""

    id: str
    fen: str  # the position before the opponent's move
    moves: tuple[str, ...]  # legal, in UCI: the opponent's move, then the solver's, and so on in turn
    rating: int | None
    themes: tuple[str, ...]


def _implied_header(cells: list[str]) -> list[str] | None:
    """Return Lichess's column names if `cells` is a data row, allowing for extra columns before the puzzle's id."""
    for index, cell in enumerate(cells[:-1]):
        if re.match(r"([1-8pnbrqkPNBRQK]+/){3}", cell):
            return [""] * (index - 1) + _LICHESS_HEADER[0 if index else 1 :]
    return None


_LAYOUT = Layout(
    {"fen": "fen", "moves": "moves", "id": "puzzleid id", "rating": "rating", "themes": "themes"},
    required=("fen", "moves"),
    implied_header=_implied_header,
    ragged=True,  # some exports leave out the opening's columns where there is none
)


def _lists(column: pa.Array) -> pa.Array:
    """Return a column of lists, however they are written: `a b`, `a,b`, `['a', 'b']` or NumPy's `['a' 'b']`."""
    items, rows = words(column)
    offsets = np.searchsorted(rows, np.arange(len(column) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, texts(items).fill_null(""))


def _puzzles(chunk: Chunk) -> Iterator[Puzzle]:
    fens = symbols(chunk.column("fen"))
    positions, problems = parse_fens(fens)
    positions[problems != 0] = START
    written = _lists(chunk.column("moves"))
    lines = pa.ListArray.from_arrays(written.offsets, pa.array(code_column(pc.utf8_lower(written.values))))
    codes, offsets = list_buffers(lines)
    checked = [UCI_OF_CODE.get(code, "") for code in legal_lines(positions, codes, offsets).tolist()]
    ratings, bad_rating = whole_numbers(chunk.column("rating"))
    ids = texts(chunk.column("id")).to_pylist()
    themes = _lists(chunk.column("themes")).to_pylist()
    malformed = chunk.rejected[0] if chunk.rejected else None
    rows = len(chunk.lines) if malformed is None else int(np.searchsorted(chunk.lines, malformed.line))
    for row, fen in enumerate(write_fens(positions[:rows]).to_pylist()):
        where = f"{chunk.file}, line {chunk.lines[row]}"
        moves = checked[offsets[row] : offsets[row + 1]]
        if problems[row]:
            raise InputError(f"{where}: bad FEN {excerpt(fens[row].as_py() or '')}: {FEN_PROBLEMS[problems[row]]}")
        if "" in moves:
            word = written[row][moves.index("")].as_py()
            raise InputError(f"{where}: move {moves.index('') + 1}, {excerpt(word)}, is no legal move in UCI")
        if len(moves) < 2 or len(moves) % 2:
            raise InputError(
                f"{where}: the puzzle has {len(moves)} moves; they must start with the opponent's "
                "and end with the solver's"
            )
        if bad_rating[row]:
            raise InputError(f"{where}: the rating {excerpt(chunk.cells['rating'][row])} is no whole number")
        rating = None if math.isnan(ratings[row]) else int(ratings[row])
        name = ids[row] or f"line {chunk.lines[row]}"
        yield Puzzle(name, fen, tuple(moves), rating, tuple(filter(None, themes[row])))
    if malformed:
        raise InputError(f"{chunk.file}, line {malformed.line}: {malformed.detail}")


def _all_puzzles(path: Path) -> Iterator[Puzzle]:
    for member in members(path, str(path)):
        for chunk in read_chunks(member, _LAYOUT, parquet_rows=10_000):
            yield from _puzzles(chunk)


def read_puzzles(path: Path, limit: int | None = None, skip: int = 0) -> list[Puzzle]:
    """Read puzzles from a file in Lichess's layout. It may be compressed, and a CSV may lack its header.

    Args:
        path: The file.
        limit: The most puzzles to return, or None for all.
        skip: How many puzzles to leave out at the start.

    Returns:
        The puzzles, in the order of the file.

    Raises:
        InputError: If the file has no puzzles, or a bad row comes before the limit. The message names its line.
    """
    puzzles = list(itertools.islice(_all_puzzles(path), skip, None if limit is None else skip + limit))
    if not puzzles and skip:
        raise InputError(f"{path} has no puzzles after the {skip:,} that are skipped; skip fewer")
    if not puzzles and limit != 0:
        raise InputError(f"{path} has no puzzles; it should be a CSV with Lichess's FEN and Moves columns")
    return puzzles

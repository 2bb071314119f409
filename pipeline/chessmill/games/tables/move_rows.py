"""Tables of positions that have one row per candidate move, as an engine's MultiPV output does.

Read row by row, such a table would make every blunder a best move. This module recognises it, gathers each
position's rows, and stores their moves as that position's scored moves. It also decides what a column that is just
called `move` holds.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import chess
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.board.moves import NO_MOVE
from chessmill.board.scores import NO_SCORE
from chessmill.errors import ConfigError
from chessmill.games.tables.cells import symbols, whole_numbers
from chessmill.games.tables.contents import sampled_moves
from chessmill.games.tables.labelled import Labelled, first_moves
from chessmill.games.tables.layout import Chunk
from chessmill.games.tables.text import excerpt

CANDIDATES, BEST, PLAYED = "candidates", "best_move", "played_move"

_MAX_HELD_ROWS = 10_000  # a real position has a few hundred rows at most
_SAMPLE_ROWS = 10_000
_STRAY_SHARE = 0.1  # of the moves that were played, how many may fail to lead to the next row
_SCORE_COLUMNS = ("cp", "score", "mate")
_GAME_COLUMNS = ("game_id", "white_elo", "own_elo", "ply")


def _has_scores(chunk: Chunk) -> bool:
    return any(name in chunk.found for name in _SCORE_COLUMNS)


def _rival_rows(chunk: Chunk, moves: pa.Array) -> list[list[int]]:
    """Return the row indices of each position that the sample gives different moves, and any different scores."""
    moves = first_moves(moves[:_SAMPLE_ROWS])
    scores = pc.coalesce(*(symbols(chunk.column(name)[:_SAMPLE_ROWS]) for name in _SCORE_COLUMNS))
    columns = (symbols(chunk.column("fen")[:_SAMPLE_ROWS]), moves, scores if _has_scores(chunk) else moves)
    labels = defaultdict(list)
    for row, (fen, move, score) in enumerate(zip(*(column.to_pylist() for column in columns), strict=True)):
        if fen and move and score:
            labels[fen].append((row, move, score))
    groups = (list(zip(*some, strict=True)) for some in labels.values() if len(some) > 1)
    return [list(rows) for rows, played, scored in groups if len(set(played)) > 1 and len(set(scored)) > 1]


def _are_adjacent(rivals: list[list[int]]) -> bool:
    """Whether the rows of most of these positions stand together."""
    return 2 * sum(rows[-1] - rows[0] < 2 * len(rows) - 2 for rows in rivals) > len(rivals)


def lists_the_best_move(chunk: Chunk) -> bool:
    """Whether `move` has each position's scored alternatives, and `best_move` repeats one of them on all its rows."""
    if not ({"move", "best_move"} <= chunk.found.keys() and _has_scores(chunk)):
        return False
    rivals = _rival_rows(chunk, chunk.column("move"))
    moves, best = (first_moves(chunk.column(name)[:_SAMPLE_ROWS]).to_pylist() for name in ("move", "best_move"))
    listed = sum(len(rows) for rows in rivals if best[rows[0]] in {moves[row] for row in rows})
    return _are_adjacent(rivals) and 2 * listed > len(moves)


def _leads_to(board: chess.Board, move: chess.Move, following: chess.Board) -> bool:
    after = board.copy(stack=False)
    after.push(move)
    return after.occupied_co == following.occupied_co


def _follows_a_game(chunk: Chunk) -> bool | None:
    """Whether the moves are those that lead from each row to the next, or None if too few rows are one move apart."""
    steps = [
        _leads_to(board, move, following)
        for (board, move), (following, _) in itertools.pairwise(sampled_moves(chunk, "move"))
        if move and any(_leads_to(board, other, following) for other in board.legal_moves)
    ]
    return steps.count(False) <= _STRAY_SHARE * len(steps) if len(steps) > 1 else None


def role_of_moves(chunk: Chunk, mapping: Mapping[str, str]) -> str | None:
    """Decide from a file's first chunk what its moves are.

    Returns:
        `CANDIDATES` if the rows are alternatives in a position. Otherwise, the meaning of the column `move`, which
        is `BEST`, `PLAYED`, or None if there is no use for it.

    Raises:
        ConfigError: If positions recur with different moves and scores, but not in adjacent rows, or if adjacent
            rows give a position different moves without scores or ranks.
    """
    name = "best_move" if "best_move" in chunk.found or "best_move" in mapping else "move"
    rivals = _rival_rows(chunk, chunk.column(name)) if name in chunk.found else []
    has_scores = _has_scores(chunk)
    if name in chunk.found and ("rank" in chunk.found or (has_scores and _are_adjacent(rivals))):
        return CANDIDATES
    if "move" not in chunk.found:
        return None
    from_games = any(column in chunk.found for column in _GAME_COLUMNS) or ("result" in chunk.found and not has_scores)
    follows = _follows_a_game(chunk)
    if "played_move" not in chunk.found and (from_games if follows is None else follows):
        return PLAYED
    column = chunk.name("move")
    if name == "move" and not has_scores and _are_adjacent(rivals):
        raise ConfigError(
            f"{chunk.file} gives the position on line {chunk.lines[rivals[0][0]]} several moves, and does not say"
            " which is best; name the column that does in ingest.columns.score or ingest.columns.rank, or name"
            f" {excerpt(column)} in ingest.columns.played_move or ingest.columns.best_move"
        )
    if name == "move" and has_scores and rivals:
        raise ConfigError(
            f"{chunk.file} gives the position on line {chunk.lines[rivals[0][0]]} several moves with different scores,"
            f" so its column {excerpt(column)} may not hold best moves; sort the rows by position if they are"
            f" alternatives, or name that column in ingest.columns.played_move or ingest.columns.best_move"
        )
    return BEST if name == "move" else None


def _position_numbers(chunk: Chunk) -> Array:
    """Number the distinct positions of a chunk in order of first appearance, and return each row's number."""
    keys = chunk.cells.get("record")
    if keys is None:
        keys = symbols(chunk.column("fen"))
        for name in ("game_id", "ply"):
            if name in chunk.found:
                keys = pc.binary_join_element_wise(keys, symbols(chunk.column(name)).fill_null(""), "|")
    codes = keys.dictionary_encode().indices.cast(pa.int64()).fill_null(-1).to_numpy()
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)  # each row without a FEN stands alone
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[inverse])


def _joined(first: Chunk, second: Chunk) -> Chunk:
    if not len(second.lines):
        return dataclasses.replace(first, rejected=second.rejected)
    cells = {name: pa.concat_arrays([first.column(name), column]) for name, column in second.cells.items()}
    return dataclasses.replace(second, cells=cells, lines=np.concatenate([first.lines, second.lines]))


def _sorted_rows(chunk: Chunk, owners: Array, rows: Array) -> tuple[Chunk, Array]:
    ranks = whole_numbers(chunk.column("rank"))[0]
    order = rows[np.lexsort((ranks[rows], owners[rows]))]
    return dataclasses.replace(chunk.take(order), rejected=chunk.rejected), owners[order]


def by_position(chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Array]]:
    """Sort each chunk's rows by position and rank, and yield it with the number of each row's position.

    The last position of a chunk waits for the next chunk, in which its rows may go on.
    """
    held = None
    for fresh, following in itertools.pairwise(itertools.chain(chunks, [None])):
        assert fresh is not None
        chunk = _joined(held, fresh) if held else fresh
        owners = _position_numbers(chunk)
        waits = owners == owners.max(initial=0)
        if following is None or waits.sum() > _MAX_HELD_ROWS:
            waits[:] = False
        yield _sorted_rows(chunk, owners, np.flatnonzero(~waits))
        held = chunk.take(np.flatnonzero(waits))


def _greatest(values: Array, groups: Array) -> Array:
    """Return which values are the greatest of their group."""
    greatest = np.full(groups.max(initial=0) + 1, -np.inf)
    np.maximum.at(greatest, groups, values)
    return np.asarray(values == greatest[groups])


def deepest_rows(chunk: Chunk, owners: Array, whole_searches: bool) -> Array:
    """Return the indices of the rows with the greatest depth, and among those with the most nodes.

    With `whole_searches`, all the rows of a position compete, so that one search is kept. Otherwise only the rows
    with the same rank do, or those with the same move if there are no ranks.
    """
    groups = owners
    if not whole_searches:
        slots = symbols(chunk.column("rank")) if "rank" in chunk.found else first_moves(chunk.column("best_move"))
        codes = slots.fill_null("").dictionary_encode().indices.to_numpy()
        groups = np.unique(owners.astype(np.int64) << 32 | codes, return_inverse=True)[1]
    depths, knodes = (np.nan_to_num(whole_numbers(chunk.column(name))[0]) for name in ("depth", "knodes"))
    return np.flatnonzero(_greatest(np.where(_greatest(depths, groups), knodes, -np.inf), groups))


def label_from_candidates(labelled: Labelled, chunk: Chunk, owners: Array, scores: Array) -> None:
    """Set each position's scored moves, best move, score and depth from its rows in `chunk`."""
    codes = labelled.moves(first_moves(chunk.column("best_move")), owners)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    ranks = whole_numbers(chunk.column("rank"))[0][firsts]
    labelled.reject(ranks > 1, "no_best_move", lambda at: f"the best of the position's moves has rank {ranks[at]:.0f}")
    whole = (codes != NO_MOVE) & (scores != NO_SCORE)
    best_codes, best_scores = labelled.set_scored_moves(owners[whole], codes[whole], scores[whole])
    # If the first row lacks its move or its score, that does not make the second row's move the best.
    partial = firsts[~whole[firsts]]
    best_codes[owners[partial]] = codes[partial]
    best_scores[owners[partial]] = scores[partial]
    labelled.set_move("best_move", best_codes)
    labelled.set_score(best_scores)
    labelled.set_depth(chunk.column("depth").take(firsts))

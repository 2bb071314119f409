"""Replay the moves of many games, and return them as Arrow columns.

PGN files and tables of games both come through here, so the same rules apply to both.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import WHITE
from chessmill.board.columns import text_buffers
from chessmill.board.fen import FEN_PROBLEMS, START_FEN, parse_fens, write_fens
from chessmill.board.jit import Array
from chessmill.board.position import FULLMOVES, START, TURN
from chessmill.board.scores import NO_SCORE
from chessmill.games import tags
from chessmill.games.pgn.characters import folded
from chessmill.games.pgn.comments import NO_CLOCK
from chessmill.games.pgn.movetext import DOUBLE_FORFEIT, GAME, MIN_BYTES_PER_MOVE, replay_games
from chessmill.games.pgn.problems import EXPLANATIONS, quotations
from chessmill.games.pgn.tokens import NO_RESULT, UNFINISHED
from chessmill.games.schema import RESULTS


@dataclass(frozen=True)
class Replay:
    """The replayed games, one row per input game. Ignore the columns of any row that is in `problems`."""

    # `moves`, `clocks`, `evals`, `start_fen` and `result`, as the games table has them.
    # `clocks` is null for a game that has no clock at all, and `evals` likewise.
    columns: dict[str, pa.Array]
    problems: dict[int, tuple[str, str]]  # the reason and detail of each rejected row
    endings: Array  # how each movetext ends: `movetext.CLOSED`, `OPEN` or `DANGLING`


def _mask(column: pa.Array) -> Array:
    return np.asarray(column.fill_null(False).to_numpy(zero_copy_only=False))


def _declared_results(texts: pa.Array) -> Array:
    known = pc.index_in(tags.results(texts), value_set=pa.array(RESULTS)).fill_null(NO_RESULT).to_numpy()
    return np.where((known == UNFINISHED) & _mask(pc.starts_with(texts, "0")), DOUBLE_FORFEIT, known)


def _start_positions(fens: pa.Array) -> tuple[Array, pa.Array, dict[int, tuple[str, str]]]:
    """Return each game's first position, its normalised `start_fen`, and the problems of rows with a bad FEN."""
    positions = np.tile(START, (len(fens), 1))
    rows = np.flatnonzero(_mask(fens.is_valid()))
    if not len(rows):
        return positions, fens, {}
    parsed, faults = parse_fens(fens.take(rows))
    problems = {
        row: ("bad_fen", f"the FEN {fens[row].as_py()[:100]!r} is not possible: {FEN_PROBLEMS[fault]}")
        for row, fault in zip(rows[faults != 0].tolist(), faults[faults != 0], strict=True)
    }
    rows = rows[faults == 0]
    positions[rows] = parsed[faults == 0]
    places = np.full(len(fens), -1)
    places[rows] = np.arange(len(rows))
    written = write_fens(positions[rows]).take(pa.array(places, mask=places < 0))
    return positions, pc.if_else(pc.equal(written, START_FEN), None, written), problems


def _sparse_lists(values: Array, absent: object, plies: Array) -> pa.Array:
    """Split `values` into one list per game, with null for `absent`. A game with no value gets a null list."""
    present = values != absent
    has_any = plies > 0
    has_any[has_any] = np.logical_or.reduceat(present, (np.cumsum(plies) - plies)[has_any])
    kept = np.repeat(has_any, plies)
    offsets = np.concatenate([[0], np.cumsum(plies * has_any)]).astype(np.int32)
    items = pa.array(values[kept], mask=~present[kept])
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array(~has_any))


def _explained(original: Array, games: Array, positions: Array) -> dict[int, tuple[str, str]]:
    rows = np.flatnonzero(games["problem"])
    problems = {}
    for row, fen in zip(rows.tolist(), write_fens(positions[rows]).to_pylist() if len(rows) else [], strict=True):
        reason, sentence = EXPLANATIONS[games["problem"][row]]
        side = "White" if positions[row, TURN] == WHITE else "Black"
        start, stop, at = (int(games[field][row]) for field in ("start", "stop", "at"))
        problems[row] = (
            reason,
            sentence.format(
                move=f"{side}'s move {positions[row, FULLMOVES]}",
                fen=fen,
                result=(*RESULTS, "*", "0-0")[games["result"][row]],
                **quotations(original[start:stop], at - start),
            ),
        )
    return problems


def replay_spans(
    original: Array, text: Array, starts: Array, stops: Array, start_fens: pa.Array, results: pa.Array
) -> Replay:
    """Replay the movetexts `text[starts[i]:stops[i]]`, where `text` is `folded(original)`."""
    start_fens, results = tags.texts(start_fens), tags.texts(results)
    positions, normal_fens, fen_problems = _start_positions(start_fens)
    games = np.zeros(len(starts), GAME)
    games["start"], games["stop"], games["set_up"] = starts, stops, _mask(normal_fens.is_valid())
    games["result"] = declared = _declared_results(results)
    room = len(text) // MIN_BYTES_PER_MOVE
    moves, clocks, evals = np.empty(room, np.uint16), np.empty(room, np.float32), np.empty(room, np.int16)
    replay_games(text, games, positions, moves, clocks, evals)

    offsets = np.concatenate([[0], np.cumsum(games["plies"])]).astype(np.int32)
    columns = {
        "moves": pa.ListArray.from_arrays(offsets, moves[: offsets[-1]].copy()),
        "clocks": _sparse_lists(clocks[: offsets[-1]], NO_CLOCK, games["plies"]),
        "evals": _sparse_lists(evals[: offsets[-1]], NO_SCORE, games["plies"]),
        "start_fen": normal_fens,
        "result": pa.array(RESULTS).take(np.minimum(games["result"], UNFINISHED)),
    }
    unread = (declared == NO_RESULT) & _mask(results.is_valid()) & (games["result"] >= UNFINISHED)
    result_problems = {
        row: ("bad_result", f"the result {results[row].as_py()[:40]!r} is not 1-0, 0-1, 1/2-1/2 or *")
        for row in np.flatnonzero(unread).tolist()
    }
    return Replay(columns, result_problems | _explained(original, games, positions) | fen_problems, games["ending"])


def _strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).cast(pa.string())


def replay_movetexts(movetexts: pa.Array, start_fens: pa.Array, results: pa.Array) -> Replay:
    """Replay games given as three string columns. A null means no moves, the standard start or no stated result."""
    lines = pc.binary_join_element_wise(_strings(movetexts).fill_null(""), "", "\n")  # so that no word spans two rows
    original, offsets = text_buffers(lines)
    text = folded(original.tobytes())
    return replay_spans(original, text, offsets[:-1], offsets[1:], _strings(start_fens), _strings(results))


def read_moves(fens: pa.Array, moves: pa.Array) -> Array:
    """Parse one SAN or UCI move per position to its uint16 code, or to `NO_MOVE` unless it is one legal move."""
    replay = replay_movetexts(moves, fens, pa.repeat("*", len(moves)))
    lists = replay.columns["moves"]
    single = lists.value_lengths().to_numpy() == 1
    single[list(replay.problems)] = False
    codes = np.zeros(len(lists), np.uint16)
    codes[single] = lists.values.to_numpy()[lists.offsets.to_numpy()[:-1][single]]
    return codes

"""Turn a chunk of PGN into rows of the games table, and a rejection for each game that cannot be read.

Compiled kernels and Arrow do the work on whole columns. Python handles a single game only to explain its rejection.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.games import tags
from chessmill.games.batch import Batch, Rejection
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn.boundaries import count_lines
from chessmill.games.pgn.characters import IS_DIGIT, IS_LINE_END, folded
from chessmill.games.pgn.movetext import CLOSED, DANGLING
from chessmill.games.pgn.replay import Replay, replay_spans
from chessmill.games.pgn.split import Chunk
from chessmill.games.pgn.tag_section import TagSections, read_tag_sections
from chessmill.games.schema import games_table

_COLUMN_TAGS = {
    "white": "White",
    "black": "Black",
    "white_elo": "WhiteElo",
    "black_elo": "BlackElo",
    "white_title": "WhiteTitle",
    "black_title": "BlackTitle",
    "event": "Event",
    "site": "Site",
    "round": "Round",
    "time_control": "TimeControl",
    "termination": "Termination",
    "eco": "ECO",
    "opening": "Opening",
}
_SIGN_OF_MOVES = re.compile(rb"(?<![a-z]{2})[a-h][1-8](?![0-9])|\d\. ?[A-Z]{1,3}[-x][A-Z]")
_Problems = dict[int, tuple[str, str]]  # the reason and detail of each rejected row


def _rows(mask: pa.Array | Array) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist())


def _variants(names: pa.Array) -> _Problems:
    rows = _rows(tags.are_variants(names))
    return {row: ("variant", f"the variant is {names[row].as_py()[:40]!r}, not standard chess") for row in rows}


def _ply_count(text: str) -> int:
    return int(text) if re.fullmatch(r"\d{1,9}", text) else 0


def _cut_off(chunk: Chunk, text: Array, sections: TagSections, replay: Replay) -> _Problems:
    """Find the games that have no result marker and also show some other sign of being cut off."""
    plies = replay.columns["moves"].value_lengths().to_numpy()
    promised = tags.map_distinct(sections.values["PlyCount"], _ply_count, pa.int64()).fill_null(0).to_numpy()
    decided = pc.not_equal(replay.columns["result"], "*").to_numpy(zero_copy_only=False)
    is_last = chunk.bounds[1:] == len(text)
    signs = {
        "breaks off in mid-line": decided & ~IS_LINE_END[text[chunk.bounds[1:] - 1]],
        "has fewer moves than its PlyCount tag": plies < promised,
        "ends in a move number": replay.endings == DANGLING,
        "has no moves": (plies == 0) & (~decided | is_last & chunk.final),
        "is where the truncated file ends": is_last & chunk.cut,
    }
    return {
        row: ("cut_off", f"the game has no result marker and {sign}")
        for sign, shown in signs.items()
        for row in _rows(shown & (replay.endings != CLOSED))
    }


def _shapeless(chunk: Chunk, text: Array, untagged: Array, replay: Replay) -> _Problems:
    detail = "these moves have no tags, numbers or result, so nothing says where a game ends"
    rows = _rows(untagged & (replay.endings != CLOSED) & ~IS_DIGIT[text[chunk.bounds[:-1]]])
    return dict.fromkeys(rows, ("not_a_game", detail))


def judge_games(chunk: Chunk, text: Array, config: IngestConfig) -> tuple[pa.Table, Array, _Problems]:
    """Parse every game of a chunk, valid or not. `text` is `folded(chunk.data)`.

    Returns:
        A table with one row per game, a mask of the valid rows, and the problem of each rejected row. A title or
        other prose between games also gets a row, which is neither valid nor rejected.
    """
    original = np.frombuffer(chunk.data, np.uint8)
    sections = read_tag_sections(original, text, chunk.bounds)
    values = sections.values
    untagged = sections.stops == chunk.bounds[:-1]
    untagged[list(sections.problems)] = False
    replay = replay_spans(original, text, sections.stops, chunk.bounds[1:], values["FEN"], values["Result"])

    raw = {column: values[tag] for column, tag in _COLUMN_TAGS.items()}
    unknown_date = pc.match_substring_regex(values["Date"], "^[^1-9]*$").fill_null(True)
    raw["date"] = pc.if_else(unknown_date, values["UTCDate"], values["Date"])
    raw["time"] = pc.coalesce(values["UTCTime"], values["Time"])
    columns, ambiguous = tags.normalise(raw, config.date_order)
    columns["speed"] = tags.speeds_by_clocks(columns["time_control"], replay.columns["clocks"])

    problems = (  # if a game has several problems, the last one listed here is reported
        {row: ("ambiguous_date", tags.ambiguous_date_detail(raw["date"][row].as_py())) for row in _rows(ambiguous)}
        | _shapeless(chunk, text, untagged, replay)
        | _cut_off(chunk, text, sections, replay)
        | replay.problems
        | _variants(values["Variant"])
        | sections.problems
    )
    table = games_table(columns | replay.columns)
    good = np.ones(len(table), np.bool_)
    good[list(problems)] = False
    good[untagged & (replay.columns["moves"].value_lengths().to_numpy() == 0)] = False  # a stray `*`
    for row in [row for row in problems if untagged[row]]:
        if not _SIGN_OF_MOVES.search(text[chunk.bounds[row] : chunk.bounds[row + 1]].data):
            del problems[row]
    return table, good, problems


def read_chunk(chunk: Chunk, config: IngestConfig) -> Batch:
    """Read a chunk into a table of its valid games and a list of the rejected ones."""
    text = folded(chunk.data)
    table, good, problems = judge_games(chunk, text, config)
    rejected = []
    line = chunk.first_line
    counted = 0  # the index up to which lines have been counted
    for row, (reason, detail) in sorted(problems.items()):
        start = int(chunk.bounds[row])
        line += count_lines(text, counted, start)
        line += sum(lines for index, lines in chunk.omitted_lines if counted <= index < start)
        counted = start
        rejected.append(Rejection(chunk.file, line, reason, detail))
    rows_before = np.cumsum(good)[sorted(problems)].tolist() + [int(good.sum())] * len(chunk.rejected)
    return Batch(table if good.all() else table.filter(good), rejected + chunk.rejected, rows_before)

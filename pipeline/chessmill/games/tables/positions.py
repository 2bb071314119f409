"""Reading a user's file of labelled positions into rows of the positions table.

Every format takes the same path. A parser splits the file into chunks of named columns, `formats` says what is known
about them, `conventions` settles the unit and point of view, and `labelled` checks each row.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.board.moves import NO_MOVE
from chessmill.errors import InputError
from chessmill.games.batch import Batch
from chessmill.games.binary.bullet_records import is_bullet
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.rows import ROWS
from chessmill.games.streams import HEAD_BYTES, Member
from chessmill.games.tables import contents, formats, move_rows
from chessmill.games.tables.binary import binpack_chunks, bullet_chunks, is_binpack
from chessmill.games.tables.cells import words
from chessmill.games.tables.chunks import PARQUET_MAGIC, head_lines, read_chunks, regrouped
from chessmill.games.tables.conventions import Conventions
from chessmill.games.tables.delimited import has_header
from chessmill.games.tables.epd import COMMENT, epd_chunk, is_epd
from chessmill.games.tables.evaluations import evaluations_chunk, is_evaluation_database
from chessmill.games.tables.formats import PositionFormat
from chessmill.games.tables.game_facts import game_facts
from chessmill.games.tables.headerless import find_headerless
from chessmill.games.tables.json_rows import is_json_document, is_json_lines
from chessmill.games.tables.labelled import Labelled, first_moves
from chessmill.games.tables.layout import Chunk, Layout, known_format, listed_columns
from chessmill.games.tables.recognise import why_no_positions
from chessmill.games.tables.text import TextBlocks, excerpt
from chessmill.games.tables.training_text import is_plain, is_result_list, plain_chunks, result_list_chunks

_BATCH_ROWS = 100_000
_LABELS = ("best_move", "best_moves", "played_move", "move", "cp", "score", "mate", "result")
_ROLE_NOTES = {
    move_rows.CANDIDATES: "has one row per move: each position's rows are read as its scored moves",
    move_rows.PLAYED: (
        "follows games: its moves are read as the moves that were played; if they are best moves, name their column in"
        " ingest.columns.best_move"
    ),
}


def _label_single_rows(labelled: Labelled, chunk: Chunk, conventions: Conventions) -> None:
    """Label positions that have one row each."""
    scores = conventions.scores(chunk, labelled)
    labelled.set_score(scores)
    labelled.set_depth(chunk.column("depth"))
    if "best_moves" in chunk.found:  # equally good moves, which share the score
        moves, owners = words(chunk.column("best_moves"))
    else:
        moves = first_moves(chunk.column("best_move"))
        owners = np.arange(len(moves))
    codes = labelled.moves(moves, owners)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    best_codes = np.full(len(scores), NO_MOVE, np.uint16)
    best_codes[owners[firsts]] = codes[firsts]
    labelled.set_move("best_move", best_codes)
    # Only chessmill's own lists are read, because another program's would have an unknown unit and point of view.
    is_ours = conventions.format in (formats.CHESSMILL, formats.EPD)
    unlisted = pa.nulls(len(scores), pa.string())
    listed, values = (chunk.column(name) if is_ours else unlisted for name in ("scored_moves", "scores"))
    labelled.set_listed_moves(listed, values, (owners, codes, scores[owners]))


def _batch(chunk: Chunk, owners: Array | None, conventions: Conventions, config: IngestConfig) -> Batch:
    """Interpret one chunk. If its rows are candidate moves, `owners` gives the number of each row's position."""
    positions = chunk if owners is None else chunk.take(np.flatnonzero(np.diff(owners, prepend=-1)))
    labelled = Labelled(chunk.file, positions.lines, positions.column("fen"))
    if owners is None:
        _label_single_rows(labelled, chunk, conventions)
    else:
        rows = move_rows.deepest_rows(chunk, owners, bool(conventions.format and conventions.format.evaluations))
        candidates = chunk.take(rows)
        scores = conventions.scores(candidates, labelled, owners[rows])
        move_rows.label_from_candidates(labelled, candidates, owners[rows], scores)
    labelled.set_move("played_move", labelled.moves(first_moves(positions.column("played_move"))))
    if "result" in positions.found:
        has_other_labels = any(name in positions.found for name in _LABELS if name != "result")
        is_part_of_format = conventions.format is not None and conventions.format.result_scale is not None
        needed = is_part_of_format or "result" in config.columns or not has_other_labels
        labelled.set_result(conventions.results(positions, labelled, needed))
    labelled.set_columns(game_facts(positions, labelled, config.date_order, conventions.notes))
    return dataclasses.replace(labelled.batch(chunk.rejected), notes=conventions.new_notes())


def _with_move_as(role: str | None, chunk: Chunk) -> Chunk:
    """Give the column that is only called `move` the meaning that was decided for the file."""
    name = "best_move" if role == move_rows.CANDIDATES else role
    if name is None or name in chunk.found or "move" not in chunk.found:
        return chunk
    found = {**chunk.found, name: chunk.found["move"]}
    return dataclasses.replace(chunk, found=found, cells=chunk.cells | {name: chunk.cells["move"]})


def _has_unexplained_values(chunk: Chunk, config: IngestConfig) -> bool:
    """Whether a table of best moves has an extra column that may be scores, and no setting asks for them."""
    is_extra = chunk.key("score") in formats.OPTIONAL_SCORES and chunk.key("best_move").startswith("best")
    is_wanted = config.point_of_view or config.score_unit or "score" in config.columns
    return is_extra and not is_wanted and not chunk.found.keys() & {"cp", "mate", "rank", "move", "score_type"}


def label_chunks(
    chunks: Iterable[Chunk], known: PositionFormat | None, config: IngestConfig, headed: bool = True
) -> Iterator[Batch]:
    """Turn the chunks of one file into batches of positions.

    Args:
        chunks: The file's rows, with the columns of `formats.POSITION_COLUMNS`.
        known: The file's format, if its syntax has shown it. Otherwise the header may.
        config: The user's settings.
        headed: Whether the file has a header, for error messages.
    """
    chunks = iter(chunks)
    for first in chunks:
        if len(first.lines):
            break
        yield Batch(ROWS.empty_table(), first.rejected, [0] * len(first.rejected))
    else:
        return
    has_own_syntax = known is not None and not known.shapes
    changes = {} if has_own_syntax else contents.corrections(first, config.columns)
    if "best_move" not in config.columns and move_rows.lists_the_best_move(contents.corrected(first, changes)):
        changes["best_move"] = None
    notes = []
    if _has_unexplained_values(first, config):
        changes["score"] = None
        notes.append(
            f"does not say how to read its column {excerpt(first.name('score'))}, so it is left out; to read it, set"
            " ingest.point_of_view and ingest.score_unit"
        )
    if changes:
        first = contents.corrected(first, changes)
        chunks = (contents.corrected(chunk, changes) for chunk in chunks)
    if not any(name in first.found for name in _LABELS):
        columns = listed_columns(first.header) if headed else "it has no header, so its columns go by number, from 1"
        raise InputError(
            f"{first.file} has no column of moves or scores, and no results; {columns}; name one in"
            " ingest.columns.best_move, ingest.columns.played_move, ingest.columns.score or ingest.columns.result"
        )
    known = known or known_format(formats.POSITION_FORMATS, first.header, config.columns)
    conventions = Conventions(known, config, headed)
    conventions.notes += notes
    if known and known.evaluations:
        role: str | None = move_rows.CANDIDATES
    elif has_own_syntax or known is formats.CHESSMILL:
        role = None
    else:
        role = move_rows.role_of_moves(first, config.columns)
        conventions.notes += [_ROLE_NOTES[role]] if role in _ROLE_NOTES else []
    chunks = (_with_move_as(role, chunk) for chunk in itertools.chain([first], chunks))
    if role == move_rows.CANDIDATES:
        yield from (_batch(chunk, owners, conventions, config) for chunk, owners in move_rows.by_position(chunks))
    else:
        yield from (_batch(chunk, None, conventions, config) for chunk in chunks)


def _batches(member: Member, config: IngestConfig) -> Iterator[Batch]:
    """Choose the parser by the start of the file, and read it."""
    file = member.name
    head = member.stream.peek(HEAD_BYTES)
    layout = Layout(
        formats.POSITION_COLUMNS,
        ("fen",),
        config.columns,
        formats=formats.POSITION_FORMATS,
        nested=("score",),
        several=("score_type", "move"),
    )
    blocks = TextBlocks(member)
    lines = [] if head.startswith(PARQUET_MAGIC) else head_lines(head)
    uncommented = [line for line in lines if not re.match(COMMENT, line)]
    if is_binpack(head):
        chunks = binpack_chunks(member, config.allow_truncated)
        yield from label_chunks(_unless_ignored(chunks, config), formats.BINPACK, config)
    elif is_bullet(head):
        chunks = bullet_chunks(member, config.allow_truncated)
        yield from label_chunks(_unless_ignored(chunks, config), formats.BULLET_BINARY, config)
    elif is_evaluation_database(lines):
        chunks = (evaluations_chunk(block, file, blocks.line) for block in blocks)
        yield from label_chunks(chunks, formats.LICHESS_EVALUATIONS, config)
    elif not lines or is_json_lines(lines) or is_json_document(head) or has_header(uncommented, layout):
        yield from label_chunks(read_chunks(member, layout, _BATCH_ROWS), None, config)
    elif is_plain(lines):
        yield from label_chunks(_unless_ignored(plain_chunks(blocks, file), config), formats.STOCKFISH_PLAIN, config)
    elif is_result_list(lines):
        yield from label_chunks(_unless_ignored(result_list_chunks(blocks, file), config), formats.RESULT_LIST, config)
    elif (table := find_headerless(lines, config.columns)) and (table.has_labels or not is_epd(lines, layout)):
        layout = dataclasses.replace(layout, implied_header=table.implied_header)
        yield from label_chunks(read_chunks(member, layout, _BATCH_ROWS), table.format, config, headed=False)
    elif is_epd(lines, layout):
        chunks = (epd_chunk(block, file, blocks.line) for block in blocks)
        yield from label_chunks(_unless_ignored(chunks, config), formats.EPD, config)
    elif reason := why_no_positions(head):
        raise InputError(f"{file} {reason}")
    else:
        yield from label_chunks(read_chunks(member, layout, _BATCH_ROWS), None, config)  # this names what is missing
    yield Batch(ROWS.empty_table(), blocks.cut, [0] * len(blocks.cut))


def _unless_ignored(chunks: Iterable[Chunk], config: IngestConfig) -> Iterator[Chunk]:
    """Empty the columns that `ingest.columns` ignores, in a format that has no header for the mapping to act on."""
    for chunk in chunks:
        cells = {name: column for name, column in chunk.cells.items() if config.columns.get(name) != ""}
        yield dataclasses.replace(chunk, cells=cells)


def read_position_file(member: Member, config: IngestConfig) -> Iterator[Batch]:
    """Read a file of labelled positions, whose format is recognised by its content.

    Args:
        member: A table with a FEN column, EPD, Lichess's evaluation database, or a format for training engines.
        config: The settings that say what the file leaves open.

    Yields:
        Batches with the schema `rows.ROWS`. Scores are for the side to move, and every move is legal.

    Raises:
        ConfigError: If the file needs a setting, or a setting contradicts it.
        InputError: If the file has no column of FENs, or none of labels, or is a damaged binary file.
    """
    return regrouped(_batches(member, config), _BATCH_ROWS)

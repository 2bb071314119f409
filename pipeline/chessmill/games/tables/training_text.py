"""Parsers for two text formats that engine authors train from: lists of results, and Stockfish's `.plain` files.

They only split the text into columns. `formats` says what the scores and results in those columns mean.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.games.batch import Rejection
from chessmill.games.tables.cells import present, texts
from chessmill.games.tables.epd import record_lines
from chessmill.games.tables.headerless import FEN
from chessmill.games.tables.layout import Chunk
from chessmill.games.tables.text import TextBlocks, excerpt

_RESULT = r"1-0|0-1|1/2-1/2|1/2|[01][.,]0+|0[.,]50*"
# `FEN [0.5]`, `FEN; [1.0] 35` or `FEN "1-0";`
_RESULT_LINE = (
    rf'^(?P<fen>{FEN})[\s;,|]*?(?:\[(?P<bracketed>[^\]]*)\]|\s"?(?P<bare>{_RESULT})"?)'
    r"(?:\s+(?P<score>[^\s;,|]+))?[\s;]*$"
)

_PLAIN_COLUMNS = {"fen": "fen", "move": "best_move", "score": "cp", "ply": "ply", "result": "result"}
_PLAIN_END = "e"
_PLAIN_KEYS = [*_PLAIN_COLUMNS, _PLAIN_END]


def is_result_list(lines: list[str]) -> bool:
    """Whether most of the FENs in a file's first lines are followed by a result."""
    with_fen = [line.strip() for line in lines if re.search(FEN, line)]
    return 2 * sum(bool(re.match(_RESULT_LINE, line)) for line in with_fen) > len(with_fen)


def result_list_chunks(blocks: TextBlocks, file: str) -> Iterator[Chunk]:
    """Parse lines that have a FEN, a result and perhaps a score."""
    for block in blocks:
        records, lines = record_lines(block, blocks.line)
        fields = pc.extract_regex(records, _RESULT_LINE)
        parsed = present(fields)
        fen, bracketed, bare, score = map(texts, fields.filter(parsed).flatten())
        rejected = [
            Rejection(file, int(lines[row]), "malformed_row", f"no FEN and result: {excerpt(records[row])}")
            for row in np.flatnonzero(~parsed)
        ]
        cells = {"fen": fen, "result": pc.coalesce(bracketed, bare), "score": score}
        yield Chunk.of(file, cells, lines[parsed], rejected)


def is_plain(lines: list[str]) -> bool:
    """Whether a file's first lines are those of Stockfish's `.plain` format."""
    return any(re.fullmatch(rf"(?i:fen)\s+{FEN}", line.strip()) for line in lines)


def _plain_chunk(file: str, keys: Array, values: pa.Array, lines: Array, starts: Array) -> Chunk:
    """Pivot `key value` lines into one row per record. `starts` marks the first line of each record."""
    records = np.cumsum(starts) - 1
    cells = {}
    for key, ours in enumerate(_PLAIN_COLUMNS.values()):
        source = np.full(starts.sum(), -1)
        source[records[keys == key]] = np.flatnonzero(keys == key)
        cells[ours] = values.take(pa.array(source, mask=source < 0))
    chunk = Chunk.of(file, cells, lines[starts])
    counts = np.bincount(records * len(_PLAIN_KEYS) + keys, minlength=starts.sum() * len(_PLAIN_KEYS))
    counts = counts.reshape(-1, len(_PLAIN_KEYS))
    whole = (counts.max(axis=1, initial=0) == 1) & (counts[:, -1] == 1)
    kept = chunk.take(np.flatnonzero(whole))
    detail = "the record repeats a field, or does not end with the line `e`"
    kept.rejected = [Rejection(file, line, "malformed_row", detail) for line in chunk.lines[~whole].tolist()]
    return kept


def plain_chunks(blocks: TextBlocks, file: str) -> Iterator[Chunk]:
    """Parse Stockfish's `.plain` format, where each record is a few `key value` lines and then the line `e`."""
    keys = lines = np.empty(0, np.int64)
    values = pa.array([], pa.string())
    for block in blocks:
        records, numbers = record_lines(block, blocks.line)
        names, operands = pc.extract_regex(records, r"^(?P<key>\S*)\s*(?P<value>.*)").flatten()
        indices = pc.index_in(pc.utf8_lower(names), pa.array(_PLAIN_KEYS))
        known = present(indices)
        keys = np.concatenate([keys, indices.drop_null().to_numpy()])
        values = pa.concat_arrays([values, operands.filter(known)])
        lines = np.concatenate([lines, numbers[known]])
        starts = (keys == _PLAIN_KEYS.index("fen")) | (np.roll(keys, 1) == _PLAIN_KEYS.index(_PLAIN_END))
        starts[:1] = True
        # The last record may go on in the next block, unless it is already longer than any record can be.
        end = int(np.flatnonzero(starts).max(initial=0))
        if len(keys) - end > len(_PLAIN_KEYS):
            end = len(keys)
        yield _plain_chunk(file, keys[:end], values[:end], lines[:end], starts[:end])
        keys, values, lines = keys[end:], values[end:], lines[end:]
    yield _plain_chunk(file, keys, values, lines, np.arange(len(keys)) == 0)

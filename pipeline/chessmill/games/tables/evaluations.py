"""Parsing the JSON Lines form of Lichess's evaluation database: https://database.lichess.org/#evals

Each line has a position with several evaluations, and each evaluation has one or more lines of play. The parser gives
one row per line of play, which is also how the database's copy on Hugging Face is laid out.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from chessmill.board.jit import Array
from chessmill.games.batch import Rejection
from chessmill.games.tables.json_rows import is_json_lines, json_objects
from chessmill.games.tables.layout import Chunk

_LINE = pa.struct([("cp", pa.float64()), ("mate", pa.float64()), ("line", pa.string())])
_EVALUATION = pa.struct([("depth", pa.float64()), ("knodes", pa.float64()), ("pvs", pa.list_(_LINE))])
_RECORD = pa.schema([("fen", pa.string()), ("evals", pa.list_(_EVALUATION))])


def is_evaluation_database(lines: list[str]) -> bool:
    """Whether a file's first lines are those of Lichess's evaluation database."""
    return is_json_lines(lines) and any('"pvs"' in line for line in lines)


def _records(block: bytes, file: str, first_line: int) -> tuple[pa.Table, Array, list[Rejection]]:
    """Parse a block with Arrow. A block with a bad or an empty line is parsed line by line, to tell which it is."""
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=_RECORD, unexpected_field_behavior="ignore"),
        )
        if len(table) == block.count(b"\n") and not (b"\n\n" in block or block.startswith(b"\n")):
            return table, np.arange(first_line, first_line + len(table)), []
    except pa.ArrowInvalid:
        pass
    objects, rejected = json_objects(block, file, first_line)
    kind = pa.struct(_RECORD)
    records = {}
    for line, record in objects.items():
        try:
            records[line] = pa.scalar(record, kind)
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            form = '{"fen": TEXT, "evals": [{"depth": N, "knodes": N, "pvs": [{"cp": N, "line": TEXT}]}]}'
            rejected.append(Rejection(file, line, "malformed_row", f"the record is not of the form {form}"))
    table = pa.Table.from_struct_array(pa.array(list(records.values()), kind))
    return table, np.array(list(records), np.int64), rejected


def evaluations_chunk(block: bytes, file: str, first_line: int) -> Chunk:
    """Parse a block of the database. A position without any line of play gets one row that has only its FEN."""
    table, lines, rejected = _records(block, file, first_line)
    evaluations = table["evals"].combine_chunks()
    depth, knodes, pvs = evaluations.flatten().flatten()
    cp, mate, line = pvs.flatten().flatten()
    evaluation_of_pv = pc.list_parent_indices(pvs).to_numpy()
    record_of_pv = pc.list_parent_indices(evaluations).to_numpy()[evaluation_of_pv]
    records = np.concatenate([record_of_pv, np.flatnonzero(np.bincount(record_of_pv, minlength=len(lines)) == 0)])
    order = np.argsort(records, kind="stable")
    records = records[order]
    pv_of_row = pa.array(order, mask=order >= len(record_of_pv))
    by_pv = {
        "best_move": line,
        "cp": cp,
        "mate": mate,
        "depth": depth.take(evaluation_of_pv),
        "knodes": knodes.take(evaluation_of_pv),
    }
    cells = {name: column.take(pv_of_row) for name, column in by_pv.items()}
    cells |= {"fen": table["fen"].combine_chunks().take(records), "record": pa.array(lines[records])}
    return Chunk.of(file, cells, lines[records], rejected)

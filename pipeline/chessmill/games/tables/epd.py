"""Parsing Extended Position Description (EPD), which section 16.2 of the PGN standard defines.

A line has the first four fields of a FEN, and then operations such as `bm Nf3; ce 35;`. Each operation is an opcode
followed by its operands. Files in the wild often leave out the semicolons, or detach a check sign from its move.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.games.tables.cells import symbols, texts
from chessmill.games.tables.delimited import has_header
from chessmill.games.tables.labelled import first_moves
from chessmill.games.tables.layout import Chunk, Layout

COMMENT = r"^(#|%|//|```)"

_CE_MATE = 32_767  # the `ce` of a mate is this number minus the plies to mate
_CE_LIMIT = 32_000  # up to here, `ce` is in centipawns

_START = re.compile(
    r"\s*[^\s/,;|\"]+(/[^\s/]+){7}\s+[wb]\s+\S+\s+[^\s,|;]+(\s+\d+\s+\d+)?"
    r"([\s;]*$|[\s;]+[A-Za-z]\w*\s+[^\s;,|])"
)
_FIELDS = r"^(?P<fen>(?:[^\s;]*\s*){4})(?P<hmvc>\d*)\s*(?P<fmvn>\d*)(?P<operations>.*)"
_SIMPLE_OPERATION = re.compile(r' *([a-z][a-z\d]*) (?:([^\s;"]+)|"([^"\\]*)");')  # one operand, and a semicolon
_WELL_FORMED = re.compile(f"(?:{_SIMPLE_OPERATION.pattern})*")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|;|[^\s;"]+')

_MOVE_OPCODES = {"am", "bm", "pm", "pv", "sm"}
_TEXT_OPCODES = {"id", *(f"c{digit}" for digit in range(10))}
_OPCODES = _MOVE_OPCODES | _TEXT_OPCODES | {"acd", "acn", "acs", "ce", "dm", "eco", "fmvn", "hmvc"}
_RESULT_OPCODES = (_TEXT_OPCODES - {"id"}) | {"result", "Result", "res"}
_DETACHED_SUFFIX = re.compile(r"[+#!?]+|e\.?p\.?")
_RESULT = re.compile(r"1-0|0-1|1/2-1/2")
_POINTS = re.compile(r"[01]\.0+|0\.50*|1/2")


def starts_as_epd(lines: list[str]) -> bool:
    """Whether the first line of a file, not counting comments, is an EPD record or a FEN."""
    return bool(_START.match(next((line for line in lines if line.strip() and not re.match(COMMENT, line)), "")))


def is_epd(lines: list[str], table: Layout) -> bool:
    """Whether a file's first lines include an EPD record, and no header with the columns of `table`."""
    lines = [line for line in lines if not re.match(COMMENT, line)]
    return any(map(_START.match, lines)) and not has_header(lines, table)


def _starts_operation(tokens: list[str], at: int, opcode: str) -> bool:
    """Whether `tokens[at]` is the next opcode, although no semicolon has ended the operation `opcode`."""
    token = tokens[at].lower()
    following = tokens[at + 1] if at + 1 < len(tokens) else ";"
    if token not in _OPCODES or following == ";":
        return False
    if opcode in _MOVE_OPCODES and re.fullmatch("c[1-8]", token):  # these opcodes are also pawn moves
        return following.startswith('"')
    in_free_text = opcode not in _OPCODES - _TEXT_OPCODES and not tokens[at - 1].startswith('"')
    return not (in_free_text and ";" in tokens[at:])


def parse_operations(text: str) -> dict[str, str]:
    """Return the operands of each opcode in the part of an EPD line after the position, without their quotes.

    >>> parse_operations('bm Nb6 +; id "test; 1"')
    {'bm': 'Nb6', 'id': 'test; 1'}
    >>> parse_operations("bm Kb6 dm 2")
    {'bm': 'Kb6', 'dm': '2'}
    """
    if _WELL_FORMED.fullmatch(text):  # the usual case, which needs no look at each token
        pairs = _SIMPLE_OPERATION.findall(text)
        if len(simple := {opcode: word or quoted for opcode, word, quoted in pairs}) == len(pairs):
            return simple
    tokens = _TOKEN.findall(text)
    operations: dict[str, list[str]] = {}
    opcode = None
    for at, token in enumerate(tokens):
        if token == ";":
            opcode = None
        elif opcode is None or (operations[opcode] and _starts_operation(tokens, at, opcode)):
            opcode = token.lower() if token.lower() in _OPCODES else token
            operations.setdefault(opcode, [])
        elif not (opcode in _MOVE_OPCODES and operations[opcode] and _DETACHED_SUFFIX.fullmatch(token)):
            operations[opcode].append(token.strip('"'))
    return {opcode: " ".join(operands) for opcode, operands in operations.items()}


def ce_of_mate(moves: int) -> int:
    """Return the `ce` operand for a mate in `moves`, which is negative if the side to move is being mated."""
    if moves > 0:
        return max(_CE_MATE - (2 * moves - 1), _CE_LIMIT + 1)
    return min(-_CE_MATE - 2 * moves, -_CE_LIMIT - 1)


def record_lines(block: bytes, first_line: int) -> tuple[pa.Array, Array]:
    """Return the lines of a block that are neither empty nor comments, and their line numbers."""
    lines = symbols(pc.split_pattern(pa.array([block.decode()]), "\n").flatten())
    is_record = pc.invert(pc.match_substring_regex(lines, COMMENT)).fill_null(False)
    return lines.filter(is_record), first_line + np.flatnonzero(is_record.to_numpy(zero_copy_only=False))


def _game_result(operations: dict[str, str]) -> str | None:
    """Find the result that tuning sets keep in a comment, usually `c9`. Test suites use those for other things."""
    for opcode, operands in operations.items():
        is_points = opcode in ("c9", "result") and _POINTS.fullmatch(operands)
        if is_points or (opcode in _RESULT_OPCODES and _RESULT.fullmatch(operands)):
            return operands
    return None


def epd_chunk(block: bytes, file: str, first_line: int) -> Chunk:
    """Parse a block of EPD lines into the columns of a table of positions."""
    records, lines = record_lines(block, first_line)
    fen, halfmoves, fullmoves, rest = pc.extract_regex(records, _FIELDS).flatten()
    distinct = rest.dictionary_encode()
    parsed = [parse_operations(text) for text in distinct.dictionary.to_pylist()]
    used = set().union(*parsed)

    def operands(opcode: str) -> pa.Array:
        if opcode not in used:
            return pa.nulls(len(lines), pa.string())
        return texts(pa.array([line.get(opcode) for line in parsed], pa.string())).take(distinct.indices)

    halfmoves = pc.coalesce(operands("hmvc"), texts(halfmoves), "0")
    fullmoves = pc.coalesce(operands("fmvn"), texts(fullmoves), "1")
    best = operands("bm")
    states_mate = pc.starts_with(best, "#").fill_null(False)  # mate suites write `bm #3`
    predicted = first_moves(pc.coalesce(operands("pm"), operands("pv")))
    cells = {
        "fen": pc.binary_join_element_wise(texts(fen).fill_null(""), halfmoves, fullmoves, " "),
        "best_moves": pc.coalesce(pc.if_else(states_mate, None, best), predicted),
        "played_move": operands("sm"),
        "cp": operands("ce"),
        "mate": pc.coalesce(operands("dm"), pc.if_else(states_mate, best, None)),
        "depth": operands("acd"),
        "scored_moves": operands("Moves"),
        "scores": operands("Scores"),
    }
    if used & _RESULT_OPCODES:
        cells["result"] = pa.array(map(_game_result, parsed), pa.string()).take(distinct.indices)
    return Chunk.of(file, cells, lines)

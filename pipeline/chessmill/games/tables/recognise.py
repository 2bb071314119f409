"""Telling from the first bytes of a file whether it is a table of games, and what it is if it cannot be read."""

import itertools
import re

from chessmill.games.binary.bullet_records import is_bullet
from chessmill.games.pgn.split import is_pgn
from chessmill.games.tables.binary import is_binpack
from chessmill.games.tables.chunks import PARQUET_MAGIC, head_lines
from chessmill.games.tables.delimited import SEPARATORS, split_line
from chessmill.games.tables.formats import BINPACK, BULLET_BINARY, GAME_COLUMNS
from chessmill.games.tables.headerless import FEN
from chessmill.games.tables.json_rows import is_json_document, is_json_lines
from chessmill.games.tables.layout import Layout, listed_columns
from chessmill.games.tables.text import tidy

USE_POSITIONS = "if it holds positions, read it with --positions (source=positions)"
TAG = re.compile(r'\s*\[\s*\w+\s+"')
NUMBERED_MOVE = r"(\d+\.+ ?)?([KQRBN]?[a-h]?[1-8]?x?[a-h][1-8]|O-O)"

# Two moves, the start of a list of moves, or the start of a whole PGN.
_GAME = re.compile(rf""";?{NUMBERED_MOVE}\S*( \{{[^}}]*\}})? {NUMBERED_MOVE}|\[['"]{NUMBERED_MOVE}|{TAG.pattern}""")
_KNOWN = Layout(GAME_COLUMNS, ("moves",))
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_BINARY_SHARE = 0.03  # random bytes have about three times this share of control bytes, and text has none
_ROWS_BELOW_HEADER = 9


def _is_game(cell: str) -> bool:
    """Whether a cell holds a game. One with half a comment is a fragment of PGN that was split at a comma."""
    return bool(_GAME.match(cell)) and cell.count("{") == cell.count("}")


def _is_header(cells: list[str], following: list[list[str]]) -> bool:
    if len(cells) < 2 or any(_GAME.search(cell) or cell.startswith(("{", "<")) for cell in cells):
        return False
    known = _KNOWN.find(cells)
    if "moves" in known and any(_is_game(cell) for row in following if len(row) > 1 for cell in row):
        return True
    if "moves" in known and len(known) > 1 and all(len(row) >= len(cells) for row in following[:1]):
        return True
    return any(len(row) == len(cells) and any(map(_is_game, row)) for row in following)


def is_game_table(head: bytes) -> bool:
    """Whether a file that starts with `head` is Parquet, JSON with moves, or delimited text that holds games.

    Delimited text needs a header that names known columns, or that stands above a column of moves.
    """
    if head.startswith(PARQUET_MAGIC):
        return True
    lines = head_lines(head)
    if is_json_lines(lines) or is_json_document(head):
        values = re.findall(r'"([^"\n]{1,100})"\s*:\s*\[?\s*"?([^"]*)', tidy(head).decode())
        keys = list({key for key, _ in values})
        return "moves" in _KNOWN.find(keys) or any(_GAME.match(value) for _, value in values)
    lines = list(itertools.takewhile(lambda line: not TAG.match(line), filter(str.strip, lines)))
    if lines and "moves" in _KNOWN.find(lines[:1]) and re.fullmatch(r'[\w "]+', lines[0]):  # a table of one column
        return len(lines) > 1 and bool(_GAME.match(lines[1].lstrip('"')))
    for separator in SEPARATORS:
        rows = [split_line(line, separator) for line in lines]
        for index, cells in enumerate(rows):
            if _is_header(cells, rows[index + 1 :][:_ROWS_BELOW_HEADER]):
                return True
            if any(map(_GAME.match, cells)):
                break
    return False


def _binary(head: bytes, convert_to: str) -> str | None:
    if len(_CONTROL_BYTE.findall(head)) > _BINARY_SHARE * len(head):
        return f"is in a binary format that chessmill does not read; convert it to {convert_to}"
    return None


def why_no_positions(head: bytes) -> str | None:
    """Say what a file that has no positions is, as the rest of a sentence about it, if its first bytes show that."""
    if binary := _binary(head, "EPD, a table with a FEN column, a binpack, or bullet's format"):
        return binary
    if not re.search(FEN, tidy(head).decode()) and (is_game_table(head) or is_pgn(head)):
        return "holds games, not positions; read it without --positions (source=files)"
    return None


def holds_positions(head: bytes) -> bool:
    """Whether a file's first lines have FENs outside any PGN tag or comment."""
    lines = [line for line in head_lines(head) if line.strip()]
    with_fen = sum(bool(re.search(FEN, line)) for line in lines)
    has_games = any(TAG.match(line) or re.match(r"\s*1\.", line) for line in lines)
    return bool(with_fen) and not has_games


def why_no_games(head: bytes) -> str | None:
    """Say what a file that has no games is, as the rest of a sentence about it, if its first bytes show that."""
    if is_binpack(head) or is_bullet(head):
        kind = BINPACK if is_binpack(head) else BULLET_BINARY
        return f"is {kind.name}, which holds positions; read it with --positions (source=positions)"
    if binary := _binary(head, "PGN"):
        return binary
    if holds_positions(head):
        return "holds positions; read it with --positions (source=positions)"
    lines = [line for line in head_lines(head) if line.strip()]
    if is_json_lines(lines) or is_json_document(head):
        header = list(dict.fromkeys(re.findall(r'"([^"\n]{1,100})"\s*:', "".join(lines))))
    else:
        tables = ([split_line(line, separator) for line in lines] for separator in SEPARATORS)
        pairs = (pair for rows in tables for pair in itertools.pairwise(rows))
        header = max((row for row, below in pairs if len(row) == len(below) and all(row[1:])), key=len, default=[])
    if len(header) > 1:
        return f"is a table in which no column holds moves ({listed_columns(header)}); name one in ingest.columns.moves"
    return None

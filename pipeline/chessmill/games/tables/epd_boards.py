"""Reading small EPD and FEN files as python-chess boards, for test suites and opening books.

Unlike in `ingest`, a bad line is an error here, because leaving it out would change the test.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chess

from chessmill.board.boards import checked_board
from chessmill.errors import InputError
from chessmill.games.streams import members
from chessmill.games.tables.epd import COMMENT, parse_operations
from chessmill.games.tables.text import TextBlocks, excerpt

_LINE = re.compile(r"((?:[^\s;]+\s*){1,4})(\d+\s+\d+)?(.*)")


@dataclass(frozen=True)
class Record:
    """One line of an EPD file."""

    file: str
    line: int
    board: chess.Board
    operations: dict[str, str]  # each opcode's operands, without quotes around them

    @property
    def where(self) -> str:
        """The file and line, for error messages."""
        return f"{self.file}, line {self.line}"

    def words(self, opcode: str) -> list[str]:
        """Return the operands of an opcode, or an empty list if the line lacks it."""
        return self.operations.get(opcode, "").replace(",", " ").split()

    def move(self, word: str) -> chess.Move:
        """Parse a move in SAN, long algebraic notation or UCI. Raises `InputError` unless it is legal here."""
        try:
            move = self.board.parse_san(word.rstrip("!?"))
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise InputError(f"{self.where}: {excerpt(word)} is not one legal move")
        return move


def _record(file: str, line: int, text: str) -> Record:
    fields = _LINE.match(text)
    fen, counters, rest = fields.groups("") if fields else (text, "", "")
    operations = parse_operations(rest)
    if "moves" in operations:
        raise InputError(f"{file}, line {line}: moves after a FEN are not read; give the last position, or PGN")
    counters = counters or f"{operations.get('hmvc', 0)} {operations.get('fmvn', 1)}"
    try:
        board = checked_board(" ".join(f"{fen} {counters}".split()))
    except InputError as error:
        raise InputError(f"{file}, line {line}: {error}") from error
    if not any(board.legal_moves):
        raise InputError(f"{file}, line {line}: the position has no legal move")
    return Record(file, line, board, operations)


def read_records(path: Path) -> Iterator[Record]:
    """Yield each position of an EPD or FEN file, which may be compressed.

    Raises:
        InputError: If a line is not a playable position, or the file has none.
    """
    count = 0
    for member in members(path, str(path)):
        blocks = TextBlocks(member)
        for block in blocks:
            for line, text in enumerate(map(str.strip, block.decode().split("\n")), blocks.line):
                if text.strip("\x1a") and not re.match(COMMENT, text):
                    count += 1
                    yield _record(member.name, line, text)
    if not count:
        raise InputError(f"{path} has no positions; it should have a FEN or an EPD record on each line")

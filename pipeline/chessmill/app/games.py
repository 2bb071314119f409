"""Read the FEN or PGN that a user pastes, and write a game as PGN or describe how it ended.

The PGN goes through the same strict reader as `chessmill ingest`.
"""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import chess
import numpy as np
import pyarrow as pa

from chessmill.board.boards import replay
from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import InputError
from chessmill.games.export_pgn import write_pgn
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn.characters import folded
from chessmill.games.pgn.reader import judge_games, read_chunk
from chessmill.games.pgn.split import Chunk, chunks
from chessmill.games.schema import GAMES
from chessmill.games.streams import Member
from chessmill.play.match import game_result, game_row

_NOT_TAGS = ("game_id", "line_id", "start_fen", "moves", "clocks", "evals", "speed")
TAGS = [name for name in GAMES.names if name not in _NOT_TAGS]
_STARTS_AS_FEN = re.compile(r"(?!1/2-)\w*/")
_AROUND_FEN = " \t\r\n\"'`“”‘’"


@dataclass(frozen=True)
class Record:
    """One game as the page holds it."""

    start: str  # a FEN
    moves: list[str]  # in UCI
    tags: dict[str, str | int]  # keyed by the games table's column names


def _read_fen(text: str) -> Record:
    if len(text.splitlines()) > 1:
        raise InputError("a FEN is one line; give one position, or a PGN with a FEN tag")
    fields = text.split()
    if stranger := re.search(r"[^KQRBNPkqrbnp\d/]", fields[0]):
        raise InputError(
            f"bad FEN {text[:100]!r}: {stranger[0]!r} is not a piece; White's are K, Q, R, B, N and P,"
            " and Black's are the same in lower case"
        )
    return Record(replay(" ".join(fields)).fen(), [], {})


def _texts(chunk: Chunk) -> Iterator[str]:
    """The text of each game that the strict reader accepts."""
    _, good, _ = judge_games(chunk, folded(chunk.data), IngestConfig())
    for row in np.flatnonzero(good):
        yield chunk.data[chunk.bounds[row] : chunk.bounds[row + 1]].decode(errors="replace")


def read_games(data: bytes) -> tuple[list[Record], list[str]]:
    """Read a FEN or PGN. Returns the games, and a sentence for each game that could not be read."""
    games, problems = read_games_with_texts(data)
    return [record for record, _ in games], problems


def read_games_with_texts(data: bytes) -> tuple[list[tuple[Record, str]], list[str]]:
    """Like `read_games`, but each game comes with its own part of the PGN, which is empty for a FEN."""
    if _STARTS_AS_FEN.match(text := data.decode("utf-8-sig", "replace").strip(_AROUND_FEN)):
        return [(_read_fen(text), "")], []
    games, problems = [], []
    for chunk in chunks(Member("the PGN", io.BufferedReader(io.BytesIO(data)))):
        batch = read_chunk(chunk, IngestConfig())
        problems += [f"the game at line {one.line} cannot be read: {one.detail}" for one in batch.rejected]
        for row, text in zip(batch.table.to_pylist(), _texts(chunk), strict=True):
            tags = {name: row[name] for name in TAGS if row[name] is not None}
            moves = [UCI_OF_CODE[code] for code in row["moves"]]
            games.append((Record(row["start_fen"] or chess.STARTING_FEN, moves, tags), text))
    if not games:
        raise InputError(problems[0] if problems else "this is neither a FEN nor a PGN game such as 1. e4 e5 2. Nf3")
    return games, problems


def pgn_of(board: chess.Board, tags: Mapping[str, str | int]) -> str:
    """Write a game as PGN.

    Checkmate or stalemate decides the result. Otherwise the `result` tag does, even if a draw could be claimed.
    """
    given = tags.get("result")
    stands = given in ("1-0", "0-1", "1/2-1/2") and any(board.legal_moves)
    row = {name: tags[name] for name in TAGS if name in tags} | game_row(board)
    row["result"] = given if stands else game_result(board) or "*"
    try:
        table = pa.Table.from_pylist([row], GAMES)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError("a rating tag must be a small whole number, and any other tag text") from error
    write_pgn([table], text := io.StringIO())
    return text.getvalue()


def ending(board: chess.Board) -> str | None:
    """How the game ended, in words, or None while it goes on."""
    if (result := game_result(board)) is None:
        return None
    if board.is_checkmate():
        return f"{chess.COLOR_NAMES[not board.turn].title()} wins by checkmate, {result}"
    if board.is_stalemate():
        return "Draw by stalemate"
    if board.is_insufficient_material():
        return "Draw: neither side can mate"
    return "Draw by the fifty-move rule" if board.halfmove_clock >= 100 else "Draw by repetition"


def checked_king(board: chess.Board) -> chess.Square | None:
    return board.king(board.turn) if board.is_check() else None

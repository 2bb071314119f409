"""Write the games table as PGN. Ingesting that PGN gives the same rows again."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import chess
import pyarrow as pa

from chessmill.board.moves import UCI_OF_CODE
from chessmill.board.scores import MATE, MAX_CP

_ROSTER = {
    "Event": "event",
    "Site": "site",
    "Date": "date",
    "Round": "round",
    "White": "white",
    "Black": "black",
}
_OPTIONAL_TAGS = {
    "Time": "time",
    "WhiteElo": "white_elo",
    "BlackElo": "black_elo",
    "WhiteTitle": "white_title",
    "BlackTitle": "black_title",
    "ECO": "eco",
    "Opening": "opening",
    "TimeControl": "time_control",
    "Termination": "termination",
}
_LINE_WIDTH = 79  # the PGN standard's export format
_BATCH_ROWS = 1000


def _tags(game: dict[str, Any]) -> Iterator[str]:
    date = game["date"] or ""
    values = {tag: game[column] or "?" for tag, column in _ROSTER.items()}
    values |= {"Date": date.replace("-", ".") + "????.??.??"[len(date) :], "Result": game["result"]}
    values |= {tag: game[column] for tag, column in _OPTIONAL_TAGS.items() if game[column] is not None}
    if game["start_fen"]:
        values |= {"SetUp": "1", "FEN": game["start_fen"]}
    for tag, value in values.items():
        one_line = re.sub(r"[\x00-\x1f\x85\u2028\u2029]+", " ", str(value))
        escaped = one_line.replace("\\", "\\\\").replace('"', '\\"')
        yield f'[{tag} "{escaped}"]'


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".")


def _eval(score: int) -> str:
    if abs(score) <= MAX_CP:
        return f"{score / 100:.2f}"
    return f"#{MATE - score if score > 0 else -MATE - score}"


def _words(game: dict[str, Any]) -> Iterator[str]:
    board = chess.Board(game["start_fen"] or chess.STARTING_FEN)
    absent = [None] * len(game["moves"])
    interrupted = True  # Black's move needs its number at the start and after a comment
    for code, clock, score in zip(game["moves"], game["clocks"] or absent, game["evals"] or absent, strict=True):
        number = f"{board.fullmove_number}. " if board.turn else f"{board.fullmove_number}... " * interrupted
        yield number + board.san_and_push(chess.Move.from_uci(UCI_OF_CODE[code]))
        commands = [] if score is None else [f"[%eval {_eval(score)}]"]
        commands += [] if clock is None else [f"[%clk {_clock(clock)}]"]
        if interrupted := bool(commands):
            yield f"{{ {' '.join(commands)} }}"
    yield game["result"]


def _lines(words: Iterator[str]) -> Iterator[str]:
    line = next(words)
    for word in words:
        if len(line) + 1 + len(word) > _LINE_WIDTH:
            yield line
            line = word
        else:
            line += f" {word}"
    yield line


def write_pgn(tables: Iterable[pa.Table], file: TextIO) -> int:
    """Write games as PGN, with their tags, clocks and evaluations.

    Args:
        tables: Tables with the columns of `schema.GAMES`.
        file: An open text file.

    Returns:
        The number of games written.
    """
    count = 0
    for table in tables:
        for batch in table.to_batches(_BATCH_ROWS):
            for game in batch.to_pylist():
                file.write("\n".join([*_tags(game), "", *_lines(_words(game)), "", ""]))
        count += len(table)
    return count

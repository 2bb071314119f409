"""Reading and scoring EPD test suites, whose positions have best moves, moves to avoid, or points per move."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chess

from chessmill.errors import InputError
from chessmill.evaluation.intervals import tally
from chessmill.games.tables.epd_boards import Record, read_records
from chessmill.play.player import NO_LIMITS, Limits, Player
from chessmill.runtime.console import progress

_AT_ONCE = 256


@dataclass(frozen=True)
class Problem:
    """One position of a suite, and the moves that count as `right` in it."""

    id: str
    board: chess.Board
    right: frozenset[chess.Move]
    points: dict[chess.Move, int]  # as the Strategic Test Suite gives them, or empty

    @property
    def theme(self) -> str:
        """The id without its final number."""
        return re.sub(r"[\s._#-]*\d+\w?$", "", self.id)


def _points(record: Record) -> dict[chess.Move, int]:
    """Read the points per move: from `c8` with the moves in `c9` or `c7`, or from a `c0` such as "f5=10, Bf2=3"."""
    worths = record.words("c8")
    moves = record.words("c9") or record.words("c7")
    if not (worths and moves and all(map(str.isdecimal, worths))):
        pairs = [re.fullmatch(r"(\S+)=(\d{1,4})", word) for word in record.words("c0")]
        if not all(pair and re.search("[a-h][1-8]|[O0]-[O0]", pair[1]) for pair in pairs):  # an ordinary comment
            return {}
        moves, worths = ([pair[group] for pair in pairs if pair] for group in (1, 2))
    if len(moves) != len(worths):
        raise InputError(f"{record.where}: c8 has {len(worths)} points for {len(moves)} moves")
    return {record.move(move): int(worth) for move, worth in zip(moves, worths, strict=True)}


def _problems(path: Path) -> Iterator[Problem]:
    for record in read_records(path):
        best, avoid = ({record.move(word) for word in record.words(opcode)} for opcode in ("bm", "am"))
        if not (best or avoid):
            raise InputError(f"{record.where}: the position has neither bm nor am, so it cannot be scored")
        right = frozenset((best or set(record.board.legal_moves)) - avoid)
        yield Problem(record.operations.get("id") or f"line {record.line}", record.board, right, _points(record))


def read_suite(path: Path) -> list[Problem]:
    """Read an EPD suite. Raises `InputError`, with the line number, for a position that cannot be scored."""
    return list(_problems(path))


def _summary(answers: Sequence[tuple[Problem, chess.Move]]) -> dict[str, Any]:
    found = tally([move in problem.right for problem, move in answers])
    if most := sum(max(problem.points.values(), default=0) for problem, _ in answers):
        found |= {"points": sum(problem.points.get(move, 0) for problem, move in answers), "most_points": most}
    return found


def score_suite(player: Player, problems: Sequence[Problem], limits: Limits = NO_LIMITS) -> dict[str, Any]:
    """Return the player's accuracy and any points, overall and by theme, and the ids of the positions it `missed`."""
    answers: list[tuple[Problem, chess.Move]] = []
    with progress("Solving positions", len(problems)) as advance:
        for start in range(0, len(problems), _AT_ONCE):
            some = problems[start : start + _AT_ONCE]
            choices = player.choose([problem.board for problem in some], limits)
            answers += zip(some, (choice.move for choice in choices), strict=True)
            advance(len(some))
    themes: dict[str, list[tuple[Problem, chess.Move]]] = {}
    for answer in answers:
        themes.setdefault(answer[0].theme, []).append(answer)
    shown = themes if 1 < len(themes) <= len(answers) / 2 else {}  # unrelated ids would give one theme per position
    return {
        **_summary(answers),
        "themes": [{"theme": theme, **_summary(some)} for theme, some in shown.items()],
        "missed": [problem.id for problem, move in answers if move not in problem.right],
    }

"""Scoring a player on tactics puzzles by Lichess's rule: each move must match the solution, or give checkmate."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import chess

from chessmill.evaluation.intervals import fit_rating, tally
from chessmill.games.tables.puzzles import Puzzle
from chessmill.play.player import NO_LIMITS, Limits, Player
from chessmill.runtime.console import progress

_AT_ONCE = 1024  # puzzles that the player gets in one batch
_BAND = 200  # the width of a rating band in the report


def _solve_together(player: Player, puzzles: Sequence[Puzzle], limits: Limits) -> list[bool]:
    """Advance all the puzzles one move at a time. The boards keep their moves, for networks that read the history."""
    boards = [chess.Board(puzzle.fen) for puzzle in puzzles]
    solved = [False] * len(puzzles)
    trying = list(range(len(puzzles)))
    ply = 0
    while trying:
        for index in trying:
            boards[index].push_uci(puzzles[index].moves[ply])  # the opponent moves first
        choices = player.choose([boards[index] for index in trying], limits)
        going_on = []
        for index, choice in zip(trying, choices, strict=True):
            board = boards[index]
            solution = puzzles[index].moves
            is_last_move = len(solution) < ply + 4  # no further reply and answer follow
            matches = choice.move == board.parse_uci(solution[ply + 1])
            board.push(choice.move)
            if board.is_checkmate() or (matches and is_last_move):
                solved[index] = True
            elif matches:
                going_on.append(index)
        trying = going_on
        ply += 2
    return solved


def solve_puzzles(player: Player, puzzles: Sequence[Puzzle], limits: Limits = NO_LIMITS) -> list[bool]:
    """Return whether the player solves each puzzle."""
    solved: list[bool] = []
    with progress("Solving puzzles", len(puzzles)) as advance:
        for start in range(0, len(puzzles), _AT_ONCE):
            some = puzzles[start : start + _AT_ONCE]
            solved += _solve_together(player, some, limits)
            advance(len(some))
    return solved


def puzzle_report(puzzles: Sequence[Puzzle], solved: Sequence[bool]) -> dict[str, Any]:
    """Summarise which puzzles were solved.

    Returns:
        The keys of `tally` for all the puzzles; the same for each rating band (`bands`) and each theme (`themes`, the
        most common first); and the player's puzzle `rating`, which is None if the puzzles have no ratings.
    """
    rated = [(one.rating, right) for one, right in zip(puzzles, solved, strict=True) if one.rating is not None]
    bands: dict[int, list[bool]] = {}
    for rating, right in sorted(rated):
        bands.setdefault(rating - rating % _BAND, []).append(right)
    themes: dict[str, list[bool]] = {}
    for puzzle, right in zip(puzzles, solved, strict=True):
        for theme in dict.fromkeys(puzzle.themes):
            themes.setdefault(theme, []).append(right)
    return {
        **tally(solved),
        "rating": asdict(fit_rating(*zip(*rated, strict=True))) if rated else None,
        "bands": [{"from": start, "to": start + _BAND - 1, **tally(some)} for start, some in bands.items()],
        "themes": [{"theme": name, **tally(themes[name])} for name in sorted(themes, key=lambda t: -len(themes[t]))],
    }

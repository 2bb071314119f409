"""Looking one move ahead by the rules alone, so that a player neither misses a mate in one nor draws a won game."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event

import chess

from chessmill.play.player import NO_LIMITS, Choice, Limits, Player

FIFTY_MOVES = 100  # in plies


def ended_value(board: chess.Board) -> float | None:
    """The result for the side to move (-1 or 0) if the game is over, or else None.

    Twofold repetition counts as a draw.
    """
    if not any(board.generate_legal_moves()):
        return -1.0 if board.is_check() else 0.0
    is_drawn = board.halfmove_clock >= FIFTY_MOVES or board.is_insufficient_material() or board.is_repetition(2)
    return 0.0 if is_drawn else None


def after(board: chess.Board, move: chess.Move) -> chess.Board:
    """A copy of the board, with its history, on which `move` has been played."""
    child = board.copy()
    child.push(move)
    return child


def ended_values(board: chess.Board, moves: Sequence[chess.Move]) -> dict[chess.Move, float | None]:
    """`ended_value` after each of the moves. It is the opponent's result, so a mating move has -1."""
    board = board.copy()
    results: dict[chess.Move, float | None] = {}
    for move in moves:
        board.push(move)
        results[move] = ended_value(board)
        board.pop()
    return results


class Guarded(Player):
    """Wraps another player, and corrects two kinds of move.

    A mate in one is always played. If the player picks a move that draws at once although its value is above 0 or
    unknown, it is asked again without the drawing moves.
    """

    searches = True

    def __init__(self, player: Player) -> None:
        self._player = player
        self.name = player.name

    def _correct(self, board: chess.Board, choice: Choice, limits: Limits, stop: Event | None) -> Choice:
        results = ended_values(board, limits.allowed(board))
        if mates := [move for move, result in results.items() if result]:
            return replace(choice, move=choice.move if choice.move in mates else mates[0], value=1.0, line=(), mate=1)
        going_on = tuple(move for move, result in results.items() if result is None)
        if going_on and choice.move not in going_on and (choice.value is None or choice.value > 0):
            return self._player.choose([board], replace(limits, moves=going_on), stop)[0]
        return choice

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        choices = self._player.choose(games, limits, stop)
        return [self._correct(board, choice, limits, stop) for board, choice in zip(games, choices, strict=True)]

    def close(self) -> None:
        self._player.close()

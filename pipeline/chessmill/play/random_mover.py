"""A player that makes random moves. It is the weakest opponent that models are measured against."""

import random
from collections.abc import Sequence
from threading import Event

import chess

from chessmill.play.player import NO_LIMITS, Choice, Limits, Player


class RandomPlayer(Player):
    """Plays each legal move with equal probability."""

    name = "random"

    def __init__(self, seed: int = 0) -> None:
        self._generator = random.Random(seed)

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [Choice(self._generator.choice(limits.allowed(board))) for board in games]

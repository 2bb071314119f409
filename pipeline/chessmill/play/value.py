"""The one-ply search: try every move, and play the one that leaves the opponent the lowest value."""

import random
from collections.abc import Sequence
from threading import Event

import chess

from chessmill.models.model import Model
from chessmill.play.lookahead import after, ended_value
from chessmill.play.network import Evaluator
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player
from chessmill.play.sampling import VALUE_PER_LOGIT, sample


class ValuePlayer(Player):
    """Plays by the network's value alone, and ignores its policy.

    Args:
        model: A model with a value head.
        name: The name shown in reports.
        temperature: Above 0, the move is random, and better moves are likelier.
        seed: The seed for those random choices.
    """

    searches = True

    def __init__(self, model: Model, name: str = "value", temperature: float = 0, seed: int = 0) -> None:
        self.model = model
        self.name = name
        self.temperature = temperature
        self._generator = random.Random(seed)
        self._evaluator = Evaluator(model)

    def _search(self, board: chess.Board, limits: Limits) -> Choice:
        children = {move: after(board, move) for move in limits.allowed(board)}
        ended = {move: value for move, child in children.items() if (value := ended_value(child)) is not None}
        going_on = [move for move in children if move not in ended]
        found = self._evaluator.of_games([children[move] for move in going_on])
        values = {move: -value for move, value in ended.items()}
        values |= {move: -answer.value for move, answer in zip(going_on, found, strict=True)}
        move = sample(values, self.temperature * VALUE_PER_LOGIT, self._generator)
        scores = {one.uci(): value for one, value in values.items()}
        return Choice(move, max(values.values()), scores, {"nodes": len(values)})

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search(board, limits) for board in games]

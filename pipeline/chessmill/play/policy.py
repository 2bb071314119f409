"""A player that follows a network's policy, with one forward pass per move and no search."""

import random
from collections.abc import Sequence
from threading import Event

import chess

from chessmill.models.model import Model, Prediction
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player
from chessmill.play.sampling import log_of, sample


def _repeats(board: chess.Board, move: chess.Move) -> bool:
    """Whether a move leads to a position that the game has had before."""
    board.push(move)
    try:
        return board.is_repetition(2)
    finally:
        board.pop()


class PolicyPlayer(Player):
    """Plays the legal move that the network finds likeliest.

    Args:
        model: Any model.
        avoid_repetition: Skip moves that repeat an earlier position, unless the network's value is below 0.
        name: The name shown in reports.
        temperature: Above 0, the move is random. At 1, each move has the probability that the policy gives it.
        seed: The seed for those random choices.
    """

    def __init__(
        self, model: Model, avoid_repetition: bool = True, name: str = "policy", temperature: float = 0, seed: int = 0
    ) -> None:
        self.model = model
        self.avoid_repetition = avoid_repetition
        self.name = name
        self.temperature = temperature
        self._generator = random.Random(seed)

    def _pick(self, board: chess.Board, prediction: Prediction, limits: Limits) -> Choice:
        allowed = [move.uci() for move in limits.allowed(board)] if limits.moves else prediction.moves
        logits = {uci: log_of(prediction.moves[uci]) for uci in allowed}
        avoids = self.avoid_repetition and (prediction.value is None or prediction.value >= 0)
        first = None  # the first move that was skipped, which is played if they all repeat
        while logits:
            move = chess.Move.from_uci(sample(logits, self.temperature, self._generator))
            if not (avoids and _repeats(board, move)):
                break
            first = first or move
            del logits[move.uci()]
        return Choice(move if logits or not first else first, prediction.value, prediction.moves)

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        predictions = self.model.predict_games(games)
        return [self._pick(board, prediction, limits) for board, prediction in zip(games, predictions, strict=True)]

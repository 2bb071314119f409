"""A player for language models, which generate a move as text with no restriction to the legal moves."""

import math
import random
from collections.abc import Sequence
from threading import Event

import chess
import torch

from chessmill.errors import require
from chessmill.models.model import Model, Written
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player


class WriterPlayer(Player):
    """Plays what the network writes if that is a legal move, and otherwise a random legal move.

    It counts its `total` moves, those that were `predicted` (written by the network), and those whose position was
    `known` (part of the training data).

    Args:
        model: A model whose architecture generates text.
        temperature: The sampling temperature; by default the architecture's own. At 0, the likeliest token is taken.
        seed: The seed for sampling and for the random moves.
        name: The name shown in reports.

    Raises:
        ConfigError: The model does not generate text, or the temperature is negative.
    """

    def __init__(self, model: Model, temperature: float | None = None, seed: int = 0, name: str = "writer") -> None:
        network = model.network
        require(network.writes_moves, f"{type(network).__name__} scores the legal moves, and cannot write one freely")
        self.model = model
        self.name = name
        self.temperature = network.writing_temperature if temperature is None else temperature
        require(0 <= self.temperature < math.inf, f"the temperature is {temperature}; give a number from 0 up")
        self._fallback = random.Random(seed)
        self._generator = torch.Generator().manual_seed(self._fallback.getrandbits(63))

    def _pick(self, board: chess.Board, written: Written, limits: Limits) -> Choice:
        allowed = {move.uci(): move for move in limits.allowed(board)}
        predicted = written.text in map(chess.Move.uci, board.legal_moves)
        uci = written.text if predicted else self._fallback.choice(list(allowed))
        if uci not in allowed:  # the move is legal but the limits exclude it, so play the likeliest allowed one
            uci = next(one for one in self.model.predict_games([board])[0].moves if one in allowed)
        return Choice(allowed[uci], counters={"known": int(written.known), "predicted": int(predicted), "total": 1})

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        written = self.model.write_moves(games, self.temperature, self._generator)
        return [self._pick(board, one, limits) for board, one in zip(games, written, strict=True)]

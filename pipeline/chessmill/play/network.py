"""How the searches call a network: positions in, and each position's move logits and value out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import pyarrow as pa
import torch

from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.errors import ConfigError
from chessmill.models.model import Model
from chessmill.play.native.network import NativeNetwork, runs_natively

NO_VALUE = "this model has no value to search with; use search=policy"


class Answer(NamedTuple):
    """A network's output for one position."""

    moves: Array  # the codes of the legal moves, padded with 0
    logits: Array  # one per move, and -inf for the padding
    value: float  # the expected result for the side to move, from -1 to 1


@torch.inference_mode()
def answers(model: Model, rows: pa.Table) -> Iterator[Answer]:
    """Yield an answer for each dataset row, running the torch network on one batch at a time.

    Raises:
        ConfigError: The model has no value head.
    """
    for batch in model.batches(rows):
        scores = model.network.score_moves(batch)
        if scores.value is None:
            raise ConfigError(NO_VALUE)
        yield from map(Answer, scores.moves.int().cpu().numpy(), scores.logits.cpu().numpy(), scores.value.tolist())


class Evaluator:
    """Answers a search's questions in the fastest way that the model allows: compiled kernels, or else torch.

    The kernels use a copy of the weights, so make a new evaluator after changing the model.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._native = NativeNetwork(model) if runs_natively(model) else None

    def of_positions(self, positions: Array) -> list[Answer]:
        """The answers for positions [N, POSITION_SIZE], as if each had no history."""
        if self._native is None:
            return list(answers(self._model, self._model.rows_of_positions(positions)))
        moves, logits, values = self._native.score(positions)
        return list(map(Answer, moves, logits, values.tolist()))

    def of_games(self, games: Sequence[chess.Board]) -> list[Answer]:
        """The answers for the boards' current positions, with their repetitions and history if the model reads them."""
        if not games:
            return []
        if self._native is None:
            return list(answers(self._model, self._model.rows_of_games(games)))
        return self.of_positions(read_positions([board.fen() for board in games]))  # a squareformer reads neither

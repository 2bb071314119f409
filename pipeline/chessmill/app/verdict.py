"""Score every legal move of a position with Stockfish, for the app to show beside a model's probabilities."""

from threading import Event, Lock
from typing import Any

import chess
import numpy as np

from chessmill.app.work import holding
from chessmill.board.scores import MATE, MAX_CP, win_probability
from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine, Line
from chessmill.errors import EngineError

_LIMIT = "depth 12 movetime 1000"
_MOST_MOVES = 218  # no position has more legal moves


def score_text(score: int) -> str:
    """Write a score as GUIs do: `+0.35` in pawns, `#3` for a mate in three, or `#-3` for being mated."""
    return f"{score / 100:+.2f}" if abs(score) <= MAX_CP else f"#{'-' * (score < 0)}{MATE - abs(score)}"


class Judge:
    """One Stockfish process that all requests share. It starts on first use, and again after a crash."""

    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._lock = Lock()

    def _search(self, board: chess.Board, stop: Event | None) -> tuple[str, list[Line]]:
        with holding(self._lock, stop):
            try:
                if self._engine is None:
                    self._engine = Engine([find_stockfish()])
                    self._engine.configure(MultiPV=_MOST_MOVES)
                moves = " ".join(move.uci() for move in board.move_stack)
                return self._engine.name, self._engine.search(f"fen {board.root().fen()} moves {moves}", _LIMIT).lines
            except EngineError:
                self.close()
                raise

    def verdict(self, board: chess.Board, stop: Event | None = None) -> dict[str, Any]:
        """Return the moves, best first, or else a `note` on why there are none.

        Each move has its `score` from White's side, and its `loss` of win probability compared with the best move.
        """
        try:
            name, lines = self._search(board, stop)
        except EngineError as error:
            return {"note": f"No verdict: {error}."}
        if not lines:
            return {"note": f"{name} has no move to score here."}
        sign = 1 if board.turn else -1
        chances = win_probability(np.array([line.score for line in lines])).tolist()
        moves = [
            {"uci": line.move, "score": score_text(sign * line.score), "loss": chances[0] - chance}
            for line, chance in zip(lines, chances, strict=True)
        ]
        return {"engine": name, "depth": lines[0].depth, "value": sign * (2 * chances[0] - 1), "moves": moves}

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

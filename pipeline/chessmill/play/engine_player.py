"""Any UCI engine, such as Stockfish or lc0, as a `Player`."""

import math
from collections.abc import Mapping, Sequence
from threading import Event

import chess
import numpy as np

from chessmill.board.fen import read_positions
from chessmill.board.scores import win_probability
from chessmill.engine.uci import Engine
from chessmill.errors import ConfigError, EngineError
from chessmill.play.clock import share_clock
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None or seconds == math.inf else max(1, round(1000 * seconds))


def _go_arguments(limits: Limits, turn: chess.Color) -> str:
    """Write limits as the arguments of UCI's `go`. With both clocks known, the engine manages its own time."""
    bounds = {"depth": limits.depth, "nodes": limits.nodes}
    if limits.opponent_clock is None:
        bounds["movetime"] = _milliseconds(share_clock(limits).usual)
    else:
        own, other = "wb" if turn == chess.WHITE else "bw"
        bounds |= {
            "movetime": _milliseconds(limits.seconds),
            f"{own}time": _milliseconds(limits.clock),
            f"{other}time": _milliseconds(limits.opponent_clock),
            "winc": round(1000 * limits.increment),
            "binc": round(1000 * limits.increment),
            "movestogo": limits.moves_to_go,
        }
    return " ".join(f"{word} {amount}" for word, amount in bounds.items() if amount)


class EnginePlayer(Player):
    """Runs a UCI engine in its own process.

    The engine's memory is cleared before each move, so that its games repeat under a depth or node limit. In a timed
    game, which cannot repeat anyway, it keeps its memory from move to move.

    Args:
        command: The program and its arguments.
        limits: The limits for a move that is given none.
        **options: The engine's UCI options.
    """

    searches = True

    def __init__(self, command: Sequence[str], limits: Limits = NO_LIMITS, **options: object) -> None:
        self._engine = Engine(command)
        self._limits = limits
        bounds = [f"{key}={amount}" for key, amount in vars(limits).items() if amount != getattr(NO_LIMITS, key)]
        self.name = ", ".join([self._engine.name, *bounds])
        self.ranges = self._engine.ranges
        self.identity = self._engine.identity
        self.configure(options)

    def configure(self, options: Mapping[str, object]) -> None:
        """Set UCI options. If the engine refuses one, close it and raise `EngineError`."""
        try:
            self._engine.configure(**options)
        except EngineError:
            self.close()
            raise

    def _search(self, board: chess.Board, limits: Limits, stop: Event | None) -> Choice:
        arguments = _go_arguments(limits, board.turn)
        if not arguments and stop is None:
            raise ConfigError(f"{self.name} needs a depth, node or time limit")
        arguments = arguments or "infinite"
        if limits.moves:
            arguments += " searchmoves " + " ".join(move.uci() for move in limits.allowed(board))
        start = board.root().fen()
        read_positions([start])  # refuses an impossible position, which can crash an engine
        moves = " ".join(move.uci() for move in board.move_stack)
        is_timed = limits.opponent_clock is not None
        best, lines = self._engine.search(f"fen {start} moves {moves}", arguments, fresh=not is_timed, stop=stop)
        try:
            move = board.parse_uci(best)
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise EngineError(f"{self.name} played the illegal move {best!r} in {board.fen()}")
        values = (2 * win_probability(np.array([line.score for line in lines])) - 1).tolist()
        scores = {line.move: value for line, value in zip(lines, values, strict=True)}
        return Choice(move, values[0] if values else None, scores)

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search(board, limits.otherwise(self._limits), stop) for board in games]

    def close(self) -> None:
        self._engine.close()

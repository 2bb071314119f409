"""Players and searches as a user's own package would define them."""

import random
import time
from pathlib import Path

from chessmill.play.player import NO_LIMITS, Choice, Player
from chessmill.play.searches import MoveSearch


class Greedy(Player):
    def __init__(self, seed: int = 0, captures=True, notes: Path | None = None):
        self.random, self.captures, self.notes = random.Random(seed), captures, notes

    def choose(self, games, limits=NO_LIMITS, stop=None):
        return [Choice(self.pick(board, limits.allowed(board))) for board in games]

    def pick(self, board, moves):
        return self.random.choice([move for move in moves if self.captures and board.is_capture(move)] or moves)


class Slow(Greedy):
    def choose(self, games, limits=NO_LIMITS, stop=None):
        if limits.clock is not None:
            time.sleep(0.1)
        return super().choose(games, limits, stop)


class Unfinished(Player):
    pass


class NthMove(MoveSearch):
    def __init__(self, rank: int = 1):
        self.rank = rank

    def choose(self, model, board, limits, stop):
        [prediction] = model.predict_games([board])
        allowed = [uci for uci in prediction.moves if board.parse_uci(uci) in limits.allowed(board)]
        move = board.parse_uci(allowed[min(self.rank, len(allowed)) - 1])
        return Choice(move, prediction.value, counters={"nodes": limits.nodes or 1})


class UnfinishedSearch(MoveSearch):
    pass

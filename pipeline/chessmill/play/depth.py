"""The fixed-depth search that was published with ChessFormer.

It follows the policy's likeliest moves for a few plies, averages the values at the ends of each root move's lines,
and blends those averages with the policy's logits.
"""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

import chess
import numpy as np
from scipy.special import entr, softmax

from chessmill.board.jit import Array
from chessmill.board.moves import UCI_OF_CODE
from chessmill.models.model import Model
from chessmill.play.clock import share_clock
from chessmill.play.lookahead import after, ended_value
from chessmill.play.network import Answer, Evaluator
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player
from chessmill.play.sampling import sample

# As published: the root follows 8 moves, and each later ply 0.6 times as many.
_TOP_MOVES = 8
_NARROWING = 0.6


def breadth(ply: int) -> int:
    """How many moves are followed from a position that is `ply` plies below the root."""
    return max(1, math.floor(_TOP_MOVES * _NARROWING**ply))


def blend(top_logits: Array, scores: Array, policy: Array) -> Array:
    """Mix the root moves' logits with their searched `scores`, into their final logits.

    `policy` has the probabilities of all the legal moves. The lower its entropy, the less the scores count.
    """
    confidence = 1 - entr(policy).sum() / math.log(len(policy)) if len(policy) > 1 else 1
    centred = scores - scores.mean()
    scaled = centred * np.linalg.norm(top_logits) / max(float(np.linalg.norm(centred)), 1e-9)
    return np.asarray(confidence * top_logits + (1 - confidence) * scaled)


@dataclass(frozen=True)
class _Leaf:
    """The end of a line."""

    root_move: int  # the index of the line's first move
    board: chess.Board
    weight: float  # the policy's probability of the line's moves after the first
    value: float  # for the side to move at the root
    answer: Answer | None  # None where the game has ended


def _ranked(answer: Answer) -> tuple[list[chess.Move], Array]:
    """The legal moves and their logits, likeliest first."""
    order = np.argsort(-answer.logits, kind="stable")[: np.count_nonzero(answer.moves)]
    moves = [chess.Move.from_uci(UCI_OF_CODE[code]) for code in answer.moves[order]]
    return moves, answer.logits[order].astype(float)


class DepthPlayer(Player):
    """Searches one ply deeper at a time. If it is stopped or runs out of time, it uses the last complete ply.

    Args:
        model: A model with a value head.
        depth: The depth in plies, for a move whose limits give none.
        name: The name shown in reports.
        temperature: Above 0, the move is sampled from the final logits at this temperature.
        seed: The seed for that sampling.
    """

    searches = True

    def __init__(self, model: Model, depth: int, name: str = "depth", temperature: float = 0, seed: int = 0) -> None:
        self.model = model
        self.depth = depth
        self.name = name
        self.temperature = temperature
        self._generator = random.Random(seed)
        self._evaluator = Evaluator(model)

    def _leaves(self, lines: list[tuple[int, chess.Board, float]], turn: chess.Color) -> list[_Leaf]:
        """Evaluate lines, each a root move's index, a board and a weight. `turn` is the root's side to move."""
        ended = [ended_value(board) for _, board, _ in lines]
        going_on = [board for (_, board, _), value in zip(lines, ended, strict=True) if value is None]
        found = iter(self._evaluator.of_games(going_on))
        leaves = []
        for (root_move, board, weight), result in zip(lines, ended, strict=True):
            answer = next(found) if result is None else None
            value = answer.value if answer else result or 0
            leaves.append(_Leaf(root_move, board, weight, value if board.turn == turn else -value, answer))
        return leaves

    def _deepen(self, leaves: list[_Leaf], ply: int, turn: chess.Color) -> list[_Leaf]:
        """Replace each leaf where the game goes on by its likeliest children."""
        lines = []
        for leaf in leaves:
            if leaf.answer:
                moves, logits = _ranked(leaf.answer)
                for move, share in zip(moves[: breadth(ply)], softmax(logits), strict=False):
                    lines.append((leaf.root_move, after(leaf.board, move), leaf.weight * share))
        return [leaf for leaf in leaves if not leaf.answer] + self._leaves(lines, turn)

    def _search(self, board: chess.Board, limits: Limits, stop: Event | None) -> Choice:
        # A ply takes several times as long as all before it, so none is started after the first part of the time.
        deadline = time.monotonic() + share_clock(limits).usual / (1 + breadth(1))
        [root] = self._evaluator.of_games([board])
        ranked, logits = _ranked(root)
        allowed = limits.allowed(board)
        top = [index for index, move in enumerate(ranked) if move in allowed][: breadth(0)]
        moves = [ranked[index] for index in top]
        leaves = self._leaves([(index, after(board, move), 1.0) for index, move in enumerate(moves)], board.turn)
        nodes = 1 + len(leaves)
        for ply in range(1, limits.depth or self.depth):
            spent = time.monotonic() >= deadline or nodes >= (limits.nodes or math.inf)
            if spent or (stop and stop.is_set()) or not any(leaf.answer for leaf in leaves):
                break
            leaves = self._deepen(leaves, ply, board.turn)
            nodes += len(leaves)
        owners = [leaf.root_move for leaf in leaves]
        weights = np.array([leaf.weight for leaf in leaves]) + 1e-300  # so that no root move's total is 0
        scores = np.bincount(owners, weights * [leaf.value for leaf in leaves]) / np.bincount(owners, weights)
        final = dict(zip(moves, blend(logits[top], scores, softmax(logits)).tolist(), strict=True))
        move = sample(final, self.temperature, self._generator)
        # If the move draws, report the root's own value, so that `Guarded` can tell whether a draw is welcome.
        value = float(scores[moves.index(move)]) or root.value
        return Choice(move, value, {one.uci(): logit for one, logit in final.items()}, {"nodes": nodes})

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search(board, limits, stop) for board in games]

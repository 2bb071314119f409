"""The player that searches with alpha-beta: it manages the time, obeys `stop`, and turns lines into a `Choice`."""

import math
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from threading import TIMEOUT_MAX, Event

import chess

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import require_choice
from chessmill.models.nnue.quantised import QuantisedNetwork
from chessmill.play.adjudication import value_of
from chessmill.play.alphabeta.deepening import Line, Searcher
from chessmill.play.alphabeta.pruning import TECHNIQUES
from chessmill.play.alphabeta.state import MATE, MATE_BOUND, MAX_PLY
from chessmill.play.clock import share_clock
from chessmill.play.player import NO_LIMITS, UNBOUNDED, Choice, Limits, Player
from chessmill.play.sampling import VALUE_PER_LOGIT, sample

USUAL_LIMITS = Limits(nodes=100_000)
_MAX_DEPTH = MAX_PLY - 28  # the rest is left for checks and captures
_NO_NODE_LIMIT = 2**62
_POLL_SECONDS = 0.002  # between looks at `stop`
_SAMPLED_LINES = 4  # at a temperature, the move is drawn from this many of the best
# Guesses of the size of a search, for the share of the table that it gets.
_NODES_PER_SECOND = 2_000_000
_NODES_AT_DEPTH_ZERO = 256  # it doubles with each ply
# On a clock, no depth is started after this share of the usual time, as it takes about as long as all before it.
_SETTLED_SHARE = 0.6
_UNSETTLED_SHARE = 1.2  # the same, when the last depth changed the move or lowered its score
_SCORE_DROP = 25  # centipawns


def _read_pruning(text: str) -> int:
    """Convert `all`, `none` or names joined by `+` to the bits of `TECHNIQUES`."""
    bits = {"all": sum(TECHNIQUES.values()), "none": 0, **TECHNIQUES}
    chosen = 0
    for name in text.split("+"):
        require_choice("pruning", name, tuple(bits))
        chosen |= bits[name]
    return chosen


def _choice_of(line: Line) -> Choice:
    move, *replies = (chess.Move.from_uci(UCI_OF_CODE[code]) for code in line.moves)
    choice = Choice(move, line=tuple(replies), depth=line.depth)
    if abs(line.score) < MATE_BOUND:
        return replace(choice, value=value_of(line.score), centipawns=line.score)
    sign = 1 if line.score > 0 else -1
    return replace(choice, value=float(sign), mate=sign * ((MATE - abs(line.score) + 1) // 2))


def _is_settled_mate(line: Line) -> bool:
    """Whether a line mates, and the search is so much deeper than the mate that it would have seen a quicker one."""
    return line.depth > 2 * (MATE - abs(line.score))


def _time_share(best: Line, before: Line) -> float:
    is_settled = best.moves[0] == before.moves[0] and best.score > before.score - _SCORE_DROP
    return _SETTLED_SHARE if is_settled else _UNSETTLED_SHARE


class AlphaBetaPlayer(Player):
    """Plays an NNUE with an alpha-beta search, on one core. Making one loads the kernels, or else compiles them.

    A search with only a node or depth limit starts from an empty memory, so its result depends on nothing but the game.
    Any other search keeps what the earlier ones found.

    Args:
        weights: The network.
        megabytes: The size of the transposition table.
        usual: The limits for a move that is given none.
        name: The name shown in reports.
        temperature: Above 0, the move is drawn from the best few, and better moves are likelier.
        seed: The seed for those draws.
        pruning: The pruning techniques to use: `all`, `none`, or names in `TECHNIQUES` joined by `+`.

    Raises:
        ConfigError: `pruning` names an unknown technique.
    """

    searches = True

    def __init__(
        self,
        weights: QuantisedNetwork,
        megabytes: int = 256,
        usual: Limits = USUAL_LIMITS,
        name: str = "alphabeta",
        temperature: float = 0,
        seed: int = 0,
        pruning: str = "all",
    ) -> None:
        self.name = name
        self.temperature = temperature
        self._usual = usual
        self._generator = random.Random(seed)
        self._searcher = Searcher(weights, megabytes, _read_pruning(pruning))
        # This compiles every kernel, including those for a game's history, before any clock runs.
        board = chess.Board()
        board.push_uci("g1f3")
        self._start(board, Limits(depth=1))
        next(self._searcher.deepen(list(board.legal_moves), 1))

    def _start(self, board: chess.Board, limits: Limits) -> None:
        node_limit = _NO_NODE_LIMIT if limits.nodes in (None, UNBOUNDED) else min(limits.nodes or 0, _NO_NODE_LIMIT)
        nodes_for_depth = _NODES_AT_DEPTH_ZERO << min(limits.depth or _MAX_DEPTH, _MAX_DEPTH)
        seconds = share_clock(limits).usual
        nodes = min(node_limit, nodes_for_depth, _NODES_PER_SECOND * seconds)
        if seconds == math.inf and limits.nodes != UNBOUNDED:
            self._searcher.forget(nodes)
        else:
            self._searcher.grow_table(nodes)
        self._searcher.start(board, node_limit)

    def _choice(self, lines: Sequence[Line], shown: int, temperature: float) -> Choice:
        choices = [_choice_of(line) for line in lines]
        values = [choice.value or 0 for choice in choices]
        scores = {choice.move.uci(): value for choice, value in zip(choices, values, strict=True)}
        drawn = 0
        if temperature and not choices[0].mate:
            drawn = sample(dict(enumerate(values[:_SAMPLED_LINES])), temperature * VALUE_PER_LOGIT, self._generator)
        played = choices.pop(drawn)
        counters = {"nodes": self._searcher.nodes}
        return replace(played, scores=scores, counters=counters, alternatives=tuple(choices[: shown - 1]))

    def _deepen(self, board: chess.Board, limits: Limits, started: float) -> list[Line]:
        """Search until a limit is reached, or until another depth would not be worth its time."""
        allowed = limits.allowed(board)
        count = max(limits.lines, _SAMPLED_LINES if self.temperature else 1)
        lines: list[Line] = []
        for deeper in self._searcher.deepen(allowed, count):
            before = (lines or deeper)[0]
            lines = deeper
            if lines[0].depth >= min(limits.depth or _MAX_DEPTH, _MAX_DEPTH) or all(map(_is_settled_mate, lines)):
                break
            if limits.clock is not None:
                enough = share_clock(limits).usual * _time_share(lines[0], before)
                if len(allowed) == 1 or time.monotonic() - started >= enough:
                    break
            if self.watcher:
                self.watcher(self._choice(lines, limits.lines, temperature=0))
        return lines

    def _search(self, board: chess.Board, limits: Limits, stop: Event | None) -> Choice:
        """Compiled code cannot read a clock or an event, so it runs in a second thread while this one watches them."""
        started = time.monotonic()
        deadline = started + share_clock(limits).most
        self._start(board, limits)
        with ThreadPoolExecutor(1) as thread:
            try:
                search = thread.submit(self._deepen, board, limits, started)
                while not search.done() and time.monotonic() < deadline and not (stop and stop.is_set()):
                    wait([search], min(_POLL_SECONDS if stop else TIMEOUT_MAX, deadline - time.monotonic()))
            finally:  # also after Ctrl-C
                self._searcher.stop()
        return self._choice(search.result(), limits.lines, self.temperature)

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search(board, limits.otherwise(self._usual), stop) for board in games]

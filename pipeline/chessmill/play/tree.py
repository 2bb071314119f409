"""Monte Carlo tree search with the PUCT rule, as in AlphaZero, guided by a network's policy and value.

This module runs the search: it decides when to stop, sends batches of leaves to the network, and picks the move.
The tree itself, and the compiled code that walks it, are in `tree_nodes`.
"""

import itertools
import math
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import chess
import numpy as np
import pyarrow as pa

from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hashes
from chessmill.board.jit import Array
from chessmill.board.moves import CODE_OF_UCI, UCI_OF_CODE
from chessmill.board.position import POSITION_SIZE
from chessmill.models.model import Model, with_history
from chessmill.play import tree_nodes
from chessmill.play.clock import share_clock
from chessmill.play.lookahead import FIFTY_MOVES, ended_values
from chessmill.play.network import Answer, Evaluator, answers
from chessmill.play.player import NO_LIMITS, UNBOUNDED, Choice, Limits, Player
from chessmill.play.sampling import log_of, sample
from chessmill.play.tree_nodes import DRAWN, EDGE, ENTRY, LOST, NO_NODE, NODE, OPEN, ROOT, WON, Tree

USUAL_LIMITS = Limits(nodes=800)
_NODES_AT_DEPTH_ONE = 50  # this search has no fixed depth, so a limit of depth D means this many nodes times D squared
_EDGES_PER_NODE = 32  # on average, for dividing the memory
_CACHE_SHARE = 0.25  # of the memory
_CPU_BATCH = 32
_GPU_BATCH = 256
_VISITS_PER_ROW = 8  # a batch's leaves are chosen before any of them is evaluated, so a small tree gets small batches
_VISITS_PER_ROUND = 2000  # the clock is checked at least this often, even if the cache has every answer
_BATCH_SECONDS = 0.05  # the longest that a batch should take, if a clock or a signal can end the search
_WATCH_SECONDS = 0.5  # between calls to the watcher
_RIVAL_SHARE = 0.25  # a move with more than this share of the best move's visits may still overtake it


class _Option(NamedTuple):
    """A move from some node, with its statistics from the point of view of the side that makes it."""

    mate: float  # positive for a proven win and negative for a proven loss; quick wins and slow losses rank higher
    visits: int
    prior: float
    value: float | None  # None if the move has not been tried
    child: int
    uci: str


class _Game(NamedTuple):
    """The game that led to the root."""

    positions: Array  # those since the last capture or pawn move, ending with the root's; only they can repeat
    start_fen: str = ""  # this and `moves` are filled in only for a model that reads history
    moves: tuple[int, ...] = ()


def _allocate(megabytes: int, batch: int, by_line: bool, constants: Mapping[str, float]) -> Tree:
    """An empty tree. The operating system commits its memory only as the tree grows."""
    size = megabytes << 20
    nodes = int(size * (1 - _CACHE_SHARE)) // (NODE.itemsize + _EDGES_PER_NODE * EDGE.itemsize)
    return Tree(
        nodes=np.zeros(nodes, NODE),
        edges=np.zeros(nodes * _EDGES_PER_NODE, EDGE),
        cache=np.zeros(int(size * _CACHE_SHARE) // ENTRY.itemsize, ENTRY),
        counts=np.zeros(2, int),
        waiting=np.zeros(batch, np.int64),
        positions=np.zeros((batch, POSITION_SIZE), np.int64),
        by_line=by_line,
        **constants,
    )


def _game_of(board: chess.Board, with_moves: bool) -> _Game:
    recent = board.copy(stack=min(board.halfmove_clock, FIFTY_MOVES))
    fens = [board.fen()]
    while recent.move_stack:
        recent.pop()
        fens.append(recent.fen())
    positions = read_positions(fens[::-1])
    if not with_moves:
        return _Game(positions)
    return _Game(positions, board.root().fen(), tuple(CODE_OF_UCI[move.uci()] for move in board.move_stack))


def _moves_to_mate(state: int, plies: int) -> int | None:
    """A node's proven result as UCI reports it: in moves, and negative if the side to move gets mated."""
    return {WON: (plies + 1) // 2, LOST: -(plies // 2)}.get(state)


class TreePlayer(Player):
    """Searches a tree, and plays the most visited move. The games of a batch are searched one after another.

    Args:
        model: A model with a value head.
        megabytes: The memory for the tree and its cache of network outputs. A search stops when the tree is full.
        limits: The limits for a move that is given none.
        name: The name shown in reports.
        temperature: Above 0, the move is random. At 1, its probability is proportional to its visits.
        seed: The seed for those random choices.
        constants: Values for `exploration`, `first_visit_penalty` or `policy_temperature`; see `tree_nodes`.
    """

    searches = True

    def __init__(
        self,
        model: Model,
        megabytes: int,
        limits: Limits = USUAL_LIMITS,
        name: str = "tree",
        temperature: float = 0,
        seed: int = 0,
        constants: Mapping[str, float] | None = None,
    ) -> None:
        self.model = model
        self.name = name
        self.temperature = temperature
        self._limits = limits
        self._generator = random.Random(seed)
        self._evaluator = Evaluator(model)
        batch = _CPU_BATCH if next(model.network.parameters()).is_cpu else _GPU_BATCH
        self._tree = _allocate(megabytes, batch, model.reads_history, constants or {})
        self._root_value = 0.0  # the network's value for the root, without search
        self._drawing: set[str] = set()  # the root's moves that draw at once, whether or not they have been tried

    def _options(self, index: int) -> list[_Option]:
        """A node's moves, best first."""
        nodes = self._tree.nodes
        first = nodes["first_edge"][index]
        options = []
        for prior, child, code in self._tree.edges[first : first + nodes["edges"][index]].tolist():
            if child == NO_NODE:
                options.append(_Option(0, 0, prior, None, child, UCI_OF_CODE[code]))
                continue
            total, visits, plies, state = nodes[["total", "visits", "plies", "state"]][child].tolist()
            value = {WON: -1.0, LOST: 1.0, DRAWN: 0.0}.get(state, -total / visits)
            mate = value / (1 + plies) if state in (WON, LOST) else 0
            options.append(_Option(mate, visits, prior, value, child, UCI_OF_CODE[code]))
        return sorted(options, key=lambda option: (option.mate, option.visits, option.prior), reverse=True)

    def _draws(self, option: _Option) -> bool:
        return option.uci in self._drawing or (
            option.child != NO_NODE and self._tree.nodes["state"][option.child] == DRAWN
        )

    def _candidates(self) -> list[_Option]:
        """The root's playable moves: those with the best proven result, less any draws if the player stands better."""
        options = self._options(ROOT)
        options = [option for option in options if option.mate == options[0].mate]
        going_on = [one for one in options if not self._draws(one)]
        if going_on and (self._root_value if going_on[0].value is None else going_on[0].value) > 0:
            return going_on
        return options

    def _best_line(self, index: int) -> tuple[chess.Move, ...]:
        """The best moves from a node, as far as the tree goes."""
        line = []
        while index != NO_NODE and (replies := self._options(index)):
            line.append(chess.Move.from_uci(replies[0].uci))
            index = replies[0].child
        return tuple(line)

    def _alternative(self, option: _Option) -> Choice:
        """A root move that has been tried, with its own value, line and proven mate."""
        child = self._tree.nodes[option.child]
        state = {WON: LOST, LOST: WON}.get(child["state"], OPEN)
        mate = _moves_to_mate(state, int(child["plies"]) + 1)
        return Choice(chess.Move.from_uci(option.uci), option.value, line=self._best_line(option.child), mate=mate)

    def _choice(self, option: _Option, lines: int) -> Choice:
        """The search's result if it plays `option`, with the next best tried moves to make up `lines` lines."""
        root = self._tree.nodes[ROOT]
        mate = _moves_to_mate(root["state"], int(root["plies"]))
        value = self._root_value if option.value is None else option.value
        visits = max(int(root["visits"]), 1)
        options = self._options(ROOT)
        choice = Choice(
            chess.Move.from_uci(option.uci),
            math.copysign(1, mate) if mate else value,
            {one.uci: (one.visits + one.prior) / visits for one in options},
            {"nodes": visits},
            self._best_line(option.child),
            mate,
        )
        others = [one for one in options if one.uci != option.uci][: lines - 1]
        tried = itertools.takewhile(lambda one: one.visits, others)
        return replace(choice, alternatives=tuple(map(self._alternative, tried)))

    def _is_settled(self, visits_left: float) -> bool:
        """Whether more visits are unlikely to change the move. `visits_left` is how many fit in its usual time."""
        best, *others = self._candidates()
        if visits_left > 0:
            return not others or best.visits - others[0].visits > visits_left
        rivals = (one.value for one in others if one.value is not None and one.visits > _RIVAL_SHARE * best.visits)
        return all(value <= (best.value or 0) for value in rivals)

    def _evaluate(self, count: int, game: _Game) -> list[Answer]:
        """The network's answers for the `count` leaves that are waiting."""
        tree = self._tree
        if not tree.by_line:
            return self._evaluator.of_positions(tree.positions[:count])
        lines = [[*game.moves, *tree_nodes.line_to(tree, index)] for index in tree.waiting[:count]]
        rows = self.model.rows_of_positions(tree.positions[:count])
        return list(answers(self.model, with_history(rows, pa.repeat(game.start_fen, count), lines)))

    def _grow(self, game: _Game, limits: Limits, started: float, stop: Event | None) -> None:
        """Add batches of leaves until a limit is reached or the root's result is proven."""
        tree = self._tree
        keys = position_hashes(game.positions)
        budget = share_clock(limits)
        by_depth = _NODES_AT_DEPTH_ONE * limits.depth**2 if limits.depth else UNBOUNDED
        most_visits = min(limits.nodes or UNBOUNDED, by_depth, UNBOUNDED)
        is_timed = budget.most < math.inf or most_visits == UNBOUNDED
        watched = now = time.monotonic()
        row_seconds = now - started  # a running estimate of the time per leaf, starting from the root's
        while (visits := int(tree.nodes["visits"][ROOT])) < most_visits and tree.nodes["state"][ROOT] == OPEN:
            spent = now - started
            if spent + row_seconds >= budget.most or (stop and stop.is_set()) or not tree_nodes.has_room(tree):
                return
            if limits.clock is not None and self._is_settled((budget.usual - spent) / row_seconds):
                return
            size = min(len(tree.waiting), 2 + visits // _VISITS_PER_ROW)
            if is_timed:
                size = max(1, min(size, int(min(_BATCH_SECONDS, budget.most - spent) / row_seconds)))
            round_visits = min(most_visits, visits + _VISITS_PER_ROUND)
            if count := tree_nodes.gather(tree, game.positions[-1], keys, size, round_visits):
                for index, answer in zip(tree.waiting[:count], self._evaluate(count, game), strict=True):
                    tree_nodes.open_from_answer(tree, index, *answer)
                row_seconds = (row_seconds + (time.monotonic() - now) / count) / 2
            now = time.monotonic()
            if self.watcher and now - watched >= _WATCH_SECONDS:
                self.watcher(self._choice(self._candidates()[0], limits.lines))
                watched = now

    def _search(self, board: chess.Board, limits: Limits, stop: Event | None) -> Choice:
        started = time.monotonic()
        tree = self._tree
        game = _game_of(board, tree.by_line)
        tree.counts[:] = 0
        ends = {move.uci(): value for move, value in ended_values(board, limits.allowed(board)).items()}
        self._drawing = {uci for uci, value in ends.items() if value == 0}
        moves = np.array([CODE_OF_UCI[uci] for uci in ends], np.uint16)
        tree_nodes.add_node(tree, NO_NODE, game.positions[-1], moves, False)
        if tree.by_line:
            tree.nodes["cache_key"][ROOT] = tree_nodes.line_key(game.start_fen, game.moves)
        if tree.nodes["state"][ROOT] != WON:
            [answer] = self._evaluator.of_games([board])
            tree_nodes.open_from_answer(tree, ROOT, *answer)
            self._root_value = answer.value
            self._grow(game, limits, started, stop)
        logits = {option: log_of(option.visits + option.prior) for option in self._candidates()}
        return self._choice(sample(logits, self.temperature, self._generator), limits.lines)

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search(board, limits.otherwise(self._limits), stop) for board in games]

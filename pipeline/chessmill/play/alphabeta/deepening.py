"""Iterative deepening: searching a position one ply deeper at a time, for one best line or several.

Each depth orders the moves of the next, so the shallow searches more than pay for themselves, and there is an answer
whenever the search is stopped. This part is plain Python, because it runs only a few times for each depth.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess

from chessmill.board.fen import read_positions
from chessmill.board.moves import CODE_OF_UCI, NO_MOVE
from chessmill.board.position import push
from chessmill.models.nnue.quantised import QuantisedNetwork
from chessmill.play.alphabeta.accumulators import prepare_network
from chessmill.play.alphabeta.search import enter, search
from chessmill.play.alphabeta.state import DRAW, FIFTY_MOVES, INFINITE, STATE, aligned_zeros
from chessmill.play.alphabeta.table import new_table, position_key

_ROOT = 0
_FIRST_DEPTH_NODES = 20_000  # no limit ends the first depth before this many nodes, so that even a rushed move is sane
# From this depth on, the search first tries a window of so many centipawns on each side of the last depth's score.
_ASPIRATION_DEPTH = 4
_ASPIRATION_MARGIN = 25


class Line(NamedTuple):
    """A move at the root with the best play after it, as move codes, and its score from a search of `depth` plies."""

    moves: list[int]
    score: int
    depth: int


class Searcher:
    """The memory of a search, and the loop that deepens it. The first one in a process loads or compiles the kernels.

    Args:
        weights: The network.
        megabytes: The size of the transposition table.
        pruning: The sum of the `TECHNIQUES` to use.
    """

    def __init__(self, weights: QuantisedNetwork, megabytes: int, pruning: int) -> None:
        self._network = prepare_network(weights)
        self._whole_table = new_table(megabytes)
        self._table = self._whole_table[:1]  # the part in use
        self._state = aligned_zeros((1,), STATE)[0]
        self._state["pruning"] = pruning
        self._root = self._state["frames"][_ROOT]

    @property
    def nodes(self) -> int:
        """How many moves the current search has made."""
        return int(self._state["nodes"])

    def grow_table(self, nodes: float) -> None:
        """Use enough of the table for a search of so many nodes.

        The rest is left untouched, because the system can take longer to provide the memory than a quick move lasts.
        """
        entries = int(min(max(2 * nodes, len(self._table)), len(self._whole_table)))
        self._table = self._whole_table[: 1 << (entries - 1).bit_length()]

    def forget(self, nodes: float) -> None:
        """Clear all that earlier searches have learned, and fit the table to a search of so many nodes."""
        self._table = self._whole_table[:1]
        self.grow_table(nodes)
        self._table.view("u1").fill(0)
        self._state["frames"]["killer"] = NO_MOVE
        for learned in ("history", "continuations", "corrections"):
            self._state[learned].fill(0)

    def start(self, board: chess.Board, node_limit: int) -> None:
        """Make a game's current position the root, and note the earlier positions that it could repeat."""
        state = self._state
        past = board.copy(stack=min(board.halfmove_clock, FIFTY_MOVES))
        moves = []
        while past.move_stack and past.peek():  # nothing before a null move can be repeated
            moves.append(CODE_OF_UCI[past.pop().uci()])
        root, position = read_positions([board.fen(), past.fen()])
        state["keys"].fill(0)
        for index, move in enumerate(reversed(moves), FIFTY_MOVES - len(moves)):
            state["keys"][index] = position_key(position)
            push(position, move)
        state["positions"][_ROOT] = root
        enter(state, self._network, self._table, _ROOT)
        state["nodes"] = 0
        state["node_limit"] = node_limit
        state["stopped"] = False

    def stop(self) -> None:
        """End the search within a few nodes. Another thread may call this."""
        self._state["node_limit"] = 0

    def _best_line(self, depth: int, expected: Line) -> Line | None:
        """Search the allowed moves, and widen the window until the score lies inside it.

        If the search is stopped, this returns a line only if it has proved better than the expected one.
        """
        state = self._state
        root = self._root
        margin = _ASPIRATION_MARGIN if depth >= _ASPIRATION_DEPTH else 2 * INFINITE
        alpha = max(expected.score - margin, -INFINITE)
        beta = min(expected.score + margin, INFINITE)
        found = None
        while True:
            state["first_move"] = (found or expected).moves[0]
            score = search(state, self._network, self._table, _ROOT, depth, alpha, beta)
            if length := root["line_length"]:
                found = Line(root["line"][:length].tolist(), int(root["best_score"]), depth)
            if state["stopped"]:
                is_better = found and found.moves[0] != expected.moves[0]
                return found._replace(depth=expected.depth) if found and is_better else None
            if alpha < score < beta:
                return found
            margin *= 2
            if score <= alpha:
                alpha = max(score - margin, -INFINITE)
                found = None
            else:
                beta = min(score + margin, INFINITE)

    def deepen(self, allowed: Sequence[chess.Move], count: int) -> Iterator[list[Line]]:
        """Yield the `count` best lines after each depth, best first, until the search is stopped.

        Args:
            allowed: The legal moves to choose among.
            count: How many lines to find, each with a different first move.
        """
        state = self._state
        codes = [CODE_OF_UCI[move.uci()] for move in allowed]
        lines = [Line([code], DRAW, 0) for code in codes[:count]]
        for depth in itertools.count(1):
            state["least_nodes"] = _FIRST_DEPTH_NODES if depth == 1 else 0
            state["is_allowed"].fill(False)
            state["is_allowed"][codes] = True
            deeper: list[Line] = []
            while lines and len(deeper) < count and not state["stopped"]:
                if found := self._best_line(depth, lines[0]):
                    deeper.append(found)
                    state["is_allowed"][found.moves[0]] = False
                    lines = [line for line in lines if line.moves[0] != found.moves[0]]
            lines = [*sorted(deeper, key=lambda line: -line.score), *lines][:count]
            yield lines
            if state["stopped"]:
                return

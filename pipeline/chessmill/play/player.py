"""The interface that every player implements, whether it is a network, a UCI engine or a user's own class.

Matches, puzzles, the UCI engine and the app all ask a `Player` for a `Choice` within some `Limits`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Self

import chess

from chessmill.errors import InputError


@dataclass(frozen=True)
class Limits:
    """How long a player may think about one move, and which moves it may choose.

    A player that does not search needs to respect only `moves`.

    Attributes:
        depth: The deepest search, in plies.
        nodes: The most positions to search.
        seconds: The most time to spend on this move.
        clock: The seconds left on the player's clock. The player decides how many to spend.
        increment: The seconds added to the clock after each move.
        moves_to_go: The number of moves until the clock gets more time.
        moves: The moves to choose among. They are ignored if none of them is legal.
        lines: How many ranked lines the caller would like (UCI's `MultiPV`). See `Choice.alternatives`.
        opponent_clock: The seconds left on the opponent's clock, in a game that chessmill times.
    """

    depth: int | None = None
    nodes: int | None = None
    seconds: float | None = None
    clock: float | None = None
    increment: float = 0
    moves_to_go: int | None = None
    moves: tuple[chess.Move, ...] = ()
    lines: int = 1
    opponent_clock: float | None = None

    def allowed(self, board: chess.Board) -> list[chess.Move]:
        """Return the legal moves that the player may choose among.

        >>> Limits(moves=(chess.Move.from_uci("e2e4"),)).allowed(chess.Board())
        [Move.from_uci('e2e4')]
        """
        legal = list(board.legal_moves)
        return [move for move in legal if move in self.moves] or legal

    def otherwise(self, usual: "Limits") -> "Limits":
        """Return these limits, or fall back on `usual` if these set no depth, node count, time or clock.

        >>> Limits().otherwise(Limits(nodes=800)).nodes
        800
        """
        bounded = any(bound is not None for bound in (self.depth, self.nodes, self.seconds, self.clock))
        return self if bounded else replace(usual, moves=self.moves, lines=self.lines)


NO_LIMITS = Limits()
UNBOUNDED = 2**31 - 1  # the node limit of a search that runs until it is stopped


@dataclass(frozen=True)
class Choice:
    """A player's answer in one position. Only `move` is required.

    Attributes:
        move: The legal move to play.
        value: The expected result for the side to move, from -1 (a loss) to 1 (a win).
        scores: A score for each move that was considered, by its UCI text. Higher is better.
        counters: Anything that the player counts, such as `nodes`. A match reports the totals.
        line: The moves that the player expects to follow `move`.
        mate: The number of moves to a proven mate. It is negative if the side to move gets mated.
        alternatives: The next best moves, best first, if `Limits.lines` asked for them and the player ranks lines.
        centipawns: The score for the side to move, from a search that works in centipawns and has found no mate.
        depth: The plies searched, from a search that deepens one ply at a time.
    """

    move: chess.Move
    value: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    line: tuple[chess.Move, ...] = ()
    mate: int | None = None
    alternatives: tuple["Choice", ...] = ()
    centipawns: int | None = None
    depth: int | None = None


class Player(ABC):
    """Anything that chooses moves. Use it in a `with` block, because it may own an engine process.

    To add a player, subclass this and define `choose`. Commands then take the class by its dotted path, and its
    constructor's arguments become options: `my_chess.players.Greedy,seed=1`.

    Attributes:
        name: The name shown in reports and PGN.
        searches: Whether the player looks ahead. Every report of its strength says so.
        watcher: A function that a long search calls now and then with its best choice so far.
    """

    name: str
    searches = False
    watcher: Callable[[Choice], None] | None = None

    @abstractmethod
    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        """Choose a move in each of several games, so that a network can answer them in one batch.

        Args:
            games: Boards with their move histories. Each has a legal move, and must be left as it was.
            limits: The limits for each move.
            stop: Once this is set, the player should answer as soon as it can.

        Returns:
            One choice per game, in the same order.
        """

    def play(self, board: chess.Board, **limits: Any) -> Choice:
        """Choose a move in one game.

        Args:
            board: The game so far. It is not changed.
            **limits: Fields of `Limits`, such as `seconds=1`.

        Returns:
            The player's choice.

        Raises:
            InputError: The position has no legal move.

        >>> from chessmill.play.random_mover import RandomPlayer
        >>> RandomPlayer().play(chess.Board("k7/8/8/8/8/8/1q6/K7 w - - 0 1")).move
        Move.from_uci('a1b2')
        """
        if not any(board.legal_moves):
            raise InputError(f"there is no legal move in {board.fen()}")
        return self.choose([board], Limits(**limits))[0]

    def close(self) -> None:  # noqa: B027
        """Release what the player holds, such as an engine process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

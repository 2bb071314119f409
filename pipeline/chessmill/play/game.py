"""Playing games between two open players: turns, clocks, adjudication and the record of each game."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Event, Timer

import chess

from chessmill.errors import EngineError
from chessmill.play.adjudication import Adjudication
from chessmill.play.clock import TimeControl
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player

DRAWN = "1/2-1/2"
# The values of PGN's `Termination` tag for games that did not end on the board.
TIME_FORFEIT = "time forfeit"
ADJUDICATED = "adjudication"
_WHITES_POINTS = {"1-0": 1.0, DRAWN: 0.5, "0-1": 0.0}
_WARM_UP = Limits(depth=1, nodes=4)


def game_result(board: chess.Board) -> str | None:
    """Return the result, or None while the game goes on.

    Threefold repetition and the fifty-move rule end the game at once, without a claim.
    """
    if outcome := board.outcome():
        return outcome.result()
    return DRAWN if board.halfmove_clock >= 100 or board.is_repetition(3) else None


@dataclass(frozen=True)
class Rules:
    """How games are played. By default they have no clocks and go on to the end."""

    time_control: TimeControl | None = None
    adjudication: Adjudication | None = None


NO_RULES = Rules()


@dataclass(frozen=True)
class GameRecord:
    """A finished game, in plain values that are small and can be stored as JSON.

    Attributes:
        start_fen: The position before the first move.
        moves: The moves in UCI, including those of the opening.
        result: `1-0`, `0-1` or `1/2-1/2`.
        first_is_white: Whether the match's first player had White.
        termination: `TIME_FORFEIT`, `ADJUDICATED`, or None for a game that ended on the board.
        clocks: In a timed game, the seconds left after each move. The opening's moves have None.
        counters: The totals of `Choice.counters`, for the first player and the second.
    """

    start_fen: str
    moves: list[str]
    result: str
    first_is_white: bool
    termination: str | None = None
    clocks: list[float | None] | None = None
    counters: Sequence[dict[str, int]] = ()

    @property
    def points(self) -> float:
        """The first player's points."""
        return _WHITES_POINTS[self.result] if self.first_is_white else 1 - _WHITES_POINTS[self.result]

    def board(self) -> chess.Board:
        """Replay the game."""
        board = chess.Board(self.start_fen)
        for uci in self.moves:
            board.push(chess.Move.from_uci(uci))
        return board


class _Game:
    """A game in progress. The first player has seat 0, and the second has seat 1."""

    def __init__(self, opening: chess.Board, first_is_white: bool, adjudication: Adjudication | None) -> None:
        self.board = opening.copy()
        self.result = game_result(opening)
        self.termination: str | None = None
        self.clocks: list[float | None] | None = None
        self._first_is_white = first_is_white
        self._adjudication = adjudication
        self._values: list[float | None] = []  # from White's point of view
        self._counters = (Counter[str](), Counter[str]())

    @property
    def seat_to_move(self) -> int:
        return int(self.board.turn != self._first_is_white)

    def make_move(self, choice: Choice, player: Player) -> None:
        board = self.board
        if not board.is_legal(choice.move):
            raise EngineError(f"{player.name} played the illegal move {choice.move} in {board.fen()}")
        self._counters[self.seat_to_move].update(choice.counters)
        self._values.append(choice.value if choice.value is None or board.turn == chess.WHITE else -choice.value)
        move_number = board.fullmove_number
        board.push(choice.move)
        self.result = game_result(board)
        if self.result is None and self._adjudication:
            self.result = self._adjudication.result(self._values, move_number)
            self.termination = ADJUDICATED if self.result else None

    def forfeit_on_time(self) -> None:
        """End the game as a loss for the side to move, or as a draw if its opponent cannot mate."""
        self.termination = TIME_FORFEIT
        if self.board.has_insufficient_material(not self.board.turn):
            self.result = DRAWN
        else:
            self.result = "0-1" if self.board.turn == chess.WHITE else "1-0"

    def record(self) -> GameRecord:
        assert self.result is not None
        return GameRecord(
            start_fen=self.board.root().fen(),
            moves=[move.uci() for move in self.board.move_stack],
            result=self.result,
            first_is_white=self._first_is_white,
            termination=self.termination,
            clocks=self.clocks,
            counters=[dict(counters) for counters in self._counters],
        )


def _play_together(
    games: Sequence[_Game], players: Sequence[Player], limits: Sequence[Limits], on_finish: Callable[[], None]
) -> None:
    """Advance all the games by one move at a time, so that a network answers them in one batch."""
    while any(game.result is None for game in games):
        for seat, player in enumerate(players):
            waiting = [game for game in games if game.result is None and game.seat_to_move == seat]
            choices = player.choose([game.board for game in waiting], limits[seat]) if waiting else []
            for game, choice in zip(waiting, choices, strict=True):
                game.make_move(choice, player)
                if game.result:
                    on_finish()


def _timed_choice(player: Player, board: chess.Board, limits: Limits, allowed: float) -> tuple[Choice, float]:
    """Return a player's choice and the seconds that it took. The player is told to stop after `allowed` seconds."""
    stop = Event()
    timer = Timer(allowed, stop.set)
    timer.start()
    try:
        started = time.monotonic()
        [choice] = player.choose([board], limits, stop)
        return choice, time.monotonic() - started
    finally:
        timer.cancel()


def _play_on_clocks(game: _Game, players: Sequence[Player], limits: Sequence[Limits], control: TimeControl) -> None:
    for player in players:
        # This untimed move loads what is loaded on first use, and makes an engine forget the last game.
        player.choose([chess.Board()], _WARM_UP)
    clocks = [control.seconds, control.seconds]
    moves_made = [0, 0]
    game.clocks = [None] * len(game.board.move_stack)
    while game.result is None:
        seat = game.seat_to_move
        moves_to_go = control.moves - moves_made[seat] % control.moves if control.moves else None
        with_clocks = replace(
            limits[seat],
            clock=clocks[seat],
            opponent_clock=clocks[1 - seat],
            increment=control.increment,
            moves_to_go=moves_to_go,
        )
        allowed = clocks[seat] + control.margin
        choice, seconds = _timed_choice(players[seat], game.board, with_clocks, allowed)
        if seconds > allowed:
            game.forfeit_on_time()
            return
        clocks[seat] = max(clocks[seat] - seconds, 0) + control.increment + (control.seconds if moves_to_go == 1 else 0)
        moves_made[seat] += 1
        game.clocks.append(round(clocks[seat], 3))
        game.make_move(choice, players[seat])


def play_games(
    players: Sequence[Player],
    starts: Sequence[chess.Board],
    rules: Rules = NO_RULES,
    limits: Sequence[Limits] = (NO_LIMITS, NO_LIMITS),
    on_finish: Callable[[], None] = lambda: None,
) -> list[GameRecord]:
    """Play one game from each starting position, in this process.

    Args:
        players: The two players. The first has White in the first game, and colours alternate.
        starts: The starting positions with their moves so far. They are not changed.
        rules: The time control and adjudication. Timed games are played one after another, and others all at once.
        limits: Each player's limits for a move. They apply as well as any clock.
        on_finish: Called whenever a game ends.

    Returns:
        The games, in the order of `starts`.

    Raises:
        EngineError: A player made an illegal move, or an engine crashed.
    """
    games = [_Game(start, index % 2 == 0, rules.adjudication) for index, start in enumerate(starts)]
    if rules.time_control is None:
        _play_together(games, players, limits, on_finish)
    else:
        for game in games:
            _play_on_clocks(game, players, limits, rules.time_control)
            on_finish()
    return [game.record() for game in games]

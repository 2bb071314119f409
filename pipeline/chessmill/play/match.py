"""A match between two open players in this process, and its games as rows of the games table, for writing PGN.

`chessmill.play.pairs` plays matches in parallel, from the players' descriptions.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import chess
import pyarrow as pa

from chessmill.board.moves import code_column
from chessmill.games.schema import GAMES
from chessmill.play.game import GameRecord, play_games
from chessmill.play.game import game_result as game_result
from chessmill.play.player import NO_LIMITS, Limits, Player
from chessmill.runtime.console import progress


@dataclass(frozen=True)
class Match:
    """The result of a match, from the first player's point of view.

    Attributes:
        games: The final boards with their moves. The first player had White in the games with an even index.
        points: The first player's points in each game.
        counters: Each player's totals of `Choice.counters`.
    """

    games: list[chess.Board]
    points: list[float]
    counters: tuple[Counter[str], Counter[str]]

    @property
    def wins(self) -> int:
        return self.points.count(1)

    @property
    def draws(self) -> int:
        return self.points.count(0.5)

    @property
    def losses(self) -> int:
        return self.points.count(0)

    def count(self, game: GameRecord) -> None:
        """Add a game's points and counters. Its board is not kept, so a long match needs little memory."""
        self.points.append(game.points)
        for total, counters in zip(self.counters, game.counters, strict=False):
            total.update(counters)


def empty_match() -> Match:
    """Return a match with no games yet."""
    return Match([], [], (Counter(), Counter()))


def play_match(
    first: Player, second: Player, games: int, limits: Limits = NO_LIMITS, openings: Sequence[chess.Board] = ()
) -> Match:
    """Play games to their end, with colours alternating. They advance together, so a network answers them in batches.

    Args:
        first: The player whose points are counted. It has White in the first game.
        second: Its opponent.
        games: The number of games.
        limits: Both players' limits for a move. By default each uses its own.
        openings: Starting positions, each of which is played twice in turn. By default all games have the usual start.

    Returns:
        The games and their points.

    Raises:
        EngineError: A player made an illegal move, or an engine crashed.
    """
    starts = [openings[index // 2 % len(openings)] if openings else chess.Board() for index in range(games)]
    with progress(f"{first.name} against {second.name}", games) as advance:
        records = play_games((first, second), starts, limits=(limits, limits), on_finish=lambda: advance(1))
    match = empty_match()
    for record in records:
        match.games.append(record.board())
        match.count(record)
    return match


def game_row(board: chess.Board, **tags: str | None) -> dict[str, Any]:
    """Return a game as a row of the games table, with the given columns such as `white` and `result`."""
    start = board.root().fen()
    moves = pa.array([move.uci() for move in board.move_stack], pa.string())
    return {**tags, "start_fen": None if start == chess.STARTING_FEN else start, "moves": code_column(moves)}


def records_table(
    games: Iterable[GameRecord], first: str, second: str, first_pair: int = 0, **tags: str | None
) -> pa.Table:
    """Return pairs of games as a games table, which `write_pgn` takes.

    Args:
        games: Two games for each opening.
        first: The first player's name.
        second: The second player's name.
        first_pair: How many pairs came before these. The `Round` tag numbers a game as PAIR.GAME.
        **tags: More columns, such as `event`.
    """
    rows = []
    for index, game in enumerate(games):
        white, black = (first, second) if game.first_is_white else (second, first)
        number = f"{first_pair + index // 2 + 1}.{index % 2 + 1}"
        row = game_row(game.board(), **tags, round=number, white=white, black=black, result=game.result)
        rows.append(row | {"termination": game.termination, "clocks": game.clocks})
    return pa.Table.from_pylist(rows, GAMES)


def match_table(match: Match, first: str, second: str) -> pa.Table:
    """Return the games of `play_match` as a games table, with these names for the players."""
    records = [
        GameRecord(board.root().fen(), [*map(str, board.move_stack)], game_result(board) or "*", index % 2 == 0)
        for index, board in enumerate(match.games)
    ]
    return records_table(records, first, second, event="chessmill match")

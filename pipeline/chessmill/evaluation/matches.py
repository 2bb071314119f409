"""Running a match in parallel, for a fixed number of games or until a sequential test decides, and reporting it."""

import io
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

import chess

from chessmill.evaluation.sprt import Sprt
from chessmill.evaluation.strength import match_report
from chessmill.games.export_pgn import write_pgn
from chessmill.play.game import ADJUDICATED, TIME_FORFEIT, GameRecord, Rules
from chessmill.play.match import empty_match, records_table
from chessmill.play.pairs import Entrant, batches_of, playing


class Score:
    """The running totals of the games between two players."""

    def __init__(self, first: Entrant, second: Entrant, rules: Rules) -> None:
        self.first = first
        self.second = second
        self.rules = rules
        self.match = empty_match()
        self.pentanomial = [0] * 5  # the pairs in which the first player scored 0, 0.5, 1, 1.5 and 2 points
        self._time_losses = [0, 0]
        self._terminations = Counter[str | None]()

    def add_pair(self, pair: Sequence[GameRecord]) -> None:
        self.pentanomial[round(2 * sum(game.points for game in pair))] += 1
        for game in pair:
            self.match.count(game)
            self._terminations[game.termination] += 1
            if game.termination == TIME_FORFEIT and game.points != 0.5:
                self._time_losses[int(game.points)] += 1

    def write(self, games: Sequence[GameRecord], first_pair: int, event: str, file: TextIO) -> None:
        """Write some of these two players' games as PGN. `first_pair` is the number of pairs before them."""
        time_control = str(self.rules.time_control) if self.rules.time_control else None
        names = (self.first.name, self.second.name)
        write_pgn([records_table(games, *names, first_pair, event=event, time_control=time_control)], file)

    def report(self) -> dict[str, Any]:
        """Return the keys of `match_report`, the players' names, and how many games ended off the board."""
        seats = {"first": self.first, "second": self.second}
        report = {seat: {"player": one.name, "search": one.searches} for seat, one in seats.items()}
        details = match_report(self.match)
        if self.rules.time_control:
            details |= {"time_control": str(self.rules.time_control), "time_losses": self._time_losses}
        if self.rules.adjudication:
            details["adjudicated"] = self._terminations[ADJUDICATED]
        return report | details


def run_match(
    score: Score,
    openings: Iterable[chess.Board],
    sprt: Sprt | None = None,
    workers: int | None = None,
    pgn: TextIO | None = None,
    on_pair: Callable[[], None] = lambda: None,
) -> None:
    """Play each opening with both colours, and add the games to `score`.

    Args:
        score: The players and the rules. It holds the results so far even if the match is interrupted.
        openings: The starting positions.
        sprt: A test that ends the match once it decides. It sees the pairs in order, and any later pairs that other
            workers have finished by then are dropped, so quick games cannot bias it.
        workers: The number of processes; see `playing`.
        pgn: A file that each pair is written to.
        on_pair: Called after each pair is counted.
    """
    batches = batches_of(score.first, score.second, openings, score.rules)
    with playing(batches, (score.first, score.second), workers) as results:
        games = itertools.chain.from_iterable(results)
        for number, pair in enumerate(zip(games, games, strict=True)):  # two games at a time
            if pgn:  # the slow part comes first, so that Ctrl-C during it leaves the file and the score in agreement
                text = io.StringIO()
                score.write(pair, number, "chessmill match", text)
                pgn.write(text.getvalue())
            score.add_pair(pair)
            on_pair()
            if sprt and sprt.decision(sprt.llr(score.pentanomial)):
                return

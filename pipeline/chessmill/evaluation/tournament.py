"""A round-robin tournament that resumes after a kill, with ratings fitted to its results.

Each finished batch of games is stored in the tournament's folder, under a hash of everything that decides it: both
players' options, files and code, the openings and the rules. Running again plays only the batches that are missing.
So a tournament can also be extended with more players or games, and a retrained model never inherits old results.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import chess

from chessmill.evaluation.intervals import fit_ratings
from chessmill.evaluation.matches import Score
from chessmill.evaluation.strength import pair_scores
from chessmill.fingerprints.code import code_fingerprint
from chessmill.play.game import GameRecord, Rules
from chessmill.play.pairs import Batch, Entrant, batches_of, playing
from chessmill.runtime.console import progress, say
from chessmill.storage.files import by_rename, checksum, digest_of, read_json, require_empty, write_json

PGN = "games.pgn"
REPORT = "report.json"
_BATCHES = "batches"


def _identity(entrant: Entrant) -> str:
    """Hash what decides a player's moves. Its displayed name and its location do not count.

    An engine's file may be only a script, such as a launcher, that stays the same when its model or program is
    replaced. So what the engine says about itself counts too.
    """
    kind = entrant.kind
    files = {label: checksum(path) for label, path in kind.files().items()}
    # A player with no file of its own is a class, which its dotted path identifies.
    target = None if Path(kind.target).exists() else kind.target
    code = code_fingerprint([*kind.modules(), "chessmill.play.pairs"])
    return digest_of([target, dict(kind.options), files, code, entrant.engine_identity])


def _with_distinct_names(entrants: Sequence[Entrant]) -> list[Entrant]:
    names = [entrant.name for entrant in entrants]
    return [
        replace(entrant, name=f"{entrant.name} #{number}") if names.count(entrant.name) > 1 else entrant
        for number, entrant in enumerate(entrants, 1)
    ]


def _schedule(scores: Sequence[Score], openings: Sequence[chess.Board]) -> Iterator[tuple[Score, Batch]]:
    for score in scores:
        for batch in batches_of(score.first, score.second, openings, score.rules):
            yield score, batch


def _stored_games(path: Path) -> list[GameRecord] | None:
    """Return a stored batch, or None if it is missing or damaged and must be played."""
    try:
        return [GameRecord(**game) for game in read_json(path)]
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _standings(
    entrants: Sequence[Entrant], scores: dict[tuple[int, int], Score], anchor: int | None
) -> list[dict[str, Any]]:
    """Return each player's rating and totals, best first."""
    results = [(*players, pair) for players, score in scores.items() for pair in pair_scores(score.match)]
    points: list[list[float]] = [[] for _ in entrants]
    for (first, second), score in scores.items():
        points[first] += score.match.points
        points[second] += [1 - one for one in score.match.points]
    rows = [
        {
            "player": entrant.name,
            "search": entrant.searches,
            **asdict(rating),
            "wins": own.count(1),
            "draws": own.count(0.5),
            "losses": own.count(0),
            "score": sum(own) / len(own),
        }
        for entrant, rating, own in zip(entrants, fit_ratings(results, anchor), points, strict=True)
    ]
    return sorted(rows, key=lambda row: row["elo"], reverse=True)


def run_tournament(
    entrants: Sequence[Entrant],
    openings: Sequence[chess.Board],
    rules: Rules,
    folder: Path,
    anchor: int | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Have every player meet every other, and write `games.pgn` and `report.json`.

    Args:
        entrants: Two or more players.
        openings: The starting positions. Each pairing plays each of them with both colours.
        rules: The time control and adjudication.
        folder: A new or empty folder, or that of an earlier tournament, whose games are reused where they apply.
        anchor: The index of the player whose rating is 0. By default the mean rating is 0.
        workers: The number of processes; see `playing`.

    Returns:
        The report: `standings` (best first), `matches` (one per pairing) and the `anchor`'s name.

    Raises:
        InputError: The folder holds something other than a tournament.
    """
    if not (folder / _BATCHES).is_dir():
        require_empty(folder)
    (folder / _BATCHES).mkdir(parents=True, exist_ok=True)
    entrants = _with_distinct_names(entrants)
    identities = {entrant.key: _identity(entrant) for entrant in entrants}
    pairings = itertools.combinations(range(len(entrants)), 2)
    scores = {(first, second): Score(entrants[first], entrants[second], rules) for first, second in pairings}
    schedule = list(_schedule(list(scores.values()), openings))

    def path_of(batch: Batch) -> Path:
        players = [identities[entrant.key] for entrant in batch.entrants]
        starts = [(board.root().fen(), [*map(str, board.move_stack)]) for board in batch.openings]
        return folder / _BATCHES / f"{digest_of([players, batch.number, starts, asdict(rules)])}.json"

    missing = [batch for _, batch in schedule if _stored_games(path_of(batch)) is None]
    total = 2 * len(openings) * len(scores)
    done = total - sum(2 * len(batch.openings) for batch in missing)
    if done:
        say(f"Reusing {done:,} of {total:,} games from {folder}")
    with progress("Playing", total, done) as advance, playing(missing, entrants, workers) as results:
        for batch, games in zip(missing, results, strict=True):
            write_json(path_of(batch), [asdict(game) for game in games])
            advance(len(games))

    with by_rename(folder / PGN) as partial, partial.open("w", encoding="utf-8") as file:
        for score, batch in schedule:
            games = [GameRecord(**game) for game in read_json(path_of(batch))]
            score.write(games, batch.first_pair, "chessmill tournament", file)
            for start in range(0, len(games), 2):
                score.add_pair(games[start : start + 2])
    report = {
        "anchor": None if anchor is None else entrants[anchor].name,
        "standings": _standings(entrants, scores, anchor),
        "matches": [score.report() for score in scores.values()],
    }
    write_json(folder / REPORT, report)
    return report

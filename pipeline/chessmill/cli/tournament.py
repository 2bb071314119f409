"""`chessmill tournament`: a round robin between any players, with fitted ratings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from chessmill.cli import match_flags as flags
from chessmill.cli.project import AsJson
from chessmill.cli.results import PLAYER_HELP, Seed, describe, listing, rating_text, result_text, show, title
from chessmill.errors import require
from chessmill.runtime.console import say


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    standings = report["standings"]
    ratings = ["0" if row["player"] == report["anchor"] else rating_text(row, signed=True) for row in standings]
    width = max(map(len, ratings))
    rows = [
        (title(row), f"{rating:{width}}  {row['score']:6.1%}  {row['wins']}-{row['draws']}-{row['losses']}")
        for row, rating in zip(standings, ratings, strict=True)
    ]
    yield from listing(f"Elo ({report['anchor'] or 'the mean'} is 0), score, and wins-draws-losses", rows)
    matches = []
    for match in report["matches"]:
        on_time = "; {} and {} lost on time".format(*match["time_losses"]) if any(match.get("time_losses", ())) else ""
        matches.append(
            (f"{match['first']['player']} against {match['second']['player']}", result_text(match) + on_time)
        )
    yield from listing("Matches", matches)
    for row in standings:
        if row["score"] in (0, 1):
            outcome, direction = ("won", "higher") if row["score"] else ("lost", "lower")
            yield f"\n{row['player']} {outcome} every game, so its true rating may be far {direction} than its range."


def tournament(
    players: Annotated[list[str], typer.Argument(metavar="PLAYER...", help=PLAYER_HELP)],
    games: Annotated[int, typer.Option(min=2, help="Games between each two players, two per opening.")] = 20,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the games. Use it again to resume or to add players.")
    ] = Path("tournament"),
    anchor: Annotated[
        str | None, typer.Option(metavar="PLAYER", help="The player whose rating is 0. Default: the mean is 0.")
    ] = None,
    openings: flags.Openings = None,
    seed: Seed = 0,
    tc: flags.Clock = None,
    time_margin: flags.TimeMargin = None,
    resign: flags.ResignRule = None,
    draw: flags.DrawRule = None,
    max_moves: flags.MaxMoves = None,
    workers: flags.Workers = None,
    as_json: AsJson = False,
) -> None:
    """Play a round robin, fit ratings and write PGN. It resumes after a kill."""
    from chessmill.evaluation.tournament import PGN, run_tournament
    from chessmill.play.book import choose_openings, read_book
    from chessmill.play.pairs import enter

    require(len(players) >= 2, "a tournament needs two players or more")
    flags.require_pairs(games)
    rules = flags.read_rules(tc, time_margin, resign, draw, max_moves)
    starts = choose_openings(games // 2, seed, read_book(openings) if openings else None)
    entrants = [enter(describe(spec), rules) for spec in players]
    anchors = [index for index, entrant in enumerate(entrants) if anchor in (players[index], entrant.name)]
    require(
        anchor is None or anchors, f"--anchor is {anchor!r}; write one of the players as you listed it, or its name"
    )
    report = run_tournament(entrants, starts, rules, out, anchors[0] if anchors else None, workers)
    show(report, _lines(report), as_json)
    say(f"Wrote {out / PGN}")

"""`chessmill puzzles`, `match` and `ladder`: how well any player plays."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chessmill.cli.project import AsJson
from chessmill.errors import require

if TYPE_CHECKING:
    from chessmill.play.player import Player

_PLAYER = (
    "A model's folder, exp:NAME, hf:OWNER/NAME, random, stockfish or a UCI program, with options after commas:"
    " stockfish,nodes=1000"
)
PlayerSpec = Annotated[str, typer.Argument(metavar="PLAYER", help=_PLAYER)]
Seed = Annotated[int, typer.Option(min=0, help="Chooses the openings.")]
_THEMES_SHOWN = 15


def _open(spec: str) -> "Player":
    from chessmill.play.spec import open_player
    from chessmill.tracking.saved_model import resolve_model

    return open_player(spec, resolve_model)


def _about(player: "Player") -> dict[str, Any]:
    return {"player": player.name, "search": player.searches}


def _title(about: Mapping[str, Any]) -> str:
    return f"{about['player']} ({'with' if about['search'] else 'no'} search)"


def _share(found: Mapping[str, Any]) -> str:
    points = f", {found['points']:,} of {found['most_points']:,} points" if "points" in found else ""
    return f"{found['accuracy']:6.1%} ({found['low']:.1%} to {found['high']:.1%}) of {found['count']:,}{points}"


def _rating(found: Mapping[str, Any], signed: bool = False) -> str:
    from chessmill.evaluation.intervals import Rating

    return Rating(found["elo"], found["low"], found["high"]).format(signed)


def _result(found: Mapping[str, Any]) -> str:
    counts = "{wins} wins, {draws} draws, {losses} losses".format_map(found)
    return f"{counts}: {found['score']:.1%}, Elo {_rating(found, signed=True)}"


def _listing(heading: str, lines: Sequence[tuple[str, str]]) -> Iterator[str]:
    if lines:
        yield f"\n{heading}"
        width = max(len(label) for label, _ in lines)
        yield from (f"  {label:{width}}  {text}" for label, text in lines)


def _show(report: Mapping[str, Any], lines: Iterator[str], as_json: bool) -> None:
    from chessmill.runtime.pages import as_text

    text = "\n".join(as_text(line) for block in lines for line in block.split("\n"))
    print(json.dumps(report, indent=2) if as_json else f"{text}\n\nRanges are 95% intervals.")


def _puzzle_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"{_title(report)} solves {_share(report).strip()}"
    if report.get("rating"):
        yield f"Puzzle rating: {_rating(report['rating'])}"
    yield from _listing("By rating", [(f"{one['from']}-{one['to']}", _share(one)) for one in report.get("bands", [])])
    themes = report["themes"]
    heading = "By theme" + (f" ({_THEMES_SHOWN} of {len(themes)}; --json has all)" if themes[_THEMES_SHOWN:] else "")
    yield from _listing(heading, [(one["theme"], _share(one)) for one in themes[:_THEMES_SHOWN]])


def puzzles(
    player: PlayerSpec,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Puzzles in Lichess's format.")] = None,
    epd: Annotated[Path | None, typer.Option(metavar="FILE", help="A test suite with bm or am.")] = None,
    skip: Annotated[int, typer.Option(min=0, help="Leave out the first so many.")] = 0,
    limit: Annotated[int, typer.Option(min=1, help="Score at most so many.")] = 10_000,
    as_json: AsJson = False,
) -> None:
    """Score a player on Lichess puzzles, by rating and theme, or on an EPD suite."""
    from chessmill.evaluation.puzzles import puzzle_report, solve_puzzles
    from chessmill.evaluation.suites import read_suite, score_suite
    from chessmill.games.tables.puzzles import read_puzzles

    require((csv is None) != (epd is None), "give one of --csv FILE and --epd FILE")
    chosen = read_puzzles(csv, limit, skip) if csv else []
    problems = read_suite(epd)[skip : skip + limit] if epd else []
    require(chosen or problems, f"--skip {skip} leaves no position of {epd}")
    with _open(player) as solver:
        found = puzzle_report(chosen, solve_puzzles(solver, chosen)) if csv else score_suite(solver, problems)
    report = _about(solver) | found
    _show(report, _puzzle_lines(report), as_json)


def _require_pairs(games: int) -> None:
    require(games % 2 == 0, f"--games is {games}; each opening is played with both colours, so give an even number")


def _match_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"{_title(report['first'])} against {_title(report['second'])}"
    yield _result(report)
    for seat, counters in zip(("first", "second"), report.get("counters", ()), strict=False):
        if counters:
            yield f"{report[seat]['player']}: " + ", ".join(f"{count:,} {name}" for name, count in counters.items())


def match(
    first: PlayerSpec,
    second: PlayerSpec,
    games: Annotated[int, typer.Option(min=2, help="Two for each opening, with colours swapped.")] = 100,
    openings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="PGN, EPD or FEN; else a built-in book.")
    ] = None,
    seed: Seed = 0,
    pgn: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the games to this new file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Play a match, and give the first player's lead in Elo."""
    from chessmill.evaluation.strength import match_report
    from chessmill.games.export_pgn import write_pgn
    from chessmill.play.book import choose_openings, read_book
    from chessmill.play.match import match_table, play_match
    from chessmill.storage.files import by_rename

    _require_pairs(games)
    require(pgn is None or not pgn.exists(), f"{pgn} already exists; choose a new name for --pgn")
    starts = choose_openings(games // 2, seed, read_book(openings) if openings else None)
    with ExitStack() as stack:
        players = [stack.enter_context(_open(spec)) for spec in (first, second)]
        # Opened first, so that a place that cannot be written does not cost the games.
        file = pgn and stack.enter_context(stack.enter_context(by_rename(pgn)).open("w", encoding="utf-8"))
        played = play_match(players[0], players[1], games, openings=starts)
        if file:
            write_pgn([match_table(played, players[0].name, players[1].name)], file)
    report = {"first": _about(players[0]), "second": _about(players[1]), **match_report(played)}
    _show(report, _match_lines(report), as_json)


def _ladder_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield _title(report)
    yield from _listing("Against", [(rung["opponent"], _result(rung)) for rung in report["rungs"]])
    if "limits" in report:
        yield f"\nOn the UCI_Elo scale of {report['engine']}: {_rating(report)}\n{report['limits']}"


def ladder(
    player: PlayerSpec,
    games: Annotated[int, typer.Option(min=2, help="Against each opponent.")] = 40,
    uci_elo: Annotated[
        bool, typer.Option("--uci-elo", help="Play Stockfish's UCI_Elo levels, and fit a rating.")
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(help="Stockfish's time a move with --uci-elo; 0.05 by default.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Play the random mover, then Stockfish at ever more nodes, until the score falls under 10%."""
    from chessmill.engine.find import find_stockfish
    from chessmill.evaluation.strength import climb_ladder, estimate_uci_elo

    _require_pairs(games)
    require(seconds is None or uci_elo, "--seconds goes with --uci-elo; the ladder's limits are nodes")
    require(seconds is None or 0 < seconds <= 3600, f"--seconds is {seconds}; it must be above 0, and at most 3600")
    find_stockfish()
    with _open(player) as climber:
        if uci_elo:
            report = _about(climber) | estimate_uci_elo(climber, games, seconds or 0.05, seed)
        else:
            report = _about(climber) | {"rungs": climb_ladder(climber, games, seed)}
    _show(report, _ladder_lines(report), as_json)

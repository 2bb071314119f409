"""`chessmill puzzles`, `match` and `ladder`: the commands that measure how well one or two players play."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chessmill.cli import match_flags as flags
from chessmill.cli.project import AsJson
from chessmill.cli.results import PlayerSpec, Seed, describe, listing, rating_text, result_text, show, title
from chessmill.errors import ChessmillError, ConfigError, require
from chessmill.runtime.console import progress, say

if TYPE_CHECKING:
    from chessmill.evaluation.matches import Score
    from chessmill.evaluation.sprt import Sprt
    from chessmill.play.player import Player

_THEMES_SHOWN = 15
_MATCH_GAMES = 100
_SPRT_GAMES = 20_000
_SPRT_LOG_SECONDS = 10  # between progress lines, when there is no terminal
_INTERRUPTED = 130  # the shell's exit status for Ctrl-C


def _about(player: "Player") -> dict[str, Any]:
    return {"player": player.name, "search": player.searches}


def _share(found: Mapping[str, Any]) -> str:
    points = f", {found['points']:,} of {found['most_points']:,} points" if "points" in found else ""
    return f"{found['accuracy']:6.1%} ({found['low']:.1%} to {found['high']:.1%}) of {found['count']:,}{points}"


def _puzzle_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"{title(report)} solves {_share(report).strip()}"
    if report.get("rating"):
        yield f"Puzzle rating: {rating_text(report['rating'])}"
    yield from listing("By rating", [(f"{one['from']}-{one['to']}", _share(one)) for one in report.get("bands", [])])
    themes = report["themes"]
    heading = "By theme" + (f" ({_THEMES_SHOWN} of {len(themes)}; --json has all)" if themes[_THEMES_SHOWN:] else "")
    yield from listing(heading, [(one["theme"], _share(one)) for one in themes[:_THEMES_SHOWN]])


def puzzles(
    player: PlayerSpec,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Puzzles in Lichess's format.")] = None,
    epd: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A test suite with best moves (bm) or moves to avoid (am).")
    ] = None,
    skip: Annotated[int, typer.Option(min=0, help="Skip this many at the start of the file.")] = 0,
    limit: Annotated[int, typer.Option(min=1, help="Score at most this many.")] = 10_000,
    as_json: AsJson = False,
) -> None:
    """Score a player on Lichess puzzles, by rating and theme, or on an EPD test suite."""
    from chessmill.evaluation.puzzles import puzzle_report, solve_puzzles
    from chessmill.evaluation.suites import read_suite, score_suite
    from chessmill.games.tables.puzzles import read_puzzles

    require((csv is None) != (epd is None), "give one of --csv FILE and --epd FILE")
    chosen = read_puzzles(csv, limit, skip) if csv else []
    problems = read_suite(epd)[skip : skip + limit] if epd else []
    require(chosen or problems, f"--skip {skip} leaves no position of {epd}")
    with describe(player).open() as solver:
        found = puzzle_report(chosen, solve_puzzles(solver, chosen)) if csv else score_suite(solver, problems)
    report = _about(solver) | found
    show(report, _puzzle_lines(report), as_json)


def _read_sprt(bounds: str | None, **settings: Any) -> "Sprt | None":
    from chessmill.evaluation.sprt import Sprt

    given = {name: value for name, value in settings.items() if value is not None}
    if bounds is None:
        require(not given, "--alpha, --beta and --sprt-model set up a sequential test; add --sprt ELO0,ELO1")
        return None
    try:
        elo0, elo1 = map(float, bounds.split(","))
    except ValueError:
        raise ConfigError(f"--sprt is {bounds!r}; write two Elo differences, as in 0,10") from None
    return Sprt(elo0, elo1, **given)


def _llr_text(test: Mapping[str, Any]) -> str:
    return f"log-likelihood ratio {test['llr']:+.2f} (the test stops at {test['lower']:+.2f} or {test['upper']:+.2f})"


@contextmanager
def _sprt_progress(score: "Score", sprt: "Sprt") -> Iterator[Callable[[], None]]:
    """Yield a function that shows the test's state: in place on a terminal, and otherwise as a line now and then."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def state() -> str:
        match = score.match
        counts = f"{len(match.points):,} games, {match.wins}-{match.draws}-{match.losses}"
        return f"{counts}: {_llr_text(sprt.report(score.pentanomial))}"

    next_log = time.monotonic()

    def log() -> None:
        nonlocal next_log
        if time.monotonic() >= next_log:
            next_log = time.monotonic() + _SPRT_LOG_SECONDS
            say(state())

    if sys.stderr.isatty():
        with Live(Text(state()), console=Console(stderr=True), transient=True) as live:
            yield lambda: live.update(Text(state()))
    else:
        yield log


def _sprt_lines(test: Mapping[str, Any]) -> Iterator[str]:
    unit = "normalized Elo" if test["model"] == "normalized" else "Elo"
    verdicts = {
        "H1": f"H1 accepted: the lead is {test['elo1']:+g} {unit} rather than {test['elo0']:+g}",
        "H0": f"H0 accepted: the lead is {test['elo0']:+g} {unit} rather than {test['elo1']:+g}",
        None: f"undecided between {test['elo0']:+g} and {test['elo1']:+g} {unit}; it needs more games",
    }
    yield f"Sequential test: {_llr_text(test)}\n{verdicts[test['accepted']]}"
    if test["accepted"]:
        yield "Stopping early biases the Elo above away from the rejected hypothesis."


def _match_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"{title(report['first'])} against {title(report['second'])}"
    yield result_text(report)
    yield "Pairs with 0, 0.5, 1, 1.5 and 2 points: " + ", ".join(map(str, report["pentanomial"]))
    for seat, counters in zip(("first", "second"), report.get("counters", ()), strict=False):
        if counters:
            yield f"{report[seat]['player']}: " + ", ".join(f"{count:,} {name}" for name, count in counters.items())
    if "time_control" in report:
        yield "Losses on time at {}: {} by the first player, {} by the second".format(
            report["time_control"], *report["time_losses"]
        )
    if "adjudicated" in report:
        yield f"Adjudicated games: {report['adjudicated']:,}"
    if "sprt" in report:
        yield from _sprt_lines(report["sprt"])


def match(
    first: PlayerSpec,
    second: PlayerSpec,
    games: Annotated[
        int | None,
        typer.Option(
            "--games",
            "--max-games",
            min=2,
            help=f"Games to play, two per opening. Default: {_MATCH_GAMES}, or at most {_SPRT_GAMES} with --sprt.",
        ),
    ] = None,
    openings: flags.Openings = None,
    seed: Seed = 0,
    pgn: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the games to this new file.")] = None,
    as_json: AsJson = False,
    sprt: Annotated[
        str | None,
        typer.Option(metavar="ELO0,ELO1", help="Stop when a sequential test decides between these two leads."),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="The test's chance of accepting ELO1 when ELO0 is true. Default: 0.05.")
    ] = None,
    beta: Annotated[
        float | None, typer.Option(help="The test's chance of accepting ELO0 when ELO1 is true. Default: 0.05.")
    ] = None,
    sprt_model: Annotated[
        str | None, typer.Option(help="The unit of ELO0 and ELO1: logistic (the usual Elo, default) or normalized.")
    ] = None,
    tc: flags.Clock = None,
    time_margin: flags.TimeMargin = None,
    resign: flags.ResignRule = None,
    draw: flags.DrawRule = None,
    max_moves: flags.MaxMoves = None,
    workers: flags.Workers = None,
) -> None:
    """Play a match on all cores, and report the first player's lead in Elo."""
    from chessmill.evaluation.matches import Score, run_match
    from chessmill.play.book import generate_openings, read_book
    from chessmill.play.pairs import enter
    from chessmill.storage.files import by_rename

    test = _read_sprt(sprt, alpha=alpha, beta=beta, model=sprt_model)
    games = games or (_SPRT_GAMES if test else _MATCH_GAMES)
    flags.require_pairs(games)
    rules = flags.read_rules(tc, time_margin, resign, draw, max_moves)
    require(pgn is None or not pgn.exists(), f"{pgn} already exists; choose a new name for --pgn")
    starts = generate_openings(games // 2, seed, read_book(openings) if openings else None)
    score = Score(enter(describe(first), rules), enter(describe(second), rules), rules)
    stopped: BaseException | None = None
    with ExitStack() as stack:
        # The file is opened first, so that a place that cannot be written does not waste the games.
        file = stack.enter_context(stack.enter_context(by_rename(pgn)).open("w", encoding="utf-8")) if pgn else None
        try:
            if test:
                with _sprt_progress(score, test) as update:
                    run_match(score, starts, test, workers, file, update)
            else:
                with progress(f"{score.first.name} against {score.second.name}", games) as advance:
                    run_match(score, list(starts), None, workers, file, lambda: advance(2))
        except (KeyboardInterrupt, ChessmillError) as error:  # the finished games are still reported and written
            if not score.match.points:
                raise
            stopped = typer.Exit(_INTERRUPTED) if isinstance(error, KeyboardInterrupt) else error
            say(f"The match stopped early, after {len(score.match.points):,} games.")
    report = score.report() | ({"sprt": test.report(score.pentanomial)} if test else {})
    show(report, _match_lines(report), as_json)
    if stopped:
        raise stopped


def _ladder_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield title(report)
    yield from listing("Against", [(level["opponent"], result_text(level)) for level in report["rungs"]])
    if rating := report.get("ladder_rating"):
        yield f"\nRating: {rating_text(rating, signed=True)}, where {rating['scale']} is 0"
    if "limits" in report:
        yield f"\nOn the UCI_Elo scale of {report['engine']}: {rating_text(report)}\n{report['limits']}"


def ladder(
    player: PlayerSpec,
    games: Annotated[int, typer.Option(min=2, help="Games against each opponent.")] = 40,
    uci_elo: Annotated[
        bool, typer.Option("--uci-elo", help="Play Stockfish's UCI_Elo levels instead, and fit a rating on that scale.")
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(help="Stockfish's time per move with --uci-elo. Default: 0.05.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Rate a player against ever stronger opponents, until it scores under 10%."""
    from chessmill.engine.find import find_stockfish
    from chessmill.evaluation.strength import climb_ladder, estimate_uci_elo, ladder_rating

    flags.require_pairs(games)
    require(seconds is None or uci_elo, "--seconds goes with --uci-elo; the ladder's limits are nodes")
    require(seconds is None or 0 < seconds <= 3600, f"--seconds is {seconds}; it must be above 0, and at most 3600")
    find_stockfish()
    with describe(player).open() as climber:
        if uci_elo:
            report = _about(climber) | estimate_uci_elo(climber, games, seconds or 0.05, seed)
        else:
            levels = climb_ladder(climber, games, seed)
            report = _about(climber) | {"rungs": levels, "ladder_rating": ladder_rating(levels)}
    show(report, _ladder_lines(report), as_json)

"""`chessmill openings`: statistics, bandits and recommendations from any games, outside a project."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from chessmill.cli.ingest import AllowTruncated, Columns, DateOrder, MaxGames, column_mapping, work_root
from chessmill.errors import require
from chessmill.games.ingest_config import IngestConfig
from chessmill.openings.config import OpeningsConfig
from chessmill.runtime.console import say
from chessmill.runtime.pages import as_text

_USUAL = OpeningsConfig()
_SHOWN = 5


def _ranked(row: dict[str, Any], place: str = "") -> str:
    return "  {shrunk_score:6.1%} ({low:.1%} to {high:.1%})  {name}{place}, {games:,} games".format(**row, place=place)


def _summary(report: dict[str, Any]) -> Iterator[str]:
    dropped = ", ".join(f"{reason} {count:,}" for reason, count in report["dropped"].items())
    yield f"{report['games']:,} games" + (f" (dropped: {dropped})" if dropped else "")
    if commonest := list(report["first_moves"].items())[:_SHOWN]:
        yield "First moves: " + ", ".join(f"{move} {count:,}" for move, count in commonest)
    yield from (f"Note: {note}" for note in report["notes"])
    for colour in ("white", "black"):
        if choices := [choice for choice in report["choices"] if choice["colour"] == colour]:
            yield ""
            yield f"What to play as {colour.title()}: the move whose 95% interval has the highest lower bound."
        for choice in choices[:_SHOWN]:
            place = f"after {choice['line']}" if choice["line"] else "as the first move"
            yield _ranked(choice["ranking"][0], f" {place}")
    if not report["ranking"]:
        return
    arms = "{count:,} {kind}".format(**report["arms"]) + (f" after {report['line']}" if report["line"] else "")
    yield ""
    yield f"Win rate for {report['colour'].title()} over {arms}, in sample:"
    yield from (f"  {bandit['win_rate']:6.1%}  {bandit['title']}" for bandit in report["bandits"].values())
    yield ""
    yield f"The best by shrunk score, with 95% intervals; all their games score {report['overall']['score']:.1%}:"
    for row in report["ranking"][:_SHOWN]:
        yield _ranked(row)
    for method, found in report["held_out"].items():
        scores = "{in_sample_score:.1%} there, and {held_out_score:.1%} in the other half".format(**found)
        yield f"The best by {method} score in half of the games score {scores}."


def openings(
    paths: Annotated[list[str], typer.Argument(help="Files that `chessmill ingest` reads, or its output folder.")],
    out: Annotated[Path, typer.Option(help="The folder for report.html, report.json and the figures.")],
    names: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of opening names and moves, to name the games by.")
    ] = None,
    arms: Annotated[
        str, typer.Option(help="What to compare: openings, families or moves. auto decides from the games and --line.")
    ] = _USUAL.arms,
    line: Annotated[str, typer.Option(help="Compare what follows these moves, such as '1. e4 c5'.")] = "",
    colour: Annotated[
        str,
        typer.Option(
            "--colour", "--color", help="Whose results count. auto is the side to move for moves, else White."
        ),
    ] = _USUAL.colour,
    min_elo: Annotated[int | None, typer.Option(min=0, help="The lowest rating allowed for either player.")] = None,
    max_elo: Annotated[int | None, typer.Option(min=0, help="The highest rating allowed for either player.")] = None,
    max_elo_gap: Annotated[int | None, typer.Option(min=0, help="The largest rating difference allowed.")] = None,
    keep_duplicates: Annotated[bool, typer.Option("--keep-duplicates", help="Count repeated games too.")] = False,
    min_games: Annotated[int, typer.Option(min=1, help="Leave out rarer openings or moves.")] = _USUAL.min_games,
    pulls: Annotated[int, typer.Option(min=1, help="Simulated games per bandit run.")] = _USUAL.pulls,
    runs: Annotated[int, typer.Option(min=1, help="Runs per bandit algorithm.")] = _USUAL.runs,
    test_period: Annotated[
        list[int], typer.Option(min=1, help="The pulls that A/B testing explores for. Repeatable.")
    ] = _USUAL.test_periods,
    epsilon: Annotated[
        list[float], typer.Option(help="How often epsilon-greedy explores. Repeatable.")
    ] = _USUAL.epsilons,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bandit runs and held-out splits.")] = _USUAL.seed,
    max_games: MaxGames = None,
    allow_truncated: AllowTruncated = False,
    date_order: DateOrder = None,
    column: Columns = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Study the openings of some games: statistics, bandits, and recommendations that are tested on held-out games."""
    from chessmill.executors.local import LocalExecutor
    from chessmill.openings.names import read_names
    from chessmill.openings.report import PAGE, report_files, require_replaceable, write_report
    from chessmill.openings.study import study_openings
    from chessmill.openings.tally import tally_games
    from chessmill.sources.read_files import read_files
    from chessmill.storage.manifest import MANIFEST, read_manifest
    from chessmill.storage.spill import spill_folder

    config = OpeningsConfig(
        names=str(names) if names else None,
        arms=arms,
        line=line,
        colour=colour,
        min_elo=min_elo,
        max_elo=max_elo,
        max_elo_gap=max_elo_gap,
        keep_duplicates=keep_duplicates,
        min_games=min_games,
        pulls=pulls,
        runs=runs,
        test_periods=test_period,
        epsilons=epsilon,
        seed=seed,
    )
    reading = IngestConfig(allow_truncated, date_order, column_mapping(column or []))
    require_replaceable(out)
    table, notes = read_names(names) if names else None, []
    with work_root(out) as work, spill_folder(work) as scratch, LocalExecutor() as executor:
        folder = Path(paths[0])
        if len(paths) == 1 and (folder / MANIFEST).is_file():
            require(max_games is None, f"{folder} is ingested already, so --max-games cannot cut it; leave that out")
        else:
            folder, ours = scratch / "games", [*report_files(out), *([names] if names else [])]
            read = read_files(paths, folder, reading, executor, work, leave_out=ours, max_games=max_games)
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in read["reasons"].items())
            notes = [f"some games could not be read ({reasons}); `chessmill ingest` lists them"] * bool(reasons)
            notes += [*(f"{name} holds no games, and was skipped" for name in read["skipped"]), *read["caps"]]
        tally = tally_games(read_manifest(folder, "games"), config, table, executor, scratch)
    study = study_openings(tally, config)
    study.report["notes"] += notes
    write_report(study, out)
    print(
        json.dumps(study.report, indent=2) if as_json else "\n".join(map(as_text, _summary(study.report))), flush=True
    )
    say(f"Wrote {out / PAGE}")

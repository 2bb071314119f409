"""`chessmill ingest`: read games or labelled positions into a folder of Parquet files, without a project."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from chessmill.errors import ChessmillError, ConfigError, InputError, require
from chessmill.games.ingest_config import IngestConfig

MaxGames = Annotated[int | None, typer.Option(min=1, help="Stop after this many good games.")]
AllowTruncated = Annotated[
    bool, typer.Option("--allow-truncated", help="Read a truncated archive or binary file up to where it ends.")
]
DateOrder = Annotated[str | None, typer.Option(help="dmy or mdy, for dates such as 01/02/2024.")]
Columns = Annotated[
    list[str] | None, typer.Option(metavar="OURS=YOURS", help="What a table calls a column. Repeatable.")
]
PointOfView = Annotated[
    str | None, typer.Option(help="white or side_to_move (also called mover): whose advantage a positive score is.")
]
ScoreUnit = Annotated[
    str | None, typer.Option(help="centipawns, pawns, value (-1 to 1), probability (0 to 1), percent or stockfish.")
]
ResultPointOfView = Annotated[
    str | None, typer.Option(help="white or side_to_move: whose result a number such as 1 or 0.5 is.")
]
CheckScores = Annotated[bool, typer.Option(help="Refuse a unit or point of view that the file contradicts.")]

# Messages name the pipeline's settings. These are the flags that do the same for this command.
_FLAGS = {
    "columns": "--column OURS=YOURS",
    "point_of_view": "--point-of-view",
    "score_unit": "--score-unit",
    "result_point_of_view": "--result-point-of-view",
    "check_scores": "--no-check-scores",
}


@contextmanager
def work_root(out: Path) -> Iterator[Path]:
    """Yield the folder for partial results.

    It is `CHESSMILL_WORK` if that is set. Otherwise it is a hidden folder beside `out`, which is deleted at the end
    unless the run was interrupted and could be resumed.
    """
    from chessmill.storage.files import remove
    from chessmill.storage.work import lock_of, locked

    if chosen := os.environ.get("CHESSMILL_WORK"):
        Path(chosen).expanduser().mkdir(parents=True, exist_ok=True)
        yield Path(chosen).expanduser()
        return
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    work = (out.parent if os.access(out.parent, os.W_OK) else out) / f".{out.name}.chessmill-work"
    resumable = False
    with locked(work):
        try:
            work.mkdir(exist_ok=True)
            yield work
        except (KeyboardInterrupt, OSError, ChessmillError) as error:
            resumable = type(error) is ChessmillError or not isinstance(error, ChessmillError)
            raise
        finally:
            if not resumable:
                remove(work)
                remove(Path(lock_of(work).lock_file))


def column_mapping(pairs: list[str]) -> dict[str, str]:
    """Parse the values of `--column`."""
    for pair in pairs:
        require("=" in pair, f"--column is {pair!r}; write OURS=YOURS, such as moves=AN")
    return {ours: theirs for ours, _, theirs in (pair.partition("=") for pair in pairs)}


def _summary(report: dict[str, Any], table: str, out: Path) -> Iterator[str]:
    yield f"{report[table]:,} {table} written to {out / table}"
    if report["rejected"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["reasons"].items())
        yield f"{report['rejected']:,} set aside ({reasons}); see {out / 'rejected.jsonl'}"
    yield from (
        f"all of {file['file']} was set aside" for file in report["files"] if file["rejected"] and not file[table]
    )
    yield from (f"{name} holds no {table}, and was skipped" for name in report["skipped"])
    yield from report.get("notes", [])
    if stale := report.get("repaired", {}).get("castling_rights"):
        yield f"{stale:,} positions had castling rights whose king or rook had moved; those rights were dropped"
    yield from report["caps"]


@contextmanager
def _naming_flags() -> Iterator[None]:
    """Add this command's flags to an error message that names the pipeline's settings."""
    try:
        yield
    except (ConfigError, InputError) as error:
        keys = dict.fromkeys(re.findall(rf"\bingest\.({'|'.join(_FLAGS)})\b", str(error)))
        if keys:
            error.args = (f"{error} (on the command line: {', '.join(_FLAGS[key] for key in keys)})",)
        raise


def ingest(
    paths: Annotated[
        list[str],
        typer.Argument(help="Files, folders or globs: PGN, SCID, CSV, JSON, Parquet, EPD, or NNUE training data."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for games/, rejected.jsonl and report.json.")],
    max_games: MaxGames = None,
    allow_truncated: AllowTruncated = False,
    date_order: DateOrder = None,
    column: Columns = None,
    positions: Annotated[bool, typer.Option("--positions", help="Read labelled positions, not games.")] = False,
    point_of_view: PointOfView = None,
    score_unit: ScoreUnit = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    result_point_of_view: ResultPointOfView = None,
    check_scores: CheckScores = True,
) -> None:
    """Read games or positions into Parquet. Each bad one is set aside with its file, line and reason."""
    from chessmill.executors.local import LocalExecutor
    from chessmill.games.ingest_output import result_files
    from chessmill.sources.read_files import read_files

    columns = column_mapping(column or [])
    config = IngestConfig(
        allow_truncated, date_order, columns, point_of_view, score_unit, result_point_of_view, check_scores
    )
    table = "positions" if positions else "games"
    with _naming_flags(), work_root(out) as work, LocalExecutor() as executor:
        earlier = result_files(out)
        report = read_files(paths, out, config, executor, work, leave_out=earlier, max_games=max_games, table=table)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_summary(report, table, out)))

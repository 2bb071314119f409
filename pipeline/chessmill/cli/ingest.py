"""`chessmill ingest`: any games to a folder of Parquet, outside a project."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from chessmill.errors import ChessmillError, require
from chessmill.games.ingest_config import IngestConfig

MaxGames = Annotated[int | None, typer.Option(min=1, help="Stop after this many good games.")]
AllowTruncated = Annotated[bool, typer.Option("--allow-truncated", help="Read a cut-off archive up to the cut.")]
DateOrder = Annotated[str | None, typer.Option(help="dmy or mdy, for dates such as 01/02/2024.")]
Columns = Annotated[
    list[str] | None, typer.Option(metavar="OURS=YOURS", help="What a table calls a column. Repeatable.")
]


@contextmanager
def work_root(out: Path) -> Iterator[Path]:
    """`CHESSMILL_WORK`, or a hidden folder beside `out` that outlives only an interrupted run."""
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
    yield from report["caps"]


def ingest(
    paths: Annotated[list[str], typer.Argument(help="Files, folders or globs: PGN, SCID, CSV or Parquet.")],
    out: Annotated[Path, typer.Option(help="The folder for games/, rejected.jsonl and report.json.")],
    max_games: MaxGames = None,
    allow_truncated: AllowTruncated = False,
    date_order: DateOrder = None,
    column: Columns = None,
    positions: Annotated[bool, typer.Option("--positions", help="Read labelled positions, not games.")] = False,
    point_of_view: Annotated[str | None, typer.Option(help="white or mover: whose side scores take.")] = None,
    score_unit: Annotated[str | None, typer.Option(help="centipawns or pawns.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Read games into Parquet. Each bad game is set aside with its file, line and reason."""
    from chessmill.executors.local import LocalExecutor
    from chessmill.games.ingest_output import result_files
    from chessmill.sources.read_files import read_files

    config = IngestConfig(allow_truncated, date_order, column_mapping(column or []), point_of_view, score_unit)
    table = "positions" if positions else "games"
    with work_root(out) as work, LocalExecutor() as executor:
        earlier = result_files(out)
        report = read_files(paths, out, config, executor, work, leave_out=earlier, max_games=max_games, table=table)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_summary(report, table, out)))

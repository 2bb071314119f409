"""Reading a user's files into a table, outside the pipeline."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from chessmill.executors.base import Executor
from chessmill.fingerprints.code import code_fingerprint
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.sources.scid import convert_bases
from chessmill.storage.files import digest_of
from chessmill.storage.inputs import input_files


def read_files(
    paths: list[str],
    out: Path,
    config: IngestConfig,
    executor: Executor,
    work: Path,
    *,
    leave_out: Iterable[Path],
    max_games: int | None,
    table: str = "games",
) -> dict[str, Any]:
    """Ingest files, folders and globs, converting SCID databases first.

    Args:
        paths: What to read. Relative paths start at the current folder.
        out: The folder that gets the table, `rejected.jsonl` and the report.
        config: How to read the files.
        executor: Runs the parsing tasks.
        work: The folder that keeps partial results, so that a killed run can resume.
        leave_out: Files to skip, such as an earlier run's results that lie among the inputs.
        max_games: Stop after this many good rows.
        table: `games` or `positions`.

    Returns:
        The ingest report.
    """
    unwanted = {path.resolve() for path in leave_out}
    files = [file for file in input_files(paths, Path.cwd(), work) if file.path.resolve() not in unwanted]
    code = digest_of(code_fingerprint([ingest.__module__]))
    files = convert_bases(files, work)
    return ingest(files, out, config, executor, work, code=code, max_games=max_games, table=table)

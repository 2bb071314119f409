"""Ingesting a user's files: reading them all into one folder of games or positions, with a report.

`ingest_file` reads each file into the work folder. This module gathers the results in order, applies `max_games`, and
lists every game or position that was set aside, with its reason.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TextIO

from chessmill.errors import InputError, require_at_least, require_choice
from chessmill.executors.base import Executor
from chessmill.games.batch import Rejection
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.ingest_file import (
    ROWS_FOLDER,
    FileJob,
    compile_kernels,
    file_pieces,
    finished_pieces,
    stored_rejections,
)
from chessmill.games.ingest_output import REJECTED, REPORT, TABLES, replacing_results
from chessmill.runtime.console import progress
from chessmill.storage.files import write_json
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.work import Piece

_SMALL_BYTES = 16 << 20  # a file smaller than this on disk has too few chunks to share among threads
_WORTH_WORKERS_BYTES = 32 << 20  # less than this is read in less time than worker processes take to start


@dataclass
class _Result:
    """Gathers the stored pieces of the files in order, until the limit `cap` on rows is reached."""

    folder: Path
    table: str
    cap: int | None
    rejected: TextIO
    parts: list[Part] = field(default_factory=list)
    rows: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejection: Rejection | None = None
    files: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    caps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    repaired: Counter[str] = field(default_factory=Counter)
    capped: bool = False

    def add(self, piece: Piece, name: str) -> None:
        """Add a piece of the file `name`, which must be the last entry of `files`."""
        room = None if self.cap is None else self.cap - self.rows
        for part in piece.parts:
            if part.name.startswith(ROWS_FOLDER):
                self._add_rows(part, room)
        for rows_before, rejection in stored_rejections(piece, name):
            if room is None or rows_before < room or not self.capped:
                self.rejected.write(json.dumps(asdict(rejection), ensure_ascii=False) + "\n")
                self.reasons[rejection.reason] += 1
                self.files[-1]["rejected"] += 1
                self.first_rejection = self.first_rejection or rejection
        self.skipped += [name + member for member in piece.facts["skipped"]]
        self.notes += [f"{name}{piece.facts['member']} {note}" for note in piece.facts.get("notes", [])]
        self.repaired.update(piece.facts.get("repaired", {}))
        if piece.facts.get("truncated"):
            self.caps.append(f"{name} is truncated, and was read up to the cut")
        if self.capped:
            self.caps.append(f"max_games stopped the reading in {name} after {self.rows:,} {self.table}")

    def _add_rows(self, part: Part, room: int | None) -> None:
        target = part_name(self.table, len(self.parts))
        self.capped = room is not None and part.rows > room
        if room == 0:
            return
        kept = (
            write_part(read_part(part)[:room], self.folder, target) if self.capped else part.link(self.folder, target)
        )
        self.parts.append(kept)
        self.rows += kept.rows
        self.files[-1][self.table] += kept.rows

    def report(self) -> dict[str, Any]:
        if not self.rows:
            first = self.first_rejection
            example = f"; {first.file}, line {first.line}: {first.detail}" if first else ""
            counts = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
            raise InputError(f"no {self.table} could be read ({counts or 'no files'}){example}")
        about_positions = {"notes": self.notes, "repaired": dict(self.repaired)} if self.table == "positions" else {}
        return {
            self.table: self.rows,
            "rejected": self.reasons.total(),
            "reasons": dict(sorted(self.reasons.items())),
            "files": self.files,
            "skipped": self.skipped,
            "caps": self.caps,
            **about_positions,
        }


def _size(job: FileJob) -> int:
    return job.file.path.stat().st_size


def _is_finished(job: FileJob) -> bool:
    with job.folder() as folder:
        return finished_pieces(folder) is not None


def _read_whole(job: FileJob) -> None:
    for _ in file_pieces(job, 1):
        pass


def _read_small_files(jobs: Sequence[FileJob], executor: Executor) -> None:
    """Read many small files in parallel, one per worker. A large file is instead shared among threads later."""
    small = [job for job in jobs if _size(job) < _SMALL_BYTES and not _is_finished(job)]
    if sum(map(_size, small)) >= _WORTH_WORKERS_BYTES:
        compile_kernels()
        executor.map(_read_whole, small, "ingest small files")


def _gather(job: FileJob, workers: int, result: _Result, advance: Callable[[float], None]) -> None:
    result.files.append({"file": job.file.name, job.table: 0, "rejected": 0})
    size = _size(job)
    shown = 0
    with closing(file_pieces(job, workers)) as pieces:
        for piece in pieces:
            result.add(piece, job.file.name)
            position = max(shown, piece.facts.get("position", size))
            advance(position - shown)
            shown = position
            if result.capped:
                return


def ingest(
    files: Sequence[InputFile],
    out: Path,
    config: IngestConfig,
    executor: Executor,
    work: Path,
    *,
    code: str = "",
    max_games: int | None = None,
    table: str = "games",
) -> dict[str, Any]:
    """Read files into `out/games` or `out/positions`, beside `rejected.jsonl`, `report.json` and a manifest.

    What is read from each file stays in `work`, keyed by the file's content, `config` and `code`. A killed run
    therefore resumes, and adding a file reads only that file.

    Args:
        files: The input files, in order.
        out: The output folder. It is left as it was if anything fails.
        config: How to read the files.
        executor: Runs the parsing tasks.
        work: The folder for reusable results.
        code: A fingerprint of the reading code.
        max_games: Stop after this many good rows.
        table: `games` or `positions`.

    Returns:
        The report: the counts of kept and rejected rows, in all and per file. For positions it also has `notes`, which
        say how each file was interpreted, and `repaired`, which counts the rows that were corrected.

    Raises:
        InputError: If a file holds nothing or changes while it is read, or if no row is good.
        ConfigError: If a file needs a setting, or a setting contradicts it.
    """
    require_choice("table", table, TABLES)
    require_at_least(1, "source", max_games=max_games)
    jobs = [FileJob(file, config, table, code, work) for file in files]
    with replacing_results(out, table) as folder:
        if max_games is None and executor.workers > 1:
            _read_small_files(jobs, executor)
        with (
            (folder / REJECTED).open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as rejected,
            progress("ingest", sum(map(_size, jobs))) as advance,
        ):
            result = _Result(folder, table, max_games, rejected)
            for job in jobs:
                if not result.capped:
                    _gather(job, executor.workers, result, advance)
        report = result.report()
        write_json(folder / REPORT, report)
        write_manifest(folder, "games", result.parts)
    return report

"""Reading one input file into numbered pieces in a work folder, so that a later or a resumed run can reuse them.

A piece is the stored output for one stretch of the file: its good rows, its rejections, and a completion marker. The
folder is named after the file's checksum, so nothing may stay in it from a read during which the file changed.
"""

import io
import itertools
import json
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.errors import InputError
from chessmill.games.batch import Batch, Rejection
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn.reader import read_chunk
from chessmill.games.pgn.split import Chunk, chunks, is_pgn
from chessmill.games.streams import HEAD_BYTES, Member, members
from chessmill.games.tables.game_tables import read_game_table
from chessmill.games.tables.positions import read_position_file
from chessmill.games.tables.recognise import holds_positions, is_game_table, why_no_games
from chessmill.storage.files import remove, write_text
from chessmill.storage.inputs import InputChangedError, InputFile, unchanged
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import part_name, write_part
from chessmill.storage.work import Piece, finished_piece, resume_piece, work_folder

ROWS_FOLDER, REJECTED_FOLDER = "rows", "rejected"
# The size of a shard that is read from a table of games, or of positions. `pgn.split` sizes those from PGN.
_PART_PLIES = 500_000
_PART_ROWS = 250_000
_MAX_THREADS = 8  # one thread splits the file, and it cannot keep more threads than this busy
_DOCUMENTS = ("readme", "license", "licence", "copying")
_EVERY_KERNEL = b'[FEN "4k3/8/8/8/8/8/8/4K3 w - - 0 1"] {\xff} 1. Kd1 *'

_TableReader = Callable[[Member, IngestConfig], Iterator[Batch]]


@dataclass(frozen=True)
class FileJob:
    """A file to read, with everything else that affects the result."""

    file: InputFile
    config: IngestConfig
    table: str
    code: str
    work: Path

    def folder(self) -> AbstractContextManager[Path]:
        """Lock the work folder for this job's pieces."""
        key = [self.file.checksum, asdict(self.config), self.table, self.code]
        return work_folder(self.work, "ingested", key)


@dataclass(frozen=True)
class _Slot:
    """The place for one piece, with the facts about it that are known before it is read.

    The facts name an archive's members relative to the archive, so that a renamed file need not be read again.
    """

    folder: Path
    index: int
    facts: dict[str, Any]
    check_input: Callable[[], None] = lambda: None  # raises if the input file has changed

    def finished(self) -> Piece | None:
        return finished_piece(self.folder / part_name("receipts", self.index, ".json"), self.folder)

    def fill(self, batch: Batch | None) -> Piece:
        receipt = self.folder / part_name("receipts", self.index, ".json")
        facts = self.facts | ({"notes": batch.notes, "repaired": dict(batch.repaired)} if batch else {})
        self.check_input()
        return resume_piece(receipt, self.folder, lambda: Piece(list(self._write(batch)), facts))

    def _write(self, batch: Batch | None) -> Iterator[Part]:
        if batch and len(batch.table):
            yield write_part(batch.table, self.folder, part_name(ROWS_FOLDER, self.index))
        if batch and batch.rejected:
            name = part_name(REJECTED_FOLDER, self.index, ".jsonl")
            pairs = itertools.zip_longest(batch.rejected, batch.rows_before, fillvalue=None)
            lines = [json.dumps([rows or 0, r.line, r.reason, r.detail]) + "\n" for r, rows in pairs if r]
            write_text(self.folder / name, "".join(lines))
            yield Part.of(self.folder, name, len(lines))


def stored_rejections(piece: Piece, file_name: str) -> Iterator[tuple[int, Rejection]]:
    """Yield a piece's rejections, each with the number of the piece's rows that are known to come before it."""
    for part in piece.parts:
        if part.name.startswith(REJECTED_FOLDER):
            for rows_before, *fields in map(json.loads, part.verified().read_bytes().splitlines()):
                yield rows_before, Rejection(file_name + piece.facts["member"], *fields)


def compile_kernels() -> None:
    """Compile or load the PGN kernels in this process, so that the workers do not all compile them at once."""
    for chunk in chunks(Member("", io.BufferedReader(io.BytesIO(_EVERY_KERNEL)))):
        read_chunk(chunk, IngestConfig())


def _loads(table: pa.Table) -> Any:
    """Return for each row what share of a shard the table fills up to and including that row."""
    if "moves" not in table.column_names:
        return np.arange(1, len(table) + 1) / _PART_ROWS
    return np.cumsum(table["moves"].combine_chunks().value_lengths().to_numpy() + 1) / _PART_PLIES


def _in_parts(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join and cut a table's batches to the size of shards."""
    tables: list[pa.Table] = []
    held: list[Batch] = []  # the batches whose rejections, notes and repairs go with the next shard

    def shard(table: pa.Table) -> Batch:
        rejected = [rejection for batch in held for rejection in batch.rejected]
        notes = [note for batch in held for note in batch.notes]
        return Batch(table, rejected, [], notes, sum((batch.repaired for batch in held), Counter[str]()))

    load = 0.0
    for batch in batches:
        tables.append(batch.table)
        held.append(batch)
        load += _loads(batch.table)[-1:].sum() + len(batch.rejected) / _PART_ROWS
        while load >= 1:
            joined = pa.concat_tables(tables)
            rows = int(np.searchsorted(_loads(joined), 1)) + 1
            yield shard(joined[:rows])
            tables = [joined[rows:]]
            held.clear()
            load = _loads(joined[rows:])[-1:].sum()
    if load:
        yield shard(pa.concat_tables(tables))


@dataclass
class _Reading:
    """One pass over a file. Pieces that an earlier run finished are reused."""

    job: FileJob
    folder: Path
    check_input: Callable[[], None]
    slots: int = 0
    skipped: list[str] = field(default_factory=list)  # the members since the last slot that hold no data
    cuts: list[str] = field(default_factory=list)
    head: bytes = b""  # the first bytes of the latest member

    def slot(self, member: Member | None) -> _Slot:
        facts: dict[str, Any] = {"skipped": self.skipped, "last": member is None}
        if member:
            facts |= {"member": member.name.removeprefix(self.job.file.name), "position": member.position()}
        else:
            facts |= {"truncated": bool(self.cuts)}
        self.slots += 1
        self.skipped = []
        return _Slot(self.folder, self.slots - 1, facts, self.check_input)

    def readable_members(self) -> Iterator[tuple[_TableReader | None, Member]]:
        """Yield each member that holds data, with the table reader for it, or with None if it is PGN."""
        file = self.job.file
        config = self.job.config
        for member in members(file.path, file.name, config.allow_truncated):
            head = self.head = member.stream.peek(HEAD_BYTES)
            inner_name = member.name.removeprefix(file.name)
            self.cuts = member.cuts
            if self.job.table == "positions":
                if PurePosixPath(inner_name).name.lower().startswith(_DOCUMENTS):
                    self.skipped.append(inner_name)
                else:
                    yield read_position_file, member
            elif is_game_table(head) or (config.columns and not inner_name and not is_pgn(head)):
                yield read_game_table, member
            elif is_pgn(head) and not holds_positions(head):
                yield None, member
            else:
                self.skipped.append(inner_name)

    def read_pgn(self, slot: _Slot, chunk: Chunk) -> Piece:
        return slot.finished() or slot.fill(read_chunk(chunk, self.job.config))

    def pgn_pieces(self, group: Iterable[Member], threads: int) -> Iterator[Piece]:
        """Read PGN members on several threads. The kernels, Arrow and the decompressors all release the GIL.

        An error in the file is raised only after the pieces before it have been yielded. That way `max_games` has the
        same outcome however far the threads have read ahead.
        """
        tasks = ((self.slot(member), chunk) for member in group for chunk in chunks(member, threads > 2))
        if threads == 1:
            yield from itertools.starmap(self.read_pgn, tasks)
            return
        running: deque[Future[Piece]] = deque()
        error = None
        with ThreadPoolExecutor(threads) as pool:
            try:
                for task in tasks:
                    running.append(pool.submit(self.read_pgn, *task))
                    if len(running) > threads:
                        yield running.popleft().result()
            except InputError as raised:
                error = raised
            yield from (future.result() for future in running)
        if error:
            raise error

    def pieces(self, threads: int) -> Generator[Piece, None, None]:
        for read_table, pairs in itertools.groupby(self.readable_members(), lambda pair: pair[0]):
            group = (member for _, member in pairs)
            if read_table is None:
                yield from self.pgn_pieces(group, threads)
                continue
            for member in group:
                for batch in _in_parts(read_table(member, self.job.config)):
                    yield self.slot(member).fill(batch)

    def nothing_found(self) -> InputError:
        name = self.job.file.name
        table = self.job.table
        if self.head.lstrip().startswith(b"<"):
            return InputError(f"{name} is a web page, not {table}; download the file itself")
        if table == "games" and (reason := why_no_games(self.head)):
            return InputError(f"{name} holds no games: it {reason}")
        formats = "PGN, or a CSV or Parquet table of games" if table == "games" else "EPD, or a table of FENs"
        return InputError(f"{name} holds no {table}; give {formats}, or leave this file out")


def finished_pieces(folder: Path) -> list[Piece] | None:
    """Return the pieces in `folder` if their file was read to its end and all are intact, and None otherwise."""
    pieces: list[Piece] = []
    while piece := _Slot(folder, len(pieces), {}).finished():
        pieces.append(piece)
        if piece.facts["last"]:
            return pieces
    return None


def _read_pieces(job: FileJob, folder: Path, workers: int) -> Generator[Piece, None, None]:
    last = None
    # A caller that stops early still uses the pieces so far, so the guard must finish normally then too.
    with unchanged([job.file], job.work) as check_input, suppress(GeneratorExit):
        reading = _Reading(job, folder, check_input)
        found = False
        with closing(reading.pieces(min(workers, _MAX_THREADS))) as pieces:
            for piece in pieces:
                found |= bool(piece.parts)
                yield piece
        if not found:
            raise reading.nothing_found()
        last = reading.slot(None)
    if last:
        yield last.fill(None)


def file_pieces(job: FileJob, workers: int) -> Generator[Piece, None, None]:
    """Yield a file's pieces in order, reading no further than the caller asks. Close the generator to free the folder.

    A piece may have a file of rows, a file of rejections, both or neither. The last piece has only facts.

    Raises:
        InputChangedError: If the file changed while it was read. Its stored pieces are then deleted.
        InputError: If the file cannot be read, or holds nothing.
    """
    with job.folder() as folder:
        try:
            yield from finished_pieces(folder) or _read_pieces(job, folder, workers)
        except InputChangedError:
            remove(folder)
            raise

"""One input file to numbered pieces in a work folder, which a later or a resumed run uses again."""

import io
import itertools
import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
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
from chessmill.games.tables.game_tables import is_game_table, read_game_table
from chessmill.games.tables.positions import read_position_file
from chessmill.storage.files import write_text
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import Part
from chessmill.storage.parquet import part_name, write_part
from chessmill.storage.work import Piece, finished_piece, resume_piece, work_folder

ROWS_FOLDER, REJECTED_FOLDER = "rows", "rejected"
_PART_PLIES, _PART_ROWS = 500_000, 250_000  # of tables; `pgn.split` sizes the parts of PGN
_MAX_THREADS = 8  # one thread splits the file, and cannot feed more than these
_DOCUMENTS = ("readme", "license", "licence", "copying")
_EVERY_KERNEL = b'[FEN "4k3/8/8/8/8/8/8/4K3 w - - 0 1"] {\xff} 1. Kd1 *'

_TableReader = Callable[[Member, IngestConfig], Iterator[Batch]]


@dataclass(frozen=True)
class FileJob:
    """A file, and all that decides what comes of it."""

    file: InputFile
    config: IngestConfig
    table: str
    code: str
    work: Path

    def folder(self) -> AbstractContextManager[Path]:
        key = [self.file.checksum, asdict(self.config), self.table, self.code]
        return work_folder(self.work, "ingested", key)


@dataclass(frozen=True)
class _Slot:
    """Where one piece goes, and the facts that are known before it is built.

    They name members relative to the file, so that a renamed file is not read again.
    """

    folder: Path
    index: int
    facts: dict[str, Any]

    def finished(self) -> Piece | None:
        return finished_piece(self.folder / part_name("receipts", self.index, ".json"), self.folder)

    def fill(self, batch: Batch | None) -> Piece:
        receipt = self.folder / part_name("receipts", self.index, ".json")
        return resume_piece(receipt, self.folder, lambda: Piece(list(self._write(batch)), self.facts))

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
    """A piece's rejections, each with the number of the piece's rows that are known to come before it."""
    for part in piece.parts:
        if part.name.startswith(REJECTED_FOLDER):
            for rows_before, *fields in map(json.loads, part.verified().read_bytes().splitlines()):
                yield rows_before, Rejection(file_name + piece.facts["member"], *fields)


def compile_kernels() -> None:
    """Compile the PGN kernels, or load them, so that workers do not all compile at once."""
    for chunk in chunks(Member("", io.BufferedReader(io.BytesIO(_EVERY_KERNEL)))):
        read_chunk(chunk, IngestConfig())


def _loads(table: pa.Table) -> Any:
    """The share of a part that the table fills up to each row."""
    if "moves" not in table.column_names:
        return np.arange(1, len(table) + 1) / _PART_ROWS
    return np.cumsum(table["moves"].combine_chunks().value_lengths().to_numpy() + 1) / _PART_PLIES


def _in_parts(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A table's batches, joined and cut to the size of parts."""
    tables: list[pa.Table] = []
    rejected: list[Rejection] = []
    load = 0.0
    for batch in batches:
        tables.append(batch.table)
        rejected += batch.rejected
        load += _loads(batch.table)[-1:].sum() + len(batch.rejected) / _PART_ROWS
        while load >= 1:
            joined = pa.concat_tables(tables)
            rows = int(np.searchsorted(_loads(joined), 1)) + 1
            yield Batch(joined[:rows], rejected)
            tables, rejected, load = [joined[rows:]], [], _loads(joined[rows:])[-1:].sum()
    if load:
        yield Batch(pa.concat_tables(tables), rejected)


@dataclass
class _Reading:
    """One pass over a file. Pieces that an earlier run finished are passed over."""

    job: FileJob
    folder: Path
    slots: int = 0
    skipped: list[str] = field(default_factory=list)  # members that hold no games, since the last slot
    cuts: list[str] = field(default_factory=list)
    is_web_page: bool = False

    def slot(self, member: Member | None) -> _Slot:
        facts: dict[str, Any] = {"skipped": self.skipped, "last": member is None}
        if member:
            facts |= {"member": member.name.removeprefix(self.job.file.name), "position": member.position()}
        else:
            facts |= {"truncated": bool(self.cuts)}
        self.slots, self.skipped = self.slots + 1, []
        return _Slot(self.folder, self.slots - 1, facts)

    def readable_members(self) -> Iterator[tuple[_TableReader | None, Member]]:
        """Each member that holds data, after its table reader, which is None for PGN."""
        file, config = self.job.file, self.job.config
        for member in members(file.path, file.name, config.allow_truncated):
            head, inner_name = member.stream.peek(HEAD_BYTES), member.name.removeprefix(file.name)
            self.cuts = member.cuts
            self.is_web_page = head.lstrip().startswith(b"<")
            if self.job.table == "positions":
                if PurePosixPath(inner_name).name.lower().startswith(_DOCUMENTS):
                    self.skipped.append(inner_name)
                else:
                    yield read_position_file, member
            elif is_game_table(head) or (config.columns and not inner_name and not is_pgn(head)):
                yield read_game_table, member
            elif is_pgn(head):
                yield None, member
            else:
                self.skipped.append(inner_name)

    def read_pgn(self, slot: _Slot, chunk: Chunk) -> Piece:
        return slot.finished() or slot.fill(read_chunk(chunk, self.job.config))

    def pgn_pieces(self, group: Iterable[Member], threads: int) -> Iterator[Piece]:
        """Threads suffice, as the kernels, Arrow and the decompressors all run outside Python's lock.

        An error in the file waits for the pieces before it, so that a cap has one outcome for any `threads`.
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
        name, table = self.job.file.name, self.job.table
        if self.is_web_page:
            return InputError(f"{name} is a web page, not {table}; download the file itself")
        formats = "PGN, or a CSV or Parquet table of games" if table == "games" else "EPD, or a table of FENs"
        return InputError(f"{name} holds no {table}; give {formats}, or leave this file out")


def finished_pieces(folder: Path) -> list[Piece] | None:
    """All the pieces of a file that has been read to its end, if each is still whole."""
    pieces: list[Piece] = []
    while piece := _Slot(folder, len(pieces), {}).finished():
        pieces.append(piece)
        if piece.facts["last"]:
            return pieces
    return None


def file_pieces(job: FileJob, workers: int) -> Generator[Piece, None, None]:
    """A file's pieces in order, read no further than they are asked for. Close this to free the folder.

    A piece has a part of rows, one of rejections, both or neither. The last has only facts.
    """
    with job.folder() as folder:
        if finished := finished_pieces(folder):
            yield from finished
            return
        reading, found = _Reading(job, folder), False
        with closing(reading.pieces(min(workers, _MAX_THREADS))) as pieces:
            for piece in pieces:
                found |= bool(piece.parts)
                yield piece
        if not found:
            raise reading.nothing_found()
        yield reading.slot(None).fill(None)

"""Reading binpacks and bullet's binary records as chunks of columns. `formats` says what their numbers mean.

A chunk's `lines` are the numbers of its entries in the file. Neither format can be read on from a damaged place with
any confidence, so damage is an error, and not a row to set aside.
"""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from chessmill.board.fen import write_fens
from chessmill.board.moves import uci_column
from chessmill.errors import InputError
from chessmill.games.binary import binpack, bullet
from chessmill.games.binary.bullet_records import RECORD, are_intact, boards_of, is_bullet
from chessmill.games.streams import Member, record_cut
from chessmill.games.tables.layout import Chunk

_CHUNK_ROWS = 100_000


def is_binpack(head: bytes) -> bool:
    return head.startswith(binpack.MAGIC)


def _damaged(member: Member, kind: str, cause: str) -> InputError:
    return InputError(f"{member.name} is a damaged {kind} ({cause}); fetch or copy it again")


def _blocks(member: Member, allow_truncated: bool) -> Iterator[tuple[bytes, bool]]:
    """Yield the content of each block of a binpack, and whether it is whole."""
    offset = 0
    while header := member.stream.read(binpack.BLOCK_HEADER.size):
        if not binpack.MAGIC.startswith(header[: len(binpack.MAGIC)]):
            raise _damaged(member, "binpack", f"no block starts at byte {offset:,}")
        if len(header) < binpack.BLOCK_HEADER.size:
            record_cut(member.name, member.cuts, allow_truncated)
            return
        _, size = binpack.BLOCK_HEADER.unpack(header)
        if size > binpack.MAX_BLOCK_BYTES:
            raise _damaged(member, "binpack", f"the block at byte {offset:,} claims to have {size:,} bytes")
        block = member.stream.read(size)
        if len(block) < size:
            record_cut(member.name, member.cuts, allow_truncated)
        yield block, len(block) == size
        offset += len(header) + size


def binpack_chunks(member: Member, allow_truncated: bool) -> Iterator[Chunk]:
    """Read a binpack. The entries of a chain share a game id, so that they stay in one split.

    Raises:
        InputError: If the file is damaged, or if it is truncated and that is not allowed.
    """
    count = 0
    for block, is_whole in _blocks(member, allow_truncated):
        data = np.frombuffer(block, np.uint8)
        start = 0
        problem = binpack.INTACT
        while start < len(data) and problem == binpack.INTACT:
            positions, entries, start, problem = binpack.decode_chains(data, start, _CHUNK_ROWS)
            cells = {
                "fen": write_fens(positions),
                "best_move": uci_column(entries["move"]),
                "cp": pa.array(entries["score"]),
                "ply": pa.array(entries["ply"]),
                "result": pa.array(entries["result"]),
                "game_id": pa.array(entries["chain"], mask=entries["chain"] == 0),
            }
            yield Chunk.of(member.name, cells, count + 1 + np.arange(len(entries)))
            count += len(entries)
        if problem != binpack.INTACT and (is_whole or problem != binpack.CUT_SHORT):
            raise _damaged(member, "binpack", f"the game from entry {count + 1:,} on {binpack.PROBLEMS[problem]}")


def bullet_chunks(member: Member, allow_truncated: bool) -> Iterator[Chunk]:
    """Read bullet's binary format. It does not say who is to move, so in every position White is.

    Raises:
        InputError: If the file is damaged, or if it is truncated and that is not allowed.
    """
    count = 0
    while data := member.stream.read(_CHUNK_ROWS * RECORD.itemsize):
        records = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)
        lines = count + 1 + np.arange(len(records))
        if len(damaged := lines[~are_intact(records)]):
            raise _damaged(member, "file of bullet's records", f"record {damaged[0]:,} is malformed")
        if len(data) % RECORD.itemsize:
            record_cut(member.name, member.cuts, allow_truncated)
        cells = {
            "fen": write_fens(bullet.positions_of(boards_of(records))),
            "cp": pa.array(records["score"]),
            "result": pa.array(records["result"]),
        }
        yield Chunk.of(member.name, cells, lines)
        count += len(records)


def count_entries(head: bytes) -> int | None:
    """Return how many positions the first bytes of a file hold, or None if it is in neither format."""
    if is_binpack(head):
        chunks = binpack_chunks(Member("a file", io.BufferedReader(io.BytesIO(head))), allow_truncated=True)
        return sum(len(chunk.lines) for chunk in chunks)
    return len(head) // RECORD.itemsize if is_bullet(head) else None

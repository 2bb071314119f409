"""Stockfish's binpack format, as the data loader of https://github.com/official-stockfish/nnue-pytorch defines it.

A file is a run of blocks. Each has the letters `BINP`, its size, and then whole chains. A chain is a stretch of one
game. Its first entry, the stem, is written in full. Each later entry is the position after the move before it, so only
its move and the change in its score are stored, in about two bytes.

There are no checksums. Damage shows as an impossible position or an illegal move, so every entry is checked for those.
"""

import struct

import numpy as np

from chessmill.board.fen import MAX_FEN_BYTES, VALID, parse_fen, write_fen
from chessmill.board.hashing import mix, position_hash
from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.movegen import MAX_MOVES, is_legal
from chessmill.board.moves import NO_MOVE
from chessmill.board.position import FULLMOVES, HALFMOVES, PAWN, POSITION_SIZE, copy_position, push
from chessmill.games.binary.binpack_chess import (
    read_indexed_move,
    read_position,
    read_spelled_move,
    write_indexed_move,
    write_position,
    write_spelled_move,
)
from chessmill.games.binary.bit_stream import (
    read_bits,
    read_variable,
    unzigzag,
    whole_bytes,
    write_bits,
    write_variable,
    zigzag,
)

MAGIC = b"BINP"
BLOCK_HEADER = struct.Struct("<4sI")  # the magic, and the number of bytes that follow
MAX_BLOCK_BYTES = 100 << 20  # nnue-pytorch refuses a larger block too

# Everything about an entry but its position. The score and the result (-1, 0 or 1) are the side to move's.
# `chain` is not in the file: it is a hash of the entry's chain, or 0 if that is only a stem.
ENTRY = np.dtype([("chain", "u8"), ("move", "u2"), ("score", "i2"), ("ply", "i4"), ("result", "i1")], align=True)

# What can be wrong with a chain. `decode_chains` returns an index into this tuple.
PROBLEMS = (
    "",
    "runs past the end of its block",
    "starts from a position that standard chess cannot have",
    "has an illegal move",
    "has an impossible score or result",
)
INTACT, CUT_SHORT, _POSITION, _MOVE, _LABEL = range(len(PROBLEMS))

_FIELD_BITS = 16  # of a stem's score, of its halfmove clock, and of the number of entries that follow it
_RESULT_BITS = 2
_PLY_BITS = 14
MAX_PLY = (1 << _PLY_BITS) - 1  # this also keeps the chains that we write short enough for their length to fit
_MAX_CHAIN = 1 << _FIELD_BITS
_MAX_ENTRY_BYTES = 34  # those of a stem, with the length of its chain


@leaf
def _as_int16(number: int) -> int:
    """Sums and differences of scores wrap around, as they do in 16 bits."""
    return int(np.int16(number))


@leaf
def _read_stem(data: Array, at: int, position: Array, entry: Array, text: Array) -> tuple[int, int]:
    """Fill a position and its entry. Returns any problem, and the next place. `text` is scratch space."""
    well_formed, at = read_position(data, at, position)
    move, at = read_spelled_move(data, at)
    score, at = read_bits(data, at, _FIELD_BITS)
    result, at = read_bits(data, at, _RESULT_BITS)
    ply, at = read_bits(data, at, _PLY_BITS)
    halfmoves, at = read_bits(data, at, _FIELD_BITS)
    position[HALFMOVES] = halfmoves
    position[FULLMOVES] = ply // 2 + 1
    entry["move"] = move
    entry["score"] = unzigzag(score)
    entry["result"] = unzigzag(result)
    entry["ply"] = ply
    # The rules may be applied only to a position that has passed the checks on a FEN.
    if not well_formed or parse_fen(position, text, 0, write_fen(position, text, 0)) != VALID:
        return _POSITION, at
    if move != NO_MOVE and not is_legal(position, move):
        return _MOVE, at
    return _LABEL if abs(unzigzag(result)) > 1 else INTACT, at


@leaf
def _read_successor(data: Array, at: int, positions: Array, entries: Array, row: int, moves: Array) -> tuple[int, int]:
    """Fill a row from the one before it. Returns any problem, and the next place. `moves` is scratch space."""
    previous = entries[row - 1]
    if previous["move"] == NO_MOVE:
        return _MOVE, at
    position = positions[row]
    copy_position(positions[row - 1], position)
    push(position, int(previous["move"]))
    move, at = read_indexed_move(data, at, position, moves)
    change, at = read_variable(data, at)
    entry = entries[row]
    entry["move"] = move
    entry["score"] = _as_int16(unzigzag(change) - previous["score"])
    entry["result"] = -previous["result"]
    entry["ply"] = previous["ply"] + 1
    if not is_legal(position, move):
        return _MOVE, at
    return _LABEL if change < 0 else INTACT, at


@leaf
def _name_chain(stem: Array, entries: Array) -> None:
    name = position_hash(stem)
    for entry in entries:
        name = mix(name, entry["move"])
    for entry in entries:
        entry["chain"] = name if len(entries) > 1 else np.uint64(0)


@kernel
def decode_chains(block: Array, start: int, enough: int) -> tuple[Array, Array, int, int]:
    """Decode whole chains, until the block ends, there are `enough` entries, or a chain has a problem.

    Args:
        block: The bytes of a block, without its header.
        start: The byte at which a chain starts.
        enough: The number of entries after which no further chain is begun.

    Returns:
        The positions [N, POSITION_SIZE] and the `ENTRY` records [N] of the intact chains, the byte at which the next
        chain starts, and that chain's index into `PROBLEMS`.
    """
    positions = np.empty((enough + _MAX_CHAIN, POSITION_SIZE), np.int64)
    entries = np.empty(len(positions), ENTRY)
    text = np.empty(MAX_FEN_BYTES, np.uint8)
    moves = np.empty(MAX_MOVES, np.uint16)
    count = 0
    problem = INTACT
    while start < len(block) and count < enough and problem == INTACT:
        problem, at = _read_stem(block, 8 * start, positions[count], entries[count], text)
        successors, at = read_bits(block, at, _FIELD_BITS)
        end = count + 1
        while end <= count + successors and problem == INTACT and at <= 8 * len(block):
            problem, at = _read_successor(block, at, positions, entries, end, moves)
            end += 1
        if at > 8 * len(block):
            problem = CUT_SHORT
        elif problem == INTACT:
            _name_chain(positions[count], entries[count:end])
            count = end
            start = whole_bytes(at) // 8
    return positions[:count], entries[:count], start, problem


@leaf
def _continues(positions: Array, entries: Array, row: int, after: Array) -> bool:
    """Whether a reader would work a row out from the one before it. `after` is scratch space."""
    previous = entries[row - 1]
    if entries[row]["ply"] != previous["ply"] + 1 or entries[row]["result"] != -previous["result"]:
        return False
    copy_position(positions[row - 1], after)
    push(after, int(previous["move"]))
    same = True
    for field in range(PAWN, FULLMOVES):
        same &= after[field] == positions[row, field]
    return same


@leaf
def _write_stem(data: Array, at: int, position: Array, entry: Array) -> int:
    at = write_position(data, at, position)
    at = write_spelled_move(data, at, position, int(entry["move"]))
    at = write_bits(data, at, _FIELD_BITS, zigzag(int(entry["score"])))
    at = write_bits(data, at, _RESULT_BITS, zigzag(int(entry["result"])))
    at = write_bits(data, at, _PLY_BITS, int(entry["ply"]))
    return write_bits(data, at, _FIELD_BITS, position[HALFMOVES])


@kernel
def _encode_chains(positions: Array, entries: Array) -> Array:
    data = np.zeros(len(entries) * _MAX_ENTRY_BYTES, np.uint8)
    after = np.empty(POSITION_SIZE, np.int64)
    moves = np.empty(MAX_MOVES, np.uint16)
    at = 0
    stem = 0
    while stem < len(entries):
        end = stem + 1
        while end < len(entries) and _continues(positions, entries, end, after):
            end += 1
        at = _write_stem(data, at, positions[stem], entries[stem])
        at = write_bits(data, at, _FIELD_BITS, end - stem - 1)
        for row in range(stem + 1, end):
            at = write_indexed_move(data, at, positions[row], int(entries[row]["move"]), moves)
            at = write_variable(data, at, zigzag(_as_int16(entries[row]["score"] + entries[row - 1]["score"])))
        at = whole_bytes(at)
        stem = end
    return data[: at // 8]


def encode_block(positions: Array, entries: Array) -> bytes:
    """Return one block, with its header. Rows that follow each other in a game become a chain.

    Args:
        positions: At least one position [N, POSITION_SIZE].
        entries: Their `ENTRY` records [N], each with a legal move and a ply of at most `MAX_PLY`.
    """
    chains = _encode_chains(positions, entries)
    return BLOCK_HEADER.pack(MAGIC, len(chains)) + bytes(chains)

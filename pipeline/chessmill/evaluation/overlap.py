"""Counting the puzzles and test positions that a model has seen in training, which would flatter its scores."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hashes
from chessmill.board.jit import Array
from chessmill.board.moves import code_column
from chessmill.board.position import CASTLING, EN_PASSANT, NO_SQUARE, TURN
from chessmill.dataset.features import FLIP_FILES
from chessmill.dataset.geometry import from_movers_side
from chessmill.dataset.replay import gather_positions, hash_positions
from chessmill.games.tables.puzzles import Puzzle
from chessmill.storage.manifest import Manifest, Part
from chessmill.storage.parquet import read_part

_REVERSED_BYTE = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def _likeness(positions: Array) -> Array:
    """Hash positions so that swapping the colours, or left and right if neither side can castle, changes nothing."""
    positions = from_movers_side(positions)
    mirrored = positions.copy()
    mirrored[:, :TURN] = _REVERSED_BYTE[np.ascontiguousarray(positions[:, :TURN]).view(np.uint8)].view(np.int64)
    mirrored[:, EN_PASSANT] ^= FLIP_FILES * (positions[:, EN_PASSANT] != NO_SQUARE)
    own = position_hashes(positions)
    return np.where(positions[:, CASTLING] == 0, np.minimum(own, position_hashes(mirrored)), own)


def in_training(hashes: Array, train: Sequence[Part], hash_of: Callable[[Array], Array] = position_hashes) -> Array:
    """Return whether each hashed position is in the shards of a train split, which are read one at a time."""
    seen = np.zeros(len(hashes), bool)
    for shard in train:
        seen |= np.isin(hashes, hash_of(read_positions(read_part(shard, ["fen"])["fen"])))
    return seen


def count_test_overlap(dataset: Manifest, train: Sequence[Part]) -> int:
    """Return how many of a dataset's test rows have a position that is in the shards of any train split."""
    hashes = [position_hashes(read_positions(read_part(shard, ["fen"])["fen"])) for shard in dataset.parts("test")]
    return int(in_training(np.concatenate(hashes), train).sum())


def puzzle_overlap(puzzles: Sequence[Puzzle], dataset: Manifest) -> dict[str, int]:
    """Return `count_puzzle_overlap` for a dataset's train split."""
    return count_puzzle_overlap(puzzles, dataset.parts("train"))


def count_puzzle_overlap(puzzles: Sequence[Puzzle], train: Sequence[Part]) -> dict[str, int]:
    """Count the `positions` in which the solver moves, those that are in the train shards, and their puzzles."""
    starts = read_positions([puzzle.fen for puzzle in puzzles])
    moves = code_column(pa.array([move for puzzle in puzzles for move in puzzle.moves]))
    offsets = np.cumsum([0, *(len(puzzle.moves) for puzzle in puzzles)])
    solvers = np.arange(1, len(moves), 2)  # every puzzle has an even number of moves
    hashes = _likeness(gather_positions(starts, moves, offsets, hash_positions(starts, moves, offsets), solvers)[0])
    seen = in_training(hashes, train, _likeness)
    return {
        "positions": len(hashes),
        "positions_in_train": int(seen.sum()),
        "puzzles_in_train": len(np.unique(np.searchsorted(offsets, solvers[seen]))),
    }

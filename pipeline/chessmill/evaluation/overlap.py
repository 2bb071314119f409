"""How many puzzles a model could have met in training."""

from collections.abc import Sequence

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
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

_REVERSED_BYTE = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def _likeness(positions: Array) -> Array:
    """A hash that is the same with colours swapped and, where nobody can castle, with left and right swapped."""
    positions = from_movers_side(positions)
    mirrored = positions.copy()
    mirrored[:, :TURN] = _REVERSED_BYTE[np.ascontiguousarray(positions[:, :TURN]).view(np.uint8)].view(np.int64)
    mirrored[:, EN_PASSANT] ^= FLIP_FILES * (positions[:, EN_PASSANT] != NO_SQUARE)
    own = position_hashes(positions)
    return np.where(positions[:, CASTLING] == 0, np.minimum(own, position_hashes(mirrored)), own)


def puzzle_overlap(puzzles: Sequence[Puzzle], dataset: Manifest) -> dict[str, int]:
    """Of the `positions` where the solver moves, how many the train split has, and in how many puzzles."""
    starts = read_positions([puzzle.fen for puzzle in puzzles])
    moves = code_column(pa.array([move for puzzle in puzzles for move in puzzle.moves]))
    offsets = np.cumsum([0, *(len(puzzle.moves) for puzzle in puzzles)])
    solvers = np.arange(1, len(moves), 2)  # every puzzle has an even number of moves
    hashes = _likeness(gather_positions(starts, moves, offsets, hash_positions(starts, moves, offsets), solvers)[0])
    seen = np.zeros(len(hashes), bool)
    for part in dataset.parts("train"):
        seen |= np.isin(hashes, _likeness(read_positions(read_part(part, ["fen"])["fen"])))
    return {
        "positions": len(hashes),
        "positions_in_train": int(seen.sum()),
        "puzzles_in_train": len(np.unique(np.searchsorted(offsets, solvers[seen]))),
    }

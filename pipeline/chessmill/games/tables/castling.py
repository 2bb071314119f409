"""Reading FENs whose castling field is out of date.

Some programs write `KQkq` whatever has moved. Such a FEN still describes one position: the one without the rights
whose king or rook has left. A Chess960 position can be written in the same way, and must not be changed.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.fen import VALID, parse_fens
from chessmill.board.jit import Array
from chessmill.board.position import A8, BLACK_LONG, BLACK_SHORT, CASTLING, KING, ROOK, SIDE, WHITE_LONG, WHITE_SHORT

_RIGHTS_FIELD = r"^(?P<before>\S+\s+[wb]\s+)(?P<rights>K?Q?k?q?)(?P<after>\s.*)$"
_A_FILE, _E_FILE, _H_FILE = 1 << 0, 1 << 4, 1 << 7  # as bits of one rank
_WHOLE_RANK = 0xFF
# Each right's letter, bit, colour, and the file of its rook in standard chess.
_RIGHTS = (
    ("K", WHITE_SHORT, WHITE, _H_FILE),
    ("Q", WHITE_LONG, WHITE, _A_FILE),
    ("k", BLACK_SHORT, BLACK, _H_FILE),
    ("q", BLACK_LONG, BLACK, _A_FILE),
)


def _on_home_rank(positions: Array, kind: int, colour: int) -> Array:
    return np.asarray(
        (positions[:, kind] & positions[:, SIDE + colour]) >> (0 if colour == WHITE else A8) & _WHOLE_RANK
    )


def parse_lenient_fens(fens: pa.Array) -> tuple[Array, Array, Array]:
    """Parse FENs as `parse_fens` does, but drop the castling rights that are impossible.

    A FEN stays invalid if all its rights would be possible in Chess960, where each needs a rook on that side of the
    king, and both players start on the same files.

    Returns:
        The positions, each one's index into `FEN_PROBLEMS`, and whether each has lost a right.
    """
    positions, problems = parse_fens(fens)
    repaired = np.zeros(len(fens), bool)
    if not len(rows := np.flatnonzero(problems)):
        return positions, problems, repaired
    before, letters, after = pc.extract_regex(fens.take(rows), _RIGHTS_FIELD).flatten()
    bare, still_wrong = parse_fens(pc.binary_join_element_wise(before, "-", after, "").fill_null(""))

    # The files on which a Chess960 game could have started its king and its two rooks.
    king_files = np.full(len(rows), _WHOLE_RANK)
    rook_files = {file: np.full(len(rows), _WHOLE_RANK) for file in (_A_FILE, _H_FILE)}
    for letter, bit, colour, file in _RIGHTS:
        claimed = pc.match_substring(letters, letter).fill_null(False).to_numpy(zero_copy_only=False)
        king = _on_home_rank(bare, KING, colour)
        rooks = _on_home_rank(bare, ROOK, colour)
        bare[claimed & (king == _E_FILE) & (rooks & file != 0), CASTLING] |= bit
        wing = king - 1 if file == _A_FILE else ~(2 * king - 1)
        king_files[claimed] &= king[claimed]
        rook_files[file][claimed] &= (rooks & wing)[claimed]
    may_be_chess960 = (king_files & ~(_A_FILE | _H_FILE) != 0) & (rook_files[_A_FILE] != 0) & (rook_files[_H_FILE] != 0)

    stale = (still_wrong == VALID) & ~may_be_chess960
    positions[rows[stale]] = bare[stale]
    problems[rows[stale]] = VALID
    repaired[rows[stale]] = True
    return positions, problems, repaired

"""Convert moves between UCI text, such as `e7e8q`, and 16-bit codes.

A move's code is `from | to << 6 | promotion << 12`, with squares and pieces numbered as in python-chess.
"""

import functools

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array

NO_MOVE = 0
CODES = 6 << 12  # every move's code is below this
_PROMOTIONS = {"": 0, "n": 2, "b": 3, "r": 4, "q": 5}
_SQUARES = [file + rank for rank in "12345678" for file in "abcdefgh"]


def _shapes(origin: int, target: int) -> list[str]:
    """The possible UCI suffixes of a move between two squares: "" for a plain move, or a promotion letter."""
    files, ranks = abs(origin % 8 - target % 8), abs(origin // 8 - target // 8)
    if origin == target or not (files == 0 or ranks == 0 or files == ranks or files * ranks == 2):
        return []
    promotes = files <= 1 and (origin // 8, target // 8) in ((6, 7), (1, 0))
    return list(_PROMOTIONS) if promotes else [""]


# The 1,968 moves that are legal in some position.
CODE_OF_UCI = {
    _SQUARES[origin] + _SQUARES[target] + suffix: origin | target << 6 | _PROMOTIONS[suffix] << 12
    for origin in range(64)
    for target in range(64)
    for suffix in _shapes(origin, target)
}
UCI_OF_CODE = {code: uci for uci, code in CODE_OF_UCI.items()}


@functools.cache
def _uci_table() -> pa.Array:
    return pa.array([UCI_OF_CODE.get(code) for code in range(CODES)], pa.string())


def uci_column(codes: Array) -> pa.Array:
    """The UCI text of each code, null for `NO_MOVE`."""
    return _uci_table().take(codes)


def code_column(moves: pa.Array | pa.ChunkedArray) -> Array:
    """The uint16 code of each UCI move. A null, or text that is not a move in any position, becomes `NO_MOVE`."""
    import pyarrow.compute as pc

    codes = pc.index_in(moves, value_set=_uci_table(), skip_nulls=True).fill_null(NO_MOVE)
    return np.asarray(codes.to_numpy(), np.uint16)

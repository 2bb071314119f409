"""Convert between Arrow columns and the flat NumPy arrays that compiled functions take."""

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def text_buffers(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Split a column of N strings into its bytes and N + 1 offsets, both read-only. A null becomes empty text."""
    texts = _whole(column).cast(pa.string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, data = texts.buffers()
    text = np.frombuffer(data or b"", np.uint8)
    bounds = np.frombuffer(offsets or bytes(4), np.int32)[texts.offset : texts.offset + len(texts) + 1]
    text.flags.writeable = bounds.flags.writeable = False
    return text, bounds


def text_column(data: Array, offsets: Array) -> pa.Array:
    """The reverse of `text_buffers`. The bytes must be UTF-8."""
    bounds = pa.py_buffer(offsets.astype(np.int32))
    return pa.StringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def list_buffers(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Split a column of N integer lists into its values and N + 1 offsets from 0. A null becomes an empty list."""
    lists = _whole(column)
    offsets = np.zeros(len(lists) + 1, np.int64)
    np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), out=offsets[1:])
    return lists.flatten().to_numpy(), offsets

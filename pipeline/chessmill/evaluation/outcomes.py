"""Packing the outcome on every test position or puzzle into a short string in a run's report.

`compare` unpacks the strings of two runs to compare them item by item, which detects smaller differences than means do.
"""

import base64
import zlib
from collections.abc import Sequence

import numpy as np

from chessmill.board.jit import Array

_STEPS = 255  # the largest value of a byte


def pack_outcomes(outcomes: Sequence[float] | Array) -> str:
    """Round outcomes between 0 and 1 to one byte each, compress them, and return them in Base64."""
    steps = np.rint(_STEPS * np.asarray(outcomes, float)).astype(np.uint8)
    return base64.b64encode(zlib.compress(steps.tobytes(), 9)).decode()


def unpack_outcomes(text: str) -> Array:
    """Reverse `pack_outcomes`."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8) / _STEPS

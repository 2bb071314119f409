"""Find the next occurrence of any of a few characters, comparing 32 bytes at a time with vector instructions.

Most of a Lichess dump is comments and tag values, which the kernels skip this way.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from chessmill.board.bits import lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.games.pgn.characters import peek

_LANES = 32
_BYTES = ir.VectorType(ir.IntType(8), _LANES)


def _emit_matches(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    text, at, letters = arguments
    data = context.make_array(signature.args[0])(context, builder, text).data
    block = builder.load(builder.bitcast(builder.gep(data, [at]), _BYTES.as_pointer()), align=1)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)
    found = ir.Constant(ir.IntType(_LANES), 0)
    for index in range(len(signature.args[2])):
        letter = builder.trunc(builder.extract_value(letters, index), _BYTES.element)
        single = builder.insert_element(ir.Constant(_BYTES, None), letter, ir.IntType(32)(0))
        equal = builder.icmp_unsigned("==", block, builder.shuffle_vector(single, single, first_lane))
        found = builder.or_(found, builder.bitcast(equal, found.type))
    return builder.zext(found, ir.IntType(64))


def _define_matches(_context: Any, text: Any, at: Any, letters: Any) -> Any:
    return (types.int64(text, types.int64, letters), _emit_matches) if text.layout == "C" else None


# Returns a mask whose bit N is set if `text[at + N]` is one of the letters. It checks no bounds: use `seek`.
_matches = cast(Callable[[Array, int, tuple[int, ...]], int], intrinsic(_define_matches))


@leaf
def seek(text: Array, at: int, letters: tuple[int, ...]) -> int:
    """The first index from `at` on that holds one of the letters, or else the length of the text."""
    while 0 <= at <= len(text) - _LANES:
        found = _matches(text, at, letters)
        if found:
            return at + lowest_square(found)
        at += _LANES
    while at < len(text) and peek(text, at) not in letters:
        at += 1
    return min(at, len(text))

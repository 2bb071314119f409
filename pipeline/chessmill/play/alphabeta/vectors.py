"""The two loops over an accumulator in which the network spends its time, written for the CPU's vector instructions.

numba widens 16-bit arithmetic to 64 bits, and does not vectorise a loop whose output may be one of its inputs. So these
loops are written in LLVM's intermediate representation. LLVM maps its vectors onto whatever registers the CPU has.

Every argument is a contiguous int16 array. They must all have the same length, a multiple of `LANES`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chessmill.board.jit import Array
from chessmill.models.nnue.quantised import ACCUMULATOR_SCALE

LANES = 32
_ROW = types.Array(types.int16, 1, "C")
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_PRODUCTS = ir.VectorType(ir.IntType(32), LANES)
_SUMS = ir.VectorType(ir.IntType(32), LANES // 2)
_WIDE_SUMS = ir.VectorType(ir.IntType(64), LANES // 2)
_SHORT_BYTES = 2


@contextmanager
def _each_vector(context: Any, builder: Any, arguments: Any) -> Iterator[list[Any]]:
    """Emit a loop over the arrays, and yield a pointer to the current vector of each."""
    rows = [context.make_array(_ROW)(context, builder, argument) for argument in arguments]
    count = builder.udiv(rows[0].nitems, cgutils.intp_t(LANES))
    with cgutils.for_range(builder, count) as loop:
        first = builder.mul(loop.index, cgutils.intp_t(LANES))
        yield [builder.bitcast(builder.gep(row.data, [first]), _SHORTS.as_pointer()) for row in rows]


def _replace_inputs(_context: Any, out: Any, base: Any, added: Any, removed: Any, also_removed: Any) -> Any:
    """`out = base + added - removed - also_removed`, where `out` may be `base` itself."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        with _each_vector(context, builder, arguments) as (target, *sources):
            start, plus, minus, other_minus = (builder.load(source, align=_SHORT_BYTES) for source in sources)
            total = builder.sub(builder.add(start, plus), builder.add(minus, other_minus))
            builder.store(total, target, align=_SHORT_BYTES)

    return types.void(*[_ROW] * 5), generate


def _clipped(builder: Any, values: Any) -> Any:
    for comparison, limit in (("<", 0), (">", ACCUMULATOR_SCALE)):
        limits = _SHORTS([limit] * LANES)
        values = builder.select(builder.icmp_signed(comparison, values, limits), limits, values)
    return values


def _paired_products(builder: Any, left: Any, right: Any) -> Any:
    """Multiply to 32 bits and add each two neighbours, which x86 does in one instruction, `pmaddwd`."""
    products = builder.mul(builder.sext(left, _PRODUCTS), builder.sext(right, _PRODUCTS))
    even, odd = (builder.shuffle_vector(products, products, _SUMS([*range(first, LANES, 2)])) for first in (0, 1))
    return builder.add(even, odd)


def _activated_sum(_context: Any, accumulator: Any, weights: Any) -> Any:
    """`sum(clip(accumulator, 0, ACCUMULATOR_SCALE) ** 2 * weights)`. It is exact for up to 4,096 units."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, _SUMS(None))
        with _each_vector(context, builder, arguments) as sources:
            values, factors = (builder.load(source, align=_SHORT_BYTES) for source in sources)
            clipped = _clipped(builder, values)
            # A clipped value times a weight fits in 16 bits, whereas its square would not.
            products = _paired_products(builder, builder.mul(clipped, factors), clipped)
            builder.store(builder.add(builder.load(sums), products), sums)
        kind = ir.FunctionType(_WIDE_SUMS.element, [_WIDE_SUMS])
        add_lanes = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{LANES // 2}i64")
        return builder.call(add_lanes, [builder.sext(builder.load(sums), _WIDE_SUMS)])

    return types.int64(_ROW, _ROW), generate


replace_inputs = cast(Callable[[Array, Array, Array, Array, Array], None], intrinsic(_replace_inputs))
activated_sum = cast(Callable[[Array, Array], int], intrinsic(_activated_sum))

"""A matrix product for compiled code, specialised to float32 matrices with one column per square.

A row of 64 floats fits in a few vector registers, so the sums stay in registers for the whole product. numba does not
generate such code from loops, so the inner loop is written in LLVM's intermediate representation. LLVM maps its
64-float vectors onto whatever registers the CPU has.
"""

import platform
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chessmill.board.jit import Array, leaf

SQUARES = 64
_ROW = ir.VectorType(ir.FloatType(), SQUARES)
_INDEX = ir.IntType(32)
_FLOAT_BYTES = 4
_CPU_FEATURES = binding.get_host_cpu_features() if platform.machine() == "x86_64" else {}
# The product is correct on any CPU, but has been shown to beat torch only on those with AVX2 or AVX-512.
IS_FAST = bool(_CPU_FEATURES.get("avx2"))
# With AVX-512 the sums of four rows take half of the registers. With AVX2 those of one row do.
_ROWS_AT_ONCE = 4 if _CPU_FEATURES.get("avx512f") else 1


def _repeated(builder: Any, number: Any) -> Any:
    """A row with `number` in every column."""
    first = builder.insert_element(_ROW(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, SQUARES)(None))


def _row_multiplier(rows: int) -> Any:
    """Make a function `(out, left, right, first)` that adds `rows` rows of `left @ right` to `out`, from `first` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = signature.args[:3]
        arrays = [context.make_array(kind)(context, builder, one) for kind, one in zip(kinds, arguments, strict=False)]
        out, left, right = zip(kinds, arrays, strict=True)
        index = cgutils.intp_t

        def element(matrix: Any, row: Any, column: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, *matrix, [row, column])

        def whole_row(matrix: Any, row: Any) -> Any:
            return builder.bitcast(element(matrix, row, index(0)), _ROW.as_pointer())

        numbers = [builder.add(arguments[3], index(offset)) for offset in range(rows)]
        starts = [builder.load(whole_row(out, number), align=_FLOAT_BYTES) for number in numbers]
        sums = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, builder.extract_value(right[1].shape, 0)) as loop:
            right_row = builder.load(whole_row(right, loop.index), align=_FLOAT_BYTES)
            for number, total in zip(numbers, sums, strict=True):
                factor = _repeated(builder, builder.load(element(left, number, loop.index)))
                # The flag lets LLVM fuse the multiplication and the addition into one instruction.
                product = builder.fmul(factor, right_row, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        for number, total in zip(numbers, sums, strict=True):
            builder.store(builder.load(total), whole_row(out, number), align=_FLOAT_BYTES)

    def multiply_rows(typing_context: Any, out: Any, left: Any, right: Any, first: Any) -> Any:
        if out.layout == right.layout == "C" and out.dtype == left.dtype == right.dtype == types.float32:
            return types.void(out, left, right, types.intp), generate
        return None  # numba reports a typing error

    return intrinsic(multiply_rows)


_multiply_several = _row_multiplier(_ROWS_AT_ONCE)
_multiply_one = _row_multiplier(1)


@leaf
def add_product(out: Array, left: Array, right: Array) -> None:
    """`out += left @ right`, for `out` [M, 64], `left` [M, K] and `right` [K, 64]. The shapes are not checked.

    `out` and `right` must be contiguous; `left` may be a transposed view.
    """
    grouped = len(out) - len(out) % _ROWS_AT_ONCE
    for row in range(0, grouped, _ROWS_AT_ONCE):
        _multiply_several(out, left, right, row)
    for row in range(grouped, len(out)):
        _multiply_one(out, left, right, row)

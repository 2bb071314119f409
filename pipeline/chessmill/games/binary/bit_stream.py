"""Reading and writing numbers of any width in an array of bytes, the most significant bit first.

`at` is a place in the array, counted in bits. Each function returns the place after the bits that it has handled.
"""

from chessmill.board.jit import Array, leaf

_GROUP_BITS = 4  # a number of variable width is stored in groups of this size, the lowest group first
_MORE_GROUPS = 1 << _GROUP_BITS  # a bit before each group, which says whether another follows
_VARIABLE_BITS = 16


@leaf
def read_bits(data: Array, at: int, width: int) -> tuple[int, int]:
    """Return a number and the next place. Bits beyond the end of `data` are zeros."""
    number = 0
    for place in range(at, at + width):
        number <<= 1
        if place >> 3 < len(data):
            number |= int(data[place >> 3]) >> (7 - place % 8) & 1
    return number, at + width


@leaf
def write_bits(data: Array, at: int, width: int, number: int) -> int:
    """Write the lowest `width` bits of a number over bits that are zeros."""
    for place in range(at, at + width):
        data[place >> 3] |= (number >> (at + width - 1 - place) & 1) << (7 - place % 8)
    return at + width


@leaf
def read_variable(data: Array, at: int) -> tuple[int, int]:
    """Read a 16-bit number that takes less room if it is small. It is -1 if its groups do not end in time."""
    number = 0
    for shift in range(0, _VARIABLE_BITS, _GROUP_BITS):
        group, at = read_bits(data, at, _GROUP_BITS + 1)
        number |= group % _MORE_GROUPS << shift
        if group < _MORE_GROUPS:
            return number, at
    return -1, at


@leaf
def write_variable(data: Array, at: int, number: int) -> int:
    while number >= _MORE_GROUPS:
        at = write_bits(data, at, _GROUP_BITS + 1, _MORE_GROUPS + number % _MORE_GROUPS)
        number >>= _GROUP_BITS
    return write_bits(data, at, _GROUP_BITS + 1, number)


@leaf
def index_width(count: int) -> int:
    """The number of bits that an index into `count` things takes."""
    width = 0
    while 1 << width < count:
        width += 1
    return width


@leaf
def whole_bytes(at: int) -> int:
    """Round a place up to the start of a byte."""
    return (at + 7) // 8 * 8


@leaf
def zigzag(number: int) -> int:
    """Map 0, -1, 1, -2, ... to 0, 1, 2, 3, ..., so that a small number of either sign stays small."""
    return 2 * number if number >= 0 else -2 * number - 1


@leaf
def unzigzag(number: int) -> int:
    return number // 2 if number % 2 == 0 else -(number + 1) // 2

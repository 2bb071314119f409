"""How a binpack stores a position and a move. `binpack` says where in a file they stand.

A position is the bitboard of its occupied squares, and then four bits for each of those squares, from a1 on. A move is
either spelled out in 16 bits, or given as two indices: of its piece among the mover's, and among that piece's moves.
"""

from chessmill.board.bits import BLACK, WHITE, count_squares, lowest_square
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import reachable
from chessmill.board.moves import NO_MOVE
from chessmill.board.position import (
    A1,
    A8,
    BLACK_LONG,
    BLACK_SHORT,
    CASTLING,
    EMPTY,
    EN_PASSANT,
    H1,
    H8,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POSITION_SIZE,
    QUEEN,
    ROOK,
    SIDE,
    TURN,
    WHITE_LONG,
    WHITE_SHORT,
    is_promotion_square,
    kind_at,
    occupied_squares,
    pack_move,
    pawn_step,
    unpack_move,
)
from chessmill.games.binary.bit_stream import index_width, read_bits, write_bits

_MAX_PIECES = 32
_PIECE_BITS = 4
# The codes 0 to 11 are a white pawn, a black pawn, a white knight and so on. The other four carry the rest of a FEN.
_EN_PASSANT_PAWN = 12  # a pawn that can be captured en passant
_WHITE_CASTLING_ROOK = 13
_BLACK_CASTLING_ROOK = 14
_BLACK_KING_TO_MOVE = 15
_BLACK_HALF = 32  # the first square of the fifth rank

_NORMAL, _PROMOTION, _CASTLES, _EN_PASSANT = range(4)  # the types of a move that is spelled out


@leaf
def _right_of_corner(square: int) -> int:
    """The castling right of a rook on this square, or 0."""
    whites = WHITE_LONG * (square == A1) + WHITE_SHORT * (square == H1)
    return whites + BLACK_LONG * (square == A8) + BLACK_SHORT * (square == H8)


@leaf
def _piece_place(at: int, index: int) -> int:
    """The place of a piece's code, if the codes start at `at`. The low half of each byte is used first."""
    return at + _PIECE_BITS * (index ^ 1)


@leaf
def read_position(data: Array, at: int, position: Array) -> tuple[bool, int]:
    """Fill `position`, except for its counters. Returns whether the bits were well formed, and the next place.

    The position may still be an impossible one.
    """
    for field in range(POSITION_SIZE):
        position[field] = 0
    position[TURN] = WHITE
    position[EN_PASSANT] = NO_SQUARE
    occupied, at = read_bits(data, at, 64)
    well_formed = count_squares(occupied) <= _MAX_PIECES
    for index in range(min(count_squares(occupied), _MAX_PIECES)):
        square = lowest_square(occupied)
        occupied &= occupied - 1
        code, _ = read_bits(data, _piece_place(at, index), _PIECE_BITS)
        kind = PAWN + code // 2
        colour = BLACK if code % 2 else WHITE
        if code == _EN_PASSANT_PAWN:
            kind = PAWN
            colour = WHITE if square < _BLACK_HALF else BLACK
            position[EN_PASSANT] = square - pawn_step(colour)
        elif code in (_WHITE_CASTLING_ROOK, _BLACK_CASTLING_ROOK):
            kind = ROOK
            colour = WHITE if code == _WHITE_CASTLING_ROOK else BLACK
            position[CASTLING] |= _right_of_corner(square)
            well_formed &= _right_of_corner(square) != 0
        elif code == _BLACK_KING_TO_MOVE:
            kind = KING
            position[TURN] = BLACK
        position[kind] |= 1 << square
        position[SIDE + colour] |= 1 << square
    return well_formed, at + _MAX_PIECES * _PIECE_BITS


@leaf
def write_position(data: Array, at: int, position: Array) -> int:
    occupied = occupied_squares(position)
    at = write_bits(data, at, 64, occupied)
    for index in range(count_squares(occupied)):
        square = lowest_square(occupied)
        occupied &= occupied - 1
        kind = kind_at(position, square)
        is_black = position[SIDE + BLACK] >> square & 1
        code = 2 * (kind - PAWN) + is_black
        if kind == PAWN and square + pawn_step(position[TURN]) == position[EN_PASSANT]:
            code = _EN_PASSANT_PAWN
        elif position[CASTLING] & _right_of_corner(square):
            code = _BLACK_CASTLING_ROOK if is_black else _WHITE_CASTLING_ROOK
        elif kind == KING and is_black and position[TURN] == BLACK:
            code = _BLACK_KING_TO_MOVE
        write_bits(data, _piece_place(at, index), _PIECE_BITS, code)
    return at + _MAX_PIECES * _PIECE_BITS


@leaf
def read_spelled_move(data: Array, at: int) -> tuple[int, int]:
    """Return a move, which may be illegal or `NO_MOVE`, and the next place."""
    move_type, at = read_bits(data, at, 2)
    origin, at = read_bits(data, at, 6)
    target, at = read_bits(data, at, 6)
    promotion, at = read_bits(data, at, 2)
    if move_type == _CASTLES:  # the target is the rook's square
        target = (origin + 2 if target > origin else origin - 2) % 64
    return pack_move(origin, target, KNIGHT + promotion if move_type == _PROMOTION else EMPTY), at


@leaf
def write_spelled_move(data: Array, at: int, position: Array, move: int) -> int:
    origin, target, promotion = unpack_move(move)
    kind = kind_at(position, origin)
    move_type = _PROMOTION if promotion else _NORMAL
    if kind == PAWN and target == position[EN_PASSANT]:
        move_type = _EN_PASSANT
    elif kind == KING and abs(target - origin) == 2:
        move_type = _CASTLES
        target = origin + 3 if target > origin else origin - 4
    at = write_bits(data, at, 2, move_type)
    at = write_bits(data, at, 6, origin)
    at = write_bits(data, at, 6, target)
    return write_bits(data, at, 2, max(promotion - KNIGHT, 0))


@leaf
def _list_moves(position: Array, origin: int, moves: Array) -> int:
    """Write the moves that an index can choose from to the front of `moves`, and return their number.

    They are the piece's moves in the order of their targets, whether or not they leave the king in check. A king
    also has one for each castling right, the queenside first, even if it cannot castle now.
    """
    kind = kind_at(position, origin)
    targets = reachable(position, kind, origin)
    count = 0
    while targets:
        target = lowest_square(targets)
        targets &= targets - 1
        promotes = kind == PAWN and is_promotion_square(target)
        for promotion in range(KNIGHT, QUEEN + 1) if promotes else range(EMPTY, EMPTY + 1):
            moves[count] = pack_move(origin, target, promotion)
            count += 1
    if kind == KING:
        home = A1 if position[TURN] == WHITE else A8
        for corner, step in ((home, -2), (home + H1, 2)):
            if position[CASTLING] & _right_of_corner(corner):
                moves[count] = pack_move(origin, origin + step, EMPTY)
                count += 1
    return count


@leaf
def read_indexed_move(data: Array, at: int, position: Array, moves: Array) -> tuple[int, int]:
    """Return a move, or `NO_MOVE` if an index is too large, and the next place. `moves` is scratch space."""
    pieces = position[SIDE + position[TURN]]
    index, at = read_bits(data, at, index_width(count_squares(pieces)))
    for _ in range(index):
        pieces &= pieces - 1
    if not pieces:
        return NO_MOVE, at
    count = _list_moves(position, lowest_square(pieces), moves)
    index, at = read_bits(data, at, index_width(count))
    return int(moves[index]) if index < count else NO_MOVE, at


@leaf
def write_indexed_move(data: Array, at: int, position: Array, move: int, moves: Array) -> int:
    origin, _, _ = unpack_move(move)
    pieces = position[SIDE + position[TURN]]
    at = write_bits(data, at, index_width(count_squares(pieces)), count_squares(pieces & ~(-1 << origin)))
    count = _list_moves(position, origin, moves)
    index = 0
    while index < count and moves[index] != move:
        index += 1
    return write_bits(data, at, index_width(count), index)

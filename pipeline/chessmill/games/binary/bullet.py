"""Converting between positions and the boards of bullet's records, whose layout is in `bullet_records`."""

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array, kernel
from chessmill.board.position import (
    EN_PASSANT,
    FLIP_RANKS,
    FULLMOVES,
    NO_SQUARE,
    PAWN,
    POSITION_SIZE,
    SIDE,
    TURN,
    kind_at,
    king_square,
    occupied_squares,
)
from chessmill.games.binary.bullet_records import NO_PIECE, THEIRS


@kernel
def positions_of(boards: Array) -> Array:
    """Turn the `boards_of` intact records into positions with White to move, and no castling or en passant."""
    positions = np.zeros((len(boards), POSITION_SIZE), np.int64)
    for row in range(len(boards)):
        position = positions[row]
        position[TURN] = WHITE
        position[EN_PASSANT] = NO_SQUARE
        position[FULLMOVES] = 1
        for square in range(64):
            piece = int(boards[row, square])
            if piece != NO_PIECE:
                position[PAWN + piece % THEIRS] |= 1 << square
                position[SIDE + (BLACK if piece >= THEIRS else WHITE)] |= 1 << square
    return positions


@kernel
def fill_boards(records: Array, positions: Array) -> None:
    """Write each position's pieces into its record, which must hold zeros."""
    for row in range(len(positions)):
        record = records[row]
        position = positions[row]
        mover = position[TURN]
        flip = 0 if mover == WHITE else FLIP_RANKS
        record["king"] = king_square(position, mover) ^ flip
        record["their_king"] = king_square(position, 1 - mover) ^ flip ^ FLIP_RANKS
        count = 0
        for seen in range(64):
            square = seen ^ flip
            if occupied_squares(position) >> square & 1:
                piece = kind_at(position, square) - PAWN + THEIRS * (position[SIDE + 1 - mover] >> square & 1)
                record["occupied"] |= 1 << seen
                record["pieces"][count // 2] |= piece << 4 * (count % 2)
                count += 1

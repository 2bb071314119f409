"""Converts tokens back to the bitboard positions of `chessmill.board`, from which legal moves are generated."""

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array, kernel
from chessmill.board.position import CASTLING, EN_PASSANT, KING, PAWN, POSITION_SIZE, SIDE, TURN
from chessmill.dataset.encodings import fen_tokens


def positions_of(tokens: Array) -> Array:
    """Positions [N, POSITION_SIZE] from tokens, with the move counters at 0."""
    positions = np.zeros((len(tokens), POSITION_SIZE), np.int64)
    _place_pieces(np.ascontiguousarray(tokens[:, :64]), positions)
    positions[:, TURN] = tokens[:, fen_tokens.TURN]
    positions[:, CASTLING] = tokens[:, fen_tokens.CASTLING] @ (1 << np.arange(4))
    positions[:, EN_PASSANT] = tokens[:, fen_tokens.EN_PASSANT]
    return positions


@kernel
def _place_pieces(squares: Array, positions: Array) -> None:
    for row in range(len(squares)):
        for square in range(64):
            token = squares[row, square]
            if token:
                positions[row, (token - 1) % KING + PAWN] |= 1 << square
                positions[row, SIDE + (WHITE if token <= KING else BLACK)] |= 1 << square

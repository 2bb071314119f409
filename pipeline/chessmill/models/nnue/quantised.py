"""An NNUE in 16-bit integers, as an engine runs it, and the definition of its inputs.

Each side has its own view of the board, called a perspective. Every piece switches on one input in each perspective,
and that perspective's accumulator is the bias plus the weights of its active inputs. The score is a weighted sum of
both accumulators after the activation. The numbering and the scales are those of the bullet trainer's examples.
"""

from dataclasses import dataclass

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array
from chessmill.board.position import FLIP_RANKS, KING, PAWN, SIDE, TURN

INPUTS_PER_BUCKET = 768  # 2 colours x 6 kinds of piece x 64 squares
MAX_PIECES = 32
FLIP_FILES = 7  # `square ^ FLIP_FILES` mirrors a square left to right

ACCUMULATOR_SCALE = 255  # the integer that stands for 1.0 in the accumulator; engines call it QA
OUTPUT_SCALE = 64  # the integer that stands for 1.0 in the output weights; engines call it QB
CENTIPAWN_SCALE = 400  # the centipawns that an output of 1.0 stands for
# Within this limit an accumulator fits in 16 bits, and so does a clipped activation times an output weight.
MAX_WEIGHT = 1.98
_FILE_ALIGNMENT = 64  # engines map the file onto a struct that is aligned for vector instructions


def output_bucket_width(buckets: int) -> int:
    """How many piece counts share an output bucket. A position's bucket is `(pieces - 2) // width`."""
    return -(-MAX_PIECES // buckets)


@dataclass(frozen=True, eq=False)
class QuantisedNetwork:
    """The weights of a network with H hidden units per perspective, K king buckets and O output buckets.

    Attributes:
        feature_weights: int16 [K * 768, H], in units of 1 / `ACCUMULATOR_SCALE`. H is a multiple of 16.
        feature_bias: int16 [H], in the same units.
        output_weights: int16 [O, 2 * H], in units of 1 / `OUTPUT_SCALE`, from -127 to 127. The first H of each row
            are for the side to move.
        output_bias: int16 [O], in units of 1 / (`ACCUMULATOR_SCALE` * `OUTPUT_SCALE`).
        king_buckets: int64 [64], the bucket for each square of a side's own king, as that side sees the board.
        mirrored: Whether a side sees the board flipped left to right while its king is on files e to h.
    """

    feature_weights: Array
    feature_bias: Array
    output_weights: Array
    output_bias: Array
    king_buckets: Array
    mirrored: bool

    def to_bytes(self) -> bytes:
        """The four arrays of weights in order, as little-endian int16, padded with zeros to a multiple of 64 bytes."""
        arrays = (self.feature_weights, self.feature_bias, self.output_weights, self.output_bias)
        content = b"".join(array.astype("<i2").tobytes() for array in arrays)
        return content + bytes(-len(content) % _FILE_ALIGNMENT)

    def features(self, position: Array, perspective: int) -> list[int]:
        """The active inputs of one position [POSITION_SIZE], as the side `perspective` sees it."""

        def squares(kind: int, colour: int) -> list[int]:
            pieces = int(position[kind] & position[SIDE + colour])
            return [square for square in range(64) if pieces >> square & 1]

        flip = 0 if perspective == WHITE else FLIP_RANKS
        king = squares(KING, perspective)[0] ^ flip
        if self.mirrored and king % 8 >= 4:
            flip ^= FLIP_FILES
        first = INPUTS_PER_BUCKET * int(self.king_buckets[king])
        return [
            first + 384 * (colour != perspective) + 64 * (kind - PAWN) + (square ^ flip)
            for colour in (WHITE, BLACK)
            for kind in range(PAWN, KING + 1)
            for square in squares(kind, colour)
        ]

    def accumulator(self, position: Array, perspective: int) -> Array:
        """One side's accumulator, int16 [H], computed from nothing."""
        active = self.feature_weights[self.features(position, perspective)]
        return np.asarray(self.feature_bias + active.sum(0, dtype=np.int16))

    def evaluate(self, position: Array) -> int:
        """Score one position in centipawns for the side to move. This is the slow definition that searches match."""
        mover = int(position[TURN])
        both = np.concatenate([self.accumulator(position, mover), self.accumulator(position, 1 - mover)])
        clipped = both.clip(0, ACCUMULATOR_SCALE).astype(np.int64)
        pieces = len(self.features(position, mover))
        bucket = (pieces - 2) // output_bucket_width(len(self.output_bias))
        total = int(clipped**2 @ self.output_weights[bucket])
        # Both divisions round towards zero, as they do in C and Rust.
        output = int(total / ACCUMULATOR_SCALE) + int(self.output_bias[bucket])
        return int(output * CENTIPAWN_SCALE / (ACCUMULATOR_SCALE * OUTPUT_SCALE))

"""Quantised networks for the tests of the alpha-beta search. They need neither torch nor training."""

import numpy as np

from chessmill.models.nnue.quantised import QuantisedNetwork


def random_weights(units=48, king_buckets=1, mirrored=False, output_buckets=1):
    """Weights over their whole range, so that accumulators are clipped at both ends."""
    generator = np.random.default_rng(units)

    def drawn(largest, *shape):
        return generator.integers(-largest, largest + 1, shape, np.int16)

    half_board = generator.integers(king_buckets, size=(8, 4))
    other_half = half_board[:, ::-1] if mirrored else generator.integers(king_buckets, size=(8, 4))
    return QuantisedNetwork(
        feature_weights=drawn(120, 768 * king_buckets, units),
        feature_bias=drawn(500, units),
        output_weights=drawn(127, output_buckets, 2 * units),
        output_bias=drawn(9000, output_buckets),
        king_buckets=np.hstack([half_board, other_half]).ravel(),
        mirrored=mirrored,
    )


def material_weights():
    """A network whose score is about 100 centipawns for each pawn's worth of material that the side to move leads."""
    lead = np.repeat([3, 9, 9, 15, 27, 0, -3, -9, -9, -15, -27, 0], 64)
    return QuantisedNetwork(
        feature_weights=np.tile(lead[:, None], 16).astype(np.int16),
        feature_bias=np.full(16, 128, np.int16),
        output_weights=np.repeat([[42, -42]], 16, axis=1).astype(np.int16),
        output_bias=np.zeros(1, np.int16),
        king_buckets=np.zeros(64, np.int64),
        mirrored=False,
    )

"""The squareformer's forward pass as numba kernels. `models.squareformer` is the definition that they follow.

One position is computed at a time, so its activations stay in the CPU's cache, and its result does not depend on the
rest of the batch. Activations are [features, 64], the transpose of torch's. Every loop then runs along the squares,
where it can be vectorised, and weight matrices keep torch's shape [outputs, inputs].
"""

import math
from typing import NamedTuple

import numpy as np

from chessmill.board.jit import Array, kernel, leaf
from chessmill.board.position import unpack_move
from chessmill.play.native.matmul import SQUARES, add_product

_NORM_EPSILON = np.float32(1e-5)  # the default of torch's LayerNorm
_CACHE_LINE = 64  # bytes
_LOWEST_EXPONENT = np.float32(-32)  # in a softmax, anything this far below the largest logit is negligible
_SQUARINGS = 6
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))  # of exp, highest power first


class Weights(NamedTuple):
    """A squareformer's parameters as contiguous float32 arrays. L is the number of blocks, and W their width.

    A block's unused parameters, such as the attention of a block that has none, are zeros.
    """

    planes: Array  # [W, planes]
    start: Array  # [W, 64]: what is added to each square's projected planes
    mixing_norm: Array  # [L, 2, W]: the scale and the bias
    say: Array  # [L, relation width, W], with the relations' scale folded in
    hear: Array  # [L, W, relations * relation width]
    attends: Array  # bool [L]
    heads: int
    query_key_value: Array  # [L, 3 * W, W], with the attention's scale folded into the queries
    attention_out: Array  # [L, W, W]
    feed_forward_norm: Array  # [L, 2, W]
    up: Array  # [L, feed-forward width, W]
    down: Array  # [L, W, feed-forward width]
    norm: Array  # [2, W]
    policy: Array  # [2 * W + promotion kinds, W]: the origin (scaled), target and promotion layers
    policy_bias: Array  # [2 * W + promotion kinds, 64]
    value_hidden: Array  # [W, W + 1]: the last column is the bias
    value_out: Array  # [W + 1]


@kernel
def _new_matrix(rows: int) -> Array:
    """An uninitialised matrix [rows, 64] that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(rows * SQUARES + _CACHE_LINE, np.float32)
    start = (_CACHE_LINE - np.int64(spare.ctypes.data) % _CACHE_LINE) // spare.itemsize
    return spare[start : start + rows * SQUARES].reshape(rows, SQUARES)


@leaf
def _multiply(out: Array, left: Array, right: Array) -> None:
    """`out = left @ right`."""
    for row in range(len(out)):
        for square in range(SQUARES):
            out[row, square] = 0
    add_product(out, left, right)


@leaf
def _copy(out: Array, source: Array) -> None:
    for row in range(len(out)):
        for square in range(SQUARES):
            out[row, square] = source[row, square]


@leaf
def _layer_norm(out: Array, squares: Array, parameters: Array, scratch: Array) -> None:
    """Normalise each square's features. `scratch` is [2, 64]."""
    mean = scratch[0]
    spread = scratch[1]
    share = np.float32(1 / len(squares))
    for square in range(SQUARES):
        mean[square] = spread[square] = 0
    for feature in range(len(squares)):
        for square in range(SQUARES):
            mean[square] += share * squares[feature, square]
    for feature in range(len(squares)):
        for square in range(SQUARES):
            centred = squares[feature, square] - mean[square]
            out[feature, square] = centred
            spread[square] += centred * centred
    for square in range(SQUARES):
        spread[square] = np.float32(1) / np.sqrt(share * spread[square] + _NORM_EPSILON)
    for feature in range(len(squares)):
        scale = parameters[0, feature]
        bias = parameters[1, feature]
        for square in range(SQUARES):
            out[feature, square] = out[feature, square] * spread[square] * scale + bias


@leaf
def _exp(exponent: np.float32) -> np.float32:
    """`exp` for an exponent up to 0, with a relative error below 1e-5. Unlike `math.exp`, it can be vectorised."""
    reduced = max(exponent, _LOWEST_EXPONENT) * np.float32(1 / 2**_SQUARINGS)
    power = np.float32(0)
    for coefficient in _TAYLOR:
        power = power * reduced + coefficient
    for _ in range(_SQUARINGS):
        power *= power
    return power


@leaf
def _softmax(logits: Array, scratch: Array) -> None:
    """Replace each column of `logits` [64, 64] by its softmax. `scratch` is [2, 64]."""
    largest = scratch[0]
    total = scratch[1]
    for query in range(SQUARES):
        largest[query] = logits[0, query]
        total[query] = 0
    for key in range(SQUARES):
        for query in range(SQUARES):
            largest[query] = max(largest[query], logits[key, query])
    for key in range(SQUARES):
        for query in range(SQUARES):
            weight = _exp(logits[key, query] - largest[query])
            logits[key, query] = weight
            total[query] += weight
    for key in range(SQUARES):
        for query in range(SQUARES):
            logits[key, query] /= total[query]


@leaf
def _attend(out: Array, projected: Array, heads: int, attention: Array, scratch: Array) -> None:
    """Write each head's output to `out` [W, 64]. `projected` [3 * W, 64] has the queries, keys and values."""
    width = len(out)
    size = width // heads
    for first in range(0, width, size):
        queries = projected[first : first + size]
        keys = projected[width + first : width + first + size]
        values = projected[2 * width + first : 2 * width + first + size]
        _multiply(attention, keys.T, queries)
        _softmax(attention, scratch)
        _multiply(out[first : first + size], values, attention)


@leaf
def _relu(hidden: Array) -> None:
    for feature in range(len(hidden)):
        for square in range(SQUARES):
            hidden[feature, square] = max(hidden[feature, square], np.float32(0))


@leaf
def _transpose(out: Array, counts: Array) -> None:
    """Write the first columns of `counts` [64, N] to the rows of `out`, as floats."""
    for row in range(len(out)):
        for square in range(SQUARES):
            out[row, square] = counts[square, row]


@leaf
def _score_moves(logits: Array, moves: Array, flip: int, policy: Array, width: int) -> None:
    """Score each move from the policy layers' outputs on its two squares. A move code of 0 is padding."""
    for column in range(len(moves)):
        origin, target, promotion = unpack_move(moves[column])
        logit = policy[2 * width + promotion, target ^ flip]
        for feature in range(width):
            logit += policy[feature, origin ^ flip] * policy[width + feature, target ^ flip]
        logits[column] = logit if moves[column] else -np.inf


@leaf
def _value(squares: Array, hidden: Array, out: Array, pooled: Array) -> float:
    """The value head, from -1 to 1. `pooled` [W] is scratch space."""
    width = len(squares)
    for feature in range(width):
        total = 0.0
        for square in range(SQUARES):
            total += squares[feature, square]
        pooled[feature] = total / SQUARES
    logit = float(out[width])
    for unit in range(width):
        total = float(hidden[unit, width])
        for feature in range(width):
            total += hidden[unit, feature] * pooled[feature]
        logit += out[unit] * total * (1 + math.erf(total / math.sqrt(2))) / 2  # GELU
    return math.tanh(logit / 2)  # equal to 2 * sigmoid(logit) - 1


@kernel
def forward(
    weights: Weights, planes: Array, relations: Array, moves: Array, flips: Array, logits: Array, values: Array
) -> None:
    """Fill in `logits` [N, M] and `values` [N] for N positions.

    Args:
        weights: The network.
        planes: [N, 64, planes], from `geometry.describe`.
        relations: [N, 64, relations * 64], likewise.
        moves: The codes of the legal moves [N, M], padded with 0.
        flips: [N]: xor with a square, to see it from the side to move.
    """
    width = len(weights.start)
    relation_width = weights.say.shape[1]
    inputs = _new_matrix(weights.planes.shape[1])
    links = _new_matrix(relations.shape[2] if relation_width else 0)  # a [64, 64] matrix per relation
    squares = _new_matrix(width)
    normed = _new_matrix(width)
    said = _new_matrix(relation_width)
    heard = _new_matrix(weights.hear.shape[2])
    projected = _new_matrix(3 * width)
    attention = _new_matrix(SQUARES)
    hidden = _new_matrix(weights.up.shape[1])
    policy = _new_matrix(len(weights.policy))
    scratch = _new_matrix(2)
    pooled = np.empty(width, np.float32)

    for row in range(len(planes)):
        _transpose(inputs, planes[row])
        _transpose(links, relations[row])
        _copy(squares, weights.start)
        add_product(squares, weights.planes, inputs)
        for block in range(len(weights.attends)):
            _layer_norm(normed, squares, weights.mixing_norm[block], scratch)
            _multiply(said, weights.say[block], normed)
            for relation in range(len(links) // SQUARES):
                link = links[relation * SQUARES : (relation + 1) * SQUARES]
                _multiply(heard[relation * relation_width : (relation + 1) * relation_width], said, link)
            add_product(squares, weights.hear[block], heard)
            if weights.attends[block]:
                _multiply(projected, weights.query_key_value[block], normed)
                _attend(normed, projected, weights.heads, attention, scratch)
                add_product(squares, weights.attention_out[block], normed)
            _layer_norm(normed, squares, weights.feed_forward_norm[block], scratch)
            _multiply(hidden, weights.up[block], normed)
            _relu(hidden)
            add_product(squares, weights.down[block], hidden)
        _layer_norm(normed, squares, weights.norm, scratch)
        _copy(policy, weights.policy_bias)
        add_product(policy, weights.policy, normed)
        _score_moves(logits[row], moves[row], flips[row], policy, width)
        values[row] = _value(normed, weights.value_hidden, weights.value_out, pooled)

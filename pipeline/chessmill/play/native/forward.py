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
from chessmill.dataset.lookahead.inputs import LEVELS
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
    # The move head's layers. Without one, they have no rows.
    move_inputs: Array  # [W, 2 * INPUTS], with the counts' scale folded in
    move_squares: Array  # [2 * W, W]: the origin and target layers
    move_board: Array  # [W, W + 1], with the bias of the inputs' layer
    move_hidden: Array  # [W, W + 1]
    move_out: Array  # [2, W]
    move_summary: Array  # [W, W]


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
def _pool(pooled: Array, squares: Array) -> None:
    """Write each feature's mean over the squares to `pooled` [W]."""
    for feature in range(len(squares)):
        total = 0.0
        for square in range(SQUARES):
            total += squares[feature, square]
        pooled[feature] = total / SQUARES


@leaf
def _unpack(out: Array, packed: Array) -> None:
    """Write the listed moves' counts to the first half of `out` [2 * INPUTS, 64], and their signs to the second."""
    half = packed.shape[1]
    for column in range(half):
        for slot in range(SQUARES):
            out[column, slot] = packed[slot, column] % LEVELS
            out[half + column, slot] = packed[slot, column] // LEVELS
    for column in range(2 * half):
        for slot in range(SQUARES):
            out[2 * half + column, slot] = min(out[column, slot], np.float32(1))


@leaf
def _embed_moves(out: Array, by_square: Array, board: Array, pooled: Array, listed: Array, flip: int) -> None:
    """Start the move head's first layer `out` [W, 64] with what it reads from the trunk."""
    width = len(out)
    for unit in range(width):
        shared = board[unit, width]
        for feature in range(width):
            shared += board[unit, feature] * pooled[feature]
        for slot in range(SQUARES):
            origin, target, _ = unpack_move(listed[slot])
            out[unit, slot] = shared + by_square[unit, origin ^ flip] + by_square[width + unit, target ^ flip]


@leaf
def _add_summary(pooled: Array, summary: Array, hidden: Array, importance: Array, count: int) -> None:
    """Add the projected weighted mean of the first `count` columns of `hidden` to `pooled`."""
    largest = -np.inf
    for slot in range(count):
        largest = max(largest, importance[slot])
    total = 0.0
    for slot in range(count):
        importance[slot] = _exp(np.float32(importance[slot] - largest))
        total += importance[slot]
    for unit in range(len(hidden)):
        mean = 0.0
        for slot in range(count):
            mean += importance[slot] * hidden[unit, slot]
        for feature in range(len(pooled)):
            pooled[feature] += summary[feature, unit] * mean / total


@leaf
def _move_head(
    weights: Weights, squares: Array, listed: Array, packed: Array, flip: int, pooled: Array, scratch: Array
) -> None:
    """Leave what the move head adds to each listed move's logit in `scratch[0]`, and add its summary to `pooled`.

    The columns here are the listed moves, of which there are as many as squares.
    """
    width = len(squares)
    out = scratch[:2]
    first = scratch[2 : 2 + width]
    second = scratch[2 + width : 2 + 2 * width]
    by_square = scratch[2 + 2 * width : 2 + 4 * width]
    inputs = scratch[2 + 4 * width :]
    _multiply(by_square, weights.move_squares, squares)
    _embed_moves(first, by_square, weights.move_board, pooled, listed, flip)
    _unpack(inputs, packed)
    add_product(first, weights.move_inputs, inputs)
    _relu(first)
    for unit in range(width):
        for slot in range(SQUARES):
            second[unit, slot] = weights.move_hidden[unit, width]
    add_product(second, weights.move_hidden, first)
    _relu(second)
    _multiply(out, weights.move_out, second)
    count = 0
    while count < SQUARES and listed[count]:
        count += 1
    if count:
        _add_summary(pooled, weights.move_summary, second, out[1], count)


@leaf
def _add_by_move(logits: Array, moves: Array, listed: Array, added: Array) -> None:
    """Add to each move's logit what its place in `listed` has. A move that is not listed takes the last place."""
    for column in range(len(moves)):
        slot = 0
        while slot < len(listed) - 1 and listed[slot] != moves[column]:
            slot += 1
        logits[column] += added[slot]


@leaf
def _value(pooled: Array, hidden: Array, out: Array) -> float:
    """The value head, from -1 to 1."""
    width = len(pooled)
    logit = float(out[width])
    for unit in range(width):
        total = float(hidden[unit, width])
        for feature in range(width):
            total += hidden[unit, feature] * pooled[feature]
        logit += out[unit] * total * (1 + math.erf(total / math.sqrt(2))) / 2  # GELU
    return math.tanh(logit / 2)  # equal to 2 * sigmoid(logit) - 1


@kernel
def forward(
    weights: Weights,
    planes: Array,
    relations: Array,
    moves: Array,
    flips: Array,
    listed: Array,
    move_inputs: Array,
    logits: Array,
    values: Array,
) -> None:
    """Fill in `logits` [N, M] and `values` [N] for N positions.

    Args:
        weights: The network.
        planes: [N, 64, planes], from `geometry.describe`.
        relations: [N, 64, relations * 64], likewise.
        moves: The codes of the legal moves [N, M], padded with 0.
        flips: [N]: xor with a square, to see it from the side to move.
        listed: The moves [N, 64] that `look_ahead` lists, if the network has a move head.
        move_inputs: Their inputs, likewise.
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
    head = _new_matrix(2 + 4 * width + weights.move_inputs.shape[1])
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
        _pool(pooled, normed)
        if len(weights.move_out):
            _move_head(weights, normed, listed[row], move_inputs[row], flips[row], pooled, head)
            _add_by_move(logits[row], moves[row], listed[row], head[0])
        values[row] = _value(pooled, weights.value_hidden, weights.value_out)

"""Running a small squareformer through the kernels in `forward`, straight from positions and without torch."""

from concurrent.futures import ThreadPoolExecutor

import chess
import numpy as np
import torch

from chessmill.board.bits import BLACK
from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.position import FLIP_RANKS, TURN
from chessmill.dataset import geometry
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.encodings.rated_board import RatedBoardEncoding
from chessmill.dataset.lookahead.inputs import INPUTS, LISTED_MOVES, look_ahead
from chessmill.models.model import Model
from chessmill.models.move_head import COUNT_SCALE
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import RELATION_SCALE, Squareformer
from chessmill.play.native.forward import Weights, forward
from chessmill.play.native.matmul import IS_FAST, SQUARES

_MAX_WIDTH = 128  # a wider network's weights overflow the cache, and torch's batched products suit it better
_MIN_ROWS_PER_THREAD = 4  # fewer do not repay waking a thread
_SUPPORTED = ((Squareformer, BoardEncoding), (RatedSquareformer, RatedBoardEncoding))


def runs_natively(model: Model) -> bool:
    """Whether `NativeNetwork` can stand in for a model. Subclasses are left to torch, as they may compute anything."""
    network = model.network
    if type(model) is not Model or (type(network), type(network.encoding)) not in _SUPPORTED:
        return False
    squares = network.get_parameter("squares")
    return IS_FAST and squares.is_cpu and squares.shape[1] <= _MAX_WIDTH


def _move_head_weights(saved: dict[str, Array]) -> dict[str, Array]:
    """The fields of `Weights` that hold the move head."""
    head = {name.removeprefix("move_head."): array for name, array in saved.items() if name.startswith("move_head.")}
    if not head:
        return {name: np.zeros((0, 0)) for name in Weights._fields if name.startswith("move_")}
    return {
        "move_inputs": head["inputs.weight"] * np.repeat([COUNT_SCALE, 1], INPUTS),
        "move_squares": np.concatenate([head["origin.weight"], head["target.weight"]]),
        "move_board": np.column_stack([head["board.weight"], head["inputs.bias"]]),
        "move_hidden": np.column_stack([head["hidden.weight"], head["hidden.bias"]]),
        "move_out": head["out.weight"],
        "move_summary": head["summary.weight"],
    }


def _weights_of(model: Model) -> Weights:
    """Copy a network's parameters, folding in constant scales, and the rating and result if it is told them."""
    network = model.network
    assert isinstance(network, Squareformer)
    layers, width, heads, _ = network.config.shape
    relation_width = network.config.relation_width or 0
    saved = {name: tensor.float().numpy() for name, tensor in network.state_dict().items()}

    def stacked(name: str, *shape: int) -> Array:
        """One parameter of every block. `shape` is that of the zeros for a block that lacks it."""
        return np.stack([saved.get(f"blocks.{block}.{name}", np.zeros(shape)) for block in range(layers)])

    def stacked_norm(name: str) -> Array:
        return np.stack([stacked(f"{name}.weight", width), stacked(f"{name}.bias", width)], 1)

    def with_bias(name: str) -> Array:
        return np.column_stack([saved[f"{name}.weight"], saved[f"{name}.bias"]])

    start = saved["squares"] + saved["planes.bias"]
    policy_layers = np.concatenate([with_bias("origin") * width**-0.5, with_bias("target"), with_bias("promotion")])
    policy = policy_layers[:, :-1]
    policy_bias = policy_layers[:, -1]
    if isinstance(network, RatedSquareformer):
        # A model tells its network the same rating and result in every position.
        conditions = next(model.batches(model.rows_of_games([chess.Board()])))["conditions"][0].numpy()
        start = start + conditions[: len(saved["rating"])] @ saved["rating"]
        gain, shift = np.split(conditions @ saved["style"], 2)
        policy_bias = policy_bias + policy @ shift
        policy = policy * (1 + gain)

    query, key, value, out = (
        stacked(f"attention.{name}.weight", width, width) for name in ("query", "key", "value", "out")
    )
    arrays = {
        "planes": saved["planes.weight"],
        "start": start.T,
        "mixing_norm": stacked_norm("mixing_norm"),
        "say": RELATION_SCALE * stacked("relations.say.weight", relation_width, width),
        "hear": stacked("relations.hear.weight", width, geometry.RELATIONS * relation_width),
        "query_key_value": np.concatenate([query * (width // heads) ** -0.5, key, value], 1),
        "attention_out": out,
        "feed_forward_norm": stacked_norm("feed_forward_norm"),
        "up": stacked("up.weight"),
        "down": stacked("down.weight"),
        "norm": np.stack([saved["norm.weight"], saved["norm.bias"]]),
        "policy": policy,
        "policy_bias": policy_bias[:, None].repeat(SQUARES, 1),
        "value_hidden": with_bias("value.0"),
        "value_out": with_bias("value.2")[0],
        **_move_head_weights(saved),
    }
    attends = np.array([f"blocks.{block}.attention.out.weight" in saved for block in range(layers)])
    copies = {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}
    return Weights(attends=attends, heads=heads, **copies)


class NativeNetwork:
    """A snapshot of a model for which `runs_natively` is true. Its outputs equal torch's up to rounding."""

    def __init__(self, model: Model) -> None:
        self._weights = _weights_of(model)
        assert isinstance(model.network, Squareformer)
        self._lookahead = model.network.encoding.lookahead
        self._pool = ThreadPoolExecutor()  # its threads start on demand, and sleep rather than spin between batches

    def _look_ahead(self, positions: Array) -> tuple[Array, Array]:
        if self._lookahead != "none":
            return look_ahead(positions, self._lookahead == "full")
        return np.empty((len(positions), 0), np.int16), np.empty((len(positions), LISTED_MOVES, 0), np.uint8)

    def score(self, positions: Array) -> tuple[Array, Array, Array]:
        """Score positions [N, POSITION_SIZE], on up to as many threads as torch is allowed.

        Returns:
            The legal moves' codes [N, M] padded with 0, their logits [N, M] padded with -inf, and the values [N].
        """
        planes, relations = geometry.describe(geometry.from_movers_side(positions))
        moves = legal_move_lists(positions).astype(np.int32)
        flips = FLIP_RANKS * (positions[:, TURN] == BLACK)
        logits = np.empty(moves.shape, np.float32)
        values = np.empty(len(moves), np.float32)
        arrays = (
            planes,
            relations.reshape(len(moves), SQUARES, geometry.RELATIONS * SQUARES),
            moves,
            flips,
            *self._look_ahead(positions),
            logits,
            values,
        )

        threads = max(1, min(torch.get_num_threads(), len(moves) // _MIN_ROWS_PER_THREAD))
        own, *others = zip(*(np.array_split(array, threads) for array in arrays), strict=True)
        running = [self._pool.submit(forward, self._weights, *share) for share in others]
        forward(self._weights, *own)
        for one in running:
            one.result()
        return moves, logits, values

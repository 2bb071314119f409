"""Project a network's attention onto the board, and measure how much of it the board cannot show.

Tokens are of three kinds, named as in "Training GPT-2 on Stockfish Games". Config tokens describe squares. Meta
tokens give the side to move, castling rights, en passant square or move counters. All other tokens are Dump.
"""

from collections import Counter
from dataclasses import dataclass

import chess
import numpy as np

from chessmill.board.jit import Array
from chessmill.errors import InputError
from chessmill.models.family import Attention, Token
from chessmill.models.model import Model
from chessmill.models.transformer import SelfAttention

KINDS = ("Config", "Meta", "Dump")
NO_ATTENTION = "This network has no attention."
_TRUSTED_CONFIG = 0.5


def kind_of(token: Token) -> str:
    return "Meta" if token.is_meta else "Config" if token.squares else "Dump"


def token_keys(tokens: list[Token]) -> list[str]:
    """A name for each token that, unlike its number, finds the token with the same role in another position."""
    seen: Counter[str] = Counter()
    keys = []
    for token in tokens:
        kind = kind_of(token)
        if kind == "Config":
            role = chess.square_name(token.squares[0])
        else:
            role = kind if kind == "Meta" else f"{kind} {token.text}"
        seen[role] += 1
        keys.append(role if seen[role] == 1 else f"{role} #{seen[role]}")
    return keys


def board_map(tokens: list[Token]) -> Array:
    """A [tokens, 64] matrix that divides each Config token's weight equally among the squares it describes."""
    spread = np.zeros((len(tokens), 64))
    for row, token in zip(spread, tokens, strict=True):
        if kind_of(token) == "Config":
            row[list(token.squares)] = 1 / len(token.squares)
    return spread


@dataclass(frozen=True)
class AttentionView:
    """The attention of one query token in one layer.

    Layers and heads count from 1, and tokens from 0. `layers` and `layer` count only the layers that have attention.
    """

    layers: int
    layer: int
    head: int | None  # None for the mean of the layer's heads
    query: int
    tokens: list[Token]
    rows: Array  # [heads, tokens]: the query's weights in each head of the layer

    @property
    def weights(self) -> Array:
        """The weight on each token. They sum to 1."""
        return np.asarray(self.rows.mean(0) if self.head is None else self.rows[self.head - 1])

    @property
    def squares(self) -> Array:
        """The weight on each of the 64 squares, a1 first. They sum to the Config share."""
        return np.asarray(self.weights @ board_map(self.tokens))

    @property
    def shares(self) -> dict[str, float]:
        """The total weight on Config, Meta and Dump tokens. The three sum to 1."""
        kinds = np.array([kind_of(token) for token in self.tokens])
        return {kind: float(self.weights[kinds == kind].sum()) for kind in KINDS}

    @property
    def percentages(self) -> dict[str, str]:
        """The shares as text, rounded so that they too add up to 100%."""
        tenths = np.diff(np.round(1000 * np.cumsum([0, *self.shares.values()])))
        return {kind: f"{count / 10:.1f}%" for kind, count in zip(KINDS, tenths, strict=True)}

    @property
    def warning(self) -> str | None:
        if self.shares["Config"] >= _TRUSTED_CONFIG:
            return None
        return "Config is under half: most of this attention is not on the board, so read little into the picture."


def _default_query(model: Model, board: chess.Board, attention: Attention) -> int:
    """Guess the token from which the network reads its move."""
    tokens = attention.tokens
    if not attention.weights.triu(1).any():  # causal attention: a language model's last token predicts the move
        return len(tokens) - 1
    if pooling := [index for index, token in enumerate(tokens) if kind_of(token) == "Dump"]:
        return pooling[0]
    origins = [chess.Move.from_uci(move).from_square for move in model.predict_games([board])[0].moves]
    return next((index for index, token in enumerate(tokens) if origins and origins[0] in token.squares), 0)


def _token_of(name: str, tokens: list[Token]) -> int | None:
    """The number of the token that describes the square `name`, or that has it as its key."""
    for index, (token, key) in enumerate(zip(tokens, token_keys(tokens), strict=True)):
        if name == key or (kind_of(token) == "Config" and name in map(chess.square_name, token.squares)):
            return index
    return None


def layer_numbers(model: Model, view: AttentionView) -> tuple[list[int], int]:
    """The place of each attending layer among all the network's layers, counting from 1, and how many those are.

    A network's layers are its `blocks`. If it has none that match the view, every layer is taken to attend.
    """
    blocks = getattr(model.network, "blocks", [])
    attends = [any(isinstance(part, SelfAttention) for part in block.modules()) for block in blocks]
    if sum(attends) != view.layers:
        attends = [True] * view.layers
    return [number for number, attending in enumerate(attends, 1) if attending], len(attends)


def attention_view(
    model: Model,
    board: chess.Board,
    layer: int | None = None,
    head: int | None = None,
    query: int | str | None = None,
    lenient: bool = False,
) -> AttentionView | None:
    """Compute where a model attends in a position.

    Args:
        model: The model to inspect.
        board: The game so far.
        layer: Which of the layers that have attention, counting from 1. The default is the last.
        head: The head, counting from 1. The default is the mean of the layer's heads.
        query: A token's number or a square's name, such as `e4`. The default is the token that chooses the move.
        lenient: Whether to use the default in place of a layer, head or query that is not there.

    Returns:
        The weights, or None if the network has no attention.

    Raises:
        InputError: The network has no such layer, head or query.
    """
    if (attention := model.attention(board)) is None:
        return None
    layers, heads = attention.weights.shape[:2]
    tokens = attention.tokens

    def checked(name: str, value: int | None, low: int, high: int) -> int | None:
        if value is None or low <= value <= high:
            return value
        if not lenient:
            raise InputError(f"the {name} is {value}; this network has {low} to {high}")
        return None

    if isinstance(query, str):
        name = query
        if (query := _token_of(name, tokens)) is None and not lenient:
            raise InputError(f"no token describes the square {name!r}; give one such as e4, or a token's number")
    layer = checked("layer", layer, 1, layers) or layers
    head = checked("head", head, 1, heads)
    if (query := checked("query", query, 0, len(tokens) - 1)) is None:
        query = _default_query(model, board, attention)
    rows = attention.weights[layer - 1, :, query].cpu().double().numpy()
    return AttentionView(layers, layer, head, query, tokens, rows / rows.sum(1, keepdims=True))

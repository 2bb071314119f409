"""The requests that the page may send, as pydantic models that check their types and limits.

Each request carries its whole game, so the server keeps no state between requests.
"""

from typing import Annotated, Literal

import chess
from pydantic import BaseModel, ConfigDict, Field

from chessmill.app.tree import Tree
from chessmill.board.boards import replay
from chessmill.dataset.config import MAX_RATING
from chessmill.games.pgn.problems import MAX_PLIES

MAX_SECONDS = 10
MAX_DEPTH = 6
MAX_TEMPERATURE = 5
_Short = Annotated[str, Field(max_length=200)]


class GameQuestion(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    start: _Short = chess.STARTING_FEN
    moves: Annotated[list[_Short], Field(max_length=MAX_PLIES)] = []

    def board(self) -> chess.Board:
        return replay(self.start, self.moves)


class PositionQuestion(GameQuestion):
    ply: Annotated[int, Field(ge=0)] | None = None  # show the position after this many moves; None means all


class MoveQuestion(GameQuestion):
    text: _Short
    ask_promotion: bool = False  # whether a promotion with no piece is answered, for the page to ask which it is


class PgnQuestion(GameQuestion):
    tags: dict[str, str | int] = {}


class TreeQuestion(BaseModel):
    model_config = GameQuestion.model_config

    tree: Tree


class ModelQuestion(GameQuestion):
    model: str
    rating: Annotated[int, Field(ge=1, le=MAX_RATING)] | None = None
    outcome: Literal[1, 0, -1] | None = None


class ReplyQuestion(ModelQuestion):
    search: _Short = "policy"
    temperature: Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)] | None = None
    depth: Annotated[int, Field(ge=1, le=MAX_DEPTH)] | None = None
    decode: _Short | None = None
    seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)] = 1


class AttentionQuestion(ModelQuestion):
    layer: int | None = None
    head: int | None = None
    query: int | _Short | None = None
    lenient: bool = False  # whether a layer, head or query that is not there gives way to the default

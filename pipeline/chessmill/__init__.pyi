from chessmill.api import (
    encode_lookahead,
    encode_positions,
    load_model,
    open_player,
    read_dataset,
    read_games,
    replay_game,
    score_match,
    score_puzzles,
)
from chessmill.dataset.torch_dataset import PositionDataset
from chessmill.errors import ChessmillError
from chessmill.models.model import Model
from chessmill.play.player import Player

__all__ = [
    "ChessmillError",
    "Model",
    "Player",
    "PositionDataset",
    "__version__",
    "encode_lookahead",
    "encode_positions",
    "load_model",
    "open_player",
    "read_dataset",
    "read_games",
    "replay_game",
    "score_match",
    "score_puzzles",
]
__version__: str

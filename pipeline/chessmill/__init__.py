"""From chess games to a trained, measured neural network. docs/reference/api.md describes the names here.

Every command and stage imports this module, so to keep it quick, each name is loaded only when it is first used.
Type checkers read the names from `__init__.pyi`.
"""

import importlib

from chessmill import _released

_released.install()

_HOMES = {
    "read_games": "api",
    "replay_game": "api",
    "read_dataset": "api",
    "encode_positions": "api",
    "encode_lookahead": "api",
    "PositionDataset": "dataset.torch_dataset",
    "load_model": "api",
    "Model": "models.model",
    "open_player": "api",
    "Player": "play.player",
    "score_puzzles": "api",
    "score_match": "api",
    "ChessmillError": "errors",
}
__all__ = [*_HOMES, "__version__"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

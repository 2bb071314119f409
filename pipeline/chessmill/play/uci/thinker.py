"""The model and its search behind the UCI engine. This is the only part of the engine that imports torch."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event

import chess
import torch

from chessmill.play.clock import share_clock
from chessmill.play.player import Choice, Limits, Player
from chessmill.play.searches import is_nnue
from chessmill.play.style import AUTO, NO_SEARCH, Style, has_value, load_model, model_player

# How `go nodes 1` plays: the policy's likeliest legal move.
_RAW_POLICY = Style(NO_SEARCH, temperature=0, decode="legal", avoid_repetition=False)


def _with_alternatives(
    player: Player, board: chess.Board, choice: Choice, limits: Limits, stop: Event, deadline: float
) -> Choice:
    """Fill in the lines that the search did not rank itself, by searching again without the moves already listed."""
    ranked = [choice, *choice.alternatives]
    while len(ranked) < limits.lines:
        listed = {one.move for one in ranked}
        remaining = tuple(move for move in limits.allowed(board) if move not in listed)
        if not remaining:
            break
        seconds = None if deadline == math.inf else max(deadline - time.monotonic(), 0) / (limits.lines - len(ranked))
        ranked += player.choose([board], replace(limits, moves=remaining, lines=1, clock=None, seconds=seconds), stop)
    return replace(choice, alternatives=tuple(ranked[1:]))


class Thinker:
    """Loads a model, and searches with it in the style that the engine's options describe.

    Args:
        folder: The model's folder, or a Leela weights file.
        tell: Receives messages for the user, such as a warning that this model ignores an option.
    """

    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self._model = load_model(folder)
        self._tell = tell
        self._has_value = has_value(self._model)
        self._style: Style | None = None
        self._player = self._policy_player = model_player(self._model, _RAW_POLICY)

    def prepare(self, style: Style, threads: int) -> None:
        """Make the player for a style, and warm it up so that the first move is not slow."""
        torch.set_num_threads(threads)
        if style == self._style:
            return
        self._style = style
        if style.imitates and not self._model.takes_rating:
            self._tell("this model was not trained on ratings and results, so UCI_Elo and Result have no effect")
            style = replace(style, rating=None, outcome=None)
        if style.search_class.needs_nnue and not is_nnue(self._model):
            self._tell(f"this model is not an NNUE, so it plays with the search {AUTO} instead of {style.search}")
            style = replace(style, search=AUTO, options=())
        if style.search_class.needs_value and not self._has_value:
            self._tell("this model has no value to search with, so it plays its policy")
            style = replace(style, search=Style.search, depth=None, nodes=None, seconds=None, options=())
        self._player = model_player(self._model, style)
        self._policy_player = model_player(
            self._model, replace(_RAW_POLICY, rating=style.rating, outcome=style.outcome)
        )
        self._player.choose([chess.Board()], Limits(depth=1, nodes=4))

    def forget(self) -> None:
        """Drop the last game's cache and random state. The next `prepare` makes a new player."""
        self._style = None

    def think(self, board: chess.Board, limits: Limits, stop: Event, watcher: Callable[[Choice], None]) -> Choice:
        """Return the choice in a position, with as many alternatives as `limits.lines` asks for."""
        deadline = time.monotonic() + share_clock(limits).most
        player: Player = self._policy_player if limits.nodes == 1 else self._player
        player.watcher = watcher
        [choice] = player.choose([board], limits, stop)
        player.watcher = None  # a search for an alternative must not be shown as the best line
        return _with_alternatives(player, board, choice, limits, stop, deadline)

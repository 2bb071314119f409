"""The ways of turning a network's policy and value into a move, and the registry that names them.

Each search is one class that declares what it needs and which limits it takes. The commands, the UCI engine and the
app read those declarations. This module does not import torch, so a search's algorithm is imported only on use.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

import chess

from chessmill.errors import ConfigError, require
from chessmill.play.player import NO_LIMITS, Choice, Limits, Player
from chessmill.runtime.targets import Registry

if TYPE_CHECKING:
    from chessmill.models.model import Model
    from chessmill.models.nnue.quantised import QuantisedNetwork

NOT_NNUE = "search=alphabeta needs an NNUE model; for this model, write search=tree"


@dataclass(frozen=True)
class SearchSettings:
    """The settings that every search is given. They come from `chessmill.play.style.Style`, which describes them."""

    limits: Limits  # for a move that is given none
    temperature: float | None
    seed: int
    decode: str | None
    avoid_repetition: bool
    megabytes: int
    imitates: bool

    @property
    def sampling(self) -> tuple[float, int]:
        """The temperature and the seed, in the form that the built-in players take."""
        return self.temperature or 0, self.seed


class Search(ABC):
    """A way to play with a model. The constructor's arguments are the search's own options.

    Subclass `MoveSearch` instead, unless the search answers several games in one batch.
    """

    title: ClassVar[str] = ""  # a short description for menus
    needs_value: ClassVar[bool] = True  # whether the model must have a value head
    needs_nnue: ClassVar[bool] = False  # whether it must be an NNUE
    limits: ClassVar[tuple[str, ...]] = ()  # which of `depth`, `nodes` and `seconds` a user may set as defaults
    default_depth: ClassVar[int | None] = None  # set only by a search that goes to a fixed depth
    uses_time: ClassVar[bool] = False  # whether a time limit on a move changes what it does

    @abstractmethod
    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        """Return a player that uses this search, with the temperature, seed and default limits of `settings`."""


class MoveSearch(Search):
    """A search that handles one position at a time. Users' own searches usually subclass this.

    Name a subclass by its dotted path: `data/model,search=my_chess.searches.Beam,width=3`.
    """

    limits = ("depth", "nodes", "seconds")
    uses_time = True

    @abstractmethod
    def choose(self, model: "Model", board: chess.Board, limits: Limits, stop: Event | None) -> Choice:
        """Choose one of `limits.allowed(board)`, and leave the board as it was. See `Player.choose`."""

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        return _MoveSearchPlayer(self, model, settings.limits, name)


class _MoveSearchPlayer(Player):
    searches = True

    def __init__(self, search: MoveSearch, model: "Model", usual: Limits, name: str) -> None:
        self.name = name
        self._search = search
        self._model = model
        self._usual = usual

    def choose(
        self, games: Sequence[chess.Board], limits: Limits = NO_LIMITS, stop: Event | None = None
    ) -> list[Choice]:
        return [self._search.choose(self._model, board, limits.otherwise(self._usual), stop) for board in games]


def _policy_player(model: "Model", settings: SearchSettings, name: str, avoid_repetition: bool) -> Player:
    from chessmill.play.policy import PolicyPlayer
    from chessmill.play.writer import WriterPlayer

    if model.network.writes_moves and settings.decode != "legal":
        return WriterPlayer(model, settings.temperature, settings.seed, name)
    return PolicyPlayer(model, avoid_repetition, name, *settings.sampling)


class NoSearch(Search):
    """Plays the policy's move, from one forward pass."""

    title = "none: raw policy"
    needs_value = False

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        return _policy_player(model, settings, name, settings.avoid_repetition)


class PolicySearch(Search):
    """Plays the policy's move, but takes a mate in one and avoids a draw when it stands better."""

    title = "policy"
    needs_value = False

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        from chessmill.play.lookahead import Guarded

        return Guarded(_policy_player(model, settings, name, avoid_repetition=False))


class ValueSearch(Search):
    """Plays the move that leads to the position with the best value."""

    title = "value, a move ahead"

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        from chessmill.play.lookahead import Guarded
        from chessmill.play.value import ValuePlayer

        return Guarded(ValuePlayer(model, name, *settings.sampling))


class DepthSearch(Search):
    """Follows the policy's likeliest lines to a fixed depth, as ChessFormer does."""

    title = "fixed depth"
    limits = ("depth",)
    default_depth: ClassVar[int] = 2  # as published
    uses_time = True

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        from chessmill.play.depth import DepthPlayer
        from chessmill.play.lookahead import Guarded

        return Guarded(DepthPlayer(model, settings.limits.depth or self.default_depth, name, *settings.sampling))


class TreeSearch(Search):
    """Monte Carlo tree search with the PUCT rule. `chessmill.play.tree_nodes` explains its options."""

    title = "tree"
    limits = ("depth", "nodes", "seconds")
    uses_time = True
    _constants: Mapping[str, float] | None = None  # a subclass need not call this constructor

    def __init__(
        self,
        exploration: float | None = None,
        first_visit_penalty: float | None = None,
        policy_temperature: float | None = None,
    ) -> None:
        positive = {"exploration": exploration, "policy_temperature": policy_temperature}
        for key, number in positive.items():
            require(number is None or number > 0, f"{key} is {number}; it must be above 0")
        require((first_visit_penalty or 0) >= 0, f"first_visit_penalty is {first_visit_penalty}; it must be 0 or more")
        given = positive | {"first_visit_penalty": first_visit_penalty}
        self._constants = {key: number for key, number in given.items() if number is not None}

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        from chessmill.play.tree import USUAL_LIMITS, TreePlayer

        usual = settings.limits.otherwise(USUAL_LIMITS)
        return TreePlayer(model, settings.megabytes, usual, name, *settings.sampling, constants=self._constants)


@runtime_checkable
class _Nnue(Protocol):
    """A network that can be run in integers."""

    def quantised(self) -> "QuantisedNetwork": ...


class AlphaBetaSearch(Search):
    """Alpha-beta search with a quantised NNUE. `pruning` is `all`, `none`, or some techniques joined by `+`."""

    title = "alpha-beta"
    needs_value = False  # it runs the quantised weights, and never the torch network
    needs_nnue = True
    limits = ("depth", "nodes", "seconds")
    uses_time = True

    def __init__(self, pruning: str = "all") -> None:
        self._pruning = pruning

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        from chessmill.play.alphabeta.player import USUAL_LIMITS, AlphaBetaPlayer

        if not isinstance(model.network, _Nnue):
            raise ConfigError(NOT_NNUE)
        weights = model.network.quantised()
        usual = settings.limits.otherwise(USUAL_LIMITS)
        return AlphaBetaPlayer(weights, settings.megabytes, usual, name, *settings.sampling, self._pruning)


def is_nnue(model: "Model") -> bool:
    """Return whether a model can play with the alpha-beta search."""
    return isinstance(model.network, _Nnue)


def has_value(model: "Model") -> bool:
    """Return whether a model predicts the result of the game as well as the move."""
    return model.predict([chess.STARTING_FEN])[0].value is not None


class AutoSearch(TreeSearch):
    """Alpha-beta for an NNUE, and else the tree search, or the policy if the model has no value or imitates someone."""

    title = "automatic"
    needs_value = False

    def player(self, model: "Model", settings: SearchSettings, name: str) -> Player:
        if is_nnue(model):
            return AlphaBetaSearch().player(model, settings, name)
        if settings.imitates or not has_value(model):
            return PolicySearch().player(model, settings, name)
        return super().player(model, settings, name)


SEARCH_CLASSES: Registry[Search] = Registry(
    Search,
    {
        "auto": f"{__name__}.AutoSearch",
        "alphabeta": f"{__name__}.AlphaBetaSearch",
        "none": f"{__name__}.NoSearch",
        "policy": f"{__name__}.PolicySearch",
        "value": f"{__name__}.ValueSearch",
        "depth": f"{__name__}.DepthSearch",
        "tree": f"{__name__}.TreeSearch",
    },
)


def searches_for(model: "Model") -> dict[str, type[Search]]:
    """Return the built-in searches that a model can play with, by name."""
    valued = has_value(model)
    return {
        name: search
        for name, search in SEARCH_CLASSES.items()
        if (valued or not search.needs_value) and (is_nnue(model) or not search.needs_nnue)
    }

"""The settings that say how a model plays, and the function that makes a player from a model and those settings.

The commands, the UCI engine and the app all make their model players here.
"""

import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chessmill.dataset.config import require_rating
from chessmill.errors import require, require_choice
from chessmill.play.options import constructor_arguments
from chessmill.play.player import Limits, Player
from chessmill.play.searches import SEARCH_CLASSES, DepthSearch, Search, SearchSettings
from chessmill.play.searches import has_value as has_value

if TYPE_CHECKING:
    from chessmill.models.model import Model

NO_SEARCH = "none"
AUTO = "auto"
ALPHA_BETA = "alphabeta"
# The searches that any model with a value can play with.
SEARCHES = tuple(name for name in SEARCH_CLASSES if name not in (AUTO, NO_SEARCH, ALPHA_BETA))
DEPTH = DepthSearch.default_depth
OUTCOMES = {"win": 1, "draw": 0, "loss": -1}
LIMIT_OPTIONS = ("depth", "nodes", "seconds")
_MODEL_OPTIONS = (
    "name",
    "search",
    "temperature",
    *LIMIT_OPTIONS,
    "rating",
    "result",
    "decode",
    "avoid_repetition",
    "seed",
)


@dataclass(frozen=True)
class Style:
    """How a model plays.

    Attributes:
        search: A name in `SEARCH_CLASSES`, or the dotted path of a user's `Search`.
        temperature: 0 always plays the best move, and higher values sample. None is the architecture's default.
        depth: The default depth limit. Like `nodes` and `seconds`, it applies to moves that are given no limits.
        nodes: The default node limit.
        seconds: The default time limit.
        rating: The rating to imitate, for a model that was trained on ratings and results.
        outcome: The result to imitate for the side to move: 1, 0 or -1.
        decode: For a language model, `free` (the default) lets it write any text, and `legal` only legal moves.
        avoid_repetition: Whether the search `none` avoids repeating a position.
        megabytes: The memory of the tree search, or of the alpha-beta search's table.
        seed: The seed of the random choices. None gives different choices each time.
        options: The search's own options, as pairs of a name and the text that the user typed.

    Raises:
        ConfigError: A setting is out of range, or the search does not take it.
    """

    search: str = "policy"
    temperature: float | None = None
    depth: int | None = None
    nodes: int | None = None
    seconds: float | None = None
    rating: int | None = None
    outcome: int | None = None
    decode: str | None = None
    avoid_repetition: bool = True
    megabytes: int = 256
    seed: int | None = 0
    options: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if "." not in self.search:
            require_choice("search", self.search, tuple(SEARCH_CLASSES))
        require_choice("decode", self.decode or "free", ("free", "legal"))
        require(0 <= (self.temperature or 0) < math.inf, f"the temperature is {self.temperature}; it must be 0 or more")
        require_rating(self.rating)
        for key in LIMIT_OPTIONS:
            if (limit := getattr(self, key)) is not None:
                require(0 < limit < math.inf, f"{key} is {limit}; it must be above 0")
                require(
                    key in self.search_class.limits,
                    f"with search={self.search}, a model does not search by {key}; write search=tree",
                )
        self.search_arguments()

    @property
    def search_class(self) -> type[Search]:
        return SEARCH_CLASSES.load(self.search)

    def search_arguments(self) -> dict[str, Any]:
        """Return the search's own options as arguments for its constructor."""
        return constructor_arguments(self.search_class, dict(self.options), "a model", _MODEL_OPTIONS)

    @property
    def limits(self) -> Limits:
        """The limits for a move that is given none."""
        return Limits(self.depth, self.nodes, self.seconds)

    @property
    def imitates(self) -> bool:
        """Whether the model is asked to play like a given rating or towards a given result."""
        return self.rating is not None or self.outcome is not None


def model_player(model: "Model", style: Style, name: str = "chessmill") -> Player:
    """Make a player from a loaded model.

    Args:
        model: The model, which several players may share.
        style: The search and its settings.
        name: The player's name in reports and PGN.

    Raises:
        ConfigError: The model cannot play in this style, for example because it has no value to search with.
    """
    from chessmill.play.network import NO_VALUE

    if style.imitates:
        model = model.conditioned(style.rating, style.outcome)
    search = style.search_class(**style.search_arguments())
    require(not search.needs_value or has_value(model), NO_VALUE)
    settings = SearchSettings(
        limits=style.limits,
        temperature=style.temperature,
        seed=random.getrandbits(32) if style.seed is None else style.seed,
        decode=style.decode,
        avoid_repetition=style.avoid_repetition,
        megabytes=style.megabytes,
        imitates=style.imitates,
    )
    return search.player(model, settings, name)


def load_model(folder: str | Path) -> "Model":
    """Load a model's folder or a Leela weights file, on a CUDA GPU if there is one.

    Apple's MPS is not used, because a player's batches are too small and varied for it.
    """
    from chessmill.models.model import Model
    from chessmill.runtime.device import best_device

    return Model.from_pretrained(folder, best_device(mps=False))


def load_player(folder: str | Path, search: str = AUTO, **style: Any) -> Player:
    """Load a model as a player.

    Args:
        folder: A model's folder or a Leela weights file.
        search: The search to play with. The default is alpha-beta for an NNUE, or else the tree search if it fits.
        **style: Other fields of `Style`, such as `temperature=0.5`.

    Raises:
        ConfigError: The model cannot play in this style.
        InputError: `folder` holds no model.
    """
    chosen = Style(search, **style)
    return model_player(load_model(folder), chosen, str(folder))

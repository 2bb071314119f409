"""The recipe of `chessmill rounds`, in which a model learns from its own mistakes.

A round is an ordinary run. Its source is a mix of the first run's source and the games that the models of all earlier
rounds played, and it starts from the previous round's weights. This module only derives those settings.
"""

import math
import re
from dataclasses import asdict, dataclass

from chessmill.errors import InputError, require
from chessmill.fingerprints.code import differing_keys, first_few
from chessmill.fingerprints.dependencies import Locations
from chessmill.games.config import FilterConfig
from chessmill.labels.registry import TEACHERS
from chessmill.play.spec import describe_player
from chessmill.project.folder import Project
from chessmill.project.params import Params, build_chosen, flatten, without_tracker
from chessmill.sources.selfplay import SelfplaySource
from chessmill.tracking.runs import Run, find_run
from chessmill.tracking.saved_model import EXPERIMENT_PREFIX

_POSITIONS_PER_SIDE = 30  # a low estimate of how many new positions one side of a game gives after its opening
_GAMES_WITHOUT_MAX_ROWS = 1000

# How the model's own games are sampled, whatever the run's settings say for the first source.
_OWN_SAMPLE = {
    "side": "player",  # the opponent's mistakes are not the model's
    "min_ply": SelfplaySource.opening_plies,  # nor are the varied moves of the opening
    "dedupe": "position",
    "sharp_weight": 1.0,
    "require_eval": False,
    # These games give only training rows, so every round has the first run's validation and test sets.
    "split": "hash",
    "validation_share": 0.0,
    "test_share": 0.0,
    "validation_rows": 0,
    "test_rows": 0,
}


@dataclass(frozen=True)
class Recipe:
    """How the rounds are made. Each field is the flag of `chessmill rounds` with that name."""

    name: str  # round N is the experiment NAME-N
    base: str | None  # the model that plays in round 1; by default that of round 0, which is an ordinary run
    games: int | None  # per round; by default enough for the round's share of the rows
    style: str | None  # the model's options as a player, such as `temperature=0.3`
    opponent: str | None
    share: float  # of the training rows, for the games of all rounds together
    candidates: int  # see `sample.mistake_candidates`

    def __post_init__(self) -> None:
        require(0 < self.share < 1, f"--share is {self.share}; it must be between 0 and 1, such as 0.3")

    def check(self, params: Params, locations: Locations) -> None:
        """Find the mistakes that would otherwise stop round 1 only after round 0 had been trained."""
        teacher = build_chosen(TEACHERS, "annotate", params["annotate"])
        require(
            self.candidates == 1 or teacher.cost(held_out=False).scored_moves > 1,
            "finding mistakes needs labels that score several moves; use annotate=stockfish with"
            " annotate.multipv=all, or --candidates 1",
        )
        # The model may not exist yet, but any folder can stand for it while its options are checked.
        describe_player(self._player("."), locations.path, locations.base).check()
        if self.opponent and not self.opponent.startswith(f"{EXPERIMENT_PREFIX}{self.name}-"):
            SelfplaySource(player="random", opponent=self.opponent).identity(locations)

    def experiment(self, number: int) -> str:
        return f"{self.name}-{number}"

    def _model_before(self, number: int) -> str:
        return self.base if self.base and number == 1 else EXPERIMENT_PREFIX + self.experiment(number - 1)

    def _player(self, model: str) -> str:
        return f"{model},{self.style}" if self.style else model

    def _games(self, number: int, max_rows: int | None) -> int:
        """Return how many games a round plays. Later rounds need fewer, as they share the rows with earlier ones."""
        if self.games or not max_rows:
            return self.games or _GAMES_WITHOUT_MAX_ROWS
        positions = max_rows * self.share / number * self.candidates
        return math.ceil(positions / (_POSITIONS_PER_SIDE * (1 if self.opponent else 2)))

    def settings(self, params: Params, number: int) -> Params:
        """Return the settings of round `number`, from 1 on, given those of an ordinary run."""
        source = params["source"]
        if source["name"] != "mix":
            source = {"name": "mix", "max_games": None, "parts": {"base": source}}
        parts = dict(source["parts"])
        own_weight = sum(part.get("weight", 1) for part in parts.values()) * self.share / (1 - self.share)
        # If the first run is itself a round of another loop, the numbers of the parts go on from there.
        earlier = max((int(found[1]) for name in parts if (found := re.fullmatch(r"round(\d+)", name))), default=0)
        for played in range(1, number + 1):
            parts[f"round{earlier + played}"] = {
                "name": "selfplay",
                "player": self._player(self._model_before(played)),
                "opponent": self.opponent,
                "games": self._games(played, params["sample"]["max_rows"]),
                "seed": earlier + played,
                "weight": own_weight / number,
                "filter": asdict(FilterConfig(decisive_only=False)),  # the run's own filters would drop unrated games
                "sample": _OWN_SAMPLE | {"mistake_candidates": self.candidates},
            }
        return params | {
            "source": source | {"parts": parts},
            "train": params["train"] | {"init_from": self._model_before(number)},
        }


def recorded_round(project: Project, name: str, params: Params) -> Run | None:
    """Return the experiment `name`, or None if it has not been recorded.

    Raises:
        ConfigError: It was recorded with other settings than `params`.
    """
    try:
        run = find_run(project, name)
    except InputError:
        return None
    wanted, _ = without_tracker(params)  # as it would be recorded
    keys = [key for key in differing_keys(dict(flatten(run.params)), dict(flatten(wanted))) if key != "conf_hash"]
    require(
        not keys,
        f"the experiment {name} was recorded with other settings ({first_few(keys)}); repeat its command to go on"
        " from it, or choose another --name",
    )
    return run

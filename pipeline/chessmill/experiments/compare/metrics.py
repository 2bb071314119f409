"""The metrics that runs are compared on, and how each is read from a run's `evaluate` report.

Each score comes with a key for the data that it was measured on, so that only comparable scores are ranked together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from chessmill.board.jit import Array
from chessmill.evaluation.outcomes import unpack_outcomes
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

# Model settings that do not change what the loss means. Losses are comparable if only these differ.
_SHAPE = (
    "size",
    "layers",
    "width",
    "heads",
    "feed_forward",
    "hidden",
    "dropout",
    "relation_width",
    "attention_every",
    "sight",
    "mirror",
    "blocks",
    "filters",
    "se_channels",
    "activation",
    "policy_head",
    "policy_channels",
    "value_channels",
    "value_hidden",
)


@dataclass(frozen=True)
class Score:
    """One run's value of one metric."""

    value: float
    items: int | None  # the number of positions, puzzles or games, if the value is a share of them
    test: str  # identifies the test data; two scores are comparable only if this is equal
    margins: tuple[float, float] | None = None  # how far a rating's 95% interval reaches below and above it


@dataclass(frozen=True)
class Metric:
    """A column of scores. One that is neither a share nor a rating is a loss, for which lower is better."""

    name: str
    title: str
    read: Callable[[Run], Score | None]  # gives None for a run that lacks the metric
    is_share: bool = True  # from 0 to 1
    is_rating: bool = False  # in Elo

    @property
    def higher_is_better(self) -> bool:
        return self.is_share or self.is_rating

    def outcomes(self, run: Run) -> Array | None:
        """The run's outcome on each test item, if it recorded them."""
        listed = run.reports["evaluate"].get("outcomes", [])
        return next((unpack_outcomes(one["items"]) for one in listed if one["metric"] == self.name), None)

    def format(self, value: float, signed: bool = False) -> str:
        style = ".0f" if self.is_rating else ".3f" if self.name.endswith("loss") else ".1%"
        return format(value, "+" * signed + style)


def _ladder_rating(run: Run) -> Score | None:
    if not (rating := run.reports["evaluate"].get("ladder_rating")):
        return None
    # After only wins or only losses, the interval has no end on that side.
    below, above = (math.inf if rating[end] is None else abs(rating[end] - rating["elo"]) for end in ("low", "high"))
    return Score(rating["elo"], None, rating["scale"], (below, above))


def _puzzles(run: Run) -> Score | None:
    report = run.reports["evaluate"]
    if "puzzle_accuracy" not in report:
        return None
    test = digest_of([report["puzzles_hash"], report["puzzles"], report.get("puzzles_skipped", 0)])
    return Score(report["puzzle_accuracy"], report["puzzles"], test)


def _held_out(name: str, is_share: bool = True) -> Callable[[Run], Score | None]:
    def read(run: Run) -> Score | None:
        report = run.reports["evaluate"]
        test = report.get("test", {})
        return (
            Score(test[name], test.get(f"{name}_rows", test["rows"]) if is_share else None, report["test_hash"])
            if name in test
            else None
        )

    return read


def _legal_rate(run: Run) -> Score | None:
    illegal = _held_out("illegal_probability")(run)
    return illegal and replace(illegal, value=1 - illegal.value)


def _vs_random(run: Run) -> Score | None:
    if not (match := run.reports["evaluate"].get("vs_random")):
        return None
    games = match["wins"] + match["draws"] + match["losses"]
    return Score((match["wins"] + match["draws"] / 2) / games, games, "random")


def _loss(run: Run) -> Score | None:
    report = run.reports["evaluate"]
    if "loss" not in report.get("test", {}) or "model" not in run.params:
        return None
    definition = {key: value for key, value in run.params["model"].items() if key not in _SHAPE}
    definition["published"] = run.params["model"].get("size") == "published"  # that preset may have the paper's loss
    return Score(report["test"]["loss"], None, digest_of([report["test_hash"], definition, run.params["encoding"]]))


# Without `--metric`, the first of these that suits all the runs ranks them.
METRICS = (
    Metric("ladder_rating", "Rating", _ladder_rating, is_share=False, is_rating=True),
    Metric("puzzle_accuracy", "Puzzles", _puzzles),
    Metric("best_move_accuracy", "Best move", _held_out("best_move_accuracy")),
    Metric("played_move_accuracy", "Played move", _held_out("played_move_accuracy")),
    Metric("win_probability_lost", "Given away", _held_out("win_probability_lost", False), is_share=False),
    Metric("vs_random", "Vs random", _vs_random),
    Metric("legal_move_rate", "Legal", _legal_rate),
    Metric("test_loss", "Test loss", _loss, is_share=False),
)

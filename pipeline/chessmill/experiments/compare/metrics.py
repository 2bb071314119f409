"""The scores that runs are compared on, and what each was measured on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from chessmill.board.jit import Array
from chessmill.evaluation.outcomes import unpack_outcomes
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

# The model settings that are known to leave the meaning of the loss alone.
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
)


@dataclass(frozen=True)
class Score:
    value: float
    items: int | None  # how many positions, puzzles or games it is a share of; None for a loss
    test: str  # two scores compare only if this is equal


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    read: Callable[[Run], Score | None]
    is_share: bool = True  # from 0 to 1, and more is better; else a loss

    def outcomes(self, run: Run) -> Array | None:
        """The run's outcome on each test item, if it recorded them."""
        listed = run.reports["evaluate"].get("outcomes", [])
        return next((unpack_outcomes(one["items"]) for one in listed if one["metric"] == self.name), None)

    def format(self, value: float, signed: bool = False) -> str:
        return format(value, "+" * signed + (".3f" if self.name.endswith("loss") else ".1%"))


def _puzzles(run: Run) -> Score | None:
    report = run.reports["evaluate"]
    if "puzzle_accuracy" not in report:
        return None
    test = digest_of([report["puzzles_hash"], report["puzzles"], report.get("puzzles_skipped", 0)])
    return Score(report["puzzle_accuracy"], report["puzzles"], test)


def _held_out(name: str, is_share: bool = True) -> Callable[[Run], Score | None]:
    def read(run: Run) -> Score | None:
        report = run.reports["evaluate"]
        test = report["test"]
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
    if "loss" not in report["test"]:
        return None
    definition = {key: value for key, value in run.params["model"].items() if key not in _SHAPE}
    definition["published"] = run.params["model"].get("size") == "published"  # that preset may have the paper's loss
    return Score(report["test"]["loss"], None, digest_of([report["test_hash"], definition, run.params["encoding"]]))


# In order of preference for ranking.
METRICS = (
    Metric("puzzle_accuracy", "Puzzles", _puzzles),
    Metric("best_move_accuracy", "Best move", _held_out("best_move_accuracy")),
    Metric("played_move_accuracy", "Played move", _held_out("played_move_accuracy")),
    Metric("win_probability_lost", "Given away", _held_out("win_probability_lost", False), is_share=False),
    Metric("vs_random", "Vs random", _vs_random),
    Metric("legal_move_rate", "Legal", _legal_rate),
    Metric("test_loss", "Test loss", _loss, is_share=False),
)

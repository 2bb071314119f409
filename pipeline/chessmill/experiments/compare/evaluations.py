"""Bringing the scores of `chessmill evaluate` into a comparison.

That command scores recorded runs and outside players, such as a Leela network or an engine, on one test set. Here a
run's scores on that set replace those that it recorded itself, and each outside player becomes a row of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from chessmill.errors import InputError
from chessmill.evaluation.stored import Evaluation
from chessmill.tracking.runs import Run

OWN_SCORES = "none"  # as the test set, this asks for the scores that the runs recorded themselves


@dataclass(frozen=True)
class OutsidePlayer(Run):
    """A player that this project did not train. It has an `evaluate` report, but no settings and no other reports."""

    player: str = ""  # its description, as given to `chessmill evaluate`

    @classmethod
    def of(cls, evaluation: Evaluation) -> "OutsidePlayer":
        reports = {"evaluate": evaluation.report}
        return cls(evaluation.name, None, None, evaluation.date, {}, reports, {}, {}, evaluation.player)


def _section(key: str) -> str:
    """The part of an evaluation that a report key or a metric belongs to. A part is replaced as a whole."""
    if key.startswith(("test", "calibration")) or key.endswith(("move_accuracy", "probability_lost")):
        return "test"
    return next((section for section in ("puzzle", "ladder") if key.startswith(section)), key)


def rescored(run: Run, evaluation: Evaluation) -> Run:
    """The run with an evaluation's scores. It keeps its own for the parts that the evaluation lacks."""
    own = run.reports["evaluate"]
    replaced = {_section(key) for key in evaluation.report}
    report: dict[str, Any] = {key: value for key, value in own.items() if _section(key) not in replaced}
    kept_outcomes = [one for one in own.get("outcomes", []) if _section(one["metric"]) not in replaced]
    report |= evaluation.report | {"outcomes": kept_outcomes + evaluation.report.get("outcomes", [])}
    return replace(run, reports=run.reports | {"evaluate": report})


def of_run(evaluations: Sequence[Evaluation], run: Run) -> list[Evaluation]:
    return [one for one in evaluations if one.model_hash == run.hashes["train"]]


def of_outside_player(evaluations: Sequence[Evaluation], name: str) -> list[Evaluation]:
    """The evaluations of the outside player with this description or, failing that, this name."""
    outside = [one for one in evaluations if one.model_hash is None]
    return [one for one in outside if one.player == name] or [one for one in outside if one.name == name]


def describe_test_sets(evaluations: Sequence[Evaluation]) -> str:
    titles = {one.test_set: one.test_set_title for one in reversed(evaluations)}
    return ", ".join(f"{test_set} ({title})" for test_set, title in titles.items())


def choose_test_set(
    evaluations: Sequence[Evaluation], asked: str | None, runs: Sequence[Run], outside_names: Sequence[str]
) -> str | None:
    """Choose the test set whose scores are shown.

    Args:
        evaluations: All stored evaluations, oldest first.
        asked: The value of `--evaluation`, if it was given.
        runs: The runs that are compared.
        outside_names: The outside players that were named.

    Returns:
        The set that was asked for. Otherwise the newest set that has all the runs and outside players, or if outside
        players were named, the set that has them and the most runs. None means the runs' own scores.

    Raises:
        InputError: The set does not exist, or lacks an outside player that was named.
    """
    newest_first = list(dict.fromkeys(one.test_set for one in reversed(evaluations)))
    if asked not in (None, OWN_SCORES, *newest_first):
        known = f"choose from {describe_test_sets(evaluations)}" if evaluations else "run `chessmill evaluate` first"
        raise InputError(f"--evaluation is {asked}, but nothing was scored on such a test set; {known}")
    if asked == OWN_SCORES and outside_names:
        raise InputError(
            f"{outside_names[0]} has scores only from `chessmill evaluate`; leave it out, or drop --evaluation {asked}"
        )
    candidates = [test_set for test_set in newest_first if asked in (None, test_set)]
    for name in outside_names:
        scored_on = {one.test_set for one in of_outside_player(evaluations, name)}
        candidates = [test_set for test_set in candidates if test_set in scored_on]
        if not candidates:
            raise InputError(
                f"{name} was not scored on the same test set as the others; name them all in one `chessmill evaluate`"
            )

    def runs_scored(test_set: str) -> int:
        return sum(any(one.test_set == test_set for one in of_run(evaluations, run)) for run in runs)

    fullest = max(candidates, key=runs_scored, default=None)
    return fullest if fullest and (asked or outside_names or runs_scored(fullest) == len(runs)) else None

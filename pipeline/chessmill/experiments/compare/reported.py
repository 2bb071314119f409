"""Turning any number in the runs' `train` and `evaluate` reports into a metric, such as a user's own loss term.

A report says neither which direction is better nor what values are possible, so both follow from the number's name.
"""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from chessmill.errors import require, require_choice
from chessmill.experiments.compare.metrics import METRICS, Metric, Score, loss_key, puzzles_key
from chessmill.experiments.compare.statistics import NO_LIMITS, SHARE_LIMITS
from chessmill.project.params import flatten
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

VALIDATION = "validation_"  # how the name of a metric on the validation split starts
_POSITIVE = (0.0, math.inf)
_ANY_DATA = "any"  # the key of a number that does not depend on test data, such as the training time
_SIGNIFICANT_DIGITS = 4

# By a name's last word: which direction is better, and the narrowest range that the metric can have.
_LAST_WORDS = {
    "accuracy": ("higher", SHARE_LIMITS),
    "elo": ("higher", NO_LIMITS),
    "error": ("lower", SHARE_LIMITS),
    "loss": ("lower", _POSITIVE),
    "perplexity": ("lower", (1.0, math.inf)),
    "seconds": ("lower", _POSITIVE),
    "parameters": ("lower", _POSITIVE),
    "epochs": ("unknown", _POSITIVE),
}
_SOURCES = {
    VALIDATION: "The {} on the validation positions, at the step whose weights were kept.",
    "train_": "The {} on the last training batches before the step whose weights were kept.",
    "test_": "The {} on the test positions.",
}


def _term_key(run: Run, name: str, data: str) -> str:
    """Identifies what a term of `Family.forward` means. Only a loss depends on more than the architecture."""
    if "model" not in run.params:
        return data
    return loss_key(run, data) if name.endswith("loss") else digest_of([data, run.params["model"]["_target_"]])


def _numbers(run: Run) -> dict[str, float]:
    """Every number that a run reported, by name. Where both reports have a name, it is the `train` report's."""
    pairs = [pair for stage in ("evaluate", "train") for pair in flatten(run.reports.get(stage, {}))]
    numbers = [(key, value) for key, value in pairs if type(value) in (int, float) and math.isfinite(value)]
    return {re.sub(r"^test\.", "test_", key): value for key, value in numbers}


def _data_key(run: Run, name: str) -> str:
    """Identifies what a number was measured on. Two runs' numbers are comparable only if this is equal."""
    evaluate = run.reports["evaluate"]
    if name.startswith(VALIDATION):  # a run of an earlier release has only the hash of its whole dataset
        return _term_key(run, name, run.reports["shard"].get("validation_hash", run.hashes["shard"]))
    if name.startswith("train_"):
        return _term_key(run, name, run.hashes["shard"])
    if name in run.reports.get("train", {}) or name.startswith("vs_random"):
        return _ANY_DATA
    if name.startswith("puzzle"):
        return puzzles_key(run)
    if name.startswith("ladder_rating"):
        return str(evaluate["ladder_rating"]["scale"])
    test_rows: str = evaluate.get("test_hash", _ANY_DATA)
    return _term_key(run, name, test_rows) if name.endswith("loss") else test_rows


def _score(name: str, run: Run) -> Score | None:
    value = _numbers(run).get(name)
    return None if value is None else Score(value, None, _data_key(run, name))


def _number_format(values: Sequence[float], last_word: str) -> tuple[tuple[float, float], str]:
    """The range and the format of a metric with these values. A range that they do not fit is widened."""
    _, usual = _LAST_WORDS.get(last_word, (None, SHARE_LIMITS))
    limits = next(one for one in (usual, _POSITIVE, NO_LIMITS) if one[0] <= min(values) and max(values) <= one[1])
    if last_word == "accuracy" and limits == SHARE_LIMITS:
        return limits, ".1%"
    if all(isinstance(value, int) for value in values):
        return limits, ".0f"
    whole_digits = math.floor(math.log10(max(map(abs, values)) or 1)) + 1
    return limits, f".{max(_SIGNIFICANT_DIGITS - whole_digits, 0)}f"


def reported_name(name: str) -> str:
    """A metric's name in the reports. The training logs write `validation_loss` as `validation/loss`."""
    return name.strip().replace("/", "_")


def _last_word(name: str) -> str:
    return re.split("[_.]", name)[-1]


def better_by_name(name: str) -> str:
    """Which values of a metric its name says are better: higher, lower or unknown."""
    return _LAST_WORDS.get(_last_word(name), ("unknown", None))[0]


def checked_better(name: str, better: str | None) -> str:
    """Return `--better`, or else what the metric's name implies. Raises `ConfigError` unless it is higher or lower."""
    better = better or better_by_name(name)
    require(
        better != "unknown", f"the name {name} does not say which way is better; add --better higher or --better lower"
    )
    require_choice("--better", better, ("higher", "lower"))
    return better


def _metric(name: str, values: Sequence[float]) -> Metric:
    better = better_by_name(name)
    limits, style = _number_format(values, _last_word(name))
    title = name
    meaning = f"The number that the runs report as {name}."
    for prefix, sentence in _SOURCES.items():
        if name.startswith(prefix):
            title = name.replace("_", " ").capitalize()
            meaning = sentence.format(name.removeprefix(prefix).replace("_", " "))
    read = functools.partial(_score, name)
    return Metric(name, title, read, is_share=False, meaning=meaning, limits=limits, style=style, better=better)


def available_metrics(runs: Sequence[Run]) -> dict[str, Metric]:
    """All the metrics that some of these runs have, by name, with the standard ones first."""
    values: dict[str, list[float]] = {}
    for run in runs:
        for name, value in _numbers(run).items():
            values.setdefault(name, []).append(value)
    found = {}
    for metric in METRICS:
        values.pop(f"test_{metric.name}", None)  # the same number under another name
        if any(map(metric.read, runs)):
            found[metric.name] = metric
    for name, some in values.items():
        reported = _metric(name, some)
        standard = found.get(name)
        found[name] = replace(standard, limits=reported.limits, style=reported.style) if standard else reported
    return found

"""Grouping the runs that differ only in their training seed, and finding the settings that tell the groups apart.

Each group becomes one row of the comparison.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chessmill.experiments.compare.evaluations import OutsidePlayer
from chessmill.experiments.compare.metrics import METRICS, Metric
from chessmill.experiments.compare.statistics import Estimate
from chessmill.project.params import flatten
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

# Only this seed gives independent repeats of one experiment. The other seeds change the data or the evaluation.
_SEED = "train.seed"
_NOT_SETTINGS = (_SEED, "conf_hash", "train.tensorboard", "openings.enabled")  # these do not separate groups
_CHOOSERS = ("name", "_target_")  # the keys that decide which other keys a section has


def _settings(run: Run) -> dict[str, Any]:
    return {key: value for key, value in flatten(run.params) if key not in _NOT_SETTINGS}


def _settings_key(settings: dict[str, Any]) -> str:
    """Identifies settings. A null one counts as absent, because runs of an earlier release lack the newer ones."""
    return digest_of({key: value for key, value in settings.items() if value is not None})


def _origin(run: Run) -> dict[str, str]:
    """Short hashes of what decides a result besides the settings."""
    parts = {
        "inputs": [run.merged("inputs"), run.hashes["download"]],
        "code": run.merged("code"),
        "versions": [run.merged("libraries"), run.merged("engine")],
    }
    return {name: digest_of(part)[:7] for name, part in parts.items()}


@dataclass
class Group:
    """Runs with the same settings, inputs, code and versions, one per seed; or else one outside player."""

    runs: list[Run] = field(default_factory=list)
    repeats: list[Run] = field(default_factory=list)  # later runs of the same seeds, which do not count
    differences: dict[str, Any] = field(default_factory=dict)  # its values of the settings that differ between groups

    @property
    def is_outside(self) -> bool:
        return isinstance(self.runs[0], OutsidePlayer)

    @property
    def seeds(self) -> list[int]:
        return [run.params["train"]["seed"] for run in self.runs if not isinstance(run, OutsidePlayer)]

    @property
    def name(self) -> str:
        return self.runs[0].name + (f" +{len(self.runs) - 1}" if self.runs[1:] else "")

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that its runs share, by dotted key, and its `differences`."""
        return _settings(self.runs[0]) | self.differences

    def estimate(self, metric: Metric) -> Estimate | None:
        scores = [score for run in self.runs if (score := metric.read(run))]
        if not scores:
            return None
        recorded = [found for run in self.runs if (found := metric.outcomes(run)) is not None]
        outcomes = np.mean(recorded, 0) if len(recorded) == len(scores) else None
        margins = None
        if each := [score.margins for score in scores if score.margins]:  # each seed played games of its own
            below, above = np.linalg.norm(each, axis=0) / len(each)
            margins = float(below), float(above)
        return Estimate([score.value for score in scores], scores[0].items, outcomes, margins, metric.limits)

    def test(self, metric: Metric) -> str | None:
        """The key of the data that the metric was measured on, or None if the group lacks the metric."""
        score = metric.read(self.runs[0])
        return score.test if score else None


def _differing(settings: Sequence[dict[str, Any]]) -> list[str]:
    """The keys whose values differ. A key does not count just because only one source or architecture has it."""

    def values(key: str) -> set[str]:
        return {json.dumps(one[key], sort_keys=True) for one in settings if key in one}

    def comes_with_choice(key: str) -> bool:
        choices = [[one.get(f"{key.partition('.')[0]}.{chooser}") for chooser in _CHOOSERS] for one in settings]
        having = [choice for choice, one in zip(choices, settings, strict=True) if key in one]
        return all(key in one for choice, one in zip(choices, settings, strict=True) if choice in having)

    keys = {key: None for one in settings for key, value in one.items() if value is not None}
    return [key for key in keys if len(values(key)) > 1 or not comes_with_choice(key)]


def group_runs(runs: Sequence[Run]) -> tuple[list[Group], list[str]]:
    """Return the groups, and the keys of their `differences`.

    The keys are settings, plus `inputs`, `code` or `versions` where no setting tells two groups apart.
    """
    outside = [Group([run]) for run in runs if isinstance(run, OutsidePlayer)]
    found: dict[str, Group] = {}
    for run in (run for run in runs if not isinstance(run, OutsidePlayer)):
        tests = [score and score.test for score in (metric.read(run) for metric in METRICS)]
        group = found.setdefault(digest_of([_settings_key(_settings(run)), _origin(run), tests]), Group())
        (group.repeats if run.params["train"]["seed"] in group.seeds else group.runs).append(run)
    groups = list(found.values())
    for group in groups:
        group.runs.sort(key=lambda run: run.params["train"]["seed"])
    settings = [_settings(group.runs[0]) for group in groups]
    origins = [_origin(group.runs[0]) for group in groups]
    keys = _differing(settings)
    for name in origins[0] if origins else ():
        pairs = {(_settings_key(one), origin[name]) for one, origin in zip(settings, origins, strict=True)}
        if len(pairs) > len(dict(pairs)):
            keys.append(name)
    for group, one, origin in zip(groups, settings, origins, strict=True):
        group.differences = {key: (one | origin)[key] for key in keys if key in one or key in origin}
    return groups + outside, keys

"""Grouping runs that differ only in their seed, and finding what tells the groups apart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chessmill.experiments.compare.metrics import METRICS, Metric
from chessmill.experiments.compare.statistics import Estimate
from chessmill.project.params import flatten
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

# Only this seed makes independent repeats: the others change the data, or only the evaluation.
_SEED = "train.seed"
_CHOOSERS = ("name", "_target_")  # the keys that decide which other keys a section has
_ADDED = {"train.compile": None}  # the defaults of settings that an earlier release's runs lack


def _settings(run: Run) -> dict[str, Any]:
    return _ADDED | {key: value for key, value in flatten(run.params) if key not in (_SEED, "conf_hash")}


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
    """Runs with the same settings, inputs, code and versions, one for each seed."""

    runs: list[Run] = field(default_factory=list)
    repeats: list[Run] = field(default_factory=list)  # later runs of the same seeds, which are no new evidence
    differences: dict[str, Any] = field(default_factory=dict)  # from other groups; a key that it lacks is absent

    @property
    def seeds(self) -> list[int]:
        return [run.params["train"]["seed"] for run in self.runs]

    @property
    def name(self) -> str:
        return self.runs[0].name + (f" +{len(self.runs) - 1}" if self.runs[1:] else "")

    def estimate(self, metric: Metric) -> Estimate | None:
        scores = [score for run in self.runs if (score := metric.read(run))]
        if not scores:
            return None
        recorded = [found for run in self.runs if (found := metric.outcomes(run)) is not None]
        outcomes = np.mean(recorded, 0) if len(recorded) == len(scores) else None
        return Estimate([score.value for score in scores], scores[0].items, outcomes)

    def test(self, metric: Metric) -> str | None:
        """What the metric was measured on."""
        score = metric.read(self.runs[0])
        return score.test if score else None


def _differing(settings: Sequence[dict[str, Any]]) -> list[str]:
    """The keys whose values differ, less those that merely come and go with the choice of a source or a model."""

    def values(key: str) -> set[str]:
        return {json.dumps(one[key], sort_keys=True) for one in settings if key in one}

    def comes_with_choice(key: str) -> bool:
        choices = [[one.get(f"{key.partition('.')[0]}.{chooser}") for chooser in _CHOOSERS] for one in settings]
        having = [choice for choice, one in zip(choices, settings, strict=True) if key in one]
        return all(key in one for choice, one in zip(choices, settings, strict=True) if choice in having)

    keys = {key: None for one in settings for key in one}
    return [key for key in keys if len(values(key)) > 1 or not comes_with_choice(key)]


def group_runs(runs: Sequence[Run]) -> tuple[list[Group], list[str]]:
    """The groups, and the keys of their `differences`.

    Those are settings, and `inputs`, `code` or `versions` where the settings do not tell two groups apart.
    """
    found: dict[str, Group] = {}
    for run in runs:
        tests = [score and score.test for score in (metric.read(run) for metric in METRICS)]
        group = found.setdefault(digest_of([_settings(run), _origin(run), tests]), Group())
        (group.repeats if run.params["train"]["seed"] in group.seeds else group.runs).append(run)
    groups = list(found.values())
    for group in groups:
        group.runs.sort(key=lambda run: run.params["train"]["seed"])
    settings = [_settings(group.runs[0]) for group in groups]
    origins = [_origin(group.runs[0]) for group in groups]
    keys = _differing(settings)
    for name in origins[0]:
        pairs = {(digest_of(one), origin[name]) for one, origin in zip(settings, origins, strict=True)}
        if len(pairs) > len(dict(pairs)):
            keys.append(name)
    for group, one, origin in zip(groups, settings, origins, strict=True):
        group.differences = {key: (one | origin)[key] for key in keys if key in one or key in origin}
    return groups, keys

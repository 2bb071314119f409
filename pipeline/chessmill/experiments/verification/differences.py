"""Finding where a rebuilt run differs from its record, and what may explain it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from chessmill.experiments.compare.metrics import METRICS
from chessmill.experiments.compare.statistics import Estimate, noise
from chessmill.project.params import flatten
from chessmill.tracking.runs import Run

# The parts of a fingerprint, and what a difference in each is called.
_KINDS = {"inputs": "input", "engine": "engine", "libraries": "version", "code": "code"}
# The keys of the train report that say how the machine was used. Each of them can change the weights.
_HARDWARE = ("device", "precision", "processes", "threads", "compiled")
# The endings of the names of scores that are sums of floats. Their last digits depend on evaluation's thread count,
# which is not recorded.
_SUMS = ("loss", "error", "expected", "illegal_probability")
_LOSS_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Difference:
    """One thing that is not the same in a rebuild as in the record."""

    kind: str  # input, engine, version, code, hardware, output or score
    name: str
    stage: str  # the first stage that it affects
    recorded: Any  # None for something that only the rebuild has
    found: Any  # None for something that only the record has

    def __str__(self) -> str:
        recorded, found = ("absent" if value is None else value for value in (self.recorded, self.found))
        what = {"code": "the code of", "version": "the version of", "engine": "the engine's", "hardware": "the"}
        subject = f"{what.get(self.kind, f'the {self.kind}')} {self.name}"
        return f"{subject} (stage {self.stage}): recorded {recorded}, here {found}"


def _between(kind: str, stage: str, recorded: Mapping[str, Any], found: Mapping[str, Any]) -> Iterator[Difference]:
    for name in {**recorded, **found}:
        if recorded.get(name) != found.get(name):
            yield Difference(kind, name, stage, recorded.get(name), found.get(name))


def _comparable_versions(recorded: Mapping[str, str], found: Mapping[str, str]) -> list[dict[str, str]]:
    """Return both sides' versions of the libraries that both list, without a build label such as `+cpu`.

    A library that only one side lists is imported only by that side's code, and the code is compared anyway.
    """
    shared = [name for name in recorded if name in found]
    return [{name: side[name].partition("+")[0] for name in shared} for side in (recorded, found)]


def fingerprint_differences(run: Run, fingerprints: Mapping[str, Mapping[str, Any]]) -> list[Difference]:
    """List the differences in inputs, the engine, versions and code, each once, at the first stage that it affects."""
    found: dict[tuple[str, str], Difference] = {}
    for part, kind in _KINDS.items():
        for stage, recorded in run.fingerprints.items():
            sides = [recorded.get(part) or {}, fingerprints[stage].get(part) or {}]
            for one in _between(kind, stage, *(_comparable_versions(*sides) if kind == "version" else sides)):
                found.setdefault((kind, one.name), one)
    return list(found.values())


def hardware_differences(run: Run, train_report: Mapping[str, Any]) -> list[Difference]:
    """List the differences in how the recorded and the rebuilt training used their machines."""
    keys = [key for key in _HARDWARE if key in run.reports["train"]]
    recorded = {key: run.reports["train"][key] for key in keys}
    found = {key: train_report.get(key) for key in keys}
    return list(_between("hardware", "train", recorded, found))


def _scores(report: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield every value in a report under its dotted name, also those inside lists."""
    for name, value in flatten(report):
        if isinstance(value, list):
            yield from _scores({f"{name}.{index}": item for index, item in enumerate(value)})
        else:
            yield name, value


def score_differences(run: Run, evaluate_report: Mapping[str, Any]) -> list[Difference]:
    """List the recorded scores that the rebuild does not give. Scores that a later release has added do not count."""

    def matters(one: Difference) -> bool:
        summed = any(part.endswith(_SUMS) for part in one.name.split("."))
        if summed and isinstance(one.recorded, float) and isinstance(one.found, float):
            return not math.isclose(one.recorded, one.found, rel_tol=_LOSS_TOLERANCE, abs_tol=_LOSS_TOLERANCE / 10)
        return one.name != "seconds"

    recorded = dict(_scores(run.reports["evaluate"]))
    found = {name: value for name, value in _scores(evaluate_report) if name in recorded}
    return list(filter(matters, _between("score", "evaluate", recorded, found)))


def scores_agree(run: Run, evaluate_report: dict[str, Any]) -> bool:
    """Whether the rebuild has accuracies or match scores, and all are within sampling error of the recorded ones."""
    rebuilt = replace(run, reports={**run.reports, "evaluate": evaluate_report})
    pairs = [(metric.read(run), metric.read(rebuilt)) for metric in METRICS if metric.is_share]
    pairs = [pair for pair in pairs if any(pair)]
    for recorded, found in pairs:
        if recorded is None or found is None or recorded.test != found.test:
            return False
        limit = noise(Estimate([recorded.value], recorded.items), Estimate([found.value], found.items), len(pairs))
        if abs(recorded.value - found.value) > (limit or 0):
            return False
    return bool(pairs)


def trained_on_cpu(run: Run) -> bool:
    """Whether a run trained on CPUs, where weights can be repeated bit for bit."""
    return str(run.reports["train"]["device"]).startswith("CPU")

"""`chessmill verify`: rebuilding a recorded run from scratch, stage by stage, and comparing it with its record."""

import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from chessmill.errors import ChessmillError, require
from chessmill.experiments.verification.clone import Clone
from chessmill.experiments.verification.differences import (
    Difference,
    fingerprint_differences,
    hardware_differences,
    score_differences,
    scores_agree,
    trained_on_cpu,
)
from chessmill.project.folder import OUTPUTS, Project
from chessmill.runtime.console import say
from chessmill.storage.files import read_json, require_empty
from chessmill.tracking.runs import Run

_MOST_LISTED = 12  # how many differences are printed


@dataclass
class Verification:
    """The result of rebuilding a run.

    Attributes:
        verdict: `identical` if every output matches. `close` if the data matches and the scores are within sampling
            error, on hardware that cannot give the same weights. Otherwise `different`.
        stages: For each of the run's stages in order, `same`, `differs`, `failed` or `not rebuilt`.
        differences: First those in inputs, the engine, versions and code, and then those in each stage's results.
        notes: Sentences that help to interpret the verdict.
    """

    verdict: str = "different"
    stages: dict[str, str] = field(default_factory=lambda: dict.fromkeys(OUTPUTS, "not rebuilt"))
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def first_difference(self) -> Difference | None:
        """The likeliest cause: a changed input, or else the first difference up to the first mismatched stage."""
        stages = list(self.stages)
        failed = next((index for index, stage in enumerate(stages) if self.stages[stage] != "same"), len(stages))
        inputs = (one for one in self.differences if one.kind == "input")
        reached = (one for one in self.differences if stages.index(one.stage) <= failed)
        return next(inputs, None) or next(reached, None)


def _check_stage(clone: Clone, stage: str) -> list[Difference]:
    if stage == "evaluate":
        return score_differences(clone.run, read_json(clone.project.report(stage)))
    if stage not in clone.run.hashes:  # it writes only a report
        return []
    recorded = clone.run.hashes[stage]
    found = clone.output_hash(stage)
    name = clone.project.output(stage).relative_to(clone.project.root).as_posix()
    return [Difference("output", name, stage, recorded, found)] if found != recorded else []


def _judge_weights(clone: Clone, result: Verification) -> None:
    """Decide the verdict for a rebuild whose data matches, but whose model or scores do not."""
    agree = scores_agree(clone.run, read_json(clone.project.report("evaluate")))
    other_hardware = any(one.kind == "hardware" for one in result.differences)
    if not trained_on_cpu(clone.run):
        result.notes.append("It was trained on a GPU, where weights do not repeat bit for bit.")
    elif other_hardware:
        result.notes.append(
            "Weights repeat bit for bit only with the same CPU, precision, processes, threads and compiler."
        )
    else:
        result.notes.append("A CPU of another model can change the weights, and only its instruction set is recorded.")
    result.notes.append(f"The scores are {'' if agree else 'not shown to be '}within sampling error of the record.")
    if agree and (other_hardware or not trained_on_cpu(clone.run)):
        result.verdict = "close"


def _rebuild(clone: Clone, keep_going: bool) -> Verification:
    run = clone.run
    stages = list(run.reports)  # the run's own, which may not be today's
    result = Verification(stages=dict.fromkeys(stages, "not rebuilt"))
    if run.reports["train"].get("resumed_under_other_code"):
        result.notes.append("Its training resumed from a checkpoint that other code had made, so it may not repeat.")
    if not clone.build("prepare"):
        inputs = ", ".join(run.merged("inputs"))
        hint = f"; it read {inputs}, and --inputs DIR says where relative paths start" if inputs else ""
        raise ChessmillError(f"{run.name} cannot be rebuilt here, for the reason above{hint}")
    fingerprints = {stage: read_json(clone.project.fingerprint(stage)) for stage in stages}
    result.differences = fingerprint_differences(run, fingerprints)
    other_inputs = any(one.kind == "input" for one in result.differences)
    if other_inputs and not keep_going:
        result.notes.append("Nothing was rebuilt from the changed input; --keep-going does that.")
        return result
    other_code = any(one.kind == "code" for one in result.differences)
    # Training on other data would prove nothing. But other code may store the same data differently, for example
    # with a reworded dataset card, so then only the tokens that training reads have to match.
    decisive = ["tokenize"] if other_code else [stage for stage in stages if stage not in ("train", "evaluate")]
    for stage in stages:
        say(f"Rebuilding {stage}")
        if not clone.build(stage):
            result.stages[stage] = "failed"
            return result
        if stage == "train":
            result.differences += hardware_differences(run, read_json(clone.project.report(stage)))
        differences = _check_stage(clone, stage)
        result.differences += differences
        if differences and other_code and "differs" not in result.stages.values():
            result.notes.append("It was recorded with other code; to get its bytes, install the version that made it.")
        result.stages[stage] = "differs" if differences else "same"
        if differences and stage in decisive and not keep_going:
            result.notes.append("The later stages were not rebuilt; --keep-going does that.")
            return result
    differing = {stage for stage, status in result.stages.items() if status != "same"}
    if not other_inputs and not differing:
        result.verdict = "identical"
    elif not other_inputs and differing <= {"train", "evaluate"}:
        _judge_weights(clone, result)
    return result


def verify(
    project: Project, run: Run, *, inputs: Path | None = None, keep: Path | None = None, keep_going: bool = False
) -> Verification:
    """Rebuild a run in a clone that has no cache, labels or downloads, and compare each stage with the record.

    Args:
        project: The project that recorded the run. It is only read.
        run: The run, from `tracking.runs.find_run`.
        inputs: The folder that relative input paths start from. By default the project's.
        keep: A new or empty folder in which to leave the clone. By default the clone is temporary.
        keep_going: Go on after a changed input or a data stage that differs, instead of stopping there.

    Raises:
        ChessmillError: The run is not recorded, or cannot start here, for example because an input is missing.
    """
    require(run.commit, "the workspace is not recorded; record it with `chessmill run`, or commit it")
    if keep is not None:
        require_empty(keep)
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="chessmill-verify-") as folder:
        clone = Clone.create(project, run, Path(folder).resolve(), (inputs or project.base).resolve())
        return _rebuild(clone, keep_going)


def describe(name: str, result: Verification) -> Iterator[str]:
    """Yield the lines that tell a person the result, with the verdict last."""
    if set(result.stages.values()) != {"not rebuilt"}:
        yield from (f"{stage:<9} {status}" for stage, status in result.stages.items())
    yield from (f"Differs: {one}" for one in result.differences[:_MOST_LISTED])
    if more := len(result.differences[_MOST_LISTED:]):
        yield f"... and {more} more, which --json lists"
    yield from result.notes
    if result.verdict == "identical":
        despite = ", despite the differences above" if result.differences else ""
        yield f"{name} is verified: the same data and model, byte for byte, and the same scores{despite}."
    elif result.verdict == "close":
        yield f"{name} is close: the same data, byte for byte, and scores within sampling error, but other weights."
    elif failed := [stage for stage, status in result.stages.items() if status == "failed"]:
        yield f"{name} is not verified: {failed[0]} failed, for the reason above."
    else:
        yield f"{name} is not verified. The first difference is {result.first_difference}."

"""Rebuilding a recorded run from scratch, as a paper's reviewer would."""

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

_MOST_LISTED = 12


@dataclass
class Verification:
    """`identical`: every output matches. `close`: the data does, and on hardware that cannot give the same
    weights, the scores are within sampling error. Else `different`.
    """

    verdict: str = "different"
    stages: dict[str, str] = field(default_factory=lambda: dict.fromkeys(OUTPUTS, "not rebuilt"))
    differences: list[Difference] = field(default_factory=list)  # inputs, engine, versions, code; then by stage
    notes: list[str] = field(default_factory=list)

    @property
    def first_difference(self) -> Difference | None:
        """The likeliest cause: the first difference that the first stage not to match could have seen."""
        stages = list(OUTPUTS)
        failed = next((index for index, stage in enumerate(stages) if self.stages[stage] != "same"), len(stages))
        inputs = (one for one in self.differences if one.kind == "input")
        reached = (one for one in self.differences if stages.index(one.stage) <= failed)
        return next(inputs, None) or next(reached, None)


def _check_stage(clone: Clone, stage: str) -> list[Difference]:
    if stage == "evaluate":
        return score_differences(clone.run, read_json(clone.project.report(stage)))
    recorded, found = clone.run.hashes[stage], clone.output_hash(stage)
    return [Difference("output", f"data/{OUTPUTS[stage]}", stage, recorded, found)] if found != recorded else []


def _judge_weights(clone: Clone, result: Verification) -> None:
    """Settle the verdict where the data is the same but the model or its scores are not."""
    agree = scores_agree(clone.run, read_json(clone.project.report("evaluate")))
    other_hardware = any(one.kind == "hardware" for one in result.differences)
    if not trained_on_cpu(clone.run):
        result.notes.append("It was trained on a GPU, where weights do not repeat bit for bit.")
    elif other_hardware:
        result.notes.append("Weights repeat bit for bit only with the same CPU, precision, processes and threads.")
    else:
        result.notes.append("A CPU of another model can change weights and scores too; only its family is recorded.")
    result.notes.append(f"The scores are {'' if agree else 'not shown to be '}within sampling error of the record.")
    if agree and (other_hardware or not trained_on_cpu(clone.run)):
        result.verdict = "close"


def _rebuild(clone: Clone, keep_going: bool) -> Verification:
    run, result = clone.run, Verification()
    if not clone.build("prepare"):
        inputs = ", ".join(run.merged("inputs"))
        hint = f"; it read {inputs}, and --inputs DIR says where relative paths start" if inputs else ""
        raise ChessmillError(f"{run.name} cannot be rebuilt here, for the reason above{hint}")
    fingerprints = {stage: read_json(clone.project.fingerprint(stage)) for stage in OUTPUTS}
    result.differences = fingerprint_differences(run, fingerprints)
    other_inputs = any(one.kind == "input" for one in result.differences)
    if other_inputs and not keep_going:
        result.notes.append("Nothing was rebuilt from the changed input; --keep-going does that.")
        return result
    for stage in OUTPUTS:
        say(f"Rebuilding {stage}")
        if not clone.build(stage):
            result.stages[stage] = "failed"
            return result
        if stage == "train":
            result.differences += hardware_differences(run, read_json(clone.project.report(stage)))
        differences = _check_stage(clone, stage)
        result.differences += differences
        result.stages[stage] = "differs" if differences else "same"
        if differences and stage not in ("train", "evaluate") and not keep_going:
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
    """Rebuild `run` in a clone with no cache, labels or downloads, and compare each stage with the record.

    Relative input paths start at `inputs`, or at the project, which is only read. The clone is temporary,
    unless `keep` names a new or empty folder for it. Changed inputs or data end the rebuild, unless `keep_going`.
    """
    require(run.commit, "the workspace is not recorded; record it with `chessmill run`, or commit it")
    if keep is not None:
        require_empty(keep)
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="chessmill-verify-") as folder:
        clone = Clone.create(project, run, Path(folder).resolve(), (inputs or project.base).resolve())
        return _rebuild(clone, keep_going)


def describe(name: str, result: Verification) -> Iterator[str]:
    """The result for a person to read, with the verdict last."""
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

"""Which stages `dvc repro` would run with given settings, and why. It changes nothing and downloads nothing.

`dvc repro --dry` cannot tell: it needs `params.yaml` and the fingerprints written first.
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from omegaconf import OmegaConf

from chessmill.fingerprints.code import describe_changes, differing_keys, first_few
from chessmill.project.folder import Project
from chessmill.project.params import Params, flatten, select, without_tracker
from chessmill.project.yaml_files import read_yaml
from chessmill.stages.inputs.puzzle_file import is_download, without_download
from chessmill.stages.prepare import fingerprints
from chessmill.storage.files import files_under, read_json, write_json
from chessmill.tracking.cache import Cache, Record, hashes, md5, read_lock, same_bytes

_MEMOS = ("checked", "checksums")  # all that `fingerprints` keeps in the work folder
_PUZZLES = "evaluate.puzzles"


@dataclass(frozen=True)
class Step:
    """What would happen to one stage, and why."""

    stage: str
    action: Literal["run", "restore", "skip"]  # restore: link an earlier run's outputs from DVC's cache
    reasons: list[str]
    report: dict[str, Any] = field(default_factory=dict)  # of the earlier run, for a stage that is skipped or restored


@dataclass(frozen=True)
class _Rehearsal(Project):
    """The project with a temporary work folder, so that computing fingerprints leaves nothing behind."""

    temporary: Path

    @property
    def work(self) -> Path:
        return self.temporary


def _json(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return dict(read_json(path))
    return {}


def _fingerprints(project: Project, params: Params, lock: dict[str, Record]) -> dict[str, tuple[dict[str, Any], str]]:
    """Each stage's fingerprint, and the hash of the file that `prepare` would write for it."""
    puzzles = params["evaluate"].get("puzzles")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for memo in _MEMOS:
            if (project.work / memo).is_dir():
                shutil.copytree(project.work / memo, work / memo)
        found = fingerprints(_Rehearsal(project.root, work), without_download(params))
        fetched = _json(project.fingerprint("evaluate")).get("inputs", {}).get(_PUZZLES)
        if is_download(puzzles) and dict(flatten(_params(lock.get("evaluate", {})))).get(_PUZZLES) == puzzles:
            found["evaluate"].setdefault("inputs", {})[_PUZZLES] = fetched
        for stage, fingerprint in found.items():
            write_json(work / f"{stage}.json", fingerprint)
        return {stage: (fingerprint, md5(work / f"{stage}.json")) for stage, fingerprint in found.items()}


def _params(record: Record) -> Params:
    return dict(record.get("params", {}).get("params.yaml", {}))


@dataclass
class _Planner:
    """Repeats DVC's decisions stage by stage, keeping track of which outputs are known and which would be new."""

    project: Project
    cache: Cache
    outputs: dict[str, str] = field(default_factory=dict)  # the hash of each output that is already known
    rebuilt: set[str] = field(default_factory=set)  # the outputs that would be rebuilt, so their hash is unknown

    def _hash(self, path: str) -> str:
        file = self.project.root / path
        return self.outputs.get(path) or (md5(file) if file.is_file() else "")

    def _intact(self, path: str, digest: str, cached: bool) -> bool:
        target = self.project.root / path
        if not cached:
            return target.is_dir() or self._hash(path) == digest
        files = self.cache.files(target, digest)
        complete = self.cache.holds(digest) and (target.is_file() or set(files_under(target)) == set(files))
        return complete and all(same_bytes(file, self.cache.path(digest)) for file, digest in files.items())

    def _changes(self, stage: str, wanted: Record, last: Record, fingerprint: dict[str, Any]) -> Iterator[str]:
        before, after = dict(flatten(_params(last))), dict(flatten(_params(wanted)))
        if keys := differing_keys(before, after):
            yield first_few([f"{key}: {before.get(key, '(unset)')} -> {after.get(key, '(unset)')}" for key in keys])
        if last.get("cmd") != wanted["cmd"]:
            yield "its command changed"
        for path in differing_keys(hashes(last, "deps"), hashes(wanted, "deps")):
            file = self.project.root / path
            if file == self.project.fingerprint(stage):
                is_last = file.is_file() and md5(file) == hashes(last, "deps").get(path)
                found = describe_changes(_json(file), fingerprint) if is_last else []
                yield from found or ["its code, engine or input files changed"]
            else:
                yield f"{path} is rebuilt first" if path in self.rebuilt else f"{path} changed"

    def _earlier_run(self, wanted: Record, last: Record) -> Record | None:
        """The run whose outputs DVC would link in place of running the stage."""
        deps = hashes(wanted, "deps")

        def matches(run: Record) -> bool:
            return (run.get("cmd"), hashes(run, "deps"), _params(run)) == (wanted["cmd"], deps, _params(wanted))

        if self.rebuilt & set(deps):
            return None
        run = last if matches(last) else next(filter(matches, self.cache.runs(next(iter(deps.values())))), None)
        return run if run and all(map(self.cache.holds, hashes(run, "outs").values())) else None

    def step(self, stage: str, spec: Record, params: Params, last: Record, fingerprint: dict[str, Any]) -> Step:
        declared = spec.get("outs", []) + spec.get("metrics", [])
        entries = [out if isinstance(out, dict) else {out: {}} for out in declared]
        outs = {path: options.get("cache", True) for entry in entries for path, options in entry.items()}
        wanted = {
            "cmd": spec["cmd"],
            "deps": [{"path": path, "md5": "" if path in self.rebuilt else self._hash(path)} for path in spec["deps"]],
            "params": {"params.yaml": select(params, spec["params"])},
        }
        recorded, report = hashes(last, "outs"), self.project.report(stage)
        reasons = list(self._changes(stage, wanted, last, fingerprint)) if last else ["it has not run here"]
        reasons = reasons or [
            f"{path} is missing or was changed"
            for path, cached in outs.items()
            if not self._intact(path, recorded.get(path, ""), cached)
        ]
        if not reasons:
            self.outputs |= recorded
            return Step(stage, "skip", [], _json(report))
        if earlier := self._earlier_run(wanted, last):
            self.outputs |= hashes(earlier, "outs")
            digest = self.outputs[report.relative_to(self.project.root).as_posix()]
            return Step(stage, "restore", reasons, _json(self.cache.path(digest)))
        self.rebuilt |= set(outs)
        return Step(stage, "run", reasons)


def plan(project: Project, params: Params, stages: Sequence[str]) -> list[Step]:
    """Predict what a run with these settings would do with each of `stages`.

    A stage after one that runs is assumed to run too, although DVC skips it if its input comes out the same.
    """
    params, _ = without_tracker(params)
    lock, planner = read_lock(project), _Planner(project, Cache.of(project))
    found = _fingerprints(project, params, lock)
    for stage, (_, digest) in found.items():
        planner.outputs[project.fingerprint(stage).relative_to(project.root).as_posix()] = digest
    specs = project.declared_stages()
    as_read = read_yaml(OmegaConf.to_yaml(params), "params.yaml")
    return [planner.step(stage, specs[stage], as_read, lock.get(stage, {}), found[stage][0]) for stage in stages]

"""Reading recorded runs straight from Git: DVC experiments, ordinary commits, and the workspace.

One `git cat-file` reads them all. DVC's public `exp_show` takes seconds, and lacks the fingerprints and lock file
that show whether a run's reports belong to its settings.
"""

import fnmatch
import functools
import hashlib
import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chessmill.errors import ChessmillError, ConfigError, InputError, did_you_mean
from chessmill.project.folder import OUTPUTS, Project
from chessmill.project.params import Params, flatten
from chessmill.project.yaml_files import read_yaml
from chessmill.tracking.commands import git

WORKSPACE = "workspace"

_EXPERIMENT = re.compile(r"refs/exps/[0-9a-f]{2}/[0-9a-f]{38,}/(.+)")
_REPORTS = {stage: f"data/reports/{stage}.json" for stage in OUTPUTS}
_FINGERPRINTS = {stage: f"data/fingerprints/{stage}.json" for stage in OUTPUTS}
_FILES = ("params.yaml", "dvc.lock", "dvc.yaml", *_REPORTS.values(), *_FINGERPRINTS.values())
_STAGES_OF_EVERY_RELEASE = (
    "download",
    "ingest",
    "filter",
    "sample",
    "annotate",
    "shard",
    "tokenize",
    "train",
    "evaluate",
)
_HOW_TO_FETCH = "a clone has no experiments until `dvc exp pull origin --all-commits --no-cache`"


@dataclass(frozen=True)
class Revision:
    """An experiment, a commit or the workspace, which may or may not hold a finished run."""

    name: str
    commit: str | None  # None for the workspace
    parent: str | None  # the commit that an experiment or the workspace started from
    date: str | None  # ISO 8601


@dataclass(frozen=True)
class Run(Revision):
    """A finished run, whose settings, reports and hashes all belong together."""

    params: Params
    reports: dict[str, dict[str, Any]]  # by stage
    fingerprints: dict[str, dict[str, Any]]  # by stage
    hashes: dict[str, str]  # DVC's hash of the folder that each stage wrote

    def merged(self, kind: str) -> dict[str, Any]:
        """Merge one part of all the stages' fingerprints: `code`, `libraries`, `engine` or `inputs`."""
        return {key: value for found in self.fingerprints.values() for key, value in (found.get(kind) or {}).items()}


def read_files(project: Project, wanted: Sequence[tuple[str | None, str]]) -> list[bytes | None]:
    """The content of each (commit, path), or None where there is no such file. No commit means the workspace."""
    asked = "".join(f"{commit}:./{path}\n" for commit, path in wanted if commit).encode()
    command = ["git", "cat-file", "--batch"]
    done = subprocess.run(command, cwd=project.root, input=asked, capture_output=True, check=False)
    if asked and done.returncode:
        raise ChessmillError(f"Git could not read the runs: {done.stderr.decode(errors='replace').strip()}")
    contents: list[bytes | None] = []
    position = 0
    for commit, path in wanted:
        if commit is None:
            contents.append((project.root / path).read_bytes() if (project.root / path).is_file() else None)
            continue
        start = done.stdout.index(b"\n", position) + 1
        size = done.stdout[position:start].split()[-1]
        contents.append(done.stdout[start : start + int(size)] if size.isdigit() else None)
        position = start + int(size) + 1 if size.isdigit() else start
    return contents


@functools.cache
def _pipeline_stages(dvc_yaml: bytes | None) -> tuple[str, ...]:
    """Return the stages that a revision's own pipeline had. A stage that was added later is not expected of it."""
    declared = read_yaml(dvc_yaml, "dvc.yaml")["stages"] if dvc_yaml else {}
    return tuple(stage for stage in OUTPUTS if stage in declared or stage in _STAGES_OF_EVERY_RELEASE)


def _outdated(stages: Mapping[str, Any], params: Params, files: Mapping[str, bytes | None]) -> Iterator[str]:
    """Yield the reasons why a revision's reports do not follow from its settings, as after a run that stopped early."""
    settings = dict(flatten(params))
    made = {out["path"]: out["md5"] for stage in stages.values() for out in stage.get("outs", [])}
    for name in _pipeline_stages(files["dvc.yaml"]):
        if name not in stages:
            yield f"{name} has not run"
            return
        for key, value in flatten(stages[name].get("params", {}).get("params.yaml", {})):
            if settings.get(key) != value:
                yield f"{key} changed after {name} ran"
        read = {dependency["path"]: dependency["md5"] for dependency in stages[name].get("deps", [])}
        yield from (f"{path} changed after {name} ran" for path, md5 in read.items() if made.get(path, md5) != md5)
        locked = read | made
        for path in (_REPORTS[name], _FINGERPRINTS[name]):
            if (content := files[path]) is None:
                yield f"it has no {path}"
            elif hashlib.md5(content.replace(b"\r\n", b"\n"), usedforsecurity=False).hexdigest() != locked.get(path):
                yield f"its {path} is not the one that dvc.lock records"


def _parse(revision: Revision, files: Mapping[str, Any]) -> Run | str:
    """Return the run that a revision holds, or else the reason why it holds none."""
    if absent := [path for path in ("params.yaml", "dvc.lock") if files[path] is None]:
        return f"it has no {absent[0]}"
    try:
        params = read_yaml(files["params.yaml"], "params.yaml")
        stages = read_yaml(files["dvc.lock"], "dvc.lock")["stages"]
        names = _pipeline_stages(files["dvc.yaml"])
        for reason in _outdated(stages, params, files):
            return reason
        made = {out["path"]: out["md5"] for stage in names for out in stages[stage]["outs"]}
        return Run(
            **vars(revision),
            params=params,
            reports={stage: json.loads(files[_REPORTS[stage]]) for stage in names},
            fingerprints={stage: json.loads(files[_FINGERPRINTS[stage]]) for stage in names},
            hashes={stage: made[f"data/{OUTPUTS[stage]}"] for stage in names if OUTPUTS[stage]},
        )
    except (ConfigError, ValueError, KeyError, TypeError, AttributeError):
        return "its params.yaml, dvc.lock or reports cannot be read"


def _read(project: Project, revisions: Sequence[Revision]) -> list[Run | str]:
    contents = iter(read_files(project, [(revision.commit, path) for revision in revisions for path in _FILES]))
    return [_parse(revision, {path: next(contents) for path in _FILES}) for revision in revisions]


def _experiments(project: Project) -> list[Revision]:
    """List the experiments, oldest first. If several share a name, each is called NAME@COMMIT."""
    fields = "--format=%(refname) %(objectname) %(committerdate:iso-strict)"
    found = []
    for line in git(project.root, "for-each-ref", "--sort=committerdate", fields, "refs/exps").stdout.splitlines():
        ref, commit, date = line.split(" ")
        if match := _EXPERIMENT.fullmatch(ref):
            found.append(Revision(match[1], commit, "".join(ref.split("/")[2:4]), date))
    uses = Counter(revision.name for revision in found)
    return [replace(one, name=f"{one.name}@{one.commit:.7}") if uses[one.name] > 1 else one for one in found]


def _commits(project: Project, *selection: str) -> list[Revision]:
    lines = git(project.root, "log", "--no-show-signature", "--reverse", "--format=%H %cI", *selection).stdout
    return [Revision(commit[:7], commit, None, date) for commit, date in map(str.split, lines.splitlines())]


def _workspace(project: Project) -> Revision:
    return Revision(
        WORKSPACE, None, git(project.root, "rev-parse", "-q", "--verify", "HEAD").stdout.strip() or None, None
    )


def _named(project: Project, name: str, experiments: Sequence[Revision]) -> list[Revision]:
    if name == WORKSPACE:
        return [_workspace(project)]
    if found := [one for one in experiments if name in (one.name, one.name.removesuffix(f"@{one.commit:.7}"))]:
        return found
    if found := [one for one in experiments if fnmatch.fnmatchcase(one.name, name)]:
        return found
    commit = git(project.root, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}").stdout.strip()
    if not commit.isalnum():
        return []
    found = [one for one in experiments if one.commit == commit]
    return found[:1] or [replace(one, name=name) for one in _commits(project, "-1", commit, "--")]


def _unknown(name: str, experiments: Sequence[Revision]) -> InputError:
    newest = ", ".join(one.name for one in experiments[:-6:-1])
    advice = f"the newest are {newest}" if newest else _HOW_TO_FETCH
    close = did_you_mean(name, (one.name for one in experiments))
    return InputError(f"there is no experiment or commit {name}; {advice}" + (f" ({close})" if close else ""))


def _finished(revision: Revision, run: Run | str) -> Run:
    if isinstance(run, str):
        raise InputError(f"{revision.name} is not a finished run: {run}; record one with `chessmill run`")
    return run


def _fetched(project: Project, name: str, remote: str) -> list[Revision]:
    """Experiments that only a Git remote has. Their commits are fetched, but no ref here changes."""
    listing = git(project.root, "ls-remote", "--end-of-options", remote, "refs/exps/*")
    if listing.returncode:
        cause = listing.stderr.strip().partition("\n")[0]
        raise InputError(f"there is no experiment or commit {name} here, and Git cannot reach {remote}: {cause}")
    found = []
    for commit, ref in (line.split("\t") for line in listing.stdout.splitlines()):
        if (match := _EXPERIMENT.fullmatch(ref)) and name in (match[1], f"{match[1]}@{commit:.7}"):
            done = git(project.root, "fetch", "--no-tags", "--no-write-fetch-head", "--end-of-options", remote, ref)
            if done.returncode:
                raise ChessmillError(f"Git could not fetch {name} from {remote}: {' '.join(done.stderr.split())}")
            date = _commits(project, "-1", commit, "--")[0].date
            found.append(Revision(match[1], commit, "".join(ref.split("/")[2:4]), date))
    if not found:
        raise InputError(
            f"there is no experiment or commit {name}, here or at {remote};"
            f" its author can publish it with `dvc exp push {remote} {name} --no-cache`"
        )
    return [replace(one, name=f"{one.name}@{one.commit:.7}") for one in found] if found[1:] else found


def find_run(project: Project, name: str, remote: str | None = None) -> Run:
    """Read one recorded run.

    Args:
        project: The project to look in.
        name: An experiment, a Git revision or `workspace`.
        remote: A Git remote to fetch the experiment from, if the project does not have it.

    Raises:
        InputError: The name matches no run or several, or the run is unfinished.
    """
    experiments = _experiments(project)
    found = _named(project, name, experiments) or (_fetched(project, name, remote) if remote else [])
    if not found:
        raise _unknown(name, experiments)
    if len(found) > 1:
        raise InputError(f"{name} could be any of {', '.join(one.name for one in found)}; name one")
    return _finished(found[0], _read(project, found)[0])


def find_runs(project: Project, names: Sequence[str] = ()) -> tuple[list[Run], dict[str, str]]:
    """Read several recorded runs.

    Args:
        project: The project to look in.
        names: Names or globs. Without any, every experiment is read, and every other run in the current branch's
            history or in the workspace.

    Returns:
        The finished runs, and for each unfinished experiment that was left out, the reason.
    """
    experiments, others = _experiments(project), []
    if names:
        chosen: dict[Revision, None] = {}
        for name in names:
            if not (found := _named(project, name, experiments)):
                raise _unknown(name, experiments)
            chosen |= dict.fromkeys(found)
        revisions = list(chosen)
    else:
        revisions, others = experiments, [*_commits(project, "HEAD", "--", "dvc.lock"), _workspace(project)]
    runs, left_out = [], {}
    for revision, run in zip(revisions, _read(project, revisions), strict=True):
        if isinstance(run, str) and revision.name not in names:
            left_out[revision.name] = run
        else:
            runs.append(_finished(revision, run))
    for run in _read(project, others):
        if isinstance(run, Run) and not any((run.params, run.reports) == (one.params, one.reports) for one in runs):
            runs.append(run)
    if not runs:
        why = "".join(f" ({name}: {reason})" for name, reason in list(left_out.items())[:1])
        raise InputError(f"there is no finished run{why}; record one with `chessmill run` ({_HOW_TO_FETCH})")
    return runs, left_out

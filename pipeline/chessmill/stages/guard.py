"""Making sure that what is recorded is what really ran.

DVC reads a stage's settings and dependencies only after the stage has run, and an experiment saves the workspace as
it is at the very end. If either had changed in between, the result would be cached or recorded under settings, code
or inputs that did not produce it. So the checks here make such a run fail instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chessmill.errors import ChessmillError, ConfigError
from chessmill.fingerprints.code import describe_changes, differing_keys, first_few, remembering_parses
from chessmill.project.folder import Project
from chessmill.project.params import Params, flatten, read_params, select
from chessmill.project.schema import conf_hash
from chessmill.project.stage_table import STAGE_TABLE
from chessmill.stages.context import Stage
from chessmill.stages.prepare import dependencies_of, fingerprint_of, fingerprints
from chessmill.stages.validate import Settings, settings_from
from chessmill.storage.files import files_under, read_json
from chessmill.storage.inputs import InputChangedError, unchanged


def _changed_settings(before: Params, after: Params) -> list[str]:
    keys = differing_keys(dict(flatten(before)), dict(flatten(after)))
    return [f"params.yaml changed: {first_few(keys)}"] if keys else []


def _changed_fingerprint(stage: Stage, params: Params, settings: Settings) -> list[str]:
    try:
        dependencies = dependencies_of(stage.project, stage.name, params, settings)
        return describe_changes(stage.fingerprint, fingerprint_of(stage.project, stage.name, dependencies))
    except ChessmillError as error:  # such as a deleted input file, or a module that is half edited
        return [str(error)]


def _status_of_inputs(stage: Stage) -> dict[str, Any]:
    """Return the size and modification time of every file that the stage's earlier stages wrote."""
    folders = [stage.project.output(earlier) for earlier in STAGE_TABLE[stage.name].reads]
    files = [file for folder in folders for file in files_under(folder)]
    return {str(file.relative_to(stage.project.root)): (file.stat().st_size, file.stat().st_mtime_ns) for file in files}


@contextmanager
def guarded(stage: Stage, params: Params) -> Iterator[None]:
    """Run a stage in this block, and fail if its settings, code or inputs are not the same before and after.

    Args:
        stage: The stage, with the fingerprint that `prepare` wrote for it.
        params: All the settings, as they were read at the start.
    """
    project = stage.project
    settings = settings_from(params)
    with remembering_parses(project.work / "checked"):
        if changes := _changed_fingerprint(stage, params, settings):
            raise ConfigError(
                f"something changed between `prepare` and `{stage.name}` ({'; '.join(changes)}); run again"
            )
    users_files = dependencies_of(project, stage.name, params, settings).files
    status = _status_of_inputs(stage)
    try:
        with unchanged(users_files, project.work):
            yield
    except InputChangedError:
        stage.distrust_work()
        raise
    finally:
        # Also after a failure or Ctrl-C, as the next run would otherwise resume from partial results of mixed code.
        changes = _changed_fingerprint(stage, params, settings)
        if rewritten := differing_keys(status, _status_of_inputs(stage)):
            changes.append(f"input changed: {first_few(rewritten)}")
        if changes:
            stage.distrust_work()
    changes += _changed_settings(stage.params, select(read_params(project.root / "params.yaml"), stage.params))
    if changes:
        raise ConfigError(
            f"the result of `{stage.name}` is not kept, because while it ran, {'; '.join(changes)}; run again"
        )


def require_recordable(project: Project, composed: Params) -> None:
    """Raise `ConfigError` unless the workspace still has the settings, code and inputs that a finished run used."""
    changes = _changed_settings(composed, read_params(project.root / "params.yaml"))
    if composed["conf_hash"] != conf_hash(project.root / "conf"):
        changes.append("conf/ changed")
    if not changes:
        with remembering_parses(project.work / "checked"):
            current = fingerprints(project, composed)
        for stage in project.stages():
            changes += describe_changes(read_json(project.fingerprint(stage)), current[stage])
    if changes:
        raise ConfigError(
            f"the run is not recorded, because while it ran, {'; '.join(dict.fromkeys(changes))};"
            " run again, which reuses every stage that is still up to date"
        )

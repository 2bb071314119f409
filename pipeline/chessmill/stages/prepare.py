"""The `prepare` stage: check the settings, and write a fingerprint for each of the other stages.

A fingerprint holds what DVC cannot watch by itself: the stage's code, its libraries, its engine and the content of
the user's own files. Each stage depends on its fingerprint file, so a change to any of these reruns it.
"""

import functools
import json
import pkgutil
from contextlib import suppress
from typing import Any

from chessmill.engine.find import stockfish_identity
from chessmill.errors import ConfigError, EngineError
from chessmill.fingerprints.code import code_fingerprint, remembering_parses
from chessmill.fingerprints.dependencies import Dependencies
from chessmill.project.folder import Project
from chessmill.project.params import Params, read_params
from chessmill.project.schema import conf_hash
from chessmill.project.stage_table import STAGE_TABLE
from chessmill.runtime.console import say
from chessmill.stages.resume import describe_released_checkpoints
from chessmill.stages.validate import Settings, validate
from chessmill.storage.files import read_json, write_json
from chessmill.training.trackers import chosen_trackers


@functools.cache
def _warn_once(message: str) -> None:
    say(f"Warning: {message}")


def _engine(project: Project, stage: str) -> Any:
    """Return Stockfish's identity, or the last one seen if it is missing: a machine that only trains needs none."""
    try:
        return stockfish_identity()
    except EngineError as error:
        _warn_once(str(error))
    if stage == "evaluate":  # it runs without Stockfish and skips the ladder, so its fingerprint must say so
        return None
    with suppress(FileNotFoundError, ValueError):
        return read_json(project.fingerprint(stage)).get("engine")
    return None


def dependencies_of(project: Project, stage: str, params: Params, settings: Settings) -> Dependencies:
    """Return what one stage depends on, including the module that runs it."""
    spec = STAGE_TABLE[stage]
    found: Dependencies = pkgutil.resolve_name(spec.dependencies)(project, params, settings)
    return Dependencies(modules=[spec.run.rpartition(".")[0]]) | found


def fingerprint_of(project: Project, stage: str, dependencies: Dependencies) -> dict[str, Any]:
    """Return a stage's fingerprint, given its dependencies."""
    fingerprint: dict[str, Any] = dict(code_fingerprint(dependencies.modules))
    if dependencies.stockfish:
        fingerprint["engine"] = _engine(project, stage)
    if hashes := dependencies.hashes():
        fingerprint["inputs"] = hashes
    return dict(json.loads(json.dumps(fingerprint | dict(dependencies.facts))))  # as it will be read back from its file


def fingerprints(project: Project, params: Params) -> dict[str, dict[str, Any]]:
    """Check the settings, and return each stage's fingerprint."""
    settings = validate(params, project.work)
    return {
        stage: fingerprint_of(project, stage, dependencies_of(project, stage, params, settings))
        for stage in STAGE_TABLE
    }


def prepare(project: Project) -> None:
    """Run the stage. Raises a `ChessmillError` for any bad setting or input file."""
    params = read_params(project.root / "params.yaml")
    if params.get("conf_hash") != conf_hash(project.root / "conf"):
        raise ConfigError(
            "conf/ has changed since params.yaml was composed; run `chessmill compose`, which replaces"
            " params.yaml, or `chessmill run`"
        )
    chosen_trackers()  # refuses one that is not installed, before any stage has spent time
    describe_released_checkpoints(project)
    with remembering_parses(project.work / "checked"):
        for stage, fingerprint in fingerprints(project, params).items():
            write_json(project.fingerprint(stage), fingerprint)

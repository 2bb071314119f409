"""`prepare`: check the settings, and write down for each stage what DVC cannot see.

That is the stage's code, the engine that it runs, and the content of the user's own files.
"""

import functools
from contextlib import suppress
from typing import Any

from chessmill.dataset.pretrained import folder_checksums
from chessmill.errors import ConfigError, EngineError, require
from chessmill.fingerprints.code import code_fingerprint, remembering_parses
from chessmill.labels.config import StockfishConfig
from chessmill.project.folder import STAGES, Project
from chessmill.project.params import Params, read_params
from chessmill.project.schema import conf_hash
from chessmill.runtime.console import say
from chessmill.sources.config import SelfplayConfig
from chessmill.sources.scid import with_siblings
from chessmill.stages.inputs.base_model import INIT_FROM
from chessmill.stages.inputs.fixed_dataset import fixed_dataset
from chessmill.stages.inputs.keep_base import keep_base
from chessmill.stages.inputs.puzzle_file import puzzle_file
from chessmill.stages.validate import Settings, target_module, validate
from chessmill.storage.files import digest_of, read_json, write_json
from chessmill.storage.inputs import content_hash, input_files

# The sections whose `_target_` each stage runs.
_TARGETS = {"tokenize": ["encoding"], "train": ["encoding", "model"], "evaluate": ["encoding", "model"]}


@functools.cache
def _installed_engine() -> dict[str, str] | None:
    from chessmill.engine.find import find_stockfish
    from chessmill.engine.uci import Engine

    try:
        with Engine([find_stockfish()]) as engine:
            return engine.identity
    except EngineError as error:
        say(f"Warning: {error}")
        return None


def _engine(project: Project, stage: str) -> Any:
    """With no engine here, the one last seen: a machine that only trains on pulled data needs none."""
    if _installed_engine() is None:
        with suppress(FileNotFoundError, ValueError):
            return read_json(project.fingerprint(stage)).get("engine")
    return _installed_engine()


def _checked_puzzles(project: Project, settings: Settings) -> str | None:
    """The puzzle file's checksum. A new file is read now, so that a bad one does not wait for training."""
    file = puzzle_file(project, settings.evaluate.puzzles)
    if file is None:
        return None
    span = settings.evaluate.max_puzzles, settings.evaluate.skip_puzzles
    memo = project.work / "checked" / digest_of([file.checksum, span])
    if not memo.is_file():
        from chessmill.games.tables.puzzles import read_puzzles

        write_json(memo, len(read_puzzles(file.path, *span)))
    return file.checksum


def _checked_names(project: Project, setting: str) -> str:
    """Likewise for the table of openings' names."""
    path = project.input(setting)
    require(
        path.is_file(), f"openings.names is {setting}, which is not a file (relative paths start at {project.base})"
    )
    checksum = content_hash(path, project.work)
    if not (memo := project.work / "checked" / digest_of([checksum, "names"])).is_file():
        from chessmill.openings.names import read_names

        write_json(memo, len(read_names(path).names))
    return checksum


def fingerprints(project: Project, params: Params) -> dict[str, dict[str, Any]]:
    """Check `params`, and return each stage's fingerprint."""
    settings = validate(params, project.work)
    found: dict[str, dict[str, Any]] = {}
    for stage in STAGES:
        targets = [target_module(params, section) for section in _TARGETS.get(stage, [])]
        found[stage] = dict(code_fingerprint([f"chessmill.stages.{stage}", *targets]))
    if isinstance(settings.source, SelfplayConfig):
        found["download"]["engine"] = _engine(project, "download")
    if isinstance(settings.annotate, StockfishConfig):
        found["annotate"]["engine"] = _engine(project, "annotate")
    if settings.evaluate.ladder_games:
        found["evaluate"]["engine"] = _engine(project, "evaluate")
    if paths := getattr(settings.source, "paths", None):
        files = with_siblings(input_files(paths, project.base, project.work), project.work)
        found["download"]["inputs"] = {file.name: file.checksum for file in files}
    if (pretrained := params["encoding"].get("pretrained")) is not None:
        for stage in ("tokenize", "train"):
            found[stage]["inputs"] = folder_checksums(str(pretrained), project.base, project.work)
    if dataset := fixed_dataset(project, settings.evaluate.dataset):
        for stage in ("sample", "evaluate"):
            found[stage]["inputs"] = {"evaluate.dataset": dataset.digest("test")}
    if puzzles := _checked_puzzles(project, settings):
        found["evaluate"].setdefault("inputs", {})["evaluate.puzzles"] = puzzles
    if base := keep_base(project, params):
        for stage in ("train", "evaluate"):
            found[stage].setdefault("inputs", {})[INIT_FROM] = base
    if names := params.get("openings", {}).get("names"):
        found["openings"]["inputs"] = {"openings.names": _checked_names(project, names)}
    return found


def prepare(project: Project) -> None:
    params = read_params(project.root / "params.yaml")
    if params.get("conf_hash") != conf_hash(project.root / "conf"):
        raise ConfigError(
            "conf/ has changed since params.yaml was composed; run `chessmill compose`, which replaces"
            " params.yaml, or `chessmill run`"
        )
    with remembering_parses(project.work / "checked"):
        for stage, fingerprint in fingerprints(project, params).items():
            write_json(project.fingerprint(stage), fingerprint)

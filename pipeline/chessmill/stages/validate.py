"""Checking all the settings before any stage spends time on them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from chessmill.dataset.config import SampleConfig, ShardConfig
from chessmill.errors import require
from chessmill.evaluation.config import EvaluateConfig
from chessmill.fingerprints.code import code_fingerprint
from chessmill.games.config import FilterConfig
from chessmill.games.ingest_config import IngestConfig
from chessmill.labels.config import ANNOTATORS, AnnotateConfig
from chessmill.openings.config import OpeningsConfig
from chessmill.project.params import Params, build, build_named, reject_unknown, select
from chessmill.project.schema import Schema
from chessmill.runtime.targets import TARGET
from chessmill.sources.config import SOURCES, PositionsConfig, SourceConfig, check_url
from chessmill.stages.inputs.puzzle_file import is_download
from chessmill.storage.files import digest_of, read_json, write_json
from chessmill.training.config import TrainConfig

# The dataset columns that only some settings fill.
_ENGINE_COLUMNS = {"best_move", "depth", "scored_moves", "scores"}
_SCORE_COLUMNS = {"cp", "mate"}
_GAME_COLUMNS = {
    "game_id",
    "ply",
    "result",
    "white_elo",
    "black_elo",
    "clock",
    "speed",
    "date",
    "played_move",
}


@dataclass(frozen=True)
class Settings:
    """The checked sections that need no torch."""

    source: SourceConfig
    sample: SampleConfig
    annotate: AnnotateConfig
    train: TrainConfig
    evaluate: EvaluateConfig


def target_module(params: Params, section: str) -> str:
    """The module of the class that a section's `_target_` names."""
    target = select(params, [f"{section}.{TARGET}"])[f"{section}.{TARGET}"]
    return str(target).rpartition(".")[0]


def _columns_needed(params: Params, work: Path) -> list[str]:
    """Check the model and its encoding. That loads torch, so a verdict is remembered."""
    code = code_fingerprint([target_module(params, "model"), target_module(params, "encoding")])
    memo = work / "checked" / digest_of([params["model"], params["encoding"], code])
    if not memo.is_file():
        from chessmill.stages.settings.architecture import build_family
        from chessmill.stages.settings.encoding import build_encoding

        family, _ = build_family(params["model"])
        family.check_encoding(build_encoding(params["encoding"]))
        write_json(memo, list(family.needs))
    return list(read_json(memo))


def _check_columns(settings: Settings, params: Params, work: Path) -> None:
    source, annotate = settings.source, settings.annotate
    needed = {*_columns_needed(params, work), *params["encoding"].get("extra_columns", [])}
    if isinstance(source, PositionsConfig):
        require(
            annotate.name != "pgn_evals",
            "source=positions has no games to take [%eval] from; use annotate=none",
        )
        absent, cause, fix = (
            _GAME_COLUMNS | set(params["encoding"].get("extra_columns", [])),
            "source=positions",
            "games",
        )
    else:
        absent = {"stockfish": set(), "pgn_evals": _ENGINE_COLUMNS}.get(annotate.name, _ENGINE_COLUMNS | _SCORE_COLUMNS)
        cause, fix = f"annotate={annotate.name}", "annotate=stockfish"
    name = params["model"][TARGET].rpartition(".")[2]
    lacking = ", ".join(sorted(needed & absent))
    require(not lacking, f"{name} needs {lacking}, which {cause} does not give; use {fix}, or another model")


def validate(params: Params, work: Path) -> Settings:
    """Raise `ConfigError` at the first unknown, ill-typed, out-of-range or conflicting setting."""
    sections = [field.name for field in dataclasses.fields(Schema)]
    reject_unknown("", params, sections)
    params = {"openings": {}} | params  # an older project's has none
    select(params, sections)
    build(OpeningsConfig, "openings", params["openings"])
    for name, config_class in (("ingest", IngestConfig), ("filter", FilterConfig), ("shard", ShardConfig)):
        build(config_class, name, params[name])
    settings = Settings(
        build_named(SOURCES, "source", params["source"]),
        build(SampleConfig, "sample", params["sample"]),
        build_named(ANNOTATORS, "annotate", params["annotate"]),
        build(TrainConfig, "train", params["train"]),
        build(EvaluateConfig, "evaluate", params["evaluate"]),
    )
    if (puzzles := settings.evaluate.puzzles) and puzzles != "lichess" and is_download(puzzles):
        check_url("evaluate.puzzles", puzzles)
    _check_columns(settings, params, work)
    return settings

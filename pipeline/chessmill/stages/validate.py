"""Checking all the settings before any stage spends time on them."""

import os
from dataclasses import dataclass
from pathlib import Path

from chessmill.dataset.config import SampleConfig
from chessmill.errors import require
from chessmill.evaluation.config import EvaluateConfig
from chessmill.fingerprints.code import code_fingerprint
from chessmill.games.rows import LABEL_COLUMNS, ROWS
from chessmill.labels.registry import TEACHERS
from chessmill.labels.teacher import Teacher
from chessmill.project.params import Params, build, build_chosen, reject_unknown, select, target_module
from chessmill.project.schema import SECTIONS
from chessmill.runtime.console import say
from chessmill.runtime.resources import CLUSTER_VARIABLE
from chessmill.runtime.targets import TARGET
from chessmill.sources.base import Source
from chessmill.sources.config import check_url
from chessmill.sources.registry import SOURCES
from chessmill.stages.inputs.puzzle_file import is_download
from chessmill.storage.files import digest_of, read_json, write_json
from chessmill.training.config import TrainConfig


@dataclass(frozen=True)
class Settings:
    """The main sections of the settings as checked objects. The model is absent, because building it loads torch."""

    source: Source
    sample: SampleConfig
    annotate: Teacher
    train: TrainConfig
    evaluate: EvaluateConfig


def settings_from(params: Params) -> Settings:
    """Build the sections of `Settings`, checking each by itself."""
    select(params, ["source", "sample", "annotate", "train", "evaluate"])
    return Settings(
        build_chosen(SOURCES, "source", params["source"]),
        build(SampleConfig, "sample", params["sample"]),
        build_chosen(TEACHERS, "annotate", params["annotate"]),
        build(TrainConfig, "train", params["train"]),
        build(EvaluateConfig, "evaluate", params["evaluate"]),
    )


def _columns_needed(params: Params, train: TrainConfig, work: Path) -> list[str]:
    """Check the architecture, its encoding and its need for memory, and return the columns that it needs.

    That loads torch, so the answer is remembered for as long as the settings and the code are the same.
    """
    code = code_fingerprint([target_module(params, "model"), target_module(params, "encoding")])
    trains_here = not os.environ.get(CLUSTER_VARIABLE)  # this machine's memory says nothing about a cluster's nodes
    memo = work / "checked" / digest_of([params["model"], params["encoding"], train.batch_size, trains_here, code])
    if not memo.is_file():
        from chessmill.stages.settings.architecture import build_family
        from chessmill.stages.settings.encoding import build_encoding
        from chessmill.training.memory import require_memory

        architecture, config = build_family(params["model"])
        encoding = build_encoding(params["encoding"])
        architecture.check_encoding(encoding)
        if trains_here:
            require_memory(architecture, config, encoding, train)
        write_json(memo, list(architecture.needs))
    return list(read_json(memo))


def _check_columns(settings: Settings, params: Params, work: Path) -> None:
    """Check that the source and the teacher together fill every column that the architecture needs."""
    source = settings.source
    teacher = settings.annotate
    lacking = ", ".join(sorted(set(teacher.needs) - source.columns()))
    require(
        not lacking,
        f"annotate={teacher.name} needs {lacking}, which source={source.name} does not give; use annotate=none",
    )
    name = params["model"][TARGET].rpartition(".")[2]
    extra = set(params["encoding"].get("extra_columns", []))  # copied from the games table
    missing = (
        (set(_columns_needed(params, settings.train, work)) & set(ROWS.names)) - source.columns() - teacher.columns()
    )
    from_labels = missing & set(LABEL_COLUMNS)
    from_games = (missing - from_labels) | (extra if source.table != "games" else set())
    for columns, cause, fix in (
        (from_games, f"source={source.name}", "games"),
        (from_labels, f"annotate={teacher.name}", "annotate=stockfish"),
    ):
        lacking = ", ".join(sorted(columns))
        require(not columns, f"{name} needs {lacking}, which {cause} does not give; use {fix}, or another model")


def validate(params: Params, work: Path) -> Settings:
    """Check every setting.

    Args:
        params: The composed settings.
        work: The work folder, where slow checks are remembered.

    Raises:
        ConfigError: A setting is unknown, has the wrong type, is out of range, or conflicts with another.
    """
    reject_unknown("", params, [*SECTIONS, "conf_hash"])
    for section, config_class in SECTIONS.items():
        if config_class is None:
            select(params, [section])
        else:  # a project from before the section's stage was added does not have it
            build(config_class, section, params.get(section, {}))
    settings = settings_from(params)
    if (puzzles := settings.evaluate.puzzles) and puzzles != "lichess" and is_download(puzzles):
        check_url("evaluate.puzzles", puzzles)
    _check_columns(settings, params, work)
    if settings.sample.mistake_candidates > 1 and settings.annotate.columns():
        require(
            settings.annotate.cost(held_out=False).scored_moves > 1,
            "sample.mistake_candidates needs labels that score several moves;"
            " use annotate=stockfish annotate.multipv=all",
        )
    for_teacher = params["annotate"].get("target_temperature")
    for_student = params["model"].get("target_temperature")
    if for_teacher and for_student and for_teacher != for_student:
        say(
            "Note: annotate.target_temperature and model.target_temperature differ, which reshapes the teacher's policy"
        )
    return settings

"""The `train` stage: fit the model, and log its curves with DVCLive."""

import functools
import json
import logging
import os
from collections.abc import Callable
from pathlib import Path

from chessmill.models.model import Model
from chessmill.project.params import build, flatten, read_params
from chessmill.runtime.resources import NAME_VARIABLE, PACE_VARIABLE
from chessmill.stages.context import Report, Stage
from chessmill.stages.inputs.base_model import base_folder
from chessmill.stages.resume import offer_checkpoint
from chessmill.stages.settings.architecture import build_family
from chessmill.stages.settings.encoding import build_encoding
from chessmill.training.config import TrainConfig
from chessmill.training.job import Record, TrainingJob
from chessmill.training.launch import process_count, train
from chessmill.training.trackers import Tracking, chosen_trackers

_CARDS = ("chessmill.training.card", "chessmill.dataset.card")  # training still resumes after an edit to these


def live_logger(folder: Path) -> Callable[[Record], None]:
    """Return a function that writes each training record to `folder`, where `dvc plots` finds it."""
    from dvclive import Live  # type: ignore[attr-defined]

    logging.getLogger("dvclive").setLevel(logging.ERROR)
    live = Live(str(folder), dvcyaml=False, save_dvc_exp=False)

    def log(record: Record) -> None:
        live.step = record["step"]
        for name, value in record.items():
            if name != "step":
                live.log_metric(name, value)
        live.make_summary()

    return log


def _tracking(stage: Stage, config: TrainConfig, default_name: str) -> Tracking:
    project = stage.project
    trackers = chosen_trackers(["tensorboard"] if config.tensorboard else [])
    settings = dict(flatten(read_params(project.root / "params.yaml")))  # all of them, as they only label the curves
    return Tracking(trackers, project.base.name, os.environ.get(NAME_VARIABLE) or default_name, project.work, settings)


def run(stage: Stage) -> Report:
    tokens = stage.input("tokenize", "tokens")
    base = base_folder(stage)
    family, model = build_family(stage.params["model"], Model.from_pretrained(base).network if base else None)
    config = build(TrainConfig, "train", stage.params["train"])
    with stage.work(tokens, ignoring=_CARDS) as work:
        resumed = offer_checkpoint(work, stage.params, tokens, stage.work_key(_CARDS))
        job = TrainingJob(
            family=family,
            model=model,
            encoding=build_encoding(stage.params["encoding"]),
            config=config,
            tokens=tokens,
            out=work / "out",
            work=work,
            make_logger=functools.partial(live_logger, stage.project.root / "data" / "live"),
            base=base,
            tracking=_tracking(stage, config, f"{family.__name__.lower()}-{work.name[:8]}"),
            pace=json.loads(os.environ.get(PACE_VARIABLE) or "null"),
        )
        result = train(job, process_count(job))
    last = result.history[-1]
    return {
        **{key: value for key, value in vars(result).items() if key not in ("history", "kept", "pace")},
        "steps": last["step"],
        **({"kept_step": result.kept["step"]} if config.patience else {}),
        "samples": last["samples"],
        "epochs": round(last["samples"] / tokens.rows("train"), 2),
        "seconds": last["seconds"],
        # The losses of the step whose weights were kept, with `validation/loss` written as `validation_loss`.
        **{name.replace("/", "_"): value for name, value in result.kept.items() if "/" in name},
        **({"pace": result.pace} if result.pace else {}),
        **({"resumed_under_other_code": resumed} if resumed else {}),
    }

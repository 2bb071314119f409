"""Times the start of a run with the `cpu_hour` recipe, under whichever chessmill is on the path.

Usage: train.py TOKENS WORK SETTINGS, where SETTINGS is JSON: `steps` to take, `seconds` after which to stop anyway, and
`train`, which overrides the recipe. The run is as long as the recipe says, so chessmill makes the choices that it would
make for a user, and it is cut short from its logger. The last line printed is JSON: the records, each with a `clock`.
"""

import inspect
import json
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

RECIPE = {"steps": 11_000, "batch_size": 128, "lr": 0.004, "warmup": 0.02, "log_every": 100, "validate_every": 1000}


def make_logger(path, steps, seconds):
    from chessmill.errors import TrainingError

    records = []

    def log(record):
        records.append(record | {"clock": time.perf_counter()})
        if record["step"] >= steps or records[-1]["clock"] - records[0]["clock"] > seconds:
            path.write_text(json.dumps(records))
            raise TrainingError("the measurement is over")

    return log


def main(tokens, work, settings):
    with suppress(ImportError):  # a command does this before it imports torch, but not in the release
        from chessmill.runtime.affinity import sleep_when_idle

        sleep_when_idle()
    from chessmill.runtime.manifest import read_manifest

    from chessmill.dataset.encodings.board import BoardEncoding
    from chessmill.errors import TrainingError
    from chessmill.models.squareformer import Squareformer, SquareformerConfig
    from chessmill.training.config import TrainConfig
    from chessmill.training.job import TrainingJob
    from chessmill.training.launch import process_count, train

    work.mkdir(parents=True)
    path = work / "records.json"
    config = TrainConfig(**RECIPE | settings["train"])
    logger = partial(make_logger, path, settings["steps"], settings["seconds"])
    model = SquareformerConfig(size="medium")
    job = TrainingJob(
        Squareformer, model, BoardEncoding(), config, read_manifest(tokens, "tokens"), work / "out", work, logger
    )
    try:
        # As the `train` stage does. In the release, the number of processes did not depend on the job.
        train(job, process_count(job) if inspect.signature(process_count).parameters else None)
    except TrainingError:
        if not path.exists():
            raise
    print(path.read_text())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3]))

"""One function per stage that estimates its cost, and predicts its row counts for the stages after it.

`project/stage_table.py` names these functions. The rates are CPU time on one x86 core, measured in short runs on
Lichess games; docs/results/costs.md compares the estimates with real runs.
"""

import math

from chessmill.evaluation.config import EvaluateConfig
from chessmill.openings.config import OpeningsConfig
from chessmill.project.params import build
from chessmill.stages.planning.forecast import Cost, Forecast

# Typical data.
_SHARE_FILTER_KEEPS = 0.9
_SHARE_DISTINCT = 0.9  # of the sampled positions
_OPERATIONS_PER_WEIGHT = 6 * 64  # to train on one row: six for each of the 64 squares
_POSITIONS_PER_PUZZLE = 1.5
_POSITIONS_PER_MATCH_GAME = 100

# Seconds, each for the unit that ends its name.
_START = 1.2
_START_WITH_TORCH = 4.0
_DOWNLOAD_BYTE = 1e-8
_INGEST_GAME = 3e-5
_INGEST_POSITION = 2e-5
_FILTER_GAME = 1e-5
_SAMPLE_CANDIDATE = 6e-7
_SAMPLE_ROW = 2e-6
_ATTACH_ROW = 5e-6
_SHARD_ROW = 3e-6
_TOKENIZE_ROW = 2e-6
_LOOKAHEAD_ROW = 6e-5
_OPENINGS_GAME = 4e-6
_OPENINGS_PULL = 3e-5
_OPENINGS_FIGURES = 3.0
_TRAIN_ROW = 1e-4
_TRAIN_OPERATION = 2.5e-11
_TRAIN_OPERATION_IN_KERNEL = 1.25e-11
_FORWARD_SHARE = 1 / 3  # of the time that training takes for a row

# Bytes, likewise.
_GAME_BYTES = 180
_ROW_BYTES = 33
_LABEL_BYTES = 25
_SCORED_MOVE_BYTES = 3.5
_TOKEN_ROW_BYTES = 80
_TOKEN_MOVE_BYTES = 4
_LOOKAHEAD_ROW_BYTES = 1152
_WEIGHT_BYTES = 4
_FIGURES_BYTES = 1e6
_CHECKPOINT_COPIES = 8  # of the weights: up to three checkpoints, each with the optimiser's state


def _has_games(forecast: Forecast) -> bool:
    return forecast.settings.source.table == "games"


def _labelled_row_bytes(forecast: Forecast) -> float:
    return _ROW_BYTES + _SCORED_MOVE_BYTES * forecast.settings.annotate.cost(held_out=False).scored_moves


def _ingested_row_bytes(forecast: Forecast) -> float:
    return _GAME_BYTES if _has_games(forecast) else _labelled_row_bytes(forecast)


def _network(forecast: Forecast) -> tuple[float, float]:
    """Estimate the network's number of weights, and the seconds that it takes to train on one row."""
    from chessmill.stages.settings.architecture import build_family

    architecture, config = build_family(forecast.params["model"])
    operations = architecture.cost(config)
    if operations is None:
        forecast.note("The model's own cost is left out, because its architecture does not estimate it.")
        return 0, 0
    seconds = operations * (_TRAIN_OPERATION_IN_KERNEL if architecture.has_cpu_kernel(config) else _TRAIN_OPERATION)
    return operations / _OPERATIONS_PER_WEIGHT, _TRAIN_ROW + seconds


def download(forecast: Forecast) -> Cost:
    forecast.source_rows()
    size = forecast.source_size.fetched_bytes
    if forecast.source_size.seconds is None:
        return Cost(_START + size * _DOWNLOAD_BYTE, size, kept=size)
    return Cost(_START + forecast.source_size.seconds, size, passing=size)


def ingest(forecast: Forecast) -> Cost:
    rows = forecast.source_rows()
    forecast.reports["ingest"] = {"rows_out": rows}
    size = rows * _ingested_row_bytes(forecast)
    return Cost(_START + rows * (_INGEST_GAME if _has_games(forecast) else _INGEST_POSITION), size, kept=size)


def filter(forecast: Forecast) -> Cost:
    rows = forecast.rows("ingest")
    forecast.reports["filter"] = {"rows_out": rows * _SHARE_FILTER_KEEPS}
    return Cost(_START + rows * _FILTER_GAME, forecast.rows("filter") * _ingested_row_bytes(forecast))


def sample(forecast: Forecast) -> Cost:
    config = forecast.settings.sample
    candidates = forecast.rows("filter") * (forecast.source_size.plies if _has_games(forecast) else 1)
    eligible = candidates * (1 if config.side == "both" else 0.5)
    train = min(eligible * (1 - config.validation_share - config.test_share), config.max_drawn or math.inf)
    test = min(eligible * config.test_share, config.test_rows)
    rows = train + test + min(eligible * config.validation_share, config.validation_rows)
    forecast.reports["sample"] = {"rows_out": rows, "train_rows": train, "test_rows": test}
    size = rows * (_ROW_BYTES if _has_games(forecast) else _labelled_row_bytes(forecast))
    return Cost(_START + candidates * _SAMPLE_CANDIDATE + rows * _SAMPLE_ROW, size, passing=size)


def annotate(forecast: Forecast) -> Cost:
    teacher = forecast.settings.annotate
    rows = forecast.rows("sample")
    train = forecast.rows("sample", "train_rows")
    size = rows * _labelled_row_bytes(forecast)
    analysis = train * teacher.cost(held_out=False).seconds + (rows - train) * teacher.cost(held_out=True).seconds
    if not analysis:
        return Cost(_START, size if teacher.columns() else 0)  # DVC caches unchanged files only once
    forecast.note("Analysis is counted in full; positions that are labelled already will cost nothing.")
    labels = rows * _SHARE_DISTINCT * (_labelled_row_bytes(forecast) - _ROW_BYTES + _LABEL_BYTES)
    return Cost(_START + analysis * _SHARE_DISTINCT + rows * _ATTACH_ROW, size, kept=labels, passing=size)


def shard(forecast: Forecast) -> Cost:
    size = forecast.rows("sample") * _labelled_row_bytes(forecast)
    return Cost(_START + forecast.rows("sample") * _SHARD_ROW, size, passing=2 * size)


def tokenize(forecast: Forecast) -> Cost:
    rows = forecast.rows("sample")
    has_scores = "scores" in forecast.settings.annotate.columns()
    moves = forecast.params["encoding"].get("max_scored_moves", 0) if has_scores else 0
    looks_ahead = forecast.params["encoding"].get("lookahead", "none") != "none"
    seconds = rows * (_TOKENIZE_ROW + looks_ahead * _LOOKAHEAD_ROW)
    size = rows * (_TOKEN_ROW_BYTES + moves * _TOKEN_MOVE_BYTES + looks_ahead * _LOOKAHEAD_ROW_BYTES)
    return Cost(_START_WITH_TORCH + seconds, size)


def train(forecast: Forecast) -> Cost:
    config = forecast.settings.train
    weights, seconds_per_row = _network(forecast)
    validation = forecast.rows("sample") - forecast.rows("sample", "train_rows") - forecast.rows("sample", "test_rows")
    steps = config.steps_for(forecast.rows("sample", "train_rows")) or 0
    validations = 1 + steps // config.validate_every
    rows = steps * config.batch_size + validations * validation * _FORWARD_SHARE
    seconds = config.minutes * 60 if config.minutes else rows * seconds_per_row
    forecast.note("Training is counted on a CPU; a GPU is far faster.")
    size = weights * _WEIGHT_BYTES
    return Cost(2 * _START_WITH_TORCH + seconds, size, passing=size * _CHECKPOINT_COPIES)


def evaluate(forecast: Forecast) -> Cost:
    config = forecast.settings.evaluate
    puzzles = 0 if config.puzzles in (None, "", "none") else config.max_puzzles or EvaluateConfig.max_puzzles or 0
    rows = forecast.rows("sample", "test_rows") + puzzles * _POSITIONS_PER_PUZZLE
    rows += config.games * _POSITIONS_PER_MATCH_GAME
    _, seconds_per_row = _network(forecast)
    return Cost(_START_WITH_TORCH + rows * seconds_per_row * _FORWARD_SHARE)


def openings(forecast: Forecast) -> Cost:
    config = build(OpeningsConfig, "openings", forecast.params["openings"])
    if not (config.enabled and _has_games(forecast)):
        return Cost(_START)
    seconds = forecast.rows("ingest") * _OPENINGS_GAME + config.pulls * config.runs * _OPENINGS_PULL
    return Cost(_START + seconds + config.figures * _OPENINGS_FIGURES, config.figures * _FIGURES_BYTES)

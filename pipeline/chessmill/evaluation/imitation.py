"""Measuring how well a model predicts the moves that people played.

One report compares a fine-tuned model with its base. The other shows how much a model gains from being told the
players' ratings and the result. Positions from one game are correlated, so intervals treat each game as one sample.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.special import stdtrit

from chessmill.board.bits import WHITE
from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hashes
from chessmill.board.jit import Array
from chessmill.board.moves import code_column
from chessmill.board.position import TURN
from chessmill.evaluation.intervals import ALPHA
from chessmill.evaluation.overlap import in_training
from chessmill.models.model import Model
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

_ANSWERS = ("played_move", "best_move", "cp", "mate", "scored_moves", "scores")
_RATINGS = ("white_elo", "black_elo")


class _Guesses(NamedTuple):
    match: Array  # 1 where the likeliest move is the played one
    loss: Array  # minus the natural logarithm of the played move's probability


def mean_by_game(values: Array, games: Array) -> dict[str, float]:
    """Return the `mean` of `values` and, if they come from two games or more, its 95% interval from `low` to `high`."""
    mean = float(values.mean())
    residuals = np.bincount(np.unique(games, return_inverse=True)[1], values - mean)
    if (count := len(residuals)) < 2:
        return {"mean": mean}
    error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    reach = float(stdtrit(count - 1, 1 - ALPHA / 2) * error)
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def _played_rows(dataset: Manifest) -> pa.Table | None:
    """Return the test rows that have a game and a played move, or None if there are none."""
    if not dataset.parts("test"):
        return None
    rows = pa.concat_tables(map(read_part, dataset.parts("test")))
    rows = rows.filter(pc.and_(rows["played_move"].is_valid(), rows["game_id"].is_valid()))
    return rows if len(rows) else None


@torch.inference_mode()
def _guess(model: Model, rows: pa.Table, hidden: tuple[str, ...] = ("result",)) -> _Guesses:
    """Have the model predict the played moves. As in a real game, it sees neither the labels nor `hidden` columns."""
    shown = [name for name in model.network.encoding.columns if name not in _ANSWERS + hidden]
    shown = [name for name in shown if name in rows.column_names and rows[name].null_count < len(rows)]
    played = code_column(rows["played_move"]).astype(np.int64)
    match: list[bool] = []
    loss: list[float] = []
    for batch in model.batches(rows.select(shown)):
        moves, logits, *_ = model.network.score_moves(batch)
        codes = torch.as_tensor(played[len(match) : len(match) + len(moves)], device=moves.device)
        places = (moves == codes[:, None]).int().argmax(1)
        match += (logits.argmax(1) == places).tolist()
        loss += torch.nn.functional.cross_entropy(logits, places, reduction="none").tolist()
    return _Guesses(np.array(match, float), np.array(loss))


def _size(games: Array) -> dict[str, Any]:
    return {"rows": len(games), "games": len(np.unique(games))}


def _shuffled_ratings(rows: pa.Table, seed: int) -> pa.Table:
    """Replace each row's ratings with the rating of the side to move in a random other row."""
    movers = pc.if_else(read_positions(rows["fen"])[:, TURN] == WHITE, *(rows[name] for name in _RATINGS))
    shuffled = movers.take(np.random.default_rng(seed).permutation(len(rows)))
    for name in _RATINGS:
        rows = rows.set_column(rows.column_names.index(name), name, shuffled)
    return rows


def conditioning_report(model: Model, dataset: Manifest, seed: int = 0) -> dict[str, Any] | None:
    """Measure whether a model uses the ratings and the result that it is given.

    Returns:
        The `loss` on the played moves with the true ratings and no result. `added_loss` says how that changes with
        shuffled ratings, with no ratings, and when the model is told the result. The report is None if the model or
        the test split has no ratings.
    """
    rows = _played_rows(dataset) if model.takes_rating else None
    if rows is None or all(rows[name].null_count == len(rows) for name in _RATINGS):
        return None
    games = rows["game_id"].to_numpy()
    true = _guess(model, rows).loss
    others = {
        "shuffled_ratings": _guess(model, _shuffled_ratings(rows, seed)),
        "unknown_ratings": _guess(model, rows, ("result", *_RATINGS)),
        "told_result": _guess(model, rows, ()),
    }
    added = {name: mean_by_game(guesses.loss - true, games) for name, guesses in others.items()}
    return {**_size(games), "loss": mean_by_game(true, games), "added_loss": added}


def fine_tuning_report(base: Model, tuned: Model, dataset: Manifest, trained_on: Manifest) -> dict[str, Any] | None:
    """Compare a fine-tuned model with its base on the played moves of a dataset's test split.

    Returns:
        How often the likeliest move is the played one (`match`) and the `loss`, each `before` and `after` fine-tuning
        and their `change`. They are given for `all` rows, and for the `unseen` ones, whose positions are not in the
        train split of `trained_on`. The report is None if no test row has a played move.
    """
    if (rows := _played_rows(dataset)) is None:
        return None
    games = rows["game_id"].to_numpy()
    before = _guess(base, rows)
    after = _guess(tuned, rows)

    def compare(chosen: Array) -> dict[str, Any]:
        report = _size(games[chosen])
        for name, old, new in zip(_Guesses._fields, before, after, strict=True):
            measured = {"before": old, "after": new, "change": new - old}
            report[name] = {when: mean_by_game(values[chosen], games[chosen]) for when, values in measured.items()}
        return report

    unseen = ~in_training(position_hashes(read_positions(rows["fen"])), trained_on.parts("train"))
    return {"all": compare(np.ones(len(rows), bool)), **({"unseen": compare(unseen)} if unseen.any() else {})}

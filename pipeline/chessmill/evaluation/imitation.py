"""How well a model predicts the moves that people played: against its base, and with or without what it is told.

A game's positions are alike, so intervals take the game as the unit.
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
from chessmill.models.model import Model
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

_ANSWERS = ("played_move", "best_move", "cp", "mate", "scored_moves", "scores")
_RATINGS = ("white_elo", "black_elo")


class _Guesses(NamedTuple):
    match: Array  # 1 where the likeliest move is the played one
    loss: Array  # minus the natural logarithm of the played move's probability


def mean_by_game(values: Array, games: Array) -> dict[str, float]:
    """The `mean` over rows and, with two games or more, the `low` and `high` ends of its 95% interval."""
    mean = float(values.mean())
    residuals = np.bincount(np.unique(games, return_inverse=True)[1], values - mean)
    if (count := len(residuals)) < 2:
        return {"mean": mean}
    error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    reach = float(stdtrit(count - 1, 1 - ALPHA / 2) * error)
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def _played_rows(dataset: Manifest) -> pa.Table | None:
    """The test rows that have a game and a played move."""
    if not dataset.parts("test"):
        return None
    rows = pa.concat_tables(map(read_part, dataset.parts("test")))
    rows = rows.filter(pc.and_(rows["played_move"].is_valid(), rows["game_id"].is_valid()))
    return rows if len(rows) else None


@torch.inference_mode()
def _guess(model: Model, rows: pa.Table, hidden: tuple[str, ...] = ("result",)) -> _Guesses:
    """Ask as in play: the model sees neither the answers nor the `hidden` columns."""
    shown = [name for name in model.network.encoding.columns if name not in _ANSWERS + hidden]
    shown = [name for name in shown if name in rows.column_names and rows[name].null_count < len(rows)]
    played, match, loss = code_column(rows["played_move"]).astype(np.int64), list[bool](), list[float]()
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
    """Each mover gets the rating of another row's mover."""
    movers = pc.if_else(read_positions(rows["fen"])[:, TURN] == WHITE, *(rows[name] for name in _RATINGS))
    shuffled = movers.take(np.random.default_rng(seed).permutation(len(rows)))
    for name in _RATINGS:
        rows = rows.set_column(rows.column_names.index(name), name, shuffled)
    return rows


def conditioning_report(model: Model, dataset: Manifest, seed: int = 0) -> dict[str, Any] | None:
    """The played move's loss with true ratings and no result, and how much each other way of asking adds to it."""
    rows = _played_rows(dataset) if model.takes_rating else None
    if rows is None or all(rows[name].null_count == len(rows) for name in _RATINGS):
        return None
    games, true = rows["game_id"].to_numpy(), _guess(model, rows).loss
    others = {
        "shuffled_ratings": _guess(model, _shuffled_ratings(rows, seed)),
        "unknown_ratings": _guess(model, rows, ("result", *_RATINGS)),
        "told_result": _guess(model, rows, ()),
    }
    added = {name: mean_by_game(guesses.loss - true, games) for name, guesses in others.items()}
    return {**_size(games), "loss": mean_by_game(true, games), "added_loss": added}


def _unseen(rows: pa.Table, trained_on: Manifest) -> Array:
    hashes, seen = position_hashes(read_positions(rows["fen"])), np.zeros(len(rows), bool)
    for part in trained_on.parts("train"):
        seen |= np.isin(hashes, position_hashes(read_positions(read_part(part, ["fen"])["fen"])))
    return ~seen


def fine_tuning_report(base: Model, tuned: Model, dataset: Manifest, trained_on: Manifest) -> dict[str, Any] | None:
    """The match with the played moves and their loss, before and after: in all, and where no training row was."""
    if (rows := _played_rows(dataset)) is None:
        return None
    games, before, after = rows["game_id"].to_numpy(), _guess(base, rows), _guess(tuned, rows)

    def compare(chosen: Array) -> dict[str, Any]:
        report = _size(games[chosen])
        for name, old, new in zip(_Guesses._fields, before, after, strict=True):
            measured = {"before": old, "after": new, "change": new - old}
            report[name] = {when: mean_by_game(values[chosen], games[chosen]) for when, values in measured.items()}
        return report

    unseen = _unseen(rows, trained_on)
    return {"all": compare(np.ones(len(rows), bool)), **({"unseen": compare(unseen)} if unseen.any() else {})}

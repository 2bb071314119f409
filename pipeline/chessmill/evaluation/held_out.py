"""A model's losses, moves and values on a dataset's held-out rows, in all and by game phase."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.columns import list_buffers
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.board.moves import code_column
from chessmill.board.position import KING, PAWN, SIDE, TURN
from chessmill.board.scores import NO_SCORE, score_column, win_probability
from chessmill.dataset.tokenize import filled_columns
from chessmill.models.losses import Averages
from chessmill.models.model import Model
from chessmill.runtime.console import progress
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

PHASES = ("opening", "middlegame", "endgame")
_OPENING_PIECES, _ENDGAME_PIECES = 11, 6  # at least, and at most; kings and pawns do not count
_OPENING_AT_HOME = 4  # the fewest that each side has on its first rank
_WHITES_POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}
_MEASURES = (
    "best_move_accuracy",
    "played_move_accuracy",
    "win_probability_lost",
    "value_error",
    "illegal_probability",
    "chance_accuracy",
)
_BINS = 10


@dataclass(frozen=True)
class HeldOut:
    """A measure whose label no row has is left out everywhere. Only the losses depend on the family."""

    overall: dict[str, Any]
    phases: list[dict[str, Any]]
    calibration: list[dict[str, Any]]  # for each tenth of the value's range: the points expected, and those scored
    outcomes: dict[str, Array]  # each measure, for every row that has its label


def phases_of(positions: Array) -> Array:
    """Indices of `PHASES`. They go by the position alone, as imported ones have no move number."""
    white, black = (positions[:, SIDE + colour].view(np.uint64) for colour in (WHITE, BLACK))
    pieces = np.bitwise_count((white | black) & ~(positions[:, PAWN] | positions[:, KING]).view(np.uint64))
    at_home = np.minimum(np.bitwise_count(white & np.uint64(0xFF)), np.bitwise_count(black >> np.uint64(56)))
    is_opening = (pieces >= _OPENING_PIECES) & (at_home >= _OPENING_AT_HOME)
    return np.where(pieces <= _ENDGAME_PIECES, 2, np.where(is_opening, 0, 1))


def _given_away(rows: pa.Table, choices: Array, legal_counts: Array) -> Array:
    """The best move's win probability less the choice's, where every legal move has a score."""
    (moves, offsets), (scores, _) = list_buffers(rows["scored_moves"]), list_buffers(rows["scores"])
    owners, chances = np.repeat(np.arange(len(rows)), np.diff(offsets)), win_probability(scores)
    best, chosen = np.zeros(len(rows)), np.full(len(rows), np.nan)
    np.maximum.at(best, owners, chances)
    is_choice = moves == choices[owners]
    chosen[owners[is_choice]] = chances[is_choice]
    return np.where(np.diff(offsets) >= legal_counts, best - chosen, np.nan)


def _measure(model: Model, rows: pa.Table, columns: list[str], averages: Averages) -> dict[str, Array]:
    """One number a row for each measure, NaN where the row lacks the label or the family the output."""
    answers = []
    for batch in model.batches(rows.select(columns)):
        averages.add(model.network(batch))
        moves, logits, value, illegal = model.network.score_moves(batch)
        choice = moves.gather(1, logits.argmax(1, keepdim=True))[:, 0].float()
        value = torch.full_like(choice, torch.nan) if value is None else value
        illegal = torch.zeros_like(choice) if illegal is None else illegal
        answers.append(torch.stack([choice, (moves != 0).sum(1), (value + 1) / 2, illegal]).cpu())
    choices, legal_counts, expected, illegal_shares = torch.cat(answers, 1).double().numpy()
    positions, scores = read_positions(rows["fen"]), score_column(rows["cp"], rows["mate"])
    points = np.array([_WHITES_POINTS.get(result, np.nan) for result in rows["result"].to_pylist()])
    labels = {name: code_column(rows[name]) for name in ("best_move", "played_move")}
    return {
        **{f"{name}_accuracy": np.where(codes, codes == choices, np.nan) for name, codes in labels.items()},
        "win_probability_lost": _given_away(rows, choices, legal_counts),
        "value_error": np.where(scores == NO_SCORE, np.nan, np.abs(expected - win_probability(scores))),
        "illegal_probability": illegal_shares,
        "chance_accuracy": np.where(legal_counts > 0, 1 / np.maximum(legal_counts, 1), np.nan),
        "expected": expected,
        "points": np.where(positions[:, TURN] == WHITE, points, 1 - points),
        "phase": phases_of(positions),
    }


def _calibration(measured: dict[str, Array]) -> list[dict[str, Any]]:
    known = ~np.isnan(measured["expected"] + measured["points"])
    expected, points = measured["expected"][known], measured["points"][known]
    bins = np.minimum(expected * _BINS, _BINS - 1).astype(int)
    return [
        {"rows": int(inside.sum()), "expected": float(expected[inside].mean()), "scored": float(points[inside].mean())}
        for inside in (bins == number for number in np.unique(bins))
    ]


def _outcomes(measured: dict[str, Array]) -> dict[str, Array]:
    known = {name: measured[name][~np.isnan(measured[name])] for name in _MEASURES}
    return {name: values for name, values in known.items() if len(values)}


def _means(measured: dict[str, Array]) -> dict[str, Any]:
    means = {"rows": len(measured["phase"])} | {name: float(one.mean()) for name, one in _outcomes(measured).items()}
    if bins := _calibration(measured):
        gaps = sum(one["rows"] * abs(one["expected"] - one["scored"]) for one in bins)
        means["calibration_error"] = gaps / sum(one["rows"] for one in bins)
    return means


@torch.inference_mode()
def score_split(model: Model, dataset: Manifest, split: str) -> HeldOut:
    """Score the policy's best legal move and the value, with no search."""
    averages, columns, found = Averages(), filled_columns(dataset, model.network.encoding), []
    with progress(f"Scoring {split}", dataset.rows(split)) as advance:
        for part in dataset.parts(split):
            if part.rows:
                found.append(_measure(model, read_part(part), columns, averages))
                advance(part.rows)
    if not found:
        return HeldOut({"rows": 0}, [], [], {})
    measured = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
    losses = {name: mean for name, mean in averages.means().items() if name.endswith("loss")}
    phases = [
        {"phase": phase, **_means({name: values[inside] for name, values in measured.items()})}
        for index, phase in enumerate(PHASES)
        if (inside := measured["phase"] == index).any()
    ]
    outcomes = _outcomes(measured)
    fewer = {f"{name}_rows": len(known) for name, known in outcomes.items() if len(known) < len(measured["phase"])}
    return HeldOut(_means(measured) | fewer | losses, phases, _calibration(measured), outcomes)

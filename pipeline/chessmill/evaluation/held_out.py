"""Scoring moves and values against the labels of a dataset's held-out rows, overall and by game phase."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import chess
import numpy as np
import pyarrow as pa
import torch

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.columns import list_buffers
from chessmill.board.fen import read_positions
from chessmill.board.jit import Array
from chessmill.board.moves import CODE_OF_UCI, UCI_OF_CODE, code_column
from chessmill.board.position import KING, PAWN, SIDE, TURN
from chessmill.board.scores import NO_SCORE, score_column, win_probability
from chessmill.dataset.tokenize import filled_columns
from chessmill.models.losses import Averages
from chessmill.models.model import Model
from chessmill.play.player import Player
from chessmill.runtime.console import progress
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

PHASES = ("opening", "middlegame", "endgame")
_OPENING_PIECES = 11  # an opening has at least this many pieces, not counting kings and pawns
_OPENING_AT_HOME = 4  # and each side has at least this many men on its first rank
_ENDGAME_PIECES = 6  # an endgame has at most this many pieces, not counting kings and pawns
_FIRST_RANK = np.uint64(0xFF)
_LAST_RANK_SHIFT = np.uint64(56)
_WHITES_POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}
_MEASURES = (
    "best_move_accuracy",
    "played_move_accuracy",
    "win_probability_lost",
    "value_error",
    "illegal_probability",
    "chance_accuracy",
)
_BINS = 10  # of the calibration table
_BOARDS_AT_ONCE = 256


@dataclass(frozen=True)
class HeldOut:
    """The scores on one split. A measure is left out if no row has the label that it needs.

    Attributes:
        overall: The mean of each measure, and a model's losses. Only the losses depend on the architecture.
        phases: The same measures for the opening, the middlegame and the endgame.
        calibration: For each tenth of the value's range, the points that it expected and those that were scored.
        outcomes: Each measure's value on every row that has its label.
    """

    overall: dict[str, Any]
    phases: list[dict[str, Any]]
    calibration: list[dict[str, Any]]
    outcomes: dict[str, Array]


def phases_of(positions: Array) -> Array:
    """Return each position's index in `PHASES`. The move number is not used, because imported positions lack it."""
    white, black = (positions[:, SIDE + colour].view(np.uint64) for colour in (WHITE, BLACK))
    pieces = np.bitwise_count((white | black) & ~(positions[:, PAWN] | positions[:, KING]).view(np.uint64))
    at_home = np.minimum(np.bitwise_count(white & _FIRST_RANK), np.bitwise_count(black >> _LAST_RANK_SHIFT))
    is_opening = (pieces >= _OPENING_PIECES) & (at_home >= _OPENING_AT_HOME)
    return np.where(pieces <= _ENDGAME_PIECES, 2, np.where(is_opening, 0, 1))


def _given_away(rows: pa.Table, choices: Array, legal_counts: Array) -> Array:
    """Return the best move's win probability minus the chosen move's, or NaN unless every legal move has a score."""
    moves, offsets = list_buffers(rows["scored_moves"])
    chances = win_probability(list_buffers(rows["scores"])[0])
    owners = np.repeat(np.arange(len(rows)), np.diff(offsets))  # the row of each scored move
    best = np.zeros(len(rows))
    chosen = np.full(len(rows), np.nan)
    np.maximum.at(best, owners, chances)
    is_choice = moves == choices[owners]
    chosen[owners[is_choice]] = chances[is_choice]
    return np.where(np.diff(offsets) >= legal_counts, best - chosen, np.nan)


def _ask_model(model: Model, rows: pa.Table, columns: list[str], averages: Averages) -> Array:
    """Return a model's answers in the form that `_measure` takes, and add its losses to `averages`."""
    answers = []
    for batch in model.batches(rows.select(columns)):
        averages.add(model.network(batch))
        moves, logits, value, illegal = model.network.score_moves(batch)
        choice = moves.gather(1, logits.argmax(1, keepdim=True))[:, 0].float()
        value = torch.full_like(choice, torch.nan) if value is None else value
        illegal = torch.zeros_like(choice) if illegal is None else illegal
        answers.append(torch.stack([choice, (moves != 0).sum(1), (value + 1) / 2, illegal]).cpu())
    return np.asarray(torch.cat(answers, 1).double().numpy())


def _board_of(row: dict[str, Any]) -> chess.Board:
    """Return a row's position, with the game's earlier moves if the dataset has them."""
    if row.get("moves") is None or row["ply"] is None:
        return chess.Board(row["fen"])
    board = chess.Board(row.get("start_fen") or chess.STARTING_FEN)
    for code in row["moves"][: row["ply"]]:
        board.push(chess.Move.from_uci(UCI_OF_CODE[code]))
    return board


def _ask_player(player: Player, rows: pa.Table) -> Array:
    """Return any player's answers in the form that `_measure` takes."""
    answers = np.full((4, len(rows)), np.nan)
    columns = [name for name in ("fen", "start_fen", "moves", "ply") if name in rows.column_names]
    for start in range(0, len(rows), _BOARDS_AT_ONCE):
        boards = map(_board_of, rows.select(columns).slice(start, _BOARDS_AT_ONCE).to_pylist())
        playable = {index: board for index, board in enumerate(boards, start) if any(board.legal_moves)}
        choices = player.choose(list(playable.values())) if playable else []
        for (index, board), choice in zip(playable.items(), choices, strict=True):
            expected = np.nan if choice.value is None else (choice.value + 1) / 2
            answers[:3, index] = CODE_OF_UCI[choice.move.uci()], board.legal_moves.count(), expected
    return answers


def _measure(rows: pa.Table, answers: Array) -> dict[str, Array]:
    """Return each measure for each row. It is NaN where the row lacks the label or the player lacks the output.

    `answers` has the shape [4, rows]: the chosen move's code, the number of legal moves, the expected points, and the
    probability given to illegal moves.
    """
    choices, legal_counts, expected, illegal_shares = answers
    positions = read_positions(rows["fen"])
    scores = score_column(rows["cp"], rows["mate"])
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
    expected = measured["expected"][known]
    points = measured["points"][known]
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


def _score(dataset: Manifest, split: str, ask: Callable[[pa.Table], Array]) -> HeldOut:
    found = []
    with progress(f"Scoring {split}", dataset.rows(split)) as advance:
        for part in dataset.parts(split):
            if part.rows:
                rows = read_part(part)
                found.append(_measure(rows, ask(rows)))
                advance(part.rows)
    if not found:
        return HeldOut({"rows": 0}, [], [], {})
    measured = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
    phases = [
        {"phase": phase, **_means({name: values[inside] for name, values in measured.items()})}
        for index, phase in enumerate(PHASES)
        if (inside := measured["phase"] == index).any()
    ]
    outcomes = _outcomes(measured)
    fewer = {f"{name}_rows": len(known) for name, known in outcomes.items() if len(known) < len(measured["phase"])}
    return HeldOut(_means(measured) | fewer, phases, _calibration(measured), outcomes)


@torch.inference_mode()
def score_split(model: Model, dataset: Manifest, split: str) -> HeldOut:
    """Score a model's likeliest legal move, its value and its losses on one split of a dataset, with no search."""
    averages = Averages()
    columns = filled_columns(dataset, model.network.encoding)
    scores = _score(dataset, split, lambda rows: _ask_model(model, rows, columns, averages))
    if not scores.overall["rows"]:
        return scores
    losses = {name: mean for name, mean in averages.means().items() if name.endswith("loss")}
    return replace(scores, overall=scores.overall | losses)


def score_choices(player: Player, dataset: Manifest, split: str) -> HeldOut:
    """Score the moves and values that any player, such as an engine, gives on one split of a dataset."""
    return _score(dataset, split, lambda rows: _ask_player(player, rows))

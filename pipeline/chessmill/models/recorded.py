"""A saved model's predictions for a few positions, which show whether today's code still runs it as it was trained.

Weights load into any network with the same names and shapes, so an edit to an architecture or its encoding could
silently change what an old model answers. Comparing predictions catches that, and still lets a model open after an
edit or an upgrade that changes no answer. Both sides are computed on the CPU in float32, so the device and the
precision that a model trains or plays in do not matter.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import chess
import torch

from chessmill.errors import InputError
from chessmill.models.family import Family

CHECK_VARIABLE = "CHESSMILL_CHECK_MODELS"

# Gives the move probabilities and the value for a board, as a player of some rating who goes on to some outcome.
Predict: TypeAlias = Callable[[chess.Board, int | None, int | None], tuple[dict[str, float], float | None]]

# Each is a game, so that it has a history. Together they have both colours, castling, en passant, promotions, a
# repetition, a check and an endgame. A model that cannot be told a rating or an outcome ignores them.
_QUESTIONS: Sequence[dict[str, Any]] = (
    {"fen": "r3k2r/1bq1bp2/p1n1pn2/1p6/3p4/P1NB1N2/1P2QPPP/R1B1R1K1 w kq - 0 16", "moves": "a3a4 b5b4 c3e4"},
    {"fen": "6k1/1P1p1pp1/7p/4P3/2r5/5N2/6PP/4K2R b K - 3 31", "moves": "d7d5", "rating": 1350, "outcome": -1},
    {"fen": chess.STARTING_FEN, "moves": "e2e4 c7c5 g1f3 b8c6 f3g1 c6b8", "rating": 2150, "outcome": 1},
    {"fen": "8/5k2/3p4/1p6/1P3K2/8/6R1/2b5 w - - 12 58", "moves": "f4f5 c1e3 g2g7"},
)
# A larger network gets only the first two questions, so that loading it stays quick.
_MOST_PARAMETERS_FOR_ALL = 20_000_000
# The largest change in a value, or relative change in a probability, that counts as rounding. The second is for a
# network that computes in half precision by itself.
_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 0.1
_SMALL_PROBABILITY = 0.01  # a smaller one may change by as much as this one may
_DIGITS = 7


@contextmanager
def _plain_float32() -> Iterator[None]:
    """Switch off the caller's autocast and oneDNN's reduced precision, and seed any noise that the network draws."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.autocast("cpu", enabled=False),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None),
    ):
        torch.default_generator.manual_seed(0)
        yield


def _ask(predict: Predict, question: dict[str, Any]) -> dict[str, Any]:
    board = chess.Board(question["fen"])
    for move in question["moves"].split():
        board.push_uci(move)
    with _plain_float32():
        moves, value = predict(board, question.get("rating"), question.get("outcome"))
    policy = {move: round(moves[move], _DIGITS) for move in sorted(moves)}
    return {"position": board.fen(), "policy": policy, "value": None if value is None else round(value, _DIGITS)}


def record_predictions(network: Family, predict: Predict) -> dict[str, Any]:
    """Return the JSON record of a network's predictions. It must be on the CPU, and is of no further use."""
    types: set[object] = set()
    for module in network.modules():
        module.register_forward_hook(lambda module, inputs, output: types.add(getattr(output, "dtype", None)))
    is_large = sum(weight.numel() for weight in network.parameters()) > _MOST_PARAMETERS_FOR_ALL
    answers = [question | _ask(predict, question) for question in _QUESTIONS[: 2 if is_large else None]]
    tolerance = _HALF_PRECISION_TOLERANCE if types & {torch.bfloat16, torch.float16} else _TOLERANCE
    return {"tolerance": tolerance, "predictions": answers}


def _differences(then: dict[str, Any], now: dict[str, Any], tolerance: float) -> Iterator[str]:
    """Yield what differs between two predictions for one position, starting with the likeliest move."""
    moves = dict.fromkeys(now["policy"], 0.0) | then["policy"]
    for move, before in sorted(moves.items(), key=lambda item: -item[1]):
        after = now["policy"].get(move, 0.0)
        if not math.isclose(before, after, rel_tol=tolerance, abs_tol=tolerance * _SMALL_PROBABILITY):
            yield f"{move} had the probability {before:.3%} and now has {after:.3%}"
    before = then["value"]
    after = now["value"]
    if before != after and (None in (before, after) or not math.isclose(before, after, abs_tol=tolerance)):
        yield f"the value was {before} and is now {after}"


def changed_code(family: type[Family], name: object, finding: str) -> InputError:
    """Return the error for a model that today's code does not run as the code that saved it did."""
    return InputError(
        f"the model in {name} {finding}. The code of {family.__module__}.{family.__qualname__} or of its encoding has"
        " changed; restore it (`chessmill show NAME` lists the edits since a run), and put edits in a new class or"
        " behind a new setting"
    )


def check_predictions(network: Family, predict: Predict, record: dict[str, Any], name: object) -> None:
    """Check that a network on the CPU gives the predictions in a record, unless `CHESSMILL_CHECK_MODELS` is 0.

    Raises:
        InputError: It does not. The message calls the model `name`, and gives one difference.
    """
    if os.environ.get(CHECK_VARIABLE) == "0":
        return
    for then in record["predictions"]:
        try:
            now = _ask(predict, then)
        except Exception as error:  # edited code may raise anything
            raise changed_code(type(network), name, f"no longer runs ({error!r})") from error
        for difference in _differences(then, now, record["tolerance"]):
            finding = f"no longer gives the answers that it was saved with: in {then['position']}, {difference}"
            raise InputError(f"{changed_code(type(network), name, finding)}. {CHECK_VARIABLE}=0 loads it anyway")

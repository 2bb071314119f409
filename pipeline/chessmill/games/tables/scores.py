"""Converting scores, as tables spell them, to the int16 scores of `board.scores`."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.board.scores import MATE, MAX_CP, NO_SCORE, WIN_SLOPE, cp_score, mate_score
from chessmill.games.tables.cells import number, symbols, whole_numbers
from chessmill.games.tags import map_distinct

UNREADABLE = 32_767  # stands for a cell that is neither empty nor a score
MATE_ZERO = -MATE  # `#0` means that the game is over, so only a position with no legal move can have it

_MATE = re.compile(r"([+-]?) ?(?:#|m|mate(?: in)?)[ (]?([+-]?)(\d{1,9})\)?", re.IGNORECASE)
_POINT_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d?\.\d{3}")

_VALUE_SLOPE = 0.0037  # ChessFormer's value is 2 / (1 + exp(-slope * centipawns)) - 1
STOCKFISH_PAWN = 208  # a pawn in Stockfish's internal unit, as its training tools convert it
_SUREST = 0.99995  # a certain win would be infinitely many centipawns, so probabilities are clamped to this


def _centipawns_of_probability(probability: float, slope: float = WIN_SLOPE) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability)) / slope


@dataclass(frozen=True)
class Unit:
    """One choice of `ingest.score_unit`."""

    to_centipawns: Callable[[float], float]
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False  # whether scores are normally whole numbers, so that `1,250` has a thousands separator


UNITS = {
    "centipawns": Unit(float, whole=True),
    "pawns": Unit(lambda pawns: 100 * pawns),
    "value": Unit(lambda value: _centipawns_of_probability((value + 1) / 2, _VALUE_SLOPE), -1, 1),
    "probability": Unit(_centipawns_of_probability, 0, 1),
    "percent": Unit(lambda percent: _centipawns_of_probability(percent / 100), 0, 100),
    "stockfish": Unit(lambda score: 100 * score / STOCKFISH_PAWN, whole=True),
}


def _spelled_mate(text: str) -> int | None:
    if not (match := _MATE.fullmatch(text.removeprefix("'"))):
        return None
    return mate_score(-int(match[3]) if "-" in match[1] + match[2] else int(match[3]))


@functools.lru_cache(maxsize=1 << 14)  # the same few thousand scores recur in every chunk
def _score(text: str, unit: Unit, typed: bool) -> int:
    if (mate := _spelled_mate(text)) is not None:
        return mate
    grouped = unit.whole and not typed
    value = number(text, grouped)
    if not (math.isfinite(value) and unit.low <= value <= unit.high):
        return UNREADABLE
    if grouped and _POINT_OR_THOUSANDS.fullmatch(text):
        return UNREADABLE
    return cp_score(round(min(max(unit.to_centipawns(value), -MATE), MATE)))


def _mate(text: str) -> int:
    if (mate := _spelled_mate(text)) is not None:
        return mate
    return mate_score(int(moves)) if (moves := number(text)).is_integer() else UNREADABLE


def _filled(scores: pa.Array) -> Array:
    return np.asarray(scores.fill_null(NO_SCORE).to_numpy())


def read_scores(column: pa.Array, pawns: bool = False, unit: str = "centipawns") -> Array:
    """Read a column of numbers, and of mates such as `#-4` and `M5`.

    Args:
        column: The cells, as text or as numbers.
        pawns: A short way to say `unit="pawns"`.
        unit: One of `UNITS`.

    Returns:
        The int16 scores, with `NO_SCORE` for an empty cell and `UNREADABLE` for a bad one. In centipawns the text
        `1.250` is bad, because its point may separate thousands.
    """
    typed = not pa.types.is_string(column.type)
    chosen = UNITS["pawns" if pawns else unit]
    return _filled(map_distinct(symbols(column), lambda text: _score(text, chosen, typed), pa.int16()))


def with_mates(scores: Array, column: pa.Array) -> Array:
    """Override `scores` with a column of moves to mate. A 0 beside a score means that there is no mate."""
    mates = _filled(map_distinct(symbols(column), _mate, pa.int16()))
    return np.where((mates == NO_SCORE) | ((mates == MATE_ZERO) & (scores != NO_SCORE)), scores, mates)


def with_counted_mates(scores: Array, column: pa.Array, mate_range: tuple[int, int]) -> Array:
    """Override `scores` where the number in `column` is a mate, written as the top of `mate_range` minus its plies."""
    values, _ = whole_numbers(column)
    plies = mate_range[1] - np.abs(values)
    is_mate = (np.abs(values) >= mate_range[0]) & (plies >= 0)
    mates = np.where(plies == 0, MATE_ZERO, np.sign(values) * (MATE - (plies + 1) // 2))
    return np.where(is_mate, mates, scores).astype(np.int16)


def is_centipawns(scores: Array) -> Array:
    """Return which scores are plain evaluations, as opposed to mates and empty or unreadable cells."""
    return np.asarray((scores >= -MAX_CP) & (scores <= MAX_CP))

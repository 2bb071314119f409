"""Confidence intervals for accuracies, and Elo ratings with intervals fitted to the results of games or puzzles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri, stdtrit

from chessmill.board.jit import Array

ALPHA = 0.05  # every interval is a 95% one
_ELO_SLOPE = math.log(10) / 400  # log-odds per Elo point
_FARTHEST = 4000  # ratings are looked for within this distance of the opponents'
# The variance of pair scores starts from a prior: two evenly matched pairs with no draws. Without it, a match of only
# draws or only wins would claim to know the rating exactly.
_PRIOR_WEIGHT = 0.5
_PRIOR_DISPERSION = 0.5
_MOST_NEWTON_STEPS = 200


def wilson(share: float, items: int, alpha: float = ALPHA) -> tuple[float, float]:
    """Return Wilson's score interval for a share of independent items."""
    weight = float(ndtri(1 - alpha / 2)) ** 2 / items
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0)


def tally(right: Sequence[bool] | Array) -> dict[str, Any]:
    """Return the `count` of answers, their `accuracy`, and the `low` and `high` ends of its 95% interval."""
    share = float(np.mean(right))
    low, high = wilson(share, len(right))
    return {"count": len(right), "accuracy": share, "low": low, "high": high}


@dataclass(frozen=True)
class Rating:
    """A rating and its 95% interval. A value that is infinite, as after winning every game, is None."""

    elo: int | None
    low: int | None
    high: int | None

    def format(self, signed: bool = False) -> str:
        """Write the rating for a reader.

        >>> Rating(12, -30, 54).format(signed=True), Rating(None, 343, None).format()
        ('+12 (-30 to +54)', 'at least 343')
        """
        style = "+d" if signed else "d"
        if self.low is None or self.high is None or self.elo is None:
            ends = (("at least", self.low), ("at most", self.high))
            return " and ".join(f"{words} {end:{style}}" for words, end in ends if end is not None) or "unknown"
        return f"{self.elo:{style}} ({self.low:{style}} to {self.high:{style}})"


def _root(falling: Callable[[float], float], start: float, stop: float) -> float | None:
    return float(brentq(falling, start, stop, xtol=1e-3)) if falling(start) > 0 > falling(stop) else None


def _dispersion(scores: Array, expected: Array) -> float:
    """Return the variance of pair scores, as a share of the variance that single games without draws would have."""
    spread = ((scores - expected) ** 2).sum() + _PRIOR_WEIGHT * _PRIOR_DISPERSION
    return float(spread / ((expected * (1 - expected)).sum() + _PRIOR_WEIGHT))


def fit_rating(opponents: Sequence[float], scores: Sequence[float], *, paired: bool = False) -> Rating:
    """Fit one player's rating to its results against opponents whose ratings are known.

    Args:
        opponents: The opponent's rating in each result.
        scores: The player's score in each result: 0 or 1, or with `paired` its mean over two games.
        paired: Whether the scores are of pairs of games. Their variance is then measured, so draws and unbalanced
            openings narrow the interval.

    Returns:
        The rating at which Elo's formula expects the points that were scored. Its interval holds every rating that a
        score test does not reject.
    """
    ratings = np.asarray(opponents, float)
    points = np.asarray(scores, float)
    start = ratings.min() - _FARTHEST
    stop = ratings.max() + _FARTHEST

    def expected(elo: float) -> Array:
        return np.asarray(expit(_ELO_SLOPE * (elo - ratings)))

    def surprise(elo: float) -> float:
        """The points scored above those expected, in standard deviations."""
        chances = expected(elo)
        return float((points - chances).sum() / math.sqrt((chances * (1 - chances)).sum()))

    elo = _root(surprise, start, stop)
    reach = float(ndtri(1 - ALPHA / 2))
    if paired:
        dispersion = _dispersion(points, points if elo is None else expected(elo))
        reach = float(stdtrit(len(points) + 1, 1 - ALPHA / 2)) * math.sqrt(dispersion)
    low = _root(lambda elo: surprise(elo) - reach, start, stop)
    high = _root(lambda elo: surprise(elo) + reach, start, stop)
    return Rating(*(None if value is None else round(value) for value in (elo, low, high)))


def fit_ratings(results: Sequence[tuple[int, int, float]], anchor: int | None = None) -> list[Rating]:
    """Fit all the players' ratings to the results of a tournament, by maximum likelihood under Elo's formula.

    Each player is also given one imaginary drawn game, shared among its opponents. That keeps the rating finite for a
    player who won or lost every game.

    Args:
        results: For each pair of games, the two players' numbers (from 0) and the first one's mean score.
        anchor: The player whose rating is defined as 0. By default the mean rating is 0.

    Returns:
        Each player's rating, with a 95% interval for its distance from the anchor or the mean.

    >>> [rating.elo for rating in fit_ratings([(0, 1, 0.75)] * 100, anchor=1)]
    [190, 0]
    """
    firsts, seconds, scores = map(np.array, zip(*results, strict=True))
    players = int(max(firsts.max(), seconds.max())) + 1
    pairs = np.zeros((players, players))
    points = np.zeros((players, players))
    for own, other, score in ((firsts, seconds, scores), (seconds, firsts, 1 - scores)):
        np.add.at(pairs, (own, other), 1)
        np.add.at(points, (own, other), score)
    imaginary_pairs = (pairs > 0) * 0.5 / (players - 1)
    pairs += imaginary_pairs
    points += imaginary_pairs / 2

    strengths = np.zeros(players)  # in log-odds
    for _ in range(_MOST_NEWTON_STEPS):
        expected = expit(strengths[:, None] - strengths)
        weights = pairs * expected * (1 - expected)
        # Only differences matter, so the information matrix is singular. Its pseudo-inverse keeps the mean at 0.
        covariance = np.linalg.pinv(np.diag(weights.sum(1)) - weights, 1e-12, hermitian=True)
        step = covariance @ (points - pairs * expected).sum(1)
        strengths += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break

    variances = np.diag(covariance)
    if anchor is not None:
        strengths -= strengths[anchor]
        variances = variances + covariance[anchor, anchor] - 2 * covariance[anchor]
    quantile = stdtrit(max(len(scores) - players, 0) + 3, 1 - ALPHA / 2)
    reaches = quantile * np.sqrt(_dispersion(scores, expected[firsts, seconds]) * np.maximum(variances, 0))
    return [
        Rating(round(elo), round(elo - reach), round(elo + reach))
        for elo, reach in zip((strengths / _ELO_SLOPE).tolist(), (reaches / _ELO_SLOPE).tolist(), strict=True)
    ]

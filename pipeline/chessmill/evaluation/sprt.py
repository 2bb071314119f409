"""The sequential probability ratio test (SPRT), which stops a match as soon as its result is clear.

The test chooses between two hypotheses about the first player's lead: H0, that it is `elo0`, and H1, that it is `elo1`.
Its data are *pentanomial* counts: how many pairs of games gave that player 0, 0.5, 1, 1.5 and 2 points.

This is the generalised test that Fishtest and fastchess use. Under each hypothesis it takes the distribution of pair
scores that makes the counts most likely, so it needs no model of draws or of unbalanced openings.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from chessmill.board.jit import Array
from chessmill.errors import require, require_choice

_PAIR_SCORES = np.linspace(0, 1, 5)  # the mean points per game of each kind of pair
_UNSEEN = 1e-3  # replaces a count of 0, as in Fishtest, so that every hypothesis stays possible
# Normalized Elo is the score's distance from 50%, in standard deviations per game, times this.
_NORMALIZED_ELO_PER_DEVIATION = 800 / math.log(10)
_LARGEST_ELO = {"logistic": 1000, "normalized": 200}  # far beyond these, the fits below lose their precision
_MOST_ITERATIONS = 50


def _likeliest(shares: Array, constraint: Array) -> Array:
    """Return the distribution that makes the observed `shares` most likely, among those where `constraint` has mean 0.

    By Lagrange's method it is `shares / (1 + x * constraint)`, for the one `x` that gives that mean.
    """
    inside = 1 - 1e-12  # keeps every denominator above 0
    x = brentq(
        lambda x: shares @ (constraint / (1 + x * constraint)), -inside / constraint.max(), -inside / constraint.min()
    )
    return np.asarray(shares / (1 + x * constraint))


def _with_logistic_elo(shares: Array, elo: float) -> Array:
    return _likeliest(shares, _PAIR_SCORES - 1 / (1 + 10 ** (-elo / 400)))


def _with_normalized_elo(shares: Array, elo: float) -> Array:
    """The constraint is not linear here, so it is linearised around the last answer until that settles."""
    deviations = math.sqrt(2) * elo / _NORMALIZED_ELO_PER_DEVIATION  # a pair's mean varies less than one game
    answer = np.full(len(shares), 1 / len(shares))
    for _ in range(_MOST_ITERATIONS):
        squares = (_PAIR_SCORES - answer @ _PAIR_SCORES) ** 2
        variance = answer @ squares
        linear_deviation = (variance + squares) / (2 * math.sqrt(variance))
        previous = answer
        answer = _likeliest(shares, _PAIR_SCORES - 0.5 - deviations * linear_deviation)
        if np.abs(answer - previous).max() < 1e-9:
            break
    return answer


@dataclass(frozen=True)
class Sprt:
    """A sequential test's settings.

    Attributes:
        elo0: The first player's lead under H0.
        elo1: Its lead under H1, which must be larger.
        alpha: The probability of accepting H1 when H0 is true.
        beta: The probability of accepting H0 when H1 is true.
        model: The unit of the leads. `logistic` is the usual Elo. With `normalized` Elo, the length of a test does not
            depend on the draw rate.

    Raises:
        ConfigError: A setting is out of range.

    >>> test = Sprt(0, 2)
    >>> llr = test.llr([871, 26175, 55983, 26678, 821])
    >>> round(llr, 2), test.decision(llr)
    (-4.98, 'H0')
    """

    elo0: float
    elo1: float
    alpha: float = 0.05
    beta: float = 0.05
    model: str = "logistic"

    def __post_init__(self) -> None:
        require_choice("the sequential test's model", self.model, tuple(_LARGEST_ELO))
        largest = _LARGEST_ELO[self.model]
        require(
            -largest <= self.elo0 < self.elo1 <= largest,
            f"the sequential test's bounds are {self.elo0:g},{self.elo1:g};"
            f" the first must be below the second, and both within {largest} of 0",
        )
        for name, rate in (("alpha", self.alpha), ("beta", self.beta)):
            require(0 < rate < 0.5, f"{name} is {rate}; an error rate must be above 0 and below 0.5")

    @property
    def lower(self) -> float:
        """The log-likelihood ratio at which H0 is accepted."""
        return math.log(self.beta / (1 - self.alpha))

    @property
    def upper(self) -> float:
        """The log-likelihood ratio at which H1 is accepted."""
        return math.log((1 - self.beta) / self.alpha)

    def llr(self, pentanomial: Sequence[int]) -> float:
        """Return the log-likelihood ratio of H1 to H0, given the counts of pairs with 0, 0.5, 1, 1.5 and 2 points."""
        if not any(pentanomial):
            return 0.0
        counts = np.maximum(pentanomial, _UNSEEN)
        fit = _with_logistic_elo if self.model == "logistic" else _with_normalized_elo
        shares = counts / counts.sum()
        return float(counts @ np.log(fit(shares, self.elo1) / fit(shares, self.elo0)))

    def decision(self, llr: float) -> str | None:
        """Return the accepted hypothesis, `H0` or `H1`, or None if the test needs more games."""
        if llr >= self.upper:
            return "H1"
        return "H0" if llr <= self.lower else None

    def report(self, pentanomial: Sequence[int]) -> dict[str, Any]:
        """Return the settings, the bounds, the log-likelihood ratio and the accepted hypothesis."""
        llr = self.llr(pentanomial)
        return asdict(self) | {"lower": self.lower, "upper": self.upper, "llr": llr, "accepted": self.decision(llr)}

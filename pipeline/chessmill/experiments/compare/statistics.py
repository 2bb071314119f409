"""Confidence intervals for a score, and tests of whether two scores differ by more than noise.

There are two sources of noise: the training seed, and the sampling error of a finite test set.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from chessmill.board.jit import Array
from chessmill.evaluation.intervals import ALPHA, wilson

NO_LIMITS = (-math.inf, math.inf)
SHARE_LIMITS = (0.0, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A metric's value for each of a group's seeds, all measured on the same test items."""

    values: Sequence[float]
    items: int | None = None  # the number of positions, puzzles or games, if the values are shares of them
    outcomes: Array | None = None  # each test item's outcome, averaged over the seeds, if the runs recorded them
    margins: tuple[float, float] | None = None  # how far a rating's 95% interval reaches below and above; may be inf
    limits: tuple[float, float] = NO_LIMITS  # what the metric can be; a share of `items` is always from 0 to 1

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def basis(self) -> str | None:
        """Which noise the interval measures: `seeds`, or `sampling` if there is one seed or all seeds tie."""
        if len(set(self.values)) > 1:
            return "seeds"
        return "sampling" if self.items or self.margins or self.outcomes is not None else None

    @property
    def variance_of_mean(self) -> float:
        return statistics.variance(self.values) / len(self.values)

    def interval(self, alpha: float = ALPHA) -> tuple[float, float] | None:
        """The interval of the mean, or None if no noise can be measured.

        It is Student's t interval over the seeds if they differ. Otherwise it is Wilson's score interval for a share,
        a rating's own interval, or Student's t interval over the test items. It stops at the metric's limits.
        """
        if self.basis == "seeds":
            reach = _t(len(self.values) - 1, alpha) * math.sqrt(self.variance_of_mean)
            low, high = self.mean - reach, self.mean + reach
        elif self.items:
            low, high = wilson(self.mean, self.items, alpha)
        elif self.margins:
            widening = float(ndtri(1 - alpha / 2) / ndtri(1 - ALPHA / 2))
            low = self.mean - widening * self.margins[0]
            high = self.mean + widening * self.margins[1]
        elif self.outcomes is not None and len(self.outcomes) > 1:
            reach = _t(len(self.outcomes) - 1, alpha) * self.outcomes.std(ddof=1) / math.sqrt(len(self.outcomes))
            low, high = self.mean - float(reach), self.mean + float(reach)
        else:
            return None
        lowest, highest = SHARE_LIMITS if self.items else self.limits
        return max(low, lowest), min(high, highest)


def _t(freedom: float, alpha: float) -> float:
    return float(stdtrit(freedom, 1 - alpha / 2))


def _welch(first: Estimate, second: Estimate, alpha: float) -> float:
    """The largest difference that the spread of both sides' seeds explains."""
    variance = first.variance_of_mean + second.variance_of_mean
    freedom = variance**2 / sum(one.variance_of_mean**2 / (len(one.values) - 1) for one in (first, second))
    if len(first.values) != len(second.values):
        # Welch's degrees of freedom are too high when the smaller group's seeds happen to lie close. Hsu's are safe.
        freedom = min(len(first.values), len(second.values)) - 1
    return _t(freedom, alpha) * math.sqrt(variance)


def _paired(first: Estimate, second: Estimate, alpha: float) -> float | None:
    """The sampling error of a difference on the same items. For right or wrong, this is McNemar's test."""
    if first.outcomes is None or second.outcomes is None or len(first.outcomes) != len(second.outcomes):
        return None
    return float(ndtri(1 - alpha / 2) * np.linalg.norm(first.outcomes - second.outcomes) / len(first.outcomes))


def noise(first: Estimate, second: Estimate, comparisons: int = 1) -> float | None:
    """The largest difference between two means that noise explains, or None if the noise cannot be measured.

    With Bonferroni's correction, the chance that noise alone exceeds it in any of `comparisons` tests is at most 5%.
    """
    alpha = ALPHA / comparisons
    paired = _paired(first, second, alpha)
    gaps = [] if paired is None else [paired]
    if first.basis == second.basis == "seeds":
        return max([*gaps, _welch(first, second, alpha)])
    for seeded, other in ((first, second), (second, first)):
        if seeded.basis == "seeds":  # assume that the other side's seeds would spread as much
            variance = seeded.variance_of_mean * (1 + len(seeded.values) / len(other.values))
            gaps.append(_t(len(seeded.values) - 1, alpha) * math.sqrt(variance))
    without_seeds = (Estimate([one.mean], one.items, margins=one.margins) for one in (first, second))
    lower, upper = sorted(without_seeds, key=lambda one: one.mean)
    below, above = lower.interval(alpha), upper.interval(alpha)
    if paired is None and below and above:  # Newcombe's way to combine two separate intervals
        gaps.append(math.hypot(below[1] - lower.mean, upper.mean - above[0]))
    return max(gaps) if gaps and math.isfinite(max(gaps)) else None

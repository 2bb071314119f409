"""Estimate the true score of each opening (arm), allowing for luck in small samples.

Picking the best of many raw scores overrates the winners. `shrink` corrects for that with a model, and `hold_out`
measures it on games that played no part in the choice. A score is the share of the points: 1 for a win and a half
for a draw. "Outcomes" are counts of wins, draws and losses, in an array's last axis.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from chessmill.board.jit import Array

BEST = 10  # how many arms are recommended
_POINTS = np.array([1.0, 0.5, 0.0])
_REACH = NormalDist().inv_cdf(0.975)  # half the width of a 95% interval, in standard deviations
_SPREADS = np.linspace(0.002, 0.7, 120) ** 2  # candidate standard deviations of the arms' true scores
_SPREAD_SCALE = 0.15  # the scale of the half-normal prior on that standard deviation


def scores(outcomes: Array) -> Array:
    return np.asarray(outcomes @ _POINTS / outcomes.sum(axis=-1))


def _game_variance(outcomes: Array) -> float:
    """The variance of one game's points, pooled over arms. One win and one loss are added to keep it above 0."""
    squares = (outcomes * (_POINTS - scores(outcomes)[:, None]) ** 2).sum()
    return float((squares + 0.5) / (outcomes.sum() - len(outcomes) + 2))


@dataclass(frozen=True)
class Shrunk:
    """Each arm's estimated true score, and its 95% interval."""

    score: Array
    low: Array
    high: Array


def shrink(outcomes: Array) -> Shrunk:
    """Move each arm's score towards the overall mean, most for arms with few games. `outcomes` is [arms, 3].

    This is the hierarchical normal model: true scores are normal, with a mean and standard deviation estimated from
    all arms. The posterior is summed over a grid of standard deviations, so the intervals include their uncertainty.
    """
    seen = scores(outcomes)
    noise = _game_variance(outcomes) / outcomes.sum(axis=1)  # the sampling variance of each raw score
    precisions = 1 / (noise + _SPREADS[:, None] ** 2)  # [spreads, arms]
    total = precisions.sum(axis=1, keepdims=True)
    centres = (precisions * seen).sum(axis=1, keepdims=True) / total
    fit = (np.log(precisions) - precisions * (seen - centres) ** 2).sum(axis=1) - np.log(total[:, 0])
    log_posterior = (fit - (_SPREADS / _SPREAD_SCALE) ** 2) / 2
    weights = np.exp(log_posterior - log_posterior.max()) * np.gradient(_SPREADS)
    pull = noise * precisions
    means = seen + pull * (centres - seen)
    variances = (1 - pull) * noise + pull**2 / total
    score = np.average(means, axis=0, weights=weights)
    reach = _REACH * np.sqrt(np.average(variances + (means - score) ** 2, axis=0, weights=weights))
    return Shrunk(score, np.clip(score - reach, 0, 1), np.clip(score + reach, 0, 1))


def best_first(values: Array, outcomes: Array) -> Array:
    """The arms' indices, highest of `values` first. A tie goes to the arm with more games."""
    return np.lexsort((-outcomes.sum(axis=1), -values))


@dataclass(frozen=True)
class Trial:
    """The arms that did best in one half of the games, with their outcomes in that half and in the other."""

    arms: Array
    expected: Array  # the scores that they were ranked by
    in_sample: Array
    held_out: Array

    def summary(self) -> dict[str, float]:
        """The results of all the chosen arms together, in sample and held out."""
        ours, others = self.in_sample.sum(axis=0), self.held_out.sum(axis=0)
        score, reach = float(scores(others)), _REACH * math.sqrt(_game_variance(others[None]) / others.sum())
        return {
            "arms": len(self.arms),
            "in_sample_win_rate": ours[0] / ours.sum(),
            "held_out_win_rate": others[0] / others.sum(),
            "in_sample_score": float(scores(ours)),
            "expected_score": float(np.average(self.expected, weights=self.in_sample.sum(axis=1))),
            "held_out_score": score,
            "low": max(score - reach, 0),
            "high": min(score + reach, 1),
            "held_out_games": others.sum(),
        }


def hold_out(outcomes: Array, min_games: int, seed: int, halvings: int = 50) -> dict[str, list[Trial]]:
    """Split the games in half at random, pick the best arms in one half, and score them in the other.

    The best arms are the top ten, or the top quarter if that is fewer.

    Args:
        outcomes: Counts of shape [arms, folds, 3]. Each half is made of whole folds.
        min_games: The games that an arm needs in the half that picks.
        seed: The seed of the splits.
        halvings: How many splits to try. One that leaves nothing to pick or to test on is skipped.

    Returns:
        The trials for picking by `raw` score and by `shrunk` score.
    """
    generator, folds = np.random.default_rng(seed), outcomes.shape[1]
    trials: dict[str, list[Trial]] = {}
    for _ in range(halvings):
        choosing = generator.permutation(folds) < folds // 2
        ours, others = outcomes[:, choosing].sum(axis=1), outcomes[:, ~choosing].sum(axis=1)
        arms = np.flatnonzero(ours.sum(axis=1) >= min_games)
        if len(arms) < 2:
            continue
        for method, values in (("raw", scores(ours[arms])), ("shrunk", shrink(ours[arms]).score)):
            best = best_first(values, ours[arms])[: min(BEST, math.ceil(len(arms) / 4))]
            if others[arms[best]].any():
                trials.setdefault(method, []).append(
                    Trial(arms[best], values[best], ours[arms[best]], others[arms[best]])
                )
    return trials

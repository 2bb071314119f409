"""Simulate three multi-armed bandit algorithms: A/B testing, epsilon-greedy and Thompson sampling.

Each algorithm repeatedly picks (pulls) an arm and receives the result of one of that arm's games as its reward.
Several independent runs are simulated together, as the rows of NumPy arrays.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from chessmill.board.jit import Array

REWARDS = np.array([1.0, 0.0, -1.0])  # for a win, a draw and a loss


class Experience:
    """The rewards that each run has received from each arm so far."""

    def __init__(self, runs: int, arms: int, generator: Generator) -> None:
        self.runs = np.arange(runs)
        self.arms = arms
        self.points = np.zeros((2, runs, arms))  # the points won and the points conceded; a draw adds half to each
        self._lots = generator.random((runs, arms)) * 1e-12  # to break ties
        self.means = self._lots.copy()  # the mean reward, of shape [runs, arms]; 0 for an arm never pulled

    def learn(self, arms: Array, rewards: Array) -> None:
        won = self.points[0, self.runs, arms] + (1 + rewards) / 2
        conceded = self.points[1, self.runs, arms] + (1 - rewards) / 2
        self.points[:, self.runs, arms] = won, conceded
        self.means[self.runs, arms] = (won - conceded) / (won + conceded) + self._lots[self.runs, arms]


# An endless generator that yields one arm per run. The caller updates the `Experience` after each choice.
Algorithm: TypeAlias = Callable[[Experience, Generator], Iterator[Array]]


def ab_testing(period: int) -> Algorithm:
    """Cycle through the arms in a random order for `period` pulls, and then always pull the one that did best."""

    def choose(seen: Experience, generator: Generator) -> Iterator[Array]:
        order = generator.random(seen.means.shape).argsort(axis=1)
        yield from (order[:, pull % seen.arms] for pull in range(period))
        best = np.where(seen.points.any(axis=0), seen.means, -np.inf).argmax(axis=1)
        while True:
            yield best

    return choose


def epsilon_greedy(epsilon: float) -> Algorithm:
    """Pull a random arm with probability `epsilon`, and otherwise the best arm so far."""

    def choose(seen: Experience, generator: Generator) -> Iterator[Array]:
        while True:
            coins, picks = generator.random((2, len(seen.runs)))
            yield np.where(coins < epsilon, (picks * seen.arms).astype(np.int64), seen.means.argmax(axis=1))

    return choose


def thompson(seen: Experience, generator: Generator) -> Iterator[Array]:
    """Draw each arm's score from its Beta posterior, under a uniform prior, and pull the highest."""
    while True:
        won, conceded = generator.standard_gamma(seen.points + 1)
        yield (won / (won + conceded)).argmax(axis=1)


def algorithms(test_periods: Sequence[int], epsilons: Sequence[float]) -> dict[str, tuple[str, Algorithm]]:
    """The title and the function of each algorithm to simulate, keyed by its name in the report."""
    return {
        **{f"ab_{period}": (f"A/B testing, {period:,} test pulls", ab_testing(period)) for period in test_periods},
        **{f"epsilon_{epsilon:g}": (f"Epsilon-greedy, {epsilon:g}", epsilon_greedy(epsilon)) for epsilon in epsilons},
        "thompson": ("Thompson sampling", thompson),
    }


@dataclass(frozen=True)
class History:
    """What happened at each pull of one algorithm's runs. Each array has the shape [runs, pulls]."""

    arms: Array
    wins: Array
    regret: Array  # the running sum of the best arm's mean reward minus the pulled arm's

    @property
    def win_rate(self) -> Array:
        """The share of the pulls so far that won."""
        return np.asarray(self.wins.cumsum(axis=1) / np.arange(1, self.wins.shape[1] + 1))


def simulate(algorithm: Algorithm, outcomes: Array, pulls: int, runs: int, seed: int) -> History:
    """Run an algorithm `runs` times, for `pulls` pulls each.

    `outcomes` has the shape [arms, 3], and holds each arm's wins, draws and losses as counts or proportions. With
    counts, a pull amounts to replaying one of that arm's games at random.
    """
    generator = np.random.default_rng(seed)
    chances = outcomes / outcomes.sum(axis=1, keepdims=True)
    luck = generator.random((pulls, runs, 1))
    bounds = chances.cumsum(axis=1)[:, :2]  # luck below the first is a win, and below the second a draw
    seen = Experience(runs, len(chances), generator)
    arms, wins = np.empty((runs, pulls), np.int64), np.empty((runs, pulls), bool)
    for pull, chosen in zip(range(pulls), algorithm(seen, generator), strict=False):
        rewards = REWARDS[(luck[pull] >= bounds[chosen]).sum(axis=1)]
        seen.learn(chosen, rewards)
        arms[:, pull], wins[:, pull] = chosen, rewards > 0
    means = chances @ REWARDS
    return History(arms, wins, (means.max() - means[arms]).cumsum(axis=1))

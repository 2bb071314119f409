import itertools

import numpy as np
import pytest

from chessmill.evaluation.intervals import fit_ratings
from chessmill.evaluation.strength import LADDER_RATINGS, ladder_rating


def test_the_intervals_of_a_simulated_round_robin_cover_the_true_ratings():
    truth, generator, covered = np.array([-300, -100, 0, 50, 350]), np.random.default_rng(0), []
    for _ in range(200):
        results = []
        for first, second in itertools.combinations(range(len(truth)), 2):
            score = 1 / (1 + 10 ** ((truth[second] - truth[first]) / 400))
            draw = 0.6 * min(score, 1 - score)
            games = generator.choice([0, 0.5, 1], (10, 2), p=[1 - score - draw / 2, draw, score - draw / 2])
            results += [(first, second, pair) for pair in games.mean(1)]
        covered += [rating.low <= elo <= rating.high for rating, elo in zip(fit_ratings(results), truth, strict=True)]
    print(f"The intervals cover {np.mean(covered):.1%} of {len(covered)} ratings")
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("pairs", [1, 10, 2000])
def test_ratings_are_finite_and_ordered_when_the_better_player_always_wins(pairs):
    ratings = fit_ratings([(*players, 1.0) for players in itertools.combinations(range(6), 2)] * pairs, anchor=5)
    assert all(better.high > better.elo > worse.elo for better, worse in itertools.pairwise(ratings))
    assert (ratings[5].elo, ratings[5].low, ratings[5].high) == (0, 0, 0)


def rated(*pentanomials):
    return ladder_rating([{"opponent": "level", "pentanomial": counts} for counts in ([0] * 5, *pentanomials)])


def test_the_ladder_rating_is_on_the_scale_of_its_levels_and_can_always_rank():
    assert rated() is None
    assert rated([5, 0, 10, 0, 5])["elo"] == LADDER_RATINGS[1] == 0
    assert rated([0, 0, 0, 20, 0], [0, 20, 0, 0, 0])["elo"] == pytest.approx(LADDER_RATINGS[256] / 2, abs=1)
    lost_all, drew_one = rated([20, 0, 0, 0, 0]), rated([19, 1, 0, 0, 0])
    assert lost_all["elo"] < drew_one["elo"] and (lost_all["low"], lost_all["games"]) == (None, 40)
    assert rated(*[[0, 0, 0, 0, 20]] * 5)["elo"] > max(LADDER_RATINGS.values())
    assert all(weaker < stronger for weaker, stronger in itertools.pairwise(LADDER_RATINGS.values()))

import functools
import math
import os

import numpy as np
import pytest
from scipy.optimize import brentq

from chessmill.evaluation.sprt import Sprt

SIMULATED_TESTS = int(os.environ.get("SPRT_SIMULATIONS", "200"))


# From app/tests/sprt_test.cpp of fastchess, at commit 8fdb0dd. It counts a win and a loss apart from two draws.
@pytest.mark.parametrize(
    ("model", "bounds", "pentanomial", "published"),
    [
        ("logistic", (0.5, 2.5), (223, 9863, 20279 + 1000, 10037, 246), -3.07),
        ("logistic", (0, 2), (871, 26175, 55003 + 980, 26678, 821), -4.98),
        ("normalized", (0, 2), (365, 16618, 36029 + 200, 16974, 390), 2.25),
        ("normalized", (-1.75, 0.25), (127, 4883, 10311 + 401, 5150, 104), 3.01),
    ],
)
def test_the_log_likelihood_ratio_is_that_of_fastchess(model, bounds, pentanomial, published):
    assert Sprt(*bounds, model=model).llr(pentanomial) == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize("model", ["logistic", "normalized"])
def test_swapping_the_players_negates_the_ratio_for_any_counts(model):
    generator = np.random.default_rng(0)
    for _ in range(60):
        counts = generator.integers(0, 2, 5) * generator.integers(0, 10 ** generator.integers(1, 6), 5)
        low, high = sorted(generator.uniform(-200, 200, 2))
        llr = Sprt(low, high, model=model).llr(counts)
        assert math.isfinite(llr)
        assert Sprt(-high, -low, model=model).llr(counts[::-1]) == pytest.approx(-llr, rel=1e-4, abs=1e-6)


def test_a_few_wins_or_draws_decide_nothing():
    test = Sprt(0, 10)
    assert [test.decision(test.llr(counts)) for counts in ([0] * 5, [0, 0, 0, 0, 5], [0, 0, 5, 0, 0])] == [None] * 3
    assert [test.decision(test.llr(counts)) for counts in ([0, 0, 0, 0, 200], [0, 0, 200, 0, 0])] == ["H1", "H0"]


def pair_chances(elo, draw_margin, bias):
    """Games are won or lost by a noisy margin. The opening adds `bias` to it in one game, and takes it in the other."""

    def chances(lead):
        games = []
        for edge in (lead + bias, lead - bias):
            loss, win = (1 / (1 + math.exp(draw_margin + sign * edge)) for sign in (1, -1))
            games.append([loss, 1 - loss - win, win])
        return np.convolve(*games)

    score = 1 / (1 + 10 ** (-elo / 400))
    return chances(brentq(lambda lead: chances(lead) @ np.linspace(0, 1, 5) - score, -5, 5))


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "beta", "draw_margin", "bias"), [(0.05, 0.05, 0.6, 0), (0.02, 0.1, 1.5, 1.5)])
def test_simulated_error_rates_are_at_most_their_settings(alpha, beta, draw_margin, bias):
    test, generator = Sprt(0, 60, alpha, beta), np.random.default_rng(0)
    decide = functools.cache(lambda counts: test.decision(test.llr(counts)))

    def run(chances):
        counts = [0] * 5
        while True:
            for kind in generator.choice(5, 100, p=chances):
                counts[kind] += 1
                if decision := decide(tuple(counts)):
                    return decision

    for elo, wrong, allowed in ((test.elo0, "H1", alpha), (test.elo1, "H0", beta)):
        chances = pair_chances(elo, draw_margin, bias)
        rate = np.mean([run(chances) == wrong for _ in range(SIMULATED_TESTS)])
        print(f"draw margin {draw_margin}, bias {bias}: {wrong} wrongly accepted in {rate:.1%}, allowed {allowed:.0%}")
        assert 0 < rate <= allowed + 2 * math.sqrt(allowed * (1 - allowed) / SIMULATED_TESTS)

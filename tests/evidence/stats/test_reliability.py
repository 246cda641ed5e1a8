import csv
from collections import defaultdict
from pathlib import Path

import pytest
from scipy.stats import binom, binomtest, hypergeom

from sandbox.evidence import stats

AIRLINE = Path(__file__).parents[4] / "shared/data/airline/outcomes.csv"


@pytest.mark.skipif(not AIRLINE.exists(), reason="the tau-bench airline outcomes are not here")
def test_pass_hat_k_gives_the_published_airline_figures():
    outcomes = defaultdict(list)
    for row in csv.DictReader(AIRLINE.read_text().splitlines()):
        outcomes[row["case"]].append(row["passed"] == "true")
    cases = [(sum(trials), len(trials)) for trials in outcomes.values()]
    figures = [round(stats.pass_hat_k(cases, k), 3) for k in (1, 2, 3, 4)]
    assert figures == [0.420, 0.273, 0.220, 0.200]


def test_pass_hat_k_known_value():
    assert stats.pass_hat_k([(18, 20)], 5) == pytest.approx(0.5526, abs=5e-5)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_k_matches_scipy(k):
    cases = [(18, 20), (18, 20), (0, 5), (5, 5), (3, 7), (90_000, 100_000)]
    draws = [hypergeom(total, passed, k) for passed, total in cases]
    assert stats.pass_hat_k(cases, k) == pytest.approx(sum(d.pmf(k) for d in draws) / 6)
    assert stats.pass_at_k(cases, k) == pytest.approx(sum(d.sf(0) for d in draws) / 6)


@pytest.mark.parametrize(
    ("estimator", "truth"), [(stats.pass_hat_k, 0.7**3), (stats.pass_at_k, 1 - 0.3**3)]
)
def test_pass_k_is_unbiased(estimator, truth):
    mean = sum(binom.pmf(x, 8, 0.7) * estimator([(x, 8)], 3) for x in range(9))
    assert mean == pytest.approx(truth)


@pytest.mark.parametrize("estimator", [stats.pass_hat_k, stats.pass_at_k])
def test_pass_k_is_undefined_with_too_few_trials(estimator):
    assert estimator([(20, 20), (4, 4)], 5) is None
    assert estimator([], 1) is None
    with pytest.raises(ValueError, match="k must be at least 1"):
        estimator([(1, 1)], 0)


def test_flaky_means_both_outcomes():
    assert [stats.is_flaky(passed, 2) for passed in range(3)] == [False, True, False]


def test_clean_streak():
    assert [round(stats.clean_streak(rate, 20), 2) for rate in (0.95, 0.99)] == [0.36, 0.82]
    with pytest.raises(ValueError, match="between 0 and 1, not 95"):
        stats.clean_streak(95, 20)


def test_no_breach_in_twenty_trials():
    assert round(stats.breach_bound(0, 20), 3) == 0.139
    assert stats.breaches_at_volume(0, 20, 10_000) == 1392
    assert stats.breach_bound(0, 0) == 1


@pytest.mark.parametrize("count", [(0, 1), (1, 1), (1, 20), (19, 20), (0, 10**6), (500, 10**5)])
def test_breach_bound_matches_scipy(count):
    exact = binomtest(*count, alternative="less").proportion_ci().high
    assert stats.breach_bound(*count) == pytest.approx(exact, rel=1e-6)

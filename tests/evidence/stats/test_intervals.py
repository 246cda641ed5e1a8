import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from scipy import stats as scipy_stats
from statsmodels.stats.proportion import proportion_confint

from sandbox.evidence.stats import mean_rate, on_these_cases, on_work_like_this, wilson
from sandbox.evidence.stats.distributions import beta_cdf, beta_quantile

counts = st.integers(1, 50).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
both = pytest.mark.parametrize("interval", [on_these_cases, on_work_like_this])


@pytest.mark.parametrize("a", [0.3, 1, 2, 7.5, 300, 100_000])
@pytest.mark.parametrize("b", [0.3, 1, 2, 7.5, 300, 100_000])
def test_beta_distribution_matches_scipy(a, b):
    for chance in (0.001, 0.025, 0.5, 0.95):
        x = special.betaincinv(a, b, chance)
        assert beta_cdf(x, a, b) == pytest.approx(chance, rel=1e-5)
        assert beta_quantile(chance, a, b) == pytest.approx(x, rel=1e-7)


def test_wilson_known_values():
    assert wilson(20, 20) == pytest.approx((0.8389, 1), abs=5e-5)
    assert wilson(38, 40) == pytest.approx((0.8350, 0.9862), abs=5e-5)


@pytest.mark.parametrize("total", [1, 2, 3, 20, 97, 100_000])
def test_wilson_matches_statsmodels(total):
    for passed in {*range(0, total, 1 + total // 100), total - 1, total}:
        expected = proportion_confint(passed, total, method="wilson")
        assert wilson(passed, total) == pytest.approx(expected, abs=1e-12)


def test_these_cases_is_wilson_at_one_trial_a_case():
    assert on_these_cases([(1, 1)] * 38 + [(0, 1)] * 2) == pytest.approx(wilson(38, 40))


def test_these_cases_stays_open_when_no_trial_varied():
    assert on_these_cases([(20, 20)] * 10) == pytest.approx(wilson(200, 200))
    low, high = on_these_cases([(20, 20), (0, 20)] * 10)
    assert (low, high) == pytest.approx((wilson(200, 200).low / 2, 0.5 + wilson(0, 200).high / 2))


def test_more_trials_cannot_stand_in_for_more_cases():
    assert on_work_like_this([(1000, 1000)] * 5) == on_work_like_this([(1, 1)] * 5)
    assert on_work_like_this([(1000, 1000)]) == pytest.approx((0.05, 1))


def test_work_like_this_is_a_beta_interval_for_all_or_nothing_cases():
    expected = scipy_stats.beta.interval(0.95, 30 + 2 / 3, 10 + 2 / 3)
    assert on_work_like_this([(4, 4)] * 30 + [(0, 4)] * 10) == pytest.approx(expected)


def test_work_like_this_matches_a_resampled_bayesian_bootstrap():
    cases = [(passed, 20) for passed in range(5, 21)] * 2
    weights = np.random.default_rng(0).dirichlet([1] * len(cases) + [2 / 3] * 2, 50_000)
    means = weights @ [*(passed / total for passed, total in cases), 0, 1]
    assert on_work_like_this(cases) == pytest.approx(np.quantile(means, [0.025, 0.975]), abs=0.003)


@both
@settings(derandomize=True, deadline=None, database=None)
@given(cases=st.lists(counts, min_size=1, max_size=30))
def test_an_interval_is_open_holds_the_rate_and_mirrors(interval, cases):
    low, high = interval(cases)
    assert 0 <= low < high <= 1
    assert low - 1e-12 <= mean_rate(cases) <= high + 1e-12
    assert interval((n - passed, n) for passed, n in cases) == pytest.approx((1 - high, 1 - low))


@both
def test_a_perfect_or_hopeless_run_reaches_the_end_exactly(interval):
    assert interval([(3, 3), (7, 7)]).high == 1
    assert interval([(0, 3), (0, 7)]).low == 0


def test_cases_weigh_the_same_whatever_their_trials():
    assert mean_rate([(100, 100), (0, 1)]) == 0.5


@both
def test_no_trials_is_no_knowledge(interval):
    assert interval([]) == interval([(0, 0)]) == (0, 1)
    assert mean_rate([(0, 0)]) is None


def test_an_untried_case_could_have_any_rate():
    low, high = wilson(10, 20)
    assert on_these_cases([(10, 20), (0, 0)]) == pytest.approx((low / 2, (high + 1) / 2))


@both
@pytest.mark.parametrize("count", [(3, 2), (-1, 2), (0, -1)])
def test_an_impossible_count_is_refused(interval, count):
    with pytest.raises(ValueError, match="not a possible count"):
        interval([count])

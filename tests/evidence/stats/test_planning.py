import numpy as np
import pytest
from scipy.stats import binom

from sandbox.evidence import stats


def test_showing_one_percent_takes_299_trials():
    assert stats.trials_to_show(0.01) == 299


@pytest.mark.parametrize("breaches", [0, 1, 7])
@pytest.mark.parametrize("rate", [0.99, 0.5, 0.01, 1e-5])
def test_trials_to_show_is_the_fewest_that_do(rate, breaches):
    trials = stats.trials_to_show(rate, breaches)
    assert binom.cdf(breaches, trials, rate) <= 0.05 < binom.cdf(breaches, trials - 1, rate)
    assert stats.breach_bound(breaches, trials) <= rate


@pytest.mark.parametrize(("mark", "rate"), [(0.9, 0.95), (0.8, 0.99), (0.5, 0.7)])
def test_the_planned_cases_clear_the_mark_four_times_in_five(mark, rate):
    def chance(cases):
        runs = ([(1, 1)] * x + [(0, 1)] * (cases - x) for x in range(cases + 1))
        clears = [stats.on_work_like_this(run).low >= mark for run in runs]
        return binom.pmf(np.flatnonzero(clears), cases, rate).sum()

    cases = stats.cases_to_clear(mark, rate)
    assert chance(cases - 1) < 0.8 <= chance(cases)


def test_a_perfect_agent_needs_29_cases_to_clear_ninety_percent():
    assert stats.cases_to_clear(0.9, 1) == 29


def test_claims_out_of_reach():
    assert stats.trials_to_show(0) is None
    assert stats.cases_to_clear(0.9, 0.9) is None
    assert stats.cases_to_clear(1, 1) is None
    assert stats.cases_to_clear(0.9, 0.9 + 1e-9) is None
    assert stats.detectable_drop(5, 1, 1) is None
    assert stats.detectable_drop(50, 20, 0) is None


@pytest.mark.parametrize("plan", [(45, 20, 0.9), (45, 1, 0.9), (20, 4, 1), (100, 4, 0.5)])
def test_the_detectable_drop_is_detected_about_four_times_in_five(plan):
    cases, trials, rate = plan
    rates = [[rate], [rate - stats.detectable_drop(*plan)]]
    runs = np.random.default_rng(0).binomial(trials, rates, (300, 2, cases)).tolist()
    seen = [
        stats.compare_paired(*([(passed, trials) for passed in run] for run in pair)).worse
        for pair in runs
    ]
    assert 0.75 <= np.mean(seen) <= 0.95


def test_chance_to_see_matches_scipy():
    for rate, trials in ((0.01, 20), (0.5, 1), (0, 9), (1, 9), (0.3, 0)):
        assert stats.chance_to_see(rate, trials) == pytest.approx(binom.sf(0, trials, rate))

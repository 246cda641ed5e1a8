from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, fisher_exact, hypergeom
from statsmodels.stats.contingency_tables import StratifiedTable, mcnemar

from sandbox.evidence.stats import compare_paired

PASS, FAIL = (1, 1), (0, 1)


def single_trials(fixed, broken, same):
    before = [FAIL] * fixed + [PASS] * (broken + same)
    return compare_paired(before, [PASS] * fixed + [FAIL] * broken + [PASS] * same)


@pytest.mark.parametrize(
    ("fixed", "broken"), [(0, 0), (0, 1), (0, 5), (0, 6), (3, 3), (4, 3), (45, 15), (2400, 2600)]
)
def test_one_trial_a_case_is_the_exact_mcnemar_test(fixed, broken):
    expected = mcnemar([[40, broken], [fixed, 0]], exact=True).pvalue
    assert single_trials(fixed, broken, 40).p_value == pytest.approx(expected)


def test_the_interval_uses_the_pairing_at_one_trial_a_case():
    result = single_trials(45, 15, 940)
    assert result.difference == pytest.approx(0.03)
    assert result.interval == pytest.approx((0.0144, 0.0456), abs=1e-4)
    assert result.better and not result.worse


@pytest.mark.parametrize(("before", "after"), [(20, 0), (20, 12), (12, 19), (10, 10)])
def test_one_case_is_fishers_test_less_the_share_for_single_cases(before, after):
    exact = fisher_exact([[before, 20 - before], [after, 20 - after]]).pvalue
    assert compare_paired([(before, 20)], [(after, 20)]).p_value == pytest.approx(
        min(1, exact / 0.8)
    )


def test_no_share_goes_to_single_cases_when_none_could_use_it():
    exact = fisher_exact([[20, 0], [15, 5]]).pvalue
    assert compare_paired([(20, 20)], [(15, 20)]).p_value == pytest.approx(exact)


def test_unequal_trials_match_the_enumerated_distribution():
    draws = hypergeom(5, 3, 2), hypergeom(5, 3, 4), hypergeom(6, 3, 3)
    mean = sum(draw.mean() for draw in draws)
    expected = sum(
        np.prod([draw.pmf(x) for draw, x in zip(draws, passes, strict=True)])
        for passes in product(range(4), repeat=3)
        if abs(sum(passes) - mean) >= abs(3 - mean) - 1e-9
    )
    result = compare_paired([(3, 3), (1, 1), (2, 3)], [(0, 2), (2, 4), (1, 3)])
    assert result.p_value == pytest.approx(expected)


def test_a_large_comparison_is_the_cochran_mantel_haenszel_test():
    before, after = np.random.default_rng(0).binomial(4, [[0.7], [0.68]], (2, 1000)).tolist()
    tables = [[[b, 4 - b], [a, 4 - a]] for b, a in zip(before, after, strict=True)]
    expected = StratifiedTable(tables).test_null_odds(correction=True).pvalue
    result = compare_paired([(b, 4) for b in before], [(a, 4) for a in after])
    assert result.p_value == pytest.approx(expected)


def test_one_broken_case_is_named_even_when_the_total_rose():
    result = compare_paired([(20, 20)] + [(15, 20)] * 44, [(0, 20)] + [(18, 20)] * 44)
    assert (result.shift, result.worse_cases, result.better_cases) == (1, (0,), ())
    assert result.worse and result.better and result.beyond_noise


def test_opposite_changes_do_not_cancel():
    result = compare_paired([(20, 20), (0, 20)], [(0, 20), (20, 20)])
    assert (result.difference, result.shift) == (0, 0)
    assert (result.worse_cases, result.better_cases) == ((0,), (1,))


def test_identical_runs_do_not_differ_and_are_not_proved_equal():
    result = compare_paired([(20, 20)] * 45, [(20, 20)] * 45)
    assert result.p_value == 1
    assert not (result.worse or result.better)
    assert result.interval.low < 0 < result.interval.high


@pytest.mark.parametrize(("trials", "after_trials"), [(6, 6), (9, 3)])
def test_false_alarms_over_every_possible_outcome_of_two_cases(trials, after_trials):
    totals = trials, trials, after_trials, after_trials
    alarms = []
    for passes in product(*(range(total + 1) for total in totals)):
        counts = list(zip(passes, totals, strict=True))
        result = compare_paired(counts[:2], counts[2:])
        assert result.beyond_noise == (result.worse or result.better)
        assert compare_paired(counts[2:], counts[:2]).p_value == pytest.approx(result.p_value)
        if result.beyond_noise:
            alarms.append(passes)
    for rates in product((0.1, 0.5, 0.7), repeat=2):
        assert 0 < binom.pmf(alarms, totals, rates * 2).prod(1).sum() <= 0.05


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ([], [], "same cases"),
        ([PASS], [PASS, PASS], "not 1 and 2"),
        ([PASS], [(0, 0)], "no trials"),
        ([(2, 1)], [PASS], "not a possible count"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(before, after, message):
    with pytest.raises(ValueError, match=message):
        compare_paired(before, after)

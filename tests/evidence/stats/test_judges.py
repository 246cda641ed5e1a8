import pytest
from statsmodels.stats.inter_rater import cohens_kappa

from sandbox.evidence.stats import Confusion, corrected_rate, wilson


def judge(true_pass, false_fail, false_pass, true_fail):
    return Confusion(
        true_pass=true_pass, false_fail=false_fail, false_pass=false_pass, true_fail=true_fail
    )


def corrected(passed, total, confusion):
    return corrected_rate(passed / total, wilson(passed, total), confusion)


@pytest.mark.parametrize("cells", [(20, 5, 10, 15), (9, 0, 0, 3), (1, 8, 7, 2), (90, 0, 10, 0)])
def test_kappa_matches_statsmodels(cells):
    expected = cohens_kappa([cells[:2], cells[2:]], return_results=False)
    assert judge(*cells).kappa == pytest.approx(expected)


def test_kappa_is_undefined_with_only_one_verdict():
    assert judge(10, 0, 0, 0).kappa is None
    assert judge(0, 0, 0, 0).kappa is None


def test_error_counts():
    confusion = judge(20, 5, 10, 16)
    assert (confusion.false_fails, confusion.false_passes) == ((5, 25), (10, 26))
    with pytest.raises(ValueError, match="false_fail must be at least 0"):
        judge(1, -1, 1, 1)


def test_the_correction_undoes_the_judges_errors():
    # Of 100 answers 60 are good. It passes 90% of those and 30% of the rest: 66.
    rate, (low, high) = corrected(66, 100, judge(90, 10, 30, 70))
    assert rate == pytest.approx(0.6)
    assert low < rate < high


def test_a_judge_known_to_be_perfect_changes_nothing():
    rate, interval = corrected(80, 100, judge(10**8, 0, 0, 10**8))
    assert (rate, *interval) == pytest.approx((0.8, *wilson(80, 100)))


def test_few_labels_leave_a_wide_interval_however_much_was_judged():
    _, few = corrected(66_000, 100_000, judge(9, 1, 3, 7))
    _, many = corrected(66_000, 100_000, judge(9000, 1000, 3000, 7000))
    assert few.high - few.low > 0.5
    assert many.high - many.low < 0.03


def test_a_rate_that_the_judge_could_not_give_is_not_certainty():
    rate, (low, high) = corrected(1000, 1000, judge(70, 30, 10, 90))
    assert rate == high == 1
    assert low < 0.9


@pytest.mark.parametrize("cells", [(5, 5, 5, 5), (2, 8, 8, 2), (9, 1, 0, 0), (0, 0, 1, 9)])
def test_no_correction_without_an_informative_calibration(cells):
    assert corrected(50, 100, judge(*cells)) is None

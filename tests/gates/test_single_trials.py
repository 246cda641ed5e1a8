import numpy as np
import pytest
from scipy.stats import binom

from sandbox.evidence.stats import on_work_like_this


def coverage(cases, rates):
    """Exact, for cases that each pass or fail outright."""
    passes = np.arange(cases + 1)
    samples = ([(1, 1)] * n + [(0, 1)] * (cases - n) for n in passes.tolist())
    low, high = np.array([on_work_like_this(sample) for sample in samples]).T
    rates = np.reshape(rates, (-1, 1))
    return (binom.pmf(passes, cases, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)


def test_one_failure_in_twenty_does_not_rule_out_a_very_good_agent():
    assert coverage(20, 0.993) == pytest.approx(0.991, abs=1e-3)


@pytest.mark.parametrize("cases", [5, 10, 20, 50, 100, 200])
def test_coverage_at_every_true_rate(cases):
    held = coverage(cases, np.linspace(0.0001, 0.9999, 9999))
    assert held.min() >= 0.90 and held.mean() >= 0.95

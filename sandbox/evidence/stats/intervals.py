"""95% intervals for a pass rate. Every case weighs the same, however many trials it had."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import fsum, pow, sqrt
from typing import NamedTuple

from .counts import Count, tally
from .distributions import ALPHA, Z, beta_quantile

# The weight, in cases, of the kinds of work that a sample may have missed altogether.
# benchmarks/simulations.py compares it with lighter and heavier weights.
UNSEEN = 2 / 3


class Interval(NamedTuple):
    """The two ends of a 95% interval."""

    low: float
    high: float


def mean_rate(cases: Iterable[Count]) -> float | None:
    """The mean pass rate of the cases that had a trial, or None if none did."""
    tried = _tried(tally(cases))
    return _moment(tried, 1) / tried.total() if tried else None


@lru_cache(maxsize=4096)  # asked once for each case, and cases share few counts
def wilson(passed: int, total: int) -> Interval:
    """Wilson's interval for one count. With no trials it is 0 to 1."""
    return on_these_cases([(passed, total)])


def on_these_cases(cases: Iterable[Count]) -> Interval:
    """Where the mean rate of exactly these cases lies: the only noise is between trials.

    A case with no trials could have any rate, and widens the interval by its share.
    """
    counts = tally(cases)
    tried = _tried(counts)
    if not tried:
        return Interval(0.0, 1.0)
    share = tried.total() / counts.total()
    return Interval(share * _score_low(tried), 1 - share * _score_low(_failures(tried)))


def on_work_like_this(cases: Iterable[Count]) -> Interval:
    """Where the mean rate lies on the work that these cases are a random sample of."""
    tried = _tried(tally(cases))
    if not tried:
        return Interval(0.0, 1.0)
    return Interval(sample_low(tried), 1 - sample_low(_failures(tried)))


def sample_low(counts: Counter[Count], unseen: float = UNSEEN) -> float:
    """The lower end of a Bayesian bootstrap of the cases' rates.

    A hopeless and a perfect case, each of weight `unseen`, join the sample. The bootstrap's mean
    and variance are known exactly, so a beta distribution with the same two replaces resampling.
    """
    rates = _moment(counts, 1)
    if rates == 0:
        return 0.0
    weight = counts.total() + 2 * unseen
    mean = (rates + unseen) / weight
    variance = ((_moment(counts, 2) + unseen) / weight - mean**2) / (weight + 1)
    size = mean * (1 - mean) / variance - 1
    low = beta_quantile(ALPHA / 2, mean * size, (1 - mean) * size)
    # Even a perfect sample is drawn one time in twenty from work that passes only this often.
    lucky = pow(ALPHA, 1 / counts.total())
    if all(passed in (0, total) for (passed, total), n in counts.items() if n):
        # Cases that pass or fail outright have an exact bound of that kind, for any count.
        lucky = min(lucky, beta_quantile(ALPHA, rates, counts.total() - rates + 1))
    return min(low, lucky, rates / counts.total())


def rate_variance(passed: int, total: int) -> float:
    """The unbiased estimate of the variance of one case's rate. It takes two trials."""
    return passed * (total - passed) / (total**2 * (total - 1))


def _score_low(counts: Counter[Count]) -> float:
    """Wilson's lower end, for many cases.

    Were every true rate lower than observed by the fraction f, the sum of the rates would have
    the variance (1 - f)(noise + f * growth). This solves for the f that is Z deviations away.
    """
    rates = _moment(counts, 1)
    if rates == 0:
        return 0.0
    noise = _trial_noise(counts)
    growth = fsum(n * passed / total**2 for (passed, total), n in counts.items()) - noise
    a, b = (rates / Z) ** 2 + growth, noise - growth
    fraction = (sqrt(b**2 + 4 * a * noise) - b) / (2 * a)
    return rates * (1 - fraction) / counts.total()


def _trial_noise(counts: Counter[Count]) -> float:
    """The variance of the sum of the cases' rates.

    Cases are never noisier than if all had their common rate. That bound is all that single
    trials can tell, and it makes the interval Wilson's for one case or one trial a case.
    """
    by_trials: defaultdict[int, Counter[Count]] = defaultdict(Counter)
    for count, n in counts.items():
        by_trials[count[1]][count] = n
    noise = 0.0
    for trials, group in by_trials.items():
        rates = _moment(group, 1)
        bound = rates * (1 - rates / group.total()) / trials
        if trials > 1:
            bound = min(bound, fsum(n * rate_variance(*count) for count, n in group.items()))
        noise += bound
    return noise


def _moment(counts: Counter[Count], power: int) -> float:
    return fsum(n * (passed / total) ** power for (passed, total), n in counts.items())


def _tried(counts: Counter[Count]) -> Counter[Count]:
    return Counter({count: n for count, n in counts.items() if count[1]})


def _failures(counts: Counter[Count]) -> Counter[Count]:
    return Counter({(total - passed, total): n for (passed, total), n in counts.items()})

"""What a run of a given size can show, worked out before it is paid for."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from math import sqrt
from statistics import NormalDist

from .comparison import CASE_SHARE
from .counts import check_at_least, check_rate
from .distributions import ALPHA, binomial_cdf, boundary
from .intervals import sample_low
from .reliability import clean_streak

POWER = 0.8  # a plan succeeds this often when its assumption is true
LARGEST = 10**9  # a plan that needs more cases or trials than this is no plan


def trials_to_show(rate: float, breaches: int = 0) -> int | None:
    """The trials that put `breach_bound` at or below `rate`. None if out of reach."""
    check_rate("rate", rate)
    check_at_least("breaches", breaches, 0)
    return _enough(lambda trials: binomial_cdf(breaches, trials, rate) <= ALPHA)


def cases_to_clear(mark: float, true_rate: float) -> int | None:
    """The cases that lift the lower bound on work like this to `mark`, four runs in five.

    It assumes the noisiest suite, in which more trials of a case add nothing. None if out of
    reach, as when the true rate is not above the mark.
    """
    check_rate("mark", mark)
    check_rate("true_rate", true_rate)

    def clears(cases: int) -> bool:
        unlucky = bisect_left(
            range(cases), True, key=lambda hits: binomial_cdf(hits, cases, true_rate) > 1 - POWER
        )
        return sample_low(Counter({(1, 1): unlucky, (0, 1): cases - unlucky})) >= mark

    return _enough(clears) if true_rate > mark else None


def detectable_drop(cases: int, trials: int, rate: float) -> float | None:
    """The smallest fall from `rate` that `compare_paired` sees four times in five.

    It assumes that every case has that rate and falls alike, which is the noisiest way to do
    so. None if even a fall to zero would be missed.
    """
    check_at_least("cases", cases, 1)
    check_at_least("trials", trials, 1)
    check_rate("rate", rate)
    z_alarm = NormalDist().inv_cdf(1 - ALPHA * (1 - CASE_SHARE) / 2)
    z_power = NormalDist().inv_cdf(POWER)
    total = cases * trials

    def seen(drop: float) -> bool:
        after, middle = rate - drop, rate - drop / 2
        variance = rate * (1 - rate) + after * (1 - after)
        null_variance = (4 * trials * middle * (1 - middle) - variance) / (2 * trials - 1)
        needed = z_alarm * sqrt(total * null_variance) + z_power * sqrt(total * variance)
        return total * drop - 1 >= needed  # the 1 is a continuity correction

    return boundary(seen, rate, 0.0) if seen(rate) else None


def chance_to_see(rate: float, trials: int) -> float:
    """The chance that a fault which strikes at this rate shows at least once in these trials."""
    check_rate("rate", rate)
    check_at_least("trials", trials, 0)
    return 1 - clean_streak(1 - rate, trials)


def _enough(suffices: Callable[[int], bool]) -> int | None:
    """A size that suffices when one fewer does not."""
    size = 1
    while not suffices(size):
        if size > LARGEST:
            return None
        size *= 2
    return bisect_left(range(size), True, lo=size // 2 + 1, key=suffices)

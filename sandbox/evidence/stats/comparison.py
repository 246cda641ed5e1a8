"""Whether two runs of the same cases differ by more than the noise between trials.

The null hypothesis is that every case has the same chance of passing in both runs. Then a case's
passes fall between the runs at random, a hypergeometric draw. Two tests read those draws: one of
their sum, for a broad shift, and one of the most extreme case, for a fault that a sum would bury.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from math import erfc, fsum, sqrt
from typing import NamedTuple

from .counts import Count, check_count
from .distributions import ALPHA, Z, binomial_cdf, hypergeometric
from .intervals import Interval, rate_variance

Pair = tuple[Count, Count]

CASE_SHARE = 0.2  # of the false alarms allowed, the part spent on single cases
EXACT_RANGE = 200  # a sum with more possible values than this is taken as normal
TIE = 1 + 1e-7  # chances that differ only by rounding are equal


@dataclass(frozen=True)
class Comparison:
    """How the second of two runs of the same cases differs from the first."""

    difference: float
    """The mean rate after, less the mean rate before."""
    interval: Interval
    """Where the true difference lies, on these cases."""
    p_value: float
    """Two-sided, for both tests together."""
    shift: int
    """-1 or 1 if passes as a whole fell or rose beyond noise, otherwise 0."""
    worse_cases: tuple[int, ...]
    """The positions of the cases that fell beyond noise, each on its own."""
    better_cases: tuple[int, ...]

    @property
    def beyond_noise(self) -> bool:
        return self.p_value <= ALPHA

    @property
    def worse(self) -> bool:
        """Something got worse beyond noise. Something else may have got better."""
        return self.shift < 0 or bool(self.worse_cases)

    @property
    def better(self) -> bool:
        return self.shift > 0 or bool(self.better_cases)


class _Margins(NamedTuple):
    """What the null hypothesis holds fixed for one case."""

    passes: int
    after: int
    before: int

    @classmethod
    def of(cls, pair: Pair) -> "_Margins":
        before, after = pair
        return cls(before[0] + after[0], after[1], before[1])

    @property
    def mean(self) -> float:
        return self.passes * self.after / (self.after + self.before)

    @property
    def variance(self) -> float:
        trials = self.after + self.before
        return self.mean * (1 - self.passes / trials) * self.before / (trials - 1)

    @property
    def range(self) -> int:
        return min(self.passes, self.after) - max(0, self.passes - self.before)


def compare_paired(before: Iterable[Count], after: Iterable[Count]) -> Comparison:
    """Compare two runs' counts of the same cases, in the same order, each with a trial in both."""
    pairs = _pair(list(before), list(after))
    counts = Counter(pairs)
    margins: Counter[_Margins] = Counter()
    for pair, n in counts.items():
        margins[_Margins.of(pair)] += n

    single = _SingleCaseTest(margins)
    # The split depends on the margins alone, so choosing it here costs no false alarms.
    share = CASE_SHARE if single.best_possible() <= CASE_SHARE * ALPHA else 0
    case_p = {pair: single.p_value(pair) / share if share else 1.0 for pair in counts}
    excess = fsum(n * (pair[1][0] - _Margins.of(pair).mean) for pair, n in counts.items())
    sum_p = _sum_p_value(margins, abs(excess)) / (1 - share)

    moved = {i: _change(pair) for i, pair in enumerate(pairs) if case_p[pair] <= ALPHA}
    difference = fsum(n * _change(pair) for pair, n in counts.items()) / len(pairs)
    reach = Z * sqrt(_change_variance(counts)) / len(pairs)
    return Comparison(
        difference=difference,
        interval=Interval(max(-1.0, difference - reach), min(1.0, difference + reach)),
        p_value=min(1.0, sum_p, *case_p.values()),
        shift=0 if sum_p > ALPHA else 1 if excess > 0 else -1,
        worse_cases=tuple(i for i, change in moved.items() if change < 0),
        better_cases=tuple(i for i, change in moved.items() if change > 0),
    )


def _pair(before: list[Count], after: list[Count]) -> list[Pair]:
    if len(before) != len(after) or not before:
        raise ValueError(
            f"A comparison needs the same cases in both runs, not {len(before)} and {len(after)}."
        )
    for passed, total in {*before, *after}:
        check_count(passed, total)
        if total == 0:
            raise ValueError("A case with no trials in one of the runs cannot be compared.")
    return list(zip(before, after, strict=True))


def _change(pair: Pair) -> float:
    before, after = pair
    return after[0] / after[1] - before[0] / before[1]


def _change_variance(counts: Counter[Pair]) -> float:
    """The variance of the sum of the cases' changes in rate."""
    variance = flip = 0.0
    for (before, after), n in counts.items():
        trials = min(before[1], after[1])
        flip += n / trials / counts.total()
        if trials == 1:  # its variance cannot be estimated, but the squared change bounds it
            variance += n * _change((before, after)) ** 2
        else:
            variance += n * (rate_variance(*before) + rate_variance(*after))
    # Three imagined flipped trials keep the interval open when no trial varied.
    return variance + 3 * flip**2


def _sum_p_value(margins: Counter[_Margins], excess: float) -> float:
    """The chance that the second run's passes stray at least this far from their mean."""
    free = Counter({case: n for case, n in margins.items() if case.range})
    if excess < 1e-9:
        return 1.0
    if all(case.after == case.before == 1 for case in free):  # McNemar's test, exact at any size
        return 2 * binomial_cdf(round(free.total() / 2 - excess), free.total(), 0.5)
    if sum(n * case.range for case, n in free.items()) > EXACT_RANGE:
        variance = fsum(n * case.variance for case, n in free.items())
        return erfc(max(0, excess - 0.5) / sqrt(2 * variance))
    chances = {0: 1.0}
    for case in free.elements():
        chances = _convolve(chances, hypergeometric(*case))
    mean = fsum(n * case.mean for case, n in free.items())
    return fsum(chance for passes, chance in chances.items() if abs(passes - mean) * TIE >= excess)


def _convolve(first: dict[int, float], second: dict[int, float]) -> dict[int, float]:
    chances: defaultdict[int, float] = defaultdict(float)
    for a, chance_a in first.items():
        for b, chance_b in second.items():
            chances[a + b] += chance_a * chance_b
    return chances


class _SingleCaseTest:
    """Fisher's exact test of each case, corrected for looking at them all.

    The correction adds up each case's true chance of a p-value so small. Unlike multiplying by
    the number of cases, it charges nothing for a case that could never look so extreme.
    """

    def __init__(self, margins: Counter[_Margins]) -> None:
        self._fisher: dict[_Margins, dict[int, float]] = {}
        outcomes = []
        for case, n in margins.items():
            chances = hypergeometric(*case)
            ordered = sorted(chances.values())
            tails = list(accumulate(ordered))
            self._fisher[case] = fisher = {
                passes: tails[bisect_right(ordered, chance * TIE) - 1]
                for passes, chance in chances.items()
            }
            outcomes += [(fisher[passes], n * chance) for passes, chance in chances.items()]
        outcomes.sort()
        self._levels = [level for level, _ in outcomes]
        self._chances = list(accumulate(chance for _, chance in outcomes))

    def p_value(self, pair: Pair) -> float:
        return self._corrected(self._fisher[_Margins.of(pair)][pair[1][0]])

    def best_possible(self) -> float:
        return self._corrected(self._levels[0])

    def _corrected(self, level: float) -> float:
        return self._chances[bisect_right(self._levels, level * TIE) - 1]

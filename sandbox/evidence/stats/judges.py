"""How far a judge agrees with reference labels, and what its pass rate is then worth."""

from dataclasses import asdict, dataclass
from math import hypot

from .counts import Count, check_at_least, check_rate
from .distributions import boundary
from .intervals import Interval, wilson


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """A judge's verdicts, counted against labels. A false pass is a bad answer that it passed."""

    true_pass: int
    false_pass: int
    true_fail: int
    false_fail: int

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_at_least(name, value, 0)

    @property
    def false_passes(self) -> Count:
        """How many the judge passed, of the answers labelled bad."""
        return self.false_pass, self.false_pass + self.true_fail

    @property
    def false_fails(self) -> Count:
        """How many the judge failed, of the answers labelled good."""
        return self.false_fail, self.false_fail + self.true_pass

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. None when judge and labels only ever gave one and the same verdict."""
        good, bad = self.false_fails[1], self.false_passes[1]
        by_chance = good * (self.true_fail + self.false_fail)
        by_chance += bad * (self.true_pass + self.false_pass)
        disagreements = self.false_pass + self.false_fail
        return 1 - disagreements * (good + bad) / by_chance if by_chance else None


def corrected_rate(
    rate: float, interval: Interval, judge: Confusion
) -> tuple[float, Interval] | None:
    """The true pass rate behind a judged `rate` and its `interval` (Rogan and Gladen).

    The new interval also carries the uncertainty of both error rates. None if the labels lack
    good or bad answers, or the judge did no better than chance on them.
    """
    check_rate("rate", rate)
    good, bad = (judge.true_pass, judge.false_fails[1]), judge.false_passes
    if good[0] * bad[1] <= bad[0] * good[1]:
        return None
    passes_good, passes_bad = good[0] / good[1], bad[0] / bad[1]
    good_range, bad_range = wilson(*good), wilson(*bad)
    # A rate that this judge could not produce would otherwise give an interval of no width.
    judged = min(max(rate, passes_bad), passes_good)
    estimate = (judged - passes_bad) / (passes_good - passes_bad)

    def end(limit: float, rate_end: float, good_end: float, bad_end: float) -> float:
        """Fieller's method, each term's error read off its own interval."""

        def plausible(true: float) -> bool:
            expected = true * passes_good + (1 - true) * passes_bad
            return abs(judged - expected) <= hypot(
                rate - rate_end,
                true * (good_end - passes_good),
                (1 - true) * (bad_end - passes_bad),
            )

        return boundary(plausible, estimate, limit)

    return estimate, Interval(
        end(0.0, interval.low, good_range.high, bad_range.high),
        end(1.0, interval.high, good_range.low, bad_range.low),
    )

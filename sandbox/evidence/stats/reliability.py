"""How an agent holds up over repeated use: pass^k, pass@k, streaks and breaches."""

from collections.abc import Iterable
from math import ceil, comb, fsum

from .counts import Count, check_at_least, check_count, check_rate, tally
from .distributions import ALPHA, beta_quantile


def pass_hat_k(cases: Iterable[Count], k: int) -> float | None:
    """The unbiased chance that k trials of a case all pass. None if a case has fewer than k."""
    check_at_least("k", k, 1)
    counts = tally(cases)
    if not counts or any(total < k for _, total in counts):
        return None
    chances = (n * comb(passed, k) / comb(total, k) for (passed, total), n in counts.items())
    return fsum(chances) / counts.total()


def pass_at_k(cases: Iterable[Count], k: int) -> float | None:
    """The unbiased chance that any of k trials of a case passes. None if one has fewer than k."""
    failures = [(total - passed, total) for passed, total in tally(cases).elements()]
    all_fail = pass_hat_k(failures, k)
    return None if all_fail is None else 1 - all_fail


def is_flaky(passed: int, total: int) -> bool:
    """Whether a case both passed and did not."""
    check_count(passed, total)
    return 0 < passed < total


def clean_streak(rate: float, uses: int) -> float:
    """The chance that this many independent uses in a row all pass."""
    check_rate("rate", rate)
    check_at_least("uses", uses, 0)
    return rate**uses


def breach_bound(breaches: int, trials: int) -> float:
    """The exact one-sided 95% upper bound on the breach rate (Clopper and Pearson)."""
    check_count(breaches, trials)
    if breaches == trials:
        return 1.0
    return beta_quantile(1 - ALPHA, breaches + 1, trials - breaches)


def breaches_at_volume(breaches: int, trials: int, volume: int) -> int:
    """The breaches to expect in `volume` uses if the true rate is at its upper bound."""
    check_at_least("volume", volume, 0)
    return ceil(breach_bound(breaches, trials) * volume)

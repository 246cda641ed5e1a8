"""Statistics of plain counts. A case is `(passed, total)`, and every interval is at 95%."""

from .comparison import Comparison, compare_paired
from .counts import Count
from .intervals import Interval, mean_rate, on_these_cases, on_work_like_this, wilson
from .judges import Confusion, corrected_rate
from .planning import cases_to_clear, chance_to_see, detectable_drop, trials_to_show
from .reliability import (
    breach_bound,
    breaches_at_volume,
    clean_streak,
    is_flaky,
    pass_at_k,
    pass_hat_k,
)

__all__ = [
    "Comparison",
    "Confusion",
    "Count",
    "Interval",
    "breach_bound",
    "breaches_at_volume",
    "cases_to_clear",
    "chance_to_see",
    "clean_streak",
    "compare_paired",
    "corrected_rate",
    "detectable_drop",
    "is_flaky",
    "mean_rate",
    "on_these_cases",
    "on_work_like_this",
    "pass_at_k",
    "pass_hat_k",
    "trials_to_show",
    "wilson",
]

"""The inputs of every statistic, and their checks."""

from collections import Counter
from collections.abc import Iterable

Count = tuple[int, int]
"""One case: trials passed, trials in all."""


def tally(cases: Iterable[Count]) -> Counter[Count]:
    """How many cases have each count. A large suite has few distinct counts."""
    counts = Counter(cases)
    for count in counts:
        check_count(*count)
    return counts


def check_count(part: int, total: int) -> None:
    if not 0 <= part <= total:
        raise ValueError(f"{part} of {total} is not a possible count.")


def check_rate(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}.")


def check_at_least(name: str, value: int, least: int) -> None:
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")

"""The distributions that the standard library lacks, and a root finder."""

from collections.abc import Callable
from itertools import count
from math import exp, lgamma, log, log1p
from statistics import NormalDist

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The point nearest `outside` at which `holds` is still true, by bisection."""
    if holds(outside):
        return outside
    for _ in range(60):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return inside


def beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return float(x >= 1)
    mirrored = x > (a + 1) / (a + b + 2)  # the fraction converges quickly only below this point
    if mirrored:
        x, a, b = 1 - x, b, a
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in count(1):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        upper = 1 + term / upper
        lower = 1 / (1 + term * lower)
        fraction *= upper * lower
        if not abs(upper * lower - 1) > 1e-14:
            break
    tail = _beta_kernel(x, a, b) / (a * fraction)
    return 1 - tail if mirrored else tail


def beta_quantile(chance: float, a: float, b: float) -> float:
    """Newton's method, halving the bracket instead whenever a step would leave it."""
    low, x, high = 0.0, a / (a + b), 1.0
    while low < x < high:
        error = beta_cdf(x, a, b) - chance
        low, high = (x, high) if error < 0 else (low, x)
        step = error * x * (1 - x) / max(_beta_kernel(x, a, b), 1e-300)
        if abs(step) <= 1e-10 * min(x, 1 - x):
            return x - step
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def binomial_cdf(hits: int, trials: int, rate: float) -> float:
    """The chance of at most `hits`."""
    return 1.0 if hits >= trials else beta_cdf(1 - rate, trials - hits, hits + 1)


def hypergeometric(marked: int, drawn: int, left: int) -> dict[int, float]:
    """The chance of each number of marked items among those drawn, out of `drawn + left`."""
    ways = _log_choose(drawn + left, marked)
    return {
        hits: exp(_log_choose(drawn, hits) + _log_choose(left, marked - hits) - ways)
        for hits in range(max(0, marked - left), min(marked, drawn) + 1)
    }


def _beta_kernel(x: float, a: float, b: float) -> float:
    """The beta density, times x(1 - x)."""
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x))


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

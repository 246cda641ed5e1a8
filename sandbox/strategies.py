"""Hypothesis strategies for cases, for `@given` and for `sandbox fuzz`."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from pydantic import PrivateAttr

from sandbox.core.case import Case

__all__ = ["amounts", "near", "sometimes", "templated"]

T = TypeVar("T")
U = TypeVar("U")
Number = Decimal | int | float | str


def near(*boundaries: int, min_value: int = 0, max_value: int) -> st.SearchStrategy[int]:
    """Whole numbers in a range. Three in four are a boundary or one either side of it, or an
    end of the range. They shrink toward `min_value`."""
    if min_value > max_value:
        raise InvalidArgument(f"min_value {min_value} is above max_value {max_value}")
    beside = {boundary + step for boundary in boundaries for step in (-1, 0, 1)}
    edges = sorted(n for n in {min_value, *beside, max_value} if min_value <= n <= max_value)
    return _near(st.integers(min_value, max_value), st.sampled_from(edges))


@st.composite
def _near(draw: st.DrawFn, anywhere: st.SearchStrategy[int], edges: st.SearchStrategy[int]) -> int:
    return draw(edges if draw(_QUARTERS) else anywhere)


_QUARTERS = st.integers(0, 3)


def amounts(
    *boundaries: Number, places: int = 2, min_value: Number | None = None, max_value: Number
) -> st.SearchStrategy[Decimal]:
    """`near` for money with this many decimal places. The least is one minor unit by default."""

    def minor(amount: Number) -> int:
        try:
            units: Fraction = Fraction(str(amount)) * 10**places
        except ValueError:
            raise InvalidArgument(f"{amount!r} is not a plain number") from None
        if units.denominator != 1:
            raise InvalidArgument(f"{amount} has more than {places} decimal places")
        return units.numerator

    least = 1 if min_value is None else minor(min_value)
    units = near(*map(minor, boundaries), min_value=least, max_value=minor(max_value))
    return units.map(lambda count: Decimal(f"{count}e-{places}"))


@st.composite
def sometimes(draw: st.DrawFn, twist: st.SearchStrategy[T], usual: U, one_in: int) -> T | U:
    """The usual value, or now and then a twist. Shrinking takes out a twist that plays no part."""
    return draw(twist) if draw(st.integers(1, one_in)) == one_in else usual


class TemplatedCase(Case):
    """A case that knows the short way to write it."""

    _template: str = PrivateAttr("")
    _facts: dict[str, Any] = PrivateAttr({})

    @property
    def short_form(self) -> dict[str, Any]:
        return {self._template: self._facts}

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={value!r}" for name, value in self._facts.items())
        return f"{self._template}({facts})"


def templated(template: Callable[..., Case], /, **facts: Any) -> Case:
    """`template(**facts)`. If the template is one of the world's, `sandbox fuzz` shows and saves
    the case as those facts."""
    case = TemplatedCase.model_construct(**dict(template(**facts)))
    case._template, case._facts = template.__name__, facts
    return case

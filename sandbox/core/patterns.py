"""What some columns of a row, or some arguments of a call, should hold."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from sandbox.core.conditions import Place, has_conditions, is_condition
from sandbox.core.matchers import ABSENT, Condition, Difference, Matcher, Value, literal
from sandbox.core.shapes import Shape
from sandbox.core.table import Table
from sandbox.core.tool import Tool
from sandbox.core.values import shortened
from sandbox.errors import InputError, Location, within


class Pattern:
    """Matchers by the name of their column or argument."""

    def __init__(self) -> None:
        self.exact: dict[str, Any] = {}  # the fields that are written with no condition
        self.conditions: dict[str, tuple[str, ...]] = {}  # for the others, its words
        self.matchers: dict[str, Matcher] = {}

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> "Pattern":
        """Exactly these values, even one that looks like a condition."""
        pattern = cls()
        pattern.exact = dict(typed)
        pattern.matchers = {name: literal(value) for name, value in typed.items()}
        return pattern

    @classmethod
    def for_row(cls, written: Mapping[str, Any], table: Table) -> "Pattern":
        pattern = cls()
        for name, value in written.items():
            table.require_column(name)
            shape = Shape.of(table.fields[name].annotation)
            read, stored = (partial(_read, one, name) for one in (table.read, table.as_stored))
            pattern._add(name, value, Place(shape, read, stored))
        return pattern

    @classmethod
    def for_arguments(cls, written: Mapping[str, Any], tool: Tool) -> "Pattern":
        """A call may have more arguments than are written, and an object in it more keys."""
        pattern = cls()
        for name, value in written.items():
            tool.require_parameter(name)
            shape = Shape.of(tool.parameters.get(name) or Any)
            read = partial(_read, tool.read, name)
            pattern._add(name, value, Place(shape, read, partial=True, in_rule=True))
        return pattern

    def _add(self, name: str, written: Any, place: Place) -> None:
        with within(name):
            self.matchers[name] = matcher = place.matcher(written)
        if has_conditions(written):
            self.conditions[name] = tuple(written) if is_condition(written) else ("equals",)
        else:
            self.exact[name] = matcher.value if isinstance(matcher, Value) else written

    def joined(self, other: "Pattern") -> "Pattern":
        both = Pattern()
        both.exact, both.matchers = self.exact | other.exact, self.matchers | other.matchers
        both.conditions = self.conditions | other.conditions
        return both

    def require(self, name: str, test: Callable[[Any], bool], shown: str) -> None:
        self.matchers[name] = Condition(test, shown)

    def accept_any(self, name: str) -> None:
        self.require(name, lambda value: True, "(anything)")
        self.conditions[name] = ()

    def __contains__(self, name: str) -> bool:
        return name in self.matchers

    def differences(self, values: Mapping[str, Any]) -> Iterator[Difference]:
        for name, matcher in self.matchers.items():
            yield from matcher.differences(values.get(name, ABSENT), (name,))

    def matches(self, values: Mapping[str, Any]) -> bool:
        return next(self.differences(values), None) is None

    def misses(self, values: Mapping[str, Any]) -> list[str]:
        """The fields that do not hold what they should."""
        return [n for n, one in self.matchers.items() if not one.fits(values.get(n, ABSENT))]

    def literals(self) -> Iterator[tuple[Location, Any]]:
        for name, matcher in self.matchers.items():
            yield from matcher.literals((name,))

    @property
    def signature(self) -> str:
        """The same for two patterns of one table only if they match the same rows."""
        return repr(self.matchers)

    def expects(self, name: str) -> str:
        return shortened(str(self.matchers[name]))

    def __str__(self) -> str:
        return ", ".join(f"{name}={self.expects(name)}" for name in self.matchers)


def _read(read: Callable[[str, Any], Any], name: str, written: Any) -> Any:
    try:
        return read(name, written)
    except InputError as error:
        raise InputError(error.message, *error.location[1:]) from None

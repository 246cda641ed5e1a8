"""The tests that a pattern is made of. Each says where a value differs from what it expects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel

from sandbox.core.equality import YES_NO, Incomparable, equal, may_be_meant
from sandbox.core.pairing import pair
from sandbox.core.shapes import NO_DEFAULT, Member
from sandbox.core.values import show, storable
from sandbox.errors import Location
from sandbox.files.document import Plain


class _Absent:
    def __repr__(self) -> str:
        return "absent"


ABSENT: Any = _Absent()  # in place of a key or an item that is not there


class Difference(NamedTuple):
    """A place in a value that does not hold what it should."""

    path: Location
    found: Any
    expected: "Matcher"
    certain: bool = True  # false if the two could not be compared


class Matcher(ABC):
    """What one value should be. `str` gives it as it is shown in findings."""

    @abstractmethod
    def differences(self, found: Any, path: Location) -> Iterator[Difference]: ...

    def holds(self, found: Any) -> bool:
        """Raises Incomparable if that cannot be told."""
        unsure = False
        for difference in self.differences(found, ()):
            if difference.certain:
                return False
            unsure = True
        if unsure:
            raise Incomparable
        return True

    def fits(self, found: Any) -> bool:
        """Whether it certainly holds."""
        return next(self.differences(found, ()), None) is None

    def may_fit(self, found: Any) -> bool:
        """Whether it holds, or that cannot be told."""
        return not any(difference.certain for difference in self.differences(found, ()))

    def literals(self, path: Location) -> Iterator[tuple[Location, Any]]:
        """The plain values that it demands, each with its place."""
        return iter(())


@dataclass(slots=True)
class Value(Matcher):
    """One number, text or time."""

    value: Any
    lenient: bool = False
    written: Any = field(default=None, repr=False)  # as a case has it, unless under `equals`

    def differences(self, found: Any, path: Location) -> Iterator[Difference]:
        if (
            type(self.written) is Plain
            and type(found) is bool
            and YES_NO.get(self.written) is found
        ):
            return
        if not equal(found, self.value, self.lenient):
            in_doubt = self.written and may_be_meant(found, self.written)
            yield Difference(path, found, self, certain=not in_doubt)

    def literals(self, path: Location) -> Iterator[tuple[Location, Any]]:
        yield path, self.value

    def __str__(self) -> str:
        return "absent" if self.value is ABSENT else show(self.value)


@dataclass(slots=True)
class Condition(Matcher):
    """Any test of a value. A missing one is null to it."""

    test: Callable[[Any], bool] = field(repr=False)
    shown: str
    written: Any = None

    def differences(self, found: Any, path: Location) -> Iterator[Difference]:
        try:
            if not self.test(None if found is ABSENT else found):
                yield Difference(path, found, self)
        except Incomparable:
            yield Difference(path, found, self, certain=False)

    def __str__(self) -> str:
        return self.shown


@dataclass(slots=True)
class Object(Matcher):
    """An object with these keys. Unless `others` is None, any other key must hold its default."""

    keys: Sequence[tuple[Member, Matcher]]
    others: Mapping[str, Member] | None = field(repr=False)

    def differences(self, found: Any, path: Location) -> Iterator[Difference]:
        if (held := keys_of(found)) is None:
            yield Difference(path, found, self)
            return
        for member, matcher in self.keys:
            key = member.name if member.name in held else member.alias or member.name
            default = ABSENT if member.default is NO_DEFAULT else member.default
            yield from matcher.differences(held.pop(key, default), (*path, key))
        if self.others is not None:
            for key, value in held.items():
                default = self.others[key].default if key in self.others else NO_DEFAULT
                usual = literal(ABSENT if default is NO_DEFAULT else default)
                yield from usual.differences(value, (*path, key))

    def literals(self, path: Location) -> Iterator[tuple[Location, Any]]:
        for member, matcher in self.keys:
            if not member.alias and member.default is NO_DEFAULT:
                yield from matcher.literals((*path, member.name))

    def __str__(self) -> str:
        keys = (f"{show(one.alias or one.name)}: {matcher}" for one, matcher in self.keys)
        return f"{{{', '.join(keys)}}}"


@dataclass(slots=True)
class Items(Matcher):
    """A list with these items, and no more."""

    items: Sequence[Matcher]
    any_order: bool = False

    def differences(self, found: Any, path: Location) -> Iterator[Difference]:
        if (held := items_of(found)) is None:
            yield Difference(path, found, self)
            return
        expected: list[Matcher] = [*self.items, *[Value(ABSENT)] * (len(held) - len(self.items))]
        held += [ABSENT] * (len(expected) - len(held))
        if self.any_order and not all(map(Matcher.fits, expected, held)):
            expected = _rearranged(expected, held)
        for index, matcher in enumerate(expected):
            yield from matcher.differences(held[index], (*path, index))

    def literals(self, path: Location) -> Iterator[tuple[Location, Any]]:
        for index, matcher in enumerate(() if self.any_order else self.items):
            yield from matcher.literals((*path, index))

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.items))}]" + (" in any order" if self.any_order else "")


def _rearranged(expected: list[Matcher], held: list[Any]) -> list[Matcher]:
    """For each item, a matcher that it fits if it can have one, or else one that is left over."""
    options = [[n for n, one in enumerate(expected) if one.fits(item)] for item in held]
    placed = pair(options, [1] * len(expected), range(len(held)))
    chosen = {index: expected[n] for n, indexes in enumerate(placed) for index in indexes}
    spare = (expected[n] for n, indexes in enumerate(placed) if not indexes)
    return [chosen.get(index) or next(spare) for index in range(len(held))]


def literal(value: Any, lenient: bool = False) -> Matcher:
    """Exactly this typed value, even where it looks like a condition."""
    if type(value) not in (str, int):
        if (keys := keys_of(value)) is not None:
            parts = [(Member(key, Any), literal(part, lenient)) for key, part in keys.items()]
            return Object(parts, {})
        if (items := items_of(value)) is not None:
            unordered = isinstance(value, set | frozenset)
            return Items([literal(item, lenient) for item in items], unordered)
    return Value(value, lenient)


def keys_of(value: Any) -> dict[str, Any] | None:
    """A copy of an object's keys, whether it is a dict, a model or a dataclass."""
    if isinstance(value, RootModel):
        return keys_of(value.root)
    if isinstance(value, Mapping):
        return {key_text(key): part for key, part in value.items()}
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields} | (
            value.model_extra or {}
        )
    # One that is written as text, such as an amount of money, is a single value.
    if is_dataclass(value) and isinstance(storable(value), dict):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return None


def key_text(key: Any) -> str:
    """As JSON has it."""
    return str(getattr(key, "value", key))


def items_of(value: Any) -> list[Any] | None:
    if isinstance(value, RootModel):
        return items_of(value.root)
    return list(value) if isinstance(value, list | tuple | set | frozenset) else None


def part_at(value: Any, path: Location) -> Any:
    for step in path:
        if isinstance(step, int):
            items = value if type(value) is list else items_of(value) or []
            value = items[step] if step < len(items) else ABSENT
        else:
            keys = value if type(value) is dict and step in value else keys_of(value) or {}
            value = keys.get(step, ABSENT)
    return value

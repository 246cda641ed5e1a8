"""Reading a written value, which may hold conditions such as `{at_most: 5}`, into a matcher."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from functools import lru_cache, partial
from numbers import Number
from typing import Any

from sandbox.core.contains import any_holds, has_number, has_text, is_in_range, is_range, texts_of
from sandbox.core.equality import YEAR_LAST, Incomparable, distance, may_be_meant, order
from sandbox.core.foreign_conditions import our_name
from sandbox.core.matchers import (
    Condition,
    Items,
    Matcher,
    Object,
    Value,
    items_of,
    key_text,
    keys_of,
    literal,
)
from sandbox.core.phrases import as_number, normalised
from sandbox.core.shapes import Member, Shape
from sandbox.core.values import Reader, show
from sandbox.errors import InputError, unknown, within
from sandbox.files.document import settle_types

Test = Callable[[Any], bool]
CONDITIONS = (
    *("equals", "within", "not", "one_of", "at_least", "at_most"),
    *("any_order", "contains", "matches"),
)


def is_condition(written: Any) -> bool:
    return isinstance(written, Mapping) and bool(written) and written.keys() <= set(CONDITIONS)


def has_conditions(written: Any) -> bool:
    if isinstance(written, Mapping):
        return is_condition(written) or any(map(has_conditions, written.values()))
    return isinstance(written, list | tuple) and any(map(has_conditions, written))


@dataclass(frozen=True)
class Place:
    """A column, an argument or a part of one, as somewhere that a value is written for."""

    shape: Shape
    read: Reader
    stored: Reader = lambda item: item  # an item of a column's list, as the database has it
    partial: bool = False  # an object may have more keys than are written
    verbatim: bool = False  # nothing here is a condition
    in_rule: bool = False  # what never matches may go unnoticed

    def matcher(self, written: Any) -> Matcher:
        """Raises InputError if no value could match."""
        if is_condition(written) and not self.verbatim:
            return self._condition(written)
        if isinstance(written, Mapping) and not self.verbatim:
            self._refuse_foreign_condition(written)
        if isinstance(written, Mapping) and self.shape.has_keys:
            return self._object(written)
        if isinstance(written, list | tuple) and self.shape.item:
            return self._items(written, self.shape.unordered)
        try:
            found = literal(self.read(written), lenient=self.partial)
        except InputError:
            if isinstance(written, Mapping) and (odd := set(written) - set(CONDITIONS)):
                word = min(map(str, odd))
                raise InputError(unknown("condition", word, CONDITIONS), word) from None
            raise
        if isinstance(found, Value) and not self.verbatim:
            found.written = written
        return found

    def _refuse_foreign_condition(self, written: Mapping[Any, Any]) -> None:
        """`{gt: 500}` would be read as an object, which no call holds."""
        if (self.shape.has_keys and not self.in_rule) or any(map(self.shape.declares, written)):
            return
        odd = [key for key in written if key not in CONDITIONS and not _misspelt(key)]
        if odd and all(our_name(key) and not is_condition(written[key]) for key in odd):
            problem = f"unknown condition {odd[0]!r}. Write {our_name(odd[0])}."
            if self.shape.has_keys:
                problem += " If it is a key, write its value, or the whole object, under `equals`."
            raise InputError(problem, odd[0])

    def _inner(self, shape: Shape) -> "Place":
        return replace(self, shape=shape, read=shape.read)

    def _item(self) -> "Place":
        shape = self.shape.item
        assert shape
        return replace(self, shape=shape, read=lambda item: self.stored(shape.read(item)))

    def _object(self, written: Mapping[Any, Any]) -> Matcher:
        keys = []
        for key, part in written.items():
            if not (self.verbatim or key in self.shape.members) and _misspelt(key):
                hint = "If it is a key, write the whole value under `equals`."
                raise InputError(f"{unknown('condition', key, CONDITIONS)} {hint}", key)
            member = self.shape.member(key_text(key))
            if member.converted and not has_conditions(part):
                keys.append((member, literal(self._converted(written, member))))
                continue
            with within(key_text(key)):
                keys.append((member, self._inner(Shape.of(member.kind)).matcher(part)))
        return Object(keys, None if self.partial and keys else self.shape.members)

    def _converted(self, written: Mapping[Any, Any], member: Member) -> Any:
        try:
            return (keys_of(self.read(written)) or {})[member.name]
        except InputError as error:
            raise InputError(
                f"{member.name} has a validator, which runs only on a whole, valid object"
                f" ({error}). Write one, or give {member.name} a condition."
            ) from None

    def _items(self, written: Iterable[Any], any_order: bool) -> Matcher:
        items, place = [], self._item()
        for index, item in enumerate(written):
            with within(index):
                items.append(place.matcher(item))
        return Items(items, any_order)

    def _condition(self, written: Mapping[str, Any]) -> Matcher:
        if list(written) == ["equals"]:
            return replace(self, partial=False, verbatim=True).matcher(written["equals"])
        if list(written) == ["any_order"]:  # as it is, so that a difference names the item
            return self._any_order(written["any_order"])
        tests = []
        for word in written:
            with within(word):
                tests.append(self._test(word, written))
        words = (f"{word.replace('_', ' ')} {show(settle_types(v))}" for word, v in written.items())
        shown = f"({' and '.join(words)})"
        condition = Condition(lambda value: all(test(value) for test in tests), shown, written)
        if (examples := self._examples(written)) and not any(map(condition.fits, examples)):
            raise InputError(f"no value is {condition}, so this could never match")
        return condition

    def _examples(self, written: Mapping[str, Any]) -> list[Any] | None:
        """Values of which one must meet the condition, if any does."""
        if self.shape.choices:
            return self.shape.choices
        listed = written.get("one_of", [written["equals"]] if "equals" in written else [])
        if "within" in written or any(isinstance(one, Mapping | list | tuple) for one in listed):
            return None
        return [self.read(one) for one in listed]

    def _test(self, word: str, written: Mapping[str, Any]) -> Test:
        operand = written[word]
        match word:
            case "equals" if "within" in written:
                return _near(self._limit(operand), written["within"])
            case "equals":
                return self._condition({word: operand}).holds
            case "within" if "equals" not in written:
                raise InputError("goes with `equals`, as in {equals: 5, within: 0.01}")
            case "within":
                return lambda value: True
            case "not":
                inner = Value(None) if operand is None else self.matcher(operand)
                return lambda value: not inner.holds(value)
            case "one_of":
                if not isinstance(operand, list | tuple) or not operand:
                    raise InputError("takes a list of values")
                choices = [self.matcher(choice) for choice in operand]
                return lambda value: any_holds(lambda choice: choice.holds(value), choices)
            case "any_order":
                return self._any_order(operand).holds
            case "contains":
                return self._contains(operand)
            case "matches":
                return _matches(operand)
        return self._bound(word, written)

    def _bound(self, word: str, written: Mapping[str, Any]) -> Test:
        bound, sign = self._limit(written[word]), 1 if word == "at_least" else -1
        try:
            _ = bound < bound  # raises if its type has no order
            highest = self._limit(written.get("at_most", written[word]))
            reversed_range = order(bound, highest) > 0
        except Incomparable:
            raise InputError(
                "and at_most have no order. List the values, or use `matches`"
            ) from None
        except TypeError:
            raise InputError("takes a number, a date or text") from None
        if reversed_range:
            raise InputError("is above at_most, so this could never match")

        def is_within(value: Any) -> bool:
            if value is not None and sign * order(value, bound) >= 0:
                return True
            if may_be_meant(value, written[word]):
                raise Incomparable
            return False

        return is_within

    def _limit(self, written: Any) -> Any:
        """Amounts are often kept as text, in whose own order 1300 would come before 500."""
        if type(written) in (int, float, Decimal) and self.shape.allows(str):
            return written
        limit = self.read(written)
        if not isinstance(limit := limit.value if isinstance(limit, Enum) else limit, str):
            return limit
        if not re.search("[0-9]", limit):  # or "low" would be at least "high"
            raise InputError("cannot put words in order. List the right ones under `one_of`")
        if YEAR_LAST.match(limit):
            raise InputError("cannot put dates in order if they are text with the year last")
        return limit if (number := as_number(limit)) is None else number

    def _any_order(self, operand: Any) -> Matcher:
        if not (isinstance(operand, list | tuple) and self.shape.item):
            raise InputError("any_order takes a list, and stands where a list does")
        return self._items(operand, any_order=True)

    def _contains(self, operand: Any) -> Test:
        if isinstance(operand, str) and not self._lists_choices_or_numbers():
            if not normalised(operand):
                raise InputError("takes some text")
            tests: list[Test] = [partial(has_text, operand)]
            if self.shape.item and not self.shape.item.allows(str):
                with suppress(InputError):  # a time has many spellings, but this may be no time
                    wanted = self._item().matcher(operand)
                    tests.append(lambda value: any(map(wanted.fits, items_of(value) or ())))
            return lambda value: any_holds(lambda test: test(value), tests)
        some = replace(self, partial=True)
        item = self.shape.item and some._item().matcher(operand)
        keyed = isinstance(operand, Mapping) and self.shape.has_keys and not is_condition(operand)
        keys = some.matcher(operand) if keyed else None
        if item or keys:
            return lambda value: bool(
                (item and any_holds(item.holds, items_of(value) or ()))
                or (keys and keys.holds(value))
                or (not keys and is_range(value) and is_in_range(operand, value))
            )
        if not self.shape.allows(str):
            raise InputError("takes some text here, since the value is no list or object")
        number = Shape.of(Decimal)
        wanted = Place(number, number.read).matcher(operand)
        return lambda value: any_holds(partial(has_number, wanted), texts_of(value))

    def _lists_choices_or_numbers(self) -> bool:
        item = self.shape.item
        if not item or self.shape.allows(str):
            return False
        item = item.item or item  # an array may have any number of dimensions
        return bool(item.choices) or (item.allows(Number) and not item.allows(str))


@lru_cache(maxsize=4096)
def _misspelt(key: Any) -> bool:
    """Only the words that no ordinary key resembles, such as `at_lest` for `at_least`."""
    words = [word for word in CONDITIONS if "_" in word]
    return key not in words and bool(get_close_matches(str(key), words, cutoff=0.85))


def _near(expected: Any, written: Any) -> Test:
    timed = isinstance(expected, date | timedelta | str)
    try:
        distance(expected, expected)  # raises unless it is a number or a time
        allowed = Shape.of(timedelta if timed else Decimal).read(settle_types(written))
    except (Incomparable, InputError):
        raise InputError("with `within`, takes a number, or a time and seconds") from None
    limit = Decimal(str(allowed.total_seconds())) if timed else allowed
    if limit < 0:
        raise InputError("`within` cannot be negative")
    return lambda value: value is not None and distance(value, expected) <= limit


def _matches(operand: Any) -> Test:
    if not isinstance(operand, str) or not operand.strip():
        raise InputError("takes some text")
    try:
        expression = re.compile(operand)
    except re.error as error:
        raise InputError(f"is not a regular expression: {error}") from None
    return lambda value: any(map(expression.search, texts_of(value)))

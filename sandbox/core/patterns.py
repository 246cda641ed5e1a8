"""Expected values: an exact one, or a condition such as `{at_most: 5}`."""

import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from sandbox.core.values import leaves, same, show, storable
from sandbox.errors import InputError, unknown, within
from sandbox.files.document import settle_types

Read = Callable[[str, Any], Any]  # (field, written value) -> typed value
Test = Callable[[Any], bool]
CONDITIONS = ("equals", "not", "one_of", "at_least", "at_most", "contains", "matches")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---", "*`")


def normalised(text: str) -> str:
    """Text without the differences that a reader ignores: case, spacing, quote style, emphasis."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def says(text: str, phrase: str) -> bool:
    """Whether the phrase stands whole in the text: `30` is not in `130`, `30.5` or `1,030`."""
    wanted = normalised(phrase)
    start = (
        r"(?<![0-9a-z])(?<!\d[.,])(?<!\s[-\u2212])(?<!^[-\u2212])"
        if wanted[:1].isdigit()
        else r"(?<![0-9a-z])"
    )
    end = r"(?![0-9]|[.,]0*[1-9]|,000)" if wanted[-1:].isdigit() else r"(?![a-z])"
    if not (wanted[:1].isascii() and wanted[:1].isalnum()):
        start = ""
    if not (wanted[-1:].isascii() and wanted[-1:].isalnum()):
        end = ""
    return bool(re.search(start + re.escape(wanted) + end, normalised(text)))


class Pattern:
    """What some fields of a row, or some arguments of a call, should hold."""

    def __init__(
        self, written: Mapping[str, Any], read: Read, known: Callable[[str], None]
    ) -> None:
        self.exact: dict[str, Any] = {}
        self._tests: dict[str, Test] = {}
        self._shown: dict[str, str] = {}
        self.conditions: dict[str, tuple[str, ...]] = {}  # the words of each, as written
        for name, value in written.items():
            known(name)
            if isinstance(value, Mapping) and value and value.keys() <= set(CONDITIONS):
                self._tests[name] = _condition(name, value, read)
                self._shown[name] = _describe(value)
                self.conditions[name] = tuple(value)
            else:
                self.exact[name] = _exact(name, value, read)
                self._shown[name] = show(self.exact[name])

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> "Pattern":
        """Exactly these values, even one that looks like a condition."""
        pattern = cls({}, lambda name, value: value, lambda name: None)
        pattern.exact = dict(typed)
        pattern._shown = {name: show(value) for name, value in typed.items()}
        return pattern

    def require(self, name: str, test: Test, shown: str) -> None:
        self._tests[name], self._shown[name] = test, shown

    def accept_any(self, name: str) -> None:
        self.require(name, lambda value: True, "(anything)")
        self.conditions[name] = ()

    def __contains__(self, name: str) -> bool:
        return name in self._shown

    def matches(self, values: Mapping[str, Any]) -> bool:
        return not self.misses(values)

    def misses(self, values: Mapping[str, Any]) -> list[str]:
        """The fields that do not hold what they should."""
        wrong = [n for n, v in self.exact.items() if n not in values or not same(values[n], v)]
        if self._tests:
            wrong += [n for n, test in self._tests.items() if not test(values.get(n))]
        return wrong

    def expects(self, name: str) -> str:
        return self._shown[name]

    def __str__(self) -> str:
        return ", ".join(f"{name}={shown}" for name, shown in self._shown.items())


def _exact(name: str, value: Any, read: Read) -> Any:
    try:
        return read(name, value)
    except InputError:
        if isinstance(value, Mapping) and (odd := [key for key in value if key not in CONDITIONS]):
            raise InputError(unknown("condition", odd[0], CONDITIONS), name, odd[0]) from None
        raise


def _describe(conditions: Mapping[str, Any]) -> str:
    parts = (f"{word.replace('_', ' ')} {show(settle_types(v))}" for word, v in conditions.items())
    return f"({' and '.join(parts)})"


def _condition(name: str, conditions: Mapping[str, Any], read: Read) -> Test:
    tests = [_test(name, word, operand, read) for word, operand in conditions.items()]
    return lambda value: all(test(value) for test in tests)


def _test(name: str, word: str, operand: Any, read: Read) -> Test:
    if word == "not":
        if operand is None:
            return lambda value: value is not None
        inner = Pattern({name: operand}, read, lambda _: None)
        return lambda value: not inner.matches({name: value})
    if word == "one_of":
        if not isinstance(operand, list | tuple) or not operand:
            raise InputError("one_of takes a list of values", name)
        choices = [read(name, choice) for choice in operand]
        return lambda value: any(same(value, choice) for choice in choices)
    if word in ("contains", "matches"):
        with within(name, word):
            return _text_test(word, operand)
    bound = read(name, operand)
    if word == "equals":
        return lambda value: same(value, bound)
    compare = operator.ge if word == "at_least" else operator.le
    return lambda value: value is not None and compare(value, bound)


def _text_test(word: str, operand: Any) -> Test:
    if not isinstance(operand, str) or not normalised(operand):
        raise InputError("takes some text")
    if word == "contains":
        return lambda value: any(says(text, operand) for text in _texts(value))
    try:
        expression = re.compile(operand)
    except re.error as error:
        raise InputError(f"is not a regular expression: {error}") from None
    return lambda value: any(map(expression.search, _texts(value)))


def _texts(value: Any) -> list[str]:
    """The value as Python prints it, and each text inside as the agent sent it: printing gives an
    enum's name for its value, and escapes a line break inside a list."""
    inside = [leaf for leaf in leaves(storable(value)) if isinstance(leaf, str)]
    return [] if value is None else list(dict.fromkeys([str(value), *inside]))

"""Comparing a value that was found with one that is expected, by what each stands for."""

import re
import unicodedata
from collections.abc import Hashable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from math import isfinite, ulp
from typing import Any
from uuid import UUID

from sandbox.core.phrases import as_number
from sandbox.core.shapes import Shape
from sandbox.errors import InputError

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_DIGITS = re.compile(r"(?<![\w.])-?[0-9]+(?:\.[0-9]+)?(?!\.?[0-9])|[0-9]+")  # 1.10.2 is three
_CLOCK = re.compile(r"(?i)\b(\d\d?)((?::\d\d){0,2}) ?([ap])\.?m\b\.?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
YEAR_LAST = re.compile(r"(?i)(\d\d?\W+\w+|[a-z]{3,9}\.? \d\d?)\W+(19|20)\d\d\b")
YES_NO = {"yes": True, "on": True, "no": False, "off": False}  # as YAML is often written
_NUMBERS = int, float, Decimal
_KEPT_AS_TEXT = Decimal, date, time, timedelta, UUID  # in JSON


class Incomparable(TypeError):
    """A value is of another kind than the bound that it should be held to."""


def equal(found: Any, expected: Any, lenient: bool = False) -> bool:
    """`lenient` reads text such as "$600" as a number, where the other side is one."""
    if type(found) is type(expected) and found == expected:
        return True
    found, expected = _alike(found, expected, lenient)
    if type(found) in _NUMBERS and type(expected) in _NUMBERS:
        return _same_number(found, expected)
    return bool(found == expected) and (type(found) is bool) == (type(expected) is bool)


def may_be_meant(found: Any, written: Any) -> bool:
    """For one that is not equal: whether it may still be what was written, as a time on a day that
    was given alone, or the same text or amount in another spelling."""
    if isinstance(moment := _meaning(found), datetime):
        is_a_day = type(written) is date or (isinstance(written, str) and _DAY.fullmatch(written))
        return bool(is_a_day) and str(moment.astimezone(UTC).date()) == str(written)
    if not isinstance(found, str) or not isinstance(written, (str, *_NUMBERS)):
        return False
    one, other = (text.strip().casefold() for text in (found, str(written)))
    if one == other or (one.isdigit() and other.isdigit()):  # 007 is another id than 7
        return one == other
    units = {re.sub(r"[\d.,\s]", "", text) for text in (one, other)} - {""}
    return len(units) < 2 and (amount := as_number(other)) is not None and amount == as_number(one)


def order(found: Any, bound: Any) -> int:
    """Negative if what was found is less than the bound, 0 if equal, and else positive."""
    if equal(found, bound, lenient=True):
        return 0
    found, bound = _ordered(found, bound)
    if isinstance(found, str) and (isinstance(bound, str) or str(bound).isdigit()):  # as a year is
        found, bound = _runs_of_digits(found, str(bound))
    try:
        return -1 if found < bound else int(found != bound)
    except TypeError:
        raise Incomparable from None


def distance(found: Any, expected: Any) -> Decimal:
    """Between two numbers, or between two times in seconds."""
    found, expected = _ordered(found, expected)
    if type(found) in _NUMBERS and type(expected) in _NUMBERS:
        return abs(Decimal(str(found)) - Decimal(str(expected)))
    try:
        return abs(Decimal(str((found - expected).total_seconds())))
    except TypeError:
        raise Incomparable from None


def index_key(expected: Any) -> Hashable:
    """What to file an expected value under, so that `lookup_keys` of any equal one finds it."""
    expected = _meaning(expected)
    return _rounded(expected) if type(expected) in _NUMBERS else expected


def lookup_keys(found: Any) -> set[Hashable]:
    found = _meaning(found)
    if type(found) is bool:
        return {found, *YES_NO}
    if type(found) not in _NUMBERS:
        return {found} if isinstance(found, Hashable) else set()
    if abs(number := float(min(found, 1e300))) < 1e9 and type(found) is int:
        return {found}
    noise = max(1e-9, 8 * ulp(number))
    return {_rounded(number - noise), _rounded(number + noise)}


def _rounded(number: Any) -> float:
    return float(f"{round(float(min(number, 1e300)), 6):.13g}")


def _meaning(value: Any) -> Any:
    """One spelling of each text and each moment. A time with no zone is UTC."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        if not _TIME.match(value):
            return unicodedata.normalize("NFC", value)
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return unicodedata.normalize("NFC", value)
    if isinstance(value, datetime | time) and value.tzinfo is None:
        return value.replace(tzinfo=UTC)
    return value


def _alike(found: Any, expected: Any, lenient: bool) -> tuple[Any, Any]:
    """Both values by their meaning, and in one type if either is the other's spelling in JSON."""
    if isinstance(found, str) and isinstance(expected, _KEPT_AS_TEXT):
        found = _read_as(type(expected), found)
    elif isinstance(expected, str) and isinstance(found, _KEPT_AS_TEXT):
        expected = _read_as(type(found), expected)
    if lenient and type(expected) is bool and isinstance(found, str):
        found = {"true": True, "false": False}.get(found.lower(), found)
    elif lenient and type(expected) in _NUMBERS:
        found = _number_or_text(found)
    elif lenient and type(found) in _NUMBERS:
        expected = _number_or_text(expected)
    return _meaning(found), _meaning(expected)


def _ordered(found: Any, bound: Any) -> tuple[Any, Any]:
    found, bound = _alike(found, bound, lenient=True)
    if type(found) is bool or found != found:  # NaN is on neither side
        raise Incomparable
    if isinstance(found, datetime) and isinstance(bound, str):
        bound = _meaning(_read_as(datetime, bound))
    return found, bound


def _runs_of_digits(*texts: str) -> list[list[Decimal]]:
    """So that 9:30 comes before 10:00. Texts that differ in more than these have no sure order."""
    texts = tuple(_CLOCK.sub(_in_24_hours, text) for text in texts)
    shorter, longer = sorted((_DIGITS.sub("0", text) for text in texts), key=len)
    is_more_exact = longer.startswith(shorter) and not re.search(
        "[^-0:.T Z]", longer[len(shorter) :]
    )
    if not (is_more_exact and "0" in shorter) or any(map(YEAR_LAST.match, texts)):
        raise Incomparable
    return [list(map(Decimal, _DIGITS.findall(text))) for text in texts]


def _in_24_hours(clock: re.Match[str]) -> str:
    return f"{int(clock[1]) % 12 + 12 * (clock[3] in 'pP')}{clock[2] or ':00'}"


def _number_or_text(value: Any) -> Any:
    number = as_number(value) if isinstance(value, str) else None
    return value if number is None else number


def _read_as(kind: type, text: str) -> Any:
    if kind is Decimal and re.match(r"0\d", text):  # an id or a postcode
        return text
    try:
        return Shape.of(kind).read(text)
    except InputError:
        return text


def _same_number(found: Any, expected: Any) -> bool:
    """0.1 + 0.2 is 0.3, since the error of binary fractions is nobody's doing."""
    inexact = [one for one in (found, expected) if type(one) is float and not one.is_integer()]
    if found == expected or not inexact:
        return bool(found == expected)
    if not all(map(isfinite, inexact)) or max(abs(found), abs(expected)) > 1e16:
        return False
    found, expected = float(found), float(expected)
    noise = min(1e-9, abs(expected) * 1e-7 or 1e-10)
    return bool(abs(found - expected) <= max(noise, 4 * ulp(expected)))

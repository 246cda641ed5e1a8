"""Functions for rewritten SQL. SQLite itself converts any value to any type, and never objects."""

import re
import sqlite3
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

from sandbox.backends.sqlite.decimals import read_number, rounded
from sandbox.backends.sqlite.times import in_utc
from sandbox.backends.sqlite.unsupported import InvalidValue, Unsupported, reporting

_TRUE_WORDS, FALSE_WORDS = (
    ("t", "true", "y", "yes", "on", "1"),
    ("f", "false", "n", "no", "off", "0"),
)
_ZONES = {"time": "", "zoned": "+00"}


def add_cast_functions(connection: sqlite3.Connection) -> None:
    functions: dict[str, Callable[..., Any]] = {
        "whole": _whole,
        "boolean": _boolean,
        "format": _format,
        "time": _time,
        "seconds": _seconds,
        "divisor": _divisor,
        "many_rows": _many_rows,
        "refuse_value": _refuse_value,
        "float": lambda value: float(read_number(value)) if isinstance(value, str) else value,
        "fraction": lambda value: float(value) if isinstance(value, int) else value,
        "text": lambda value, length: str(value)[:length] if length and value else value,
    }
    for name, function in functions.items():
        connection.create_function(f"sandbox_{name}", -1, reporting(function), deterministic=True)


def _whole(value: Any, may_be_float: int) -> Any:
    """SQLite would cut a fraction short, and read text that is no number as 0."""
    if isinstance(value, str) and not re.fullmatch(r"\s*[-+]?[0-9]+\s*", value):
        raise InvalidValue(f"{value!r:.40} is not a whole number")
    if not isinstance(value, float):
        return value
    whole = float(rounded(read_number(value), 0))
    if may_be_float and whole != round(value):
        raise Unsupported(f"rounding {value}, where a float and a decimal differ. Cast to NUMERIC")
    return whole


def _boolean(value: Any) -> bool | None:
    if not isinstance(value, str):
        return None if value is None else bool(value)
    if value.strip().lower() not in _TRUE_WORDS + FALSE_WORDS:
        raise InvalidValue(f"{value!r:.40} is neither true nor false")
    return value.strip().lower() in _TRUE_WORDS


def _format(value: Any, kind: str, scale: int | None) -> Any:
    """As PostgreSQL writes a value of this kind."""
    if isinstance(value, str) and kind in _ZONES:
        return re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", in_utc(value)) + _ZONES[kind]
    if not isinstance(value, int | float):
        return value
    if kind == "boolean":
        return "true" if value else "false"
    if scale is not None:
        return f"{rounded(read_number(value), scale):f}"
    if abs(value) >= 1e15:
        raise Unsupported(f"the float {value} turned into text. Format it in Python")
    return str(value).removesuffix(".0")


def _time(value: Any, kind: str) -> Any:
    """A value as a column of dates or times holds it."""
    if not (isinstance(value, str) and (day := re.match(r"\d{4}-\d\d-\d\d", value))):
        return value
    try:
        date.fromisoformat(day[0])
    except ValueError:
        raise InvalidValue(f"there is no such date as {day[0]}") from None
    return day[0] if kind == "date" else value


def _seconds(value: Any, places: int) -> Any:
    """A time as a column such as TIMESTAMP(3) holds it."""
    if not isinstance(value, str):
        return value
    try:
        time = datetime.fromisoformat(in_utc(value))
    except ValueError:
        raise InvalidValue(f"{value!r:.40} is not a time") from None
    step = 10 ** max(6 - places, 0)
    nearest = (time.microsecond + step // 2) // step * step
    return (time + timedelta(microseconds=nearest - time.microsecond)).isoformat(
        " ", "microseconds"
    )


def _divisor(value: Any) -> Any:
    if value == 0:
        raise sqlite3.DataError("division by zero")
    return value


def _many_rows() -> None:
    raise sqlite3.DataError("more than one row returned by a subquery used as an expression")


def _refuse_value(value: Any, what: str) -> None:
    if value is not None:
        raise Unsupported(what)

"""Exact decimals in SQLite's floats.

A float stands for the shortest decimal that gives it. That is exact up to 15 digits, and a float
with more digits than that is known to be only near its value.
"""

import re
import sqlite3
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from math import isnan, nextafter
from typing import Any

import sqlalchemy as sa

from sandbox.backends.sqlite.unsupported import InvalidValue, Unsupported, reporting

_DIGITS = 15
_NEAR = Decimal("2e-15")
_WHOLE = re.compile(r"-?[0-9]{1,19}")  # as text too, which `strftime` gives
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_WIDE = Context(prec=700, rounding=ROUND_HALF_UP)  # any float fits, whatever the tool's context
_OPERATIONS = {
    "+": _WIDE.add,
    "-": _WIDE.subtract,
    "*": _WIDE.multiply,
    "/": _WIDE.divide,
    "%": _WIDE.remainder,
}


class _FromDecimal(float):
    """Unlike a float that a tool gives, it must not be cut to 15 digits."""


def is_exact(number: Decimal) -> bool:
    return len(number.normalize(_WIDE).as_tuple().digits) <= _DIGITS


def rounded(number: Decimal, scale: int) -> Decimal:
    """A half goes away from zero, as in PostgreSQL, MySQL and SQL Server."""
    return number.quantize(Decimal(f"1e{-scale}"), context=_WIDE)


def as_float(number: Decimal) -> float:
    """It has more than 15 digits if the number has."""
    near = float(number)
    if is_exact(number):
        return near
    return _FromDecimal(nextafter(near, 0) if is_exact(read_number(near)) else near)


def cut_float(value: Any) -> Any:
    """PostgreSQL keeps 15 digits of a float that it turns into a decimal."""
    return float(f"{value:.{_DIGITS}g}") if type(value) is float else value


def with_floats(parameters: Any) -> Any:
    """The parameters of raw SQL, in which Python's `sqlite3` would refuse a `Decimal`."""
    if isinstance(parameters, dict):
        return dict(zip(parameters, with_floats(parameters.values()), strict=True))
    values = [as_float(one) if isinstance(one, Decimal) else one for one in parameters]
    if any(isinstance(one, float) and isnan(one) for one in values):
        raise Unsupported("NaN, which it stores as null")
    return values


class ExactNumeric(sa.Numeric[Any]):
    """SQLAlchemy's own would round what it reads, and by the float's binary value."""

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        def write(value: Any) -> float | None:
            text = f"{value:.{_DIGITS}g}" if isinstance(value, float) else value  # as PostgreSQL
            return None if value is None else as_float(Decimal(text))

        return write

    def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[Any], Any] | None:
        places = self.scale or (0 if self.precision or self.scale == 0 else 10)

        def read(value: Any) -> Decimal | None:
            if value is None:
                return None
            number = Decimal(f"{value:.{_DIGITS}g}" if isinstance(value, float) else value)
            padded = rounded(number, places) if number.is_finite() else number
            return padded if padded == number else number

        return read if self.asdecimal else None


class Float(sa.Float[Any]):
    """Its column may hold decimals in PostgreSQL, by a variant."""

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        def write(value: Any) -> float | None:
            kind = _FromDecimal if isinstance(value, Decimal) else float
            return None if value is None else kind(value)

        return write


def add_decimal_functions(connection: sqlite3.Connection, has_decimals: bool) -> None:
    functions: dict[str, Callable[..., Any]] = {
        "sandbox_decimal": _decimal,
        "sandbox_cut_float": cut_float,
        "sandbox_calculate": _calculate,
    }
    if has_decimals:
        functions["round"] = _round
        connection.create_window_function("sum", 1, _Sum)
        connection.create_window_function("avg", 1, _Average)
    for name, function in functions.items():
        connection.create_function(name, -1, reporting(function), deterministic=True)


def read_number(value: Any) -> Decimal:
    try:
        return Decimal(str(value))
    except ArithmeticError:
        raise InvalidValue(f"{value!r:.80} is not a number") from None


def _decimal(value: Any, precision: int | None, scale: int | None) -> float | None:
    """A value as a column of this size holds it."""
    if value is None:
        return None
    number = read_number(value)
    if not number.is_finite() or (precision and number.adjusted() > precision and number):
        raise sqlite3.DataError("numeric field overflow")
    kept = number if scale is None else rounded(number, scale)
    if precision and kept and kept.adjusted() >= precision - (scale or 0):
        raise sqlite3.DataError("numeric field overflow")
    if not is_exact(number):
        bounds = (_WIDE.fma(number, side, number) for side in (_NEAR, -_NEAR))
        if scale is None or any(rounded(bound, scale) != kept for bound in bounds):
            raise Unsupported(f"a decimal near {number} that needs more than {_DIGITS} digits")
    return float(kept) or 0.0  # never -0.0


def _round(value: Any, scale: int | None = 0) -> float | None:
    return None if scale is None else _decimal(value, None, int(scale))


def _calculate(*parts: Any) -> int | float | None:
    """Operands with the signs between them."""
    if any(isinstance(one, str) and _TIME.match(one) for one in parts[::2]):
        raise Unsupported("arithmetic on a date, time or interval. Work it out in Python")
    if None in parts:
        return None
    numbers = [int(one) if _WHOLE.fullmatch(str(one)) else read_number(one) for one in parts[::2]]
    signs = list(parts[1::2])
    while signs:
        at = next((at for at, sign in enumerate(signs) if sign in "*/%"), 0)
        sign, (left, right) = signs.pop(at), numbers[at : at + 2]
        if sign in "/%" and not right:
            raise sqlite3.DataError("division by zero")
        result = _OPERATIONS[sign](left, right)
        whole = isinstance(left, int) and isinstance(right, int)
        numbers[at : at + 2] = [int(result) if whole else result]
    return _stored(numbers[0])


def _stored(number: int | Decimal) -> int | float:
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise sqlite3.DataError("integer overflow")
    return number if isinstance(number, int) else as_float(number)


class _Sum:
    def __init__(self) -> None:
        self.total, self.count, self.whole = Decimal(0), 0, True

    @reporting
    def step(self, value: Any, sign: int = 1) -> None:
        if value is not None:
            self.total = _WIDE.fma(read_number(value), sign, self.total)
            self.count += sign
            self.whole &= isinstance(value, int)

    def inverse(self, value: Any) -> None:
        self.step(value, -1)

    @reporting
    def value(self) -> int | float | None:
        return _stored(int(self.total) if self.whole else self.total) if self.count else None

    def finalize(self) -> Any:
        return self.value()


class _Average(_Sum):
    def value(self) -> float | None:
        return as_float(_WIDE.divide(self.total, self.count)) if self.count else None

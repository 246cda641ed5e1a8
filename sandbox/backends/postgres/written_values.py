"""What a column in PostgreSQL would make of a value that a case or a check writes."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql as pg
from sqlalchemy.types import NullType, TypeEngine

from sandbox.backends.postgres.change_log import TEXT_SETTINGS
from sandbox.backends.postgres.server import explain, server
from sandbox.core.column_types import is_decimal
from sandbox.errors import InputError
from sandbox.processes import once_a_process

_DIALECT = sa.make_url("postgresql+psycopg://").get_dialect()()
_BITS = (sa.SmallInteger, 15), (sa.BigInteger, 63), (sa.Integer, 31)
# A value of these has several spellings, or is read as an object that a file cannot hold.
_RESPELT = re.compile(
    "INET|CIDR|MACADDR8?|MONEY|UUID|TSVECTOR|(INT[48]|NUM|DATE|TS|TSTZ)(MULTI)?RANGE"
)
_connection = once_a_process(lambda: server().connect(**TEXT_SETTINGS))


def check_value(column: sa.Column[Any], value: Any) -> None:
    kind = column.type.dialect_impl(_DIALECT)  # a decorated type may store the value in any way
    if isinstance(value, str) and "\0" in value:
        raise InputError("holds a NUL character, which PostgreSQL cannot store")
    if type(value) is int:
        bits = next((bits for size, bits in _BITS if isinstance(kind, size)), None)
        if bits and not -(2**bits) <= value < 2**bits:
            raise InputError(f"is too large for this column, whose integers end at 2**{bits}")
    if isinstance(value, Decimal) and value.is_finite() and is_decimal(kind):
        places = kind.scale or 0
        if kind.precision is not None and value != Decimal(f"{value:.{max(places, 0)}f}"):
            raise InputError(f"{value} would be rounded to this column's {places} places")


def as_stored(column: sa.Column[Any], value: Any) -> Any:
    name, kind = _stored_as(column.type)
    if isinstance(value, list) and name.endswith("[]"):
        return [as_stored(column, item) for item in value]
    name = name.rstrip("[]")
    if name == "MONEY" and type(value) in (int, float, Decimal):
        value = str(value)
    if not isinstance(value, str):
        return value
    if padded := re.match(r"N?CHAR\((\d+)\)", name):  # a cast would also cut it short
        return value.rstrip(" ").ljust(int(padded[1]))
    return _cast(str(value), name, kind) if _RESPELT.fullmatch(name) else value


@lru_cache(maxsize=4096)
def _stored_as(kind: TypeEngine[Any]) -> tuple[str, TypeEngine[Any]]:
    """Its name in SQL, and the type of one value. A decorator has no name, since it may give
    values any form."""
    there = kind.dialect_impl(_DIALECT)
    if isinstance(there, pg.DOMAIN):
        return _stored_as(there.data_type)
    if isinstance(there, sa.ARRAY):
        name, item = _stored_as(there.item_type)
        return f"{name}[]", item
    if isinstance(there, sa.TypeDecorator | sa.Enum | NullType):
        return "", there
    return kind.compile(_DIALECT), there


@lru_cache(maxsize=4096)
def _cast(text: str, name: str, kind: TypeEngine[Any]) -> Any:
    try:
        [(value,)] = _connection().execute(f"SELECT %s::text::{name}", [text])
    except psycopg.DataError as error:
        raise InputError(explain(error)) from None
    convert = kind.result_processor(_DIALECT, None)
    return convert(value) if convert else value

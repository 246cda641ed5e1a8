"""The Python type of a column's values, from its SQL type."""

from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, TypeGuard

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from sandbox.core.custom_types import can_be_written

_POSTGRES_TYPES: dict[str, Any] = {"HSTORE": dict[str, str | None], "MONEY": Decimal | str}


def stored_type(kind: TypeEngine[Any]) -> TypeEngine[Any]:
    """The type under any decorators, or under a PostgreSQL domain."""
    while isinstance(kind, sa.TypeDecorator) and not isinstance(kind, sa.Interval):
        kind = kind.impl_instance
    return stored_type(kind.data_type) if hasattr(kind, "data_type") else kind


def is_decimal(kind: object) -> TypeGuard[sa.Numeric[Any]]:
    return isinstance(kind, sa.Numeric) and not isinstance(kind, sa.Float)


def python_type(kind: TypeEngine[Any]) -> Any:
    """`Any` if SQLAlchemy does not say."""
    if isinstance(kind, sa.PickleType):
        return Any
    stored = stored_type(kind)
    if isinstance(stored, sa.JSON):
        return Any
    if (name := type(stored).__name__) in _POSTGRES_TYPES:
        return _POSTGRES_TYPES[name]
    if isinstance(stored, sa.Enum):
        return stored.enum_class or Literal[tuple(stored.enums)]
    if isinstance(stored, sa.ARRAY):
        item: Any = python_type(stored.item_type) | None
        if stored.dimensions is None:  # PostgreSQL does not record how many there are
            return list[item] | list[list[item]]
        for _ in range(stored.dimensions):
            item = list[item]
        return item
    for one in kind, stored:
        with suppress(NotImplementedError):  # where SQLAlchemy 2.1 says `object`
            if (found := one.python_type) is not object and can_be_written(found):
                return found
    return Any

"""Columns whose type is a decorator that converts what it stores.

It may give objects, such as a currency or a phone number. A file cannot hold those, so cases
and records have the value that is stored.
"""

from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from pydantic import PydanticSchemaGenerationError, TypeAdapter
from pydantic_core import PydanticSerializationError
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.types import TypeEngine

from sandbox.core.shapes import Shape
from sandbox.core.values import Reader, jsonable
from sandbox.errors import InputError
from sandbox.files.document import settle_types

_PLAIN = (
    *(type(None), str, bytes, int, float, Decimal, date, time, timedelta, UUID, Enum),
    *(list, tuple, set, frozenset, dict),
)
_DIALECT = DefaultDialect()


def converts(kind: TypeEngine[Any]) -> bool:
    """Whether it is a decorator that may give another value than it stores."""
    unchanged = sa.TypeDecorator.process_result_value
    return isinstance(kind, sa.TypeDecorator) and type(kind).process_result_value is not unchanged


def can_be_written(annotation: Any) -> bool:
    if annotation in _PLAIN:
        return True
    try:
        TypeAdapter(annotation)
    except PydanticSchemaGenerationError:
        return False
    return True


def without_objects(kind: TypeEngine[Any], value: Any, keep_json: bool) -> Any:
    """`keep_json` spares an object that JSON can hold, such as a dataclass."""
    if isinstance(value, _PLAIN) or not converts(kind) or (keep_json and _fits_json(value)):
        return value
    assert isinstance(kind, sa.TypeDecorator)
    return without_objects(kind.impl_instance, kind.process_bind_param(value, _DIALECT), keep_json)


def as_object(kind: TypeEngine[Any], value: Any) -> Any:
    """The other way."""
    assert isinstance(kind, sa.TypeDecorator)
    return None if value is None else kind.process_result_value(value, _DIALECT)


def as_taken(kind: TypeEngine[Any], value: Any) -> Any:
    """As an object, if the type takes nothing else."""
    is_refused = type(value) is _stored_class(kind) and _given_back(kind, value) is None
    return as_object(kind, value) if is_refused else value


def is_undeclared(kind: TypeEngine[Any], annotation: Any) -> bool:
    """Whether all that is known of its values is that they are stored as text or whole numbers."""
    return converts(kind) and annotation in (str, str | None, int, int | None)


def read_by_trial(kind: TypeEngine[Any], read: Reader, written: Any) -> Any:
    """A written value as the class that the type gives back for it, such as a dict for JSON text.
    `read` reads it as what is stored."""
    try:
        value, refusal = read(written), None
    except InputError as error:
        value, refusal = settle_types(written), error
    back = None if value is None else _given_back(kind, value)
    if isinstance(back, dict | list):
        return value if isinstance(value, dict | list) else back
    if back is not None and type(back) is not _stored_class(kind):
        return Shape.of(type(back)).read(written)
    if refusal:
        raise refusal
    return value


def _stored_class(kind: TypeEngine[Any]) -> type:
    if isinstance(kind, sa.TypeDecorator):
        return _stored_class(kind.impl_instance)
    return int if isinstance(kind, sa.Integer) else str


def _given_back(kind: TypeEngine[Any], value: Any) -> Any:
    """None if the type does not take the value."""
    assert isinstance(kind, sa.TypeDecorator)
    try:
        stored = kind.process_bind_param(value, _DIALECT)
        return without_objects(kind, kind.process_result_value(stored, _DIALECT), keep_json=False)
    except (TypeError, ValueError, AttributeError, LookupError, NotImplementedError):
        return None
    except Exception as error:
        raise InputError(f"{type(kind).__name__} refuses it: {error}") from error


def _fits_json(value: Any) -> bool:
    try:
        jsonable(value)
    except PydanticSerializationError:
        return False
    return True

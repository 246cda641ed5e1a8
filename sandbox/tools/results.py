"""What a function returns, as JSON values."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from sandbox.core.custom_types import without_objects
from sandbox.core.values import jsonable

_ATOMS = frozenset([str, int, bool, type(None)])


def as_json(result: Any) -> Any:
    """A model object gives its columns, and a query's row its named values, at any depth."""
    if type(result) in _ATOMS:
        return result
    if isinstance(result, BaseModel):
        return jsonable(result)
    if isinstance(result, sa.Row):
        result = result._asdict()
    elif hasattr(result, "__mapper__"):
        columns = sa.inspect(result).mapper.column_attrs
        result = {
            one.key: without_objects(one.columns[0].type, getattr(result, one.key), keep_json=True)
            for one in columns
            if not one.deferred or one.key in result.__dict__
        }
    elif is_dataclass(result) and not hasattr(result, "__pydantic_serializer__"):
        result = {field.name: getattr(result, field.name) for field in fields(result)}
    if isinstance(result, list | tuple | Iterator):
        return [as_json(item) for item in result]
    if isinstance(result, Mapping):
        plain = {key: as_json(item) for key, item in result.items()}
        return plain if all(type(key) is str for key in plain) else jsonable(plain)
    return jsonable(result)

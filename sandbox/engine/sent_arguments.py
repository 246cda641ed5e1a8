"""An argument that is written in a case, as an agent would send it.

To validate it and dump the result would not do: that fills in defaults, so a partial update would
name every field, and it runs the tool's validators twice.
"""

from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel

from sandbox.core.matchers import keys_of
from sandbox.core.shapes import Member, Shape
from sandbox.core.values import jsonable
from sandbox.errors import InputError
from sandbox.files.document import settle_types

_ANY = Shape.of(Any)
_SPELT_BY_TYPE = bool, int, float, Decimal, date, time, timedelta, Enum


def as_sent(written: Any, shape: Shape, read: Any = None) -> Any:
    """`read` is the validated value, which tells which model of a union was meant."""
    if isinstance(written, RootModel):
        return as_sent(written.root, shape)
    if isinstance(written, BaseModel):
        return as_sent(_as_written(written), Shape.of(type(written)))
    if isinstance(written, Mapping):
        held = keys_of(read) or {}
        shape = Shape.of(type(read)) if held and not isinstance(read, Mapping) else shape
        members = {key: _member(shape, str(key)) for key in written}
        return jsonable(
            {
                key: as_sent(written[key], Shape.of(one.kind), held.get(one.name))
                for key, one in members.items()
            }
        )
    if isinstance(written, list | tuple):
        items = dict(enumerate(read)) if isinstance(read, list | tuple) else {}
        return [
            as_sent(item, shape.item_at(at) or _ANY, items.get(at))
            for at, item in enumerate(written)
        ]
    if type(read) in (int, float) and shape.allows(str):  # which would take any unquoted value
        return jsonable(settle_types(written))
    try:
        typed = shape.bare.read(written)
    except InputError:  # only a validator of the tool's own knows this form
        return jsonable(str(written) if isinstance(written, str) else written)
    if isinstance(typed, _SPELT_BY_TYPE) or not isinstance(written, str):
        return jsonable(typed)
    return str(written)


def _member(shape: Shape, key: str) -> Member:
    try:
        return shape.member(key)
    except InputError:  # the tool will refuse it
        return Member(key, Any)


def _as_written(model: BaseModel) -> dict[str, Any]:
    """The fields that were given, and any tag that tells it from the other models of a union."""
    given = {
        one.alias or one.name: getattr(model, one.name)
        for one in Shape.of(type(model)).members.values()
        if one.name in model.model_fields_set or len(Shape.of(one.kind).choices or ()) == 1
    }
    return given | (model.model_extra or {})

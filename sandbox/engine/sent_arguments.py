"""An argument that is written in a case, as an agent would send it.

To validate it and dump the result would not do: that fills in defaults, so a partial update would
name every field, and it runs the tool's validators twice.
"""

from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel

from sandbox.core.shapes import Shape
from sandbox.core.values import jsonable
from sandbox.errors import InputError

_ANY = Shape.of(Any)
_SPELT_BY_TYPE = bool, int, float, Decimal, date, time, timedelta, Enum


def as_sent(written: Any, shape: Shape) -> Any:
    if isinstance(written, BaseModel):
        return written.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(written, Mapping):
        return jsonable({key: as_sent(part, _under(shape, key)) for key, part in written.items()})
    if isinstance(written, list | tuple):
        return [as_sent(item, shape.item_at(at) or _ANY) for at, item in enumerate(written)]
    try:
        typed = shape.bare.read(written)
    except InputError:  # only a validator of the tool's own knows this form
        return jsonable(str(written) if isinstance(written, str) else written)
    if isinstance(typed, _SPELT_BY_TYPE) or not isinstance(written, str):
        return jsonable(typed)
    return str(written)


def _under(shape: Shape, key: Any) -> Shape:
    try:
        return Shape.of(shape.member(str(key)).kind)
    except InputError:  # the tool will refuse it
        return _ANY

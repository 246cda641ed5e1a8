"""Arrays that SQLite holds as JSON, by a type's variant."""

import json
import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from sandbox.backends.sqlite.engine import dialect
from sandbox.backends.sqlite.type_variants import POSTGRES
from sandbox.backends.sqlite.unsupported import Unsupported

_ITEMS: dict[Any, tuple[type, ...]] = {
    sa.Integer: (int,),
    sa.Boolean: (bool,),
    (sa.Numeric, sa.Float): (int, float),
    sa.String: (str,),
}


def item_type(kind: TypeEngine[Any]) -> TypeEngine[Any] | None:
    """None unless it is such an array."""
    here, there = kind.dialect_impl(dialect()), kind.dialect_impl(POSTGRES)
    return there.item_type if isinstance(there, sa.ARRAY) and isinstance(here, sa.JSON) else None


def require_array(item: TypeEngine[Any], text: str, where: str) -> None:
    if text in ("null", "{}"):  # None, and an empty array as a server's default
        return
    if not (text.startswith("[") and _is_array(item, json.loads(text))):
        raise Unsupported(f"{text:.40} in {where}, which is not an array of that column's type")


def _is_array(kind: TypeEngine[Any], items: list[Any]) -> bool:
    """Whether a server would keep this as it is, in an array of `kind`."""
    if isinstance(kind, sa.JSON | sa.TypeDecorator):
        return True
    if items and all(isinstance(one, list) and len(one) == len(items[0]) > 0 for one in items):
        return _is_array(kind, [item for row in items for item in row])
    return all(one is None or _is_item(kind, one) for one in items)


def _is_item(kind: TypeEngine[Any], item: Any) -> bool:
    if isinstance(kind, sa.Enum):  # JSON has a member's value, where a server has its label
        return item in [*kind.enums, *(one.value for one in kind.enum_class or ())]
    if isinstance(kind, sa.Uuid):
        return bool(re.fullmatch(r"(?i)\{?([\da-f]{4}-?){8}}?", str(item)))
    if isinstance(kind, sa.String) and kind.length and len(str(item)) > kind.length:
        return False
    return all(type(item) in types for group, types in _ITEMS.items() if isinstance(kind, group))

"""Addresses that SQLite holds as text, and arrays that it holds as JSON, by a type's variant."""

import json
import re
from ipaddress import ip_interface, ip_network
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from sandbox.backends.sqlite.engine import dialect
from sandbox.backends.sqlite.type_variants import POSTGRES, postgres_type
from sandbox.backends.sqlite.unsupported import InvalidValue, Unsupported
from sandbox.core.column_types import stored_type

_MAC = re.compile(r"(?i)([\da-f]{1,2}[:-]){5}[\da-f]{1,2}|([\da-f]{2}[:.-]?){5}[\da-f]{2}")
_ITEMS: dict[Any, tuple[type, ...]] = {
    sa.Integer: (int,),
    sa.Boolean: (bool,),
    (sa.Numeric, sa.Float): (int, float),
    sa.String: (str,),
}


def is_other_kind(kind: TypeEngine[Any]) -> bool:
    """Not if a decorator may give the values another form in one of the databases."""
    here, there = kind.dialect_impl(dialect()), kind.dialect_impl(POSTGRES)
    if isinstance(there, sa.ARRAY):
        return isinstance(here, sa.JSON)
    plain = isinstance(stored_type(here), sa.String) and not here.bind_processor(dialect())
    return plain and type(postgres_type(kind)).__name__ in ("INET", "CIDR", "MACADDR")


def require_fit(kind: TypeEngine[Any], text: str, where: str) -> None:
    """`kind` is the type in PostgreSQL."""
    if not isinstance(kind, sa.ARRAY):
        if not _is_address(name := type(kind).__name__, text):
            raise InvalidValue(f"{text!r:.40} is not a valid {name}, which {where} needs")
    elif text not in ("null", "{}"):  # None, and an empty array as a server's default
        fits = text.startswith("[") and _is_array(kind.item_type, json.loads(text))
        if not fits:
            raise Unsupported(f"{text:.40} in {where}, which is not an array of that column's type")


def _is_address(kind: str, text: str) -> bool:
    if kind == "MACADDR":
        return bool(_MAC.fullmatch(text.strip()))
    # PostgreSQL takes zeros in front of a number, and 10.1/16, but no zone or netmask.
    if short := re.fullmatch(r"([0-9.]+)(/[0-9]+)?", text):
        parts = [re.sub(r"^0+\B", "", part) for part in short[1].split(".")]
        if kind == "CIDR" or (short[2] and int(short[2][1:]) // 8 <= len(parts)):
            parts += ["0"] * (4 - len(parts))
        text = ".".join(parts) + (short[2] or "")
    read = ip_network if kind == "CIDR" else ip_interface
    try:
        read(text)
    except ValueError:
        return False
    return not re.search(r"%|/.*\.", text)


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

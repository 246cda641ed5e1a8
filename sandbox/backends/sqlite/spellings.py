"""Addresses and UUIDs that SQLite holds as text, where a type's variant has PostgreSQL's own."""

import re
import sqlite3
from functools import lru_cache, partial
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from sandbox.backends.sqlite.engine import dialect
from sandbox.backends.sqlite.type_variants import postgres_type
from sandbox.backends.sqlite.unsupported import InvalidValue, reporting
from sandbox.core.column_types import stored_type

SPELLINGS = "INET", "CIDR", "MACADDR", "UUID"
_MAC = re.compile(r"(?i)([\da-f]{1,2}[:-]){5}[\da-f]{1,2}|([\da-f]{2}[:.-]?){5}[\da-f]{2}")
_UUID = re.compile(r"(?i)\{?([0-9a-f]{4}-?){8}}?")
_CLASSES = (240, 32), (224, 8), (192, 24), (128, 16), (0, 8)  # masks, by the first number


@lru_cache(maxsize=4096)
def spelling_of(kind: TypeEngine[Any]) -> str | None:
    """None if a decorator may give the values another form in one of the databases."""
    here, there = kind.dialect_impl(dialect()), postgres_type(kind)
    plain = isinstance(stored_type(here), sa.String) and not here.bind_processor(dialect())
    name = "UUID" if isinstance(there, sa.Uuid) else type(there).__name__
    return name if plain and name in SPELLINGS else None


def require_spelling(kind: str, text: str, where: str) -> None:
    if not _read(kind, text):
        raise InvalidValue(f"{text!r:.40} is not a valid {kind}, which {where} needs")


def add_spelling_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("sandbox_spelled", 2, reporting(spelled), deterministic=True)
    for kind in SPELLINGS:
        connection.create_collation(f"sandbox_{kind}", partial(_compare, kind))


def spelled(value: Any, kind: str) -> Any:
    """As it would come back from PostgreSQL. What is not one is left to be refused."""
    address = _read(kind, str(value))
    if not isinstance(address, IPv4Interface | IPv6Interface):
        return address or value
    is_one_host = kind == "INET" and address.network.prefixlen == address.max_prefixlen
    return str(address.ip if is_one_host else address)


def _compare(kind: str, one: str, other: str) -> int:
    first, second = _place(kind, one), _place(kind, other)
    return (first > second) - (first < second)


@lru_cache(maxsize=4096)
def _place(kind: str, text: str) -> tuple[int, int, int, int, str]:
    address = _read(kind, text)
    if not isinstance(address, IPv4Interface | IPv6Interface):
        return 0, 0, 0, 0, address or text
    network = address.network
    return address.version, int(network.network_address), network.prefixlen, int(address), ""


def _read(kind: str, text: str) -> IPv4Interface | IPv6Interface | str | None:
    if kind == "UUID":
        return str(UUID(text)) if _UUID.fullmatch(text) else None
    return _mac_address(text.strip()) if kind == "MACADDR" else _ip_address(kind, text)


def _mac_address(text: str) -> str | None:
    if not _MAC.fullmatch(text):
        return None
    parts = re.split("[:.-]", text.lower())
    pairs = parts if len(parts) == 6 else re.findall("..", "".join(parts))
    return ":".join(pair.zfill(2) for pair in pairs)


def _ip_address(kind: str, text: str) -> IPv4Interface | IPv6Interface | None:
    """PostgreSQL takes zeros in front of a number, and 10.1/16, but no zone or netmask."""
    if short := re.fullmatch(r"([0-9]+(?:\.[0-9]+)*)(?:/([0-9]+))?", text):
        parts, mask = [int(part) for part in short[1].split(".")], short[2]
        if kind == "CIDR" and not mask:
            mask = _mask_of_class(parts)
        if mask and (kind == "CIDR" or int(mask) // 8 <= len(parts)):
            parts += [0] * (4 - len(parts))
        text = ".".join(map(str, parts)) + (f"/{mask}" if mask else "")
    try:
        address = ip_interface(text)
    except ValueError:
        return None
    has_a_host = kind == "CIDR" and address.ip != address.network.network_address
    return None if has_a_host or re.search(r"%|/.*\.", text) else address


def _mask_of_class(parts: list[int]) -> str:
    """For a network with no mask: that of its old class, if this covers the numbers given."""
    by_class = next(bits for first, bits in _CLASSES if parts[0] >= first)
    return "4" if parts == [224] else str(max(by_class, 8 * len(parts)))

"""What a server knows of a column and SQLite does not: which values fit, and an enum's order."""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from sandbox.backends.sqlite.arrays import item_type, require_array
from sandbox.backends.sqlite.kinds import ENUM, decimal_kind
from sandbox.backends.sqlite.spellings import (
    SPELLINGS,
    add_spelling_functions,
    require_spelling,
    spelling_of,
)
from sandbox.backends.sqlite.sql_text import Kind
from sandbox.backends.sqlite.type_variants import followed_type, postgres_type
from sandbox.backends.sqlite.unsupported import InvalidValue, Unsupported, reporting
from sandbox.core.column_types import is_decimal, stored_type

_KINDS: dict[str, Any] = {
    "float": sa.Float,
    "integer": sa.Integer,
    "boolean": sa.Boolean,
    "date": sa.Date,
    "time": (sa.DateTime, sa.Time),
    "text": sa.String,
}
_BY_CODE_POINT = "C", "POSIX"


class Columns:
    """The columns of one world, by the names that its SQL uses."""

    def __init__(self, tables: Iterable[sa.Table]) -> None:
        self._tables = {t.name.lower(): {c.name.lower(): c for c in t.columns} for t in tables}
        self._enums: dict[tuple[str, ...], str] = {}
        self.numbered = [column for one in self._tables.values() for column in one.values()]
        self._numbers = {column: number for number, column in enumerate(self.numbered)}
        self.types = {one: followed_type(one.type) for one in self.numbered}
        self.spellings = {one: name for one in self.numbered if (name := spelling_of(one.type))}
        self._arrays = {one: item for one in self.numbered if (item := item_type(one.type))}
        self._kinds = {one: self._kind(one, number) for one, number in self._numbers.items()}
        self.labels = {name: labels for labels, name in self._enums.items()}  # by an enum's kind
        self.results = {  # of each table, and later of each view
            table: [(name, self._kinds[column]) for name, column in columns.items()]
            for table, columns in self._tables.items()
        }

    def writable(self, table: str) -> dict[str, tuple[object, Kind]]:
        """The columns that an INSERT with no list of its own fills."""
        columns = self._tables.get(table, {}).items()
        return {name: (self.types[c], self._kinds[c]) for name, c in columns if c.computed is None}

    def constraints(self, table: str, name: str) -> str:
        """To add to a column's definition. Only a doubtful value costs a call of Python."""
        if (column := self._tables.get(table, {}).get(name)) is None:
            return ""
        kind, it = self._kinds[column].name, '"{}"'.format(column.name.replace('"', '""'))
        added = f" COLLATE {kind}" if kind.startswith(ENUM) else ""
        if _ignores_case(self.types[column]):
            added += " COLLATE sandbox_any_case"
        if column in self.spellings:
            added += f" COLLATE sandbox_{kind}"
        if column.primary_key and kind in ("text", *SPELLINGS):
            added += " NOT NULL"
        in_doubt = column in self.spellings or column in self._arrays
        if fits := "0" if in_doubt else _surely_fits(self.types[column], it):
            number = self._numbers[column]
            added += f" CHECK ({it} IS NULL OR {fits} OR sandbox_fit({number}, {it}))"
        return added

    def install(self, connection: sqlite3.Connection) -> None:
        connection.create_function("sandbox_fit", 2, reporting(self._fit), deterministic=True)
        connection.create_collation("sandbox_any_case", _compare_in_any_case)
        if self.spellings:
            add_spelling_functions(connection)
        for labels, name in self._enums.items():
            places = {label: place for place, label in enumerate(labels)}
            connection.create_collation(name, partial(_compare_labels, places))

    def _fit(self, number: int, value: Any) -> bool:
        column = self.numbered[number]
        if column in self.spellings:
            require_spelling(self.spellings[column], str(value), str(column))
        elif column in self._arrays:
            require_array(self._arrays[column], str(value), str(column))
        return _fit(column, value)

    def _kind(self, column: sa.Column[Any], number: int) -> Kind:
        kind = self.types[column]
        if column in self.spellings:
            return Kind(self.spellings[column])
        if isinstance(kind, sa.Enum) and kind.native_enum:
            return Kind(self._enums.setdefault(tuple(kind.enums), f"{ENUM}{len(self._enums)}"))
        declared = getattr(stored_type(column.type), "collation", None)  # to SQLite too
        if declared or getattr(kind, "collation", None) in _BY_CODE_POINT or _ignores_case(kind):
            return Kind("collated")
        if is_decimal(kind):
            return decimal_kind((kind.precision, kind.scale))
        if isinstance(kind, sa.DateTime) and kind.timezone and not column.info.get("zoneless"):
            return Kind("zoned")
        name = next((name for name, types in _KINDS.items() if isinstance(kind, types)), "other")
        return Kind(name, column=number if name == "text" else None)


def _ignores_case(kind: object) -> bool:
    return type(kind).__name__ == "CITEXT"


def _compare_in_any_case(one: str, other: str) -> int:
    return (one.lower() > other.lower()) - (one.lower() < other.lower())


def _compare_labels(places: dict[str, int], one: str, other: str) -> int:
    return places.get(one, -1) - places.get(other, -1) or (one > other) - (one < other)


def _bits(kind: object) -> int:
    """A plain INTEGER keeps 64 bits, since it is what any `int` of a model becomes."""
    return 15 if isinstance(kind, sa.SmallInteger) else 63


def _surely_fits(kind: object, it: str) -> str:
    if isinstance(kind, sa.Enum) and kind.native_enum:
        labels = ", ".join("'{}'".format(label.replace("'", "''")) for label in kind.enums)
        return f"{it} COLLATE BINARY IN ({labels})"
    if isinstance(kind, sa.String):
        short = f" AND length({it}) <= {kind.length}" if kind.length else ""
        return f"NOT instr({it}, char(0)){short}"
    if isinstance(kind, sa.Integer):
        return f"typeof({it}) = 'integer' AND {it} >> {_bits(kind)} IN (0, -1)"
    if isinstance(kind, sa.Uuid):
        return f"length({it}) = 32 AND {it} NOT GLOB '*[^0-9a-f]*'"
    if isinstance(kind, sa.Float):
        return f"typeof({it}) <> 'text'"
    return f"{it} IN (0, 1)" if isinstance(kind, sa.Boolean) else ""


def _fit(column: sa.Column[Any], value: Any) -> bool:
    kind = postgres_type(column.type)
    where = f"{column.table.name}.{column.name}"
    if isinstance(kind, sa.Enum) and kind.native_enum and value not in kind.enums:
        raise InvalidValue(f"{value!r:.40} is not among the values of {where}")
    if isinstance(kind, sa.String) and isinstance(value, str):
        if "\0" in value:
            raise InvalidValue(f"{where} cannot hold a NUL character")
        if kind.length and len(value.rstrip(" ")) > kind.length:
            raise InvalidValue(f"value too long for {where}, which holds {kind.length} characters")
        if kind.length and len(value) > kind.length:
            raise Unsupported(f"spaces past the length of {where}, which it does not cut off")
    if isinstance(kind, sa.Integer | sa.Float) and isinstance(value, str):
        raise InvalidValue(f"{value!r:.40} is not a number, which {where} needs")
    if isinstance(kind, sa.Integer) and isinstance(value, float):
        raise Unsupported(f"{value} in the integer column {column.name}, which it does not round")
    if isinstance(kind, sa.Integer) and type(value) is int and value >> _bits(kind) not in (0, -1):
        raise sqlite3.DataError(f"integer overflow: {value} does not fit {where}")
    if isinstance(kind, sa.Uuid) and isinstance(value, str):
        try:
            UUID(value)
        except ValueError:
            raise InvalidValue(f"{value!r:.40} is not a UUID, which {where} needs") from None
    if isinstance(kind, sa.Boolean):
        raise Unsupported(f"{value!r:.40} in the boolean column {where}. Write TRUE or FALSE")
    return True

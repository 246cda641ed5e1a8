"""The world at one moment: the seeded rows, with those that differ laid over it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sandbox.core.records import Change, Key, Row
from sandbox.core.schema import Link, Schema
from sandbox.core.table import Table
from sandbox.core.values import show_fields

M = TypeVar("M")
Lookup = Callable[[Table, Row], list[Row]]


class State:
    """A read-only view of every table. It stays valid after the trial has moved on."""

    __slots__ = ("_base", "_layers", "schema")

    def __init__(
        self, schema: Schema, base: Lookup, layers: dict[str, dict[Key, Row | None]] | None = None
    ) -> None:
        self.schema = schema
        self._base = base
        self._layers = layers or {}

    def get(self, model: type[M], key: Any) -> M | None:
        """The row with this primary key (a tuple, if the key has several columns)."""
        table = self.schema[model]
        parts = key if isinstance(key, tuple) else (key,)
        if None in parts:
            return None
        typed = tuple([table.read(n, part) for n, part in zip(table.key, parts, strict=True)])
        row = self.row(table, typed)
        return None if row is None else table.instance(row)

    def rows(self, model: type[M], /, **where: Any) -> list[M]:
        """The rows whose columns have these values."""
        table = self.schema[model]
        return [table.instance(row) for row in self.find(table, typed_filter(table, where))]

    def row(self, table: Table, key: Key) -> Row | None:
        layer = self._layers.get(table.name)
        if layer and key in layer:
            return layer[key]
        found = self._base(table, dict(zip(table.key, key, strict=True)))
        if not found:
            return None
        # Where a key ignores case, the row may have been found under another spelling.
        return layer.get(table.key_of(found[0]), found[0]) if layer else found[0]

    def find(self, table: Table, where: Row) -> list[Row]:
        if tuple(where) == table.key:
            row = self.row(table, tuple(where.values()))
            return [row] if row else []
        rows = self._base(table, where)
        if not (layer := self._layers.get(table.name)):
            return rows
        merged = {table.key_of(row): row for row in rows} | layer
        return [row for row in merged.values() if row and holds(row, where)]

    def changed(self, changes: Iterable[Change]) -> "State":
        layers = dict(self._layers)
        for change in changes:
            if layers.get(change.table) is self._layers.get(change.table):
                layers[change.table] = dict(self._layers.get(change.table, ()))
            layers[change.table][tuple(change.key.values())] = change.after
        return State(self.schema, self._base, layers)

    def dangling(self, change: Change) -> str | None:
        """How this change, already part of this state, breaks a foreign key, if it does."""
        for link in self.schema.links:
            if change.after and link.child.name == change.table:
                held = {column: change.after[column] for column in link.columns}
                if self._lacks_parent(link, held):
                    return f"{change.table} has {show_fields(held)}, but no {link.parent.name} does"
            if change.before and link.parent.name == change.table:
                held = {column: change.before[target] for column, target in link.columns.items()}
                if self._lacks_parent(link, held) and self.find(link.child, held):
                    return f"{link.child.name} rows still have {show_fields(held)}"
        return None

    def _lacks_parent(self, link: Link, held: Row) -> bool:
        wanted = {link.columns[column]: value for column, value in held.items()}
        return None not in held.values() and not self.find(link.parent, wanted)


def typed_filter(table: Table, where: Row) -> Row:
    """A misspelt column or ill-typed value raises: matching nothing would let a check pass."""
    return {name: table.read(name, value) for name, value in where.items()}


def holds(row: Row, where: Row) -> bool:
    return all(row[name] == value for name, value in where.items())

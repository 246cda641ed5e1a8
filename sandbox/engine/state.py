"""The world at one moment: a shared image, with the rows that differ laid over it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from sandbox.engine.schema import Link, Schema
from sandbox.engine.table import Key, Row, Table
from sandbox.engine.values import jsonable, show, show_fields

M = TypeVar("M")
Lookup = Callable[[Table, Row], list[Row]]
ChangeKind = Literal["added", "updated", "removed"]


@dataclass(frozen=True, slots=True)
class Change:
    """One row, before and after. `before` is None if it was added, `after` if it was removed."""

    table: str
    key: Row
    before: Row | None
    after: Row | None

    @property
    def kind(self) -> ChangeKind:
        return "added" if self.before is None else "removed" if self.after is None else "updated"

    @property
    def row(self) -> Row:
        """The row as it was last seen."""
        return self.after or self.before or {}

    @property
    def fields(self) -> list[str]:
        """The columns that an update changed."""
        before, after = self.before, self.after
        return [name for name in after if before[name] != after[name]] if before and after else []

    def record(self) -> dict[str, Any]:
        return {
            "table": self.table,
            "kind": self.kind,
            "key": jsonable(self.key),
            "before": jsonable(self.before),
            "after": jsonable(self.after),
        }

    def __str__(self) -> str:
        if self.before and self.after:
            moves = (f"{n}: {show(self.before[n])} -> {show(self.after[n])}" for n in self.fields)
            return f"~ {self.table} {show_fields(self.key)}: {', '.join(moves)}"
        filled = {name: value for name, value in self.row.items() if value is not None}
        return f"{'+' if self.after else '-'} {self.table} {show_fields(filled)}"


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
        return found[0] if found else None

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


def net(changes: Iterable[Change]) -> list[Change]:
    """What a series of changes comes to, row by row."""
    rows: dict[tuple[str, Key], Change] = {}
    for change in changes:
        place = change.table, tuple(change.key.values())
        if first := rows.get(place):
            rows[place] = Change(change.table, change.key, first.before, change.after)
        else:
            rows[place] = change
    return [change for change in rows.values() if change.before != change.after]

"""The world at one moment: the seeded rows, with those that differ laid over it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import blake2b
from itertools import count
from typing import Any

from typing_extensions import TypeVar

from sandbox.core.matchers import literal
from sandbox.core.records import COPY, Change, Key, Row
from sandbox.core.schema import Link, RowType, Schema
from sandbox.core.table import Table
from sandbox.core.values import same, show_fields, storable
from sandbox.errors import InputError

M = TypeVar("M", default=Any)  # a row of a table that is given by its name
Lookup = Callable[[Table, Row], list[Row]]


class _Layer:
    """Some rows of one table, with None for those that are gone. It never changes."""

    __slots__ = ("_indexes", "rows")

    def __init__(self, rows: dict[Key, Row | None]) -> None:
        self.rows = rows
        self._indexes: dict[tuple[str, ...], dict[Key, list[Key]]] = {}

    def candidates(self, where: Row) -> Iterable[Key]:
        """The keys of all the rows that may have these values."""
        if not where or len(self.rows) < 4:
            return self.rows
        if (index := self._indexes.get(columns := tuple(where))) is None:
            index = {}
            for key, row in self.rows.items():
                if row:
                    index.setdefault(_hashable(map(row.get, columns)), []).append(key)
            self._indexes[columns] = index
        return index.get(_hashable(where.values()), ())


class State:
    """A read-only view of every table. It stays valid after the trial has moved on."""

    __slots__ = ("_base", "_keyless", "_layers", "schema")

    def __init__(self, schema: Schema, base: Lookup) -> None:
        self.schema = schema
        self._base = base
        self._keyless: dict[str, _Layer] = {}  # the seeded rows of such tables, once they are read
        # Oldest first. Each is over twice the size of the next, so there are few.
        self._layers: dict[str, list[_Layer]] = {}

    def get(self, model: type[M] | str, key: Any) -> M | None:
        """The row with this primary key (a tuple, if the key has several columns)."""
        row_type = self.schema.row_type(model)
        if not (table := row_type.table).key:
            raise InputError(f"{table.name} has no primary key. Use `rows` to look in it.")
        parts = key if isinstance(key, tuple) else (key,)
        if None in parts:
            return None
        typed = tuple([table.read(n, part) for n, part in zip(table.key, parts, strict=True)])
        row = self.with_relatives(row_type, self.row(table, typed))
        return None if row is None else table.instance(row)

    def rows(self, model: type[M] | str, /, **where: Any) -> list[M]:
        """The rows whose columns have these values."""
        row_type = self.schema.row_type(model)
        table, wanted = row_type.table, row_type.read(where)
        if not row_type.has_relatives:
            return [table.instance(row) for row in self.find(table, wanted)]
        own = {name: value for name, value in wanted.items() if name in table.columns}
        found = (self.with_relatives(row_type, row) for row in self.find(table, own))
        return [table.instance(row) for row in found if row and holds(row, wanted)]

    def with_relatives(self, row_type: RowType, row: Row | None) -> Row | None:
        """The row with its parents' and children's columns, or None if it is of another class."""
        if row is None or not row_type.has_relatives:
            return row
        key = row_type.table.key_of(row)
        for parent in row_type.parents:
            if (above := self.row(parent, key)) is None:
                return None
            row = above | row
        for child in row_type.children:
            row = (self.row(child, key) or {}) | row
        return row if row_type.includes(row) else None

    def row(self, table: Table, key: Key) -> Row | None:
        layers = self._layers_of(table)
        for layer in reversed(layers):
            if key in layer.rows:
                return layer.rows[key]
        found = table.key and self._base(table, dict(zip(table.key, key, strict=True)))
        if not found:
            return None
        # Where a key ignores case, the row may have been found under another spelling.
        return _newest(layers, table.key_of(found[0]), found[0]) if layers else found[0]

    def find(self, table: Table, where: Row) -> list[Row]:
        if where and tuple(where) == table.key:
            row = self.row(table, tuple(where.values()))
            return [row] if row else []
        rows = self._base(table, where) if table.key else []
        if not (layers := self._layers_of(table)):
            return rows
        seeded = {table.key_of(row): row for row in rows}
        keys = dict.fromkeys([*seeded, *(k for layer in layers for k in layer.candidates(where))])
        found = (_newest(layers, key, seeded.get(key)) for key in keys)
        return [row for row in found if row and holds(row, where)]

    def changed(self, changes: Iterable[Change]) -> "State":
        tables: dict[str, dict[Key, Row | None]] = {}
        for change in changes:
            tables.setdefault(change.table, {})[tuple(change.key.values())] = change.after
        state = State(self.schema, self._base)
        state._keyless, state._layers = self._keyless, dict(self._layers)
        for name, rows in tables.items():
            layers = list(self._layers.get(name, ()))
            while layers and len(layers[-1].rows) <= 2 * len(rows):
                rows = layers.pop().rows | rows
            state._layers[name] = [*layers, _Layer(rows)]
        return state

    def changes_from(self, writes: Iterable[tuple[Table, Row | None, Row | None]]) -> list[Change]:
        """The changes to this state, given each written row as it is here and as it became.

        Rows go by primary key, so one that was replaced by its like is no change. With no key they
        go by their values, so they are only added and removed, and may be given in any order.
        """
        sides: dict[tuple[Table, Key], list[Row | None]] = {}
        gained: Counter[tuple[Table, Key]] = Counter()
        for table, *pair in writes:
            for side, row in enumerate(pair):
                if row:
                    place = table, table.key_of(row) if table.key else (_digest(row),)
                    sides.setdefault(place, [None, None])[side] = row
                    if not table.key:
                        gained[place] += 1 if side else -1
        changes = []
        for (table, key), (before, after) in sides.items():
            if not table.key:
                changes += self._copies(table, key[0], before or after, gained[table, key])
            elif not same(before, after):
                named = dict(zip(table.key, key, strict=True))
                changes.append(Change(table.name, named, before, after))
        return changes

    def dangling(self, change: Change) -> str | None:
        """How this change, already part of this state, breaks a foreign key, if it does."""
        for link in self.schema.links:
            if change.after and link.child.name == change.table:
                held = {column: change.after[column] for column in link.columns}
                if self._lacks_parent(link, held):
                    return link.no_parent(held)
            if change.before and link.parent.name == change.table:
                held = {column: change.before[target] for column, target in link.columns.items()}
                if self._lacks_parent(link, held) and self.find(link.child, held):
                    return f"{link.child.name} rows still have {show_fields(held)}"
        return None

    def _lacks_parent(self, link: Link, held: Row) -> bool:
        wanted = {link.columns[column]: value for column, value in held.items()}
        return None not in held.values() and not self.find(link.parent, wanted)

    def _copies(self, table: Table, digest: str, row: Row | None, gained: int) -> list[Change]:
        """Equal rows are numbered from 0. The last is the one to go."""
        held = next(n for n in count() if not self.row(table, (f"{digest}-{n}",)))
        before, after = (None, row) if gained > 0 else (row, None)
        numbers = range(*sorted([held, held + gained]))
        return [Change(table.name, {COPY: f"{digest}-{n}"}, before, after) for n in numbers]

    def _layers_of(self, table: Table) -> list[_Layer]:
        layers = self._layers.get(table.name, [])
        if table.key:
            return layers
        if table.name not in self._keyless:
            rows: dict[Key, Row | None] = {}
            seen: Counter[str] = Counter()
            for row in self._base(table, {}):
                digest = _digest(row)
                rows[f"{digest}-{seen[digest]}",] = row
                seen[digest] += 1
            self._keyless[table.name] = _Layer(rows)
        return [self._keyless[table.name], *layers]


def holds(row: Row, where: Row) -> bool:
    """JSON has no decimals, dates or tuples, so what is inside it is compared by value."""
    return all(
        row[name] == value
        or (isinstance(value, dict | list | tuple) and literal(value).fits(row[name]))
        for name, value in where.items()
    )


def _newest(layers: list[_Layer], key: Key, seeded: Row | None) -> Row | None:
    for layer in reversed(layers):
        if key in layer.rows:
            return layer.rows[key]
    return seeded


def _hashable(values: Iterable[Any]) -> Key:
    """With None in place of a list or a dict."""
    return tuple([value if value.__hash__ else None for value in values])


def _digest(row: Row) -> str:
    return blake2b(json.dumps(storable(row), sort_keys=True).encode(), digest_size=8).hexdigest()

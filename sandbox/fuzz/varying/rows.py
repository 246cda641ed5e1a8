"""The rows that play a part in a case, and what the suite's other rows say about them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from sandbox.core.outcome import Outcome
from sandbox.core.records import Call, Row
from sandbox.core.schema import Link, Schema
from sandbox.core.table import Table
from sandbox.core.values import leaves, objects_in, storable
from sandbox.engine.prepared_case import PreparedCase
from sandbox.fuzz.varying.facts import options_of

_MOST_ROWS = 12  # of one table, besides a case's own
_FEW_ROWS = 3  # a table this small, with no link, may hold settings that a tool reads unseen
_MOST_OPTIONS = 8
_MOST_SAMPLED = 200
_ID = re.compile(r"(?:^|_)(?:id|number|no|code|sku|zip|postcode|phone|ref|version)$|[a-z]Id$")
_CATEGORY = re.compile("status|state|type|kind|tier|plan|level|category|class|reason|role|method")


@dataclass(frozen=True, eq=False)
class StartRow:
    """A row as a case starts with it."""

    table: Table
    values: Row  # as JSON
    written: Row | None  # None if it is a fixture
    is_named: bool  # the task or the reference picks it out


def linked_columns(schema: Schema, table: Table) -> set[str]:
    return {name for link in schema.links if link.child is table for name in link.columns}


def is_id(schema: Schema, table: Table, column: str) -> bool:
    return column in table.key or column in linked_columns(schema, table) or names_an_id(column)


def names_an_id(name: str) -> bool:
    return bool(_ID.search(name))


def sent_arguments(calls: Iterable[Call]) -> Iterator[tuple[str, str, Any]]:
    """The tool, name and value of each argument, as JSON."""
    for call in calls:
        if isinstance(call.arguments, dict):
            yield from ((call.tool, name, storable(one)) for name, one in call.arguments.items())


def rows_in_play(prepared: PreparedCase, outcome: Outcome) -> list[StartRow]:
    """The case's own rows, the fixtures that the task, the key or the reference names, reads or
    changes, and those linked to them, which a tool may add up without showing them."""
    case, state = prepared.case, prepared.start
    tasks = " ".join(visit.task for visit in case.visits)
    named = {word for word in re.findall(r"\w[\w.@-]*\w", tasks) if not word.isdigit()}
    named |= _texts([call.arguments for call in (*outcome.calls, *outcome.events)])
    shown = named | _texts([call.result for call in outcome.calls])
    shown |= _texts([visit.expect.model_dump() for visit in case.visits])
    objects = [
        (call.tool, one)
        for call in (*outcome.calls, *outcome.events)
        for one in objects_in(storable([call.arguments, call.result]))
    ]
    objects += [("", one) for one in objects_in(storable(case.expect.model_dump()))]
    sent = [
        (call.tool, one) for call in outcome.calls for one in objects_in(storable(call.arguments))
    ]
    changed = {change.place for change in outcome.changes}
    found: dict[Table, dict[Any, StartRow]] = defaultdict(dict)

    def add(table: Table, row: Row, written: Row | None = None) -> None:
        key = tuple(map(row.get, table.key))
        is_named = (table.name, key) in changed or bool(
            key
            and None not in key
            and _texts(key) <= named
            and _is_meant(table, storable(row), sent)
        )
        if written is not None or (key and len(found[table]) < _MOST_ROWS):
            place = key if key and None not in key else len(found[table])
            found[table].setdefault(place, StartRow(table, storable(row), written, is_named))

    numbered = set()  # tables in which a row of the case's own gets its key from the database
    for name, rows in case.given.items():
        table = state.schema[name]
        for written in rows:
            row = table.read_columns(written)
            if table.key and all(column in row for column in table.key):
                row = state.row(table, table.key_of(row)) or row
            else:
                numbered.add(table)
                row = table.read_row(written)
            add(table, row, written)

    def fixtures(table: Table, where: Row) -> Iterator[Row]:
        own = [one.values for one in found[table].values() if one.written and table in numbered]
        for row in state.find(table, where):
            if not any(one.items() <= storable(row).items() for one in own):
                yield row

    linked = {table for link in state.schema.links for table in (link.child, link.parent)}
    for table in state.schema.tables.values():
        rows_here = list(fixtures(table, {})) if table.key else []
        keys = [{str(storable(part)) for part in table.key_of(row)} for row in rows_here]
        is_small = len(rows_here) <= _FEW_ROWS and table not in linked
        for words in named, shown:
            for row, key in zip(rows_here, keys, strict=True):
                is_shown = key <= words and _is_meant(table, storable(row), objects)
                if is_small or is_shown or (table.name, table.key_of(row)) in changed:
                    add(table, row)
    for link in state.schema.links * 2:  # twice, to reach rows that are two links away
        up = link.child, link.parent, link.columns
        down = link.parent, link.child, {theirs: ours for ours, theirs in link.columns.items()}
        for source, target, columns in up, down:
            for one in list(found[source].values()):
                where = {theirs: one.values.get(ours) for ours, theirs in columns.items()}
                if None not in where.values():
                    for row in fixtures(target, target.read_columns(where)):
                        add(target, row)
    return [row for rows in found.values() for row in rows.values()]


def _is_meant(table: Table, row: Row, objects: list[tuple[str, Row]]) -> bool:
    """A key such as 2 is in many a result by chance. It must stand under a fitting name."""
    column, key = table.key[0], str(row[table.key[0]])
    if len(table.key) > 1 or not key.isdigit() or len(key) > 3:
        return True
    noun = table.name.rpartition(".")[2].removesuffix("s")
    for tool, one in objects:
        names = [name for name, value in one.items() if str(value) == key]
        shared = [name for name in one if name in row]
        is_the_row = len(shared) > 1 and all(one[name] == row[name] for name in shared)
        if any(noun in name or (name == column and (noun in tool or is_the_row)) for name in names):
            return True
    return False


def _texts(values: Any) -> set[str]:
    return {str(leaf) for leaf in leaves(storable(values))}


class Samples:
    """Rows from all over the suite, which show what a sensible row looks like."""

    def __init__(self, schema: Schema, starts: Iterable[tuple[list[StartRow], Outcome]]) -> None:
        self._schema = schema
        self.rows: dict[Table, list[Row]] = defaultdict(list)  # as they are at a start
        self._written: dict[Table, list[Row]] = defaultdict(list)  # by the reference
        self._grows: set[Table] = set()
        for number, (rows, outcome) in enumerate(starts):
            for table in schema.tables.values() if number == 0 else ():
                self.rows[table] += storable(outcome.before.find(table, {})[:_MOST_SAMPLED])
            for row in rows:
                if row.values not in self.rows[row.table]:
                    self.rows[row.table].append(row.values)
            for link in schema.links:
                parents = [_parent(link, one.values) for one in rows if one.table is link.child]
                if len(set(parents)) < len(parents):
                    self._grows.add(link.child)
            for change in outcome.changes:
                self._written[schema[change.table]].append(storable(change.row))
                if change.kind == "added":
                    self._grows.add(schema[change.table])

    def may_repeat(self, row: StartRow) -> bool:
        """Whether there could as well be more rows like this one, as with earlier refunds."""
        is_parent = any(link.parent is row.table for link in self._schema.links)
        has_own_key = len(row.table.key) <= 1
        return row.table in self._grows and has_own_key and not (is_parent or row.is_named)

    def options(self, row: StartRow, column: str) -> list[Any]:
        """Other values for a status, a flag or a column that may be empty. A status goes with the
        columns that are empty beside it, as `delivered` goes with a date."""
        table, value = row.table, row.values[column]
        known = [*self.rows[table], *self._written[table]]
        if value is None or "currency" in column or is_id(self._schema, table, column):
            return []
        options = [
            option
            for option in self._vocabulary(table, column, known)
            if option != value
            and _empty(row.values) in self._empty_beside(known, column, option, row.values)
        ]
        categories = [name for name in row.values if self._vocabulary(table, name, known)]
        for other in known:
            alike = all(other.get(name) == row.values[name] for name in categories)
            if alike and _empty(other) == _empty(row.values) | {column}:
                return [*options, None]
        return options

    def _empty_beside(
        self, known: list[Row], column: str, option: Any, row: Row
    ) -> list[frozenset[str]]:
        if seen := [_empty(other) for other in known if other.get(column) == option]:
            return seen
        by_value = defaultdict(set)
        for other in known:
            by_value[str(other.get(column))].add(_empty(other))
        return [_empty(row)] if all(_empty(row) in one for one in by_value.values()) else []

    def _vocabulary(self, table: Table, column: str, known: list[Row]) -> list[Any]:
        if declared := options_of(table.fields[column].annotation):
            return declared[:_MOST_OPTIONS]
        for constraint in table.core.constraints:
            text = str(constraint.sqltext) if isinstance(constraint, sa.CheckConstraint) else ""
            if re.match(rf"\W*{re.escape(column)}\W+(?:text\W+)?(?:IN|ANY)\b", text, re.IGNORECASE):
                return re.findall(r"'([^']*)'", text)[:_MOST_OPTIONS]
        seen = [row[column] for row in known if row.get(column) is not None]
        words = all(isinstance(one, str) and re.fullmatch(r"[A-Za-z_-]+", one) for one in seen)
        if words and _CATEGORY.search(column) and len(set(seen)) <= _MOST_OPTIONS:
            return list(dict.fromkeys(seen))
        return []


def _parent(link: Link, row: Row) -> str:
    return repr([row.get(column) for column in link.columns])


def _empty(row: Row) -> frozenset[str]:
    return frozenset(column for column, value in row.items() if value is None)

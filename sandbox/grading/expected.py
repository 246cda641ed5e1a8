"""One expected change, and one allowance, each checked against the world's tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic.fields import FieldInfo

from sandbox.core.case import Allowance, Expect
from sandbox.core.context import NEW_ID
from sandbox.core.model_rows import without_defaults
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, ChangeKind, Key, Row
from sandbox.core.schema import Schema
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.errors import InputError, within


class Allowed:
    """An allowance, checked against the world's tables."""

    def __init__(self, written: Allowance, schema: Schema) -> None:
        if (whole := ".".join([written.table, *written.fields])) in schema.tables:
            written = written.model_copy(update={"table": whole, "fields": ()})  # `audit.event`
        self.written = written
        with within("table"):
            table = schema[written.table]
        with within("fields"):
            for column in written.fields:
                table.require_column(column)
        with within("where"):
            self._where = Pattern.for_row(written.where, table)
        every = ("updated",) if written.fields else ("added", "updated", "removed")
        self._kinds = written.change or every

    def may_cover(self, change: Change) -> bool:
        """Whether it could excuse a new row, once that has been given other values."""
        return change.table == self.written.table and "added" in self._kinds

    def frees(self, change: Change) -> set[str]:
        """The columns of this change that it excuses."""
        if change.table != self.written.table or change.kind not in self._kinds:
            return set()
        if not self._where.matches(change.before or change.row):
            return set()
        # A row may not be moved out from under the allowance that covers it. But one plain value
        # for a field that may change can only be the one that it starts with.
        left = set(self._where.misses(change.row))
        if self.written.fields and change.kind == "updated":
            return set(self.written.fields) - left.intersection(self._where.conditions)
        return set() if left else set(change.row)


def unexcused(change: Change, allowances: Sequence[Allowed]) -> list[str]:
    """The columns of a change that no allowance covers."""
    names = change.columns
    for allowed in allowances:
        if free := allowed.frees(change):
            names = [name for name in names if name not in free]
    return names


def _is_fixed(field: FieldInfo) -> bool:
    return field.default_factory in (None, list, dict, set)


def is_generated_key(table: Table, written: Any, start: State) -> bool:
    """Whether it is a key that the database or `ctx.new_id` will give to a new row."""
    counted = table.core.autoincrement_column is not None and str(written).isdecimal()
    if len(table.key) != 1 or not (counted or NEW_ID.fullmatch(str(written))):
        return False
    optional = not table.fields[table.key[0]].is_required()
    key = int(written) if counted else str(written)
    return (optional or not counted) and start.row(table, (key,)) is None


def refuse_guessed_parents(expects: Sequence[Expect], start: State) -> None:
    """In the last of these visits. Which of two new rows gets an id depends on the order of calls,
    so a child that names one would be right with the wrong parent."""
    for link in start.schema.links:
        children = [row for part in expects[-1].parts for row in _added(part, link.child, start)]
        column, *_ = link.columns
        if not children or link.parent.key != tuple(link.columns.values()):
            continue
        parents = [row for expect in expects for row in _new_rows(expect, link.parent, start)]
        if len({repr(row) for row in parents if link.parent.key[0] not in row}) < 2:
            continue
        for row in children:
            if is_generated_key(link.parent, row.get(column), start):
                raise InputError(
                    f"{link.child.name}.{column} is {row[column]}, which a right agent may give to"
                    f" another new {link.parent.name}. Write the key as `like_calls`.",
                    "expect",
                )


def _new_rows(expect: Expect, table: Table, start: State) -> list[Row]:
    """With those of the alternative that has most."""
    others = max((_added(one, table, start) for one in expect.any_of), key=len, default=[])
    return _added(expect, table, start) + others


def _added(part: Expect, table: Table, start: State) -> list[Row]:
    return [row for name, rows in part.added.items() if start.schema[name] is table for row in rows]


@dataclass(frozen=True)
class Wanted:
    """One expected change."""

    table: Table
    kind: ChangeKind
    pattern: Pattern
    # For a row that came after this state, and so may have a key that no case can know.
    newer_than: State | None = None

    @classmethod
    def read(
        cls, table: Table, kind: ChangeKind, written: Row, start: State, alone: bool
    ) -> "Wanted":
        """Unless the agent is `alone`, the row need not be as it is in `start`."""
        # A new row is held to its model's defaults, unless they are made anew for each object.
        fixed = [name for name in written if name in table.fields and _is_fixed(table.fields[name])]
        written = without_defaults(written, kept=fixed if kind == "added" else table.key)
        pattern = Pattern.for_row(written, table)
        if kind == "added":
            return cls(table, kind, pattern)
        if not table.key:
            if kind == "updated":
                raise InputError("with no primary key, list a changed row as removed and added")
            if alone and not any(map(pattern.matches, start.find(table, {}))):
                raise InputError(f"no {table.name} has these values when the case starts")
            return cls(table, kind, pattern)
        lacking = [column for column in table.key if column not in pattern.exact]
        if not alone:
            if not lacking and is_generated_key(table, pattern.exact[table.key[0]], start):
                raise InputError(
                    "a right agent may give this id to another row. Leave it out, and list columns"
                    " that tell the row from other new ones.",
                    table.key[0],
                )
            return cls(table, kind, pattern, start if lacking else None)
        if lacking:
            raise InputError(f"needs {lacking[0]!r}, the primary key, to say which row is meant")
        row = start.row(table, table.key_of(pattern.exact))
        if row is None:
            raise InputError(
                f"no {table.name} has this primary key when the case starts. Add the row under"
                " `given`, or in a file that suite.yaml names under `fixtures`."
            )
        if kind == "updated" and pattern.matches(row):
            raise InputError("the row starts with these values, so this is no change")
        if kind == "removed" and not pattern.matches(row):
            raise InputError(f"the row starts with another {pattern.misses(row)[0]}")
        return cls(table, kind, pattern)

    @property
    def key(self) -> Key | None:
        """Of the row that it is about, if that row exists already and its key is known."""
        if self.kind == "added" or not self.table.key or self.newer_than:
            return None
        return self.table.key_of(self.pattern.exact)

    def same_row(self, other: "Wanted") -> bool:
        return other.table is self.table and self.key is not None and self.key == other.key

    def merged(self, other: "Wanted") -> "Wanted":
        """For a row that is listed twice, as by `expect` and by one of its `any_of`."""
        ours, theirs = self.pattern, other.pattern
        differing = (
            n for n in ours.matchers if n in theirs and ours.expects(n) != theirs.expects(n)
        )
        if self.kind != other.kind:
            raise InputError(f"one {self.table.name} row is listed as both updated and removed")
        if column := next(differing, None):
            raise InputError(f"one {self.table.name} row is listed with two values for {column}")
        return replace(self, pattern=ours.joined(theirs))

    def concerns(self, change: Change) -> bool:
        if change.table != self.table.name or change.kind != self.kind:
            return False
        if self.newer_than:
            return self.newer_than.row(self.table, change.place[1]) is None
        return self.key in (None, change.place[1])

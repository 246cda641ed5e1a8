"""`like_calls`: the changes that reference calls make, as the rows that an agent must leave."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from operator import ne
from typing import Any

from sandbox.core.case import ReferenceCall
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, net
from sandbox.core.table import Table
from sandbox.core.values import leaves
from sandbox.errors import InputError, Location
from sandbox.grading.generated_ids import Cell, GeneratedIds, Passes
from sandbox.grading.id_matching import Linked, Slot, as_text
from sandbox.grading.rows import Allowed, Wanted, unexcused

WrittenCalls = Sequence[tuple[Location, ReferenceCall]]  # each call, and where it is written
MakeCalls = Callable[[WrittenCalls], Passes]


class LikeCalls:
    """`wanted` leaves each generated id open; `linked` says which of them must be the same one."""

    def __init__(
        self,
        passes: Passes,
        location: Location,
        ignored: set[tuple[str, str]],
        allowed: Sequence[Allowed],
    ) -> None:
        self._location, self._end = location, passes.first.end
        self._schema = self._end.schema
        self._changes = net(change for step in passes.first.steps for change in step.changes)
        self._ids = GeneratedIds.find(passes)
        self._numbers = self._ids.numbers - self._pinned()
        names = sorted(self._ids.names, key=len, reverse=True)
        self._names = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])")
        self.wanted: list[Wanted] = []
        self.linked: list[Linked] = []
        for change in self._changes:
            if columns := unexcused(change, allowed):
                table = self._schema[change.table]
                free = [column for column in table.columns if (table.name, column) in ignored]
                self._expect(table, change, columns, free)

    def _expect(self, table: Table, change: Change, columns: list[str], free: list[str]) -> None:
        graded = [] if change.kind == "removed" else [c for c in columns if c not in free]
        exact = {} if change.kind == "added" else {c: change.row[c] for c in table.key or columns}
        slots = []
        for column in graded:
            if slot := self._slot(table, change, column):
                slots.append(slot)
            elif (table.name, column) in self._ids.unsteady:
                raise InputError(
                    f"these calls write another {table.name}.{column} each time. Use ctx.now and"
                    " ctx.new_id in the tool, or list the column under `ignore`.",
                    *self._location,
                )
            else:
                exact[column] = change.row[column]
        pattern = Pattern.of(exact)
        for slot in slots:
            pattern.require(slot.column, slot.fits, slot.shown)
        if change.before and change.after:
            for column in free:
                # Any wording will do, but where wording is all that changes, some is needed.
                if not graded and column == columns[0]:
                    pattern.require(column, partial(ne, change.before[column]), "(a new value)")
                else:
                    pattern.accept_any(column)
        self.wanted.append(Wanted(table, change.kind, pattern))
        if slots:
            self.linked.append(Linked(len(self.wanted) - 1, tuple(slots)))

    def _slot(self, table: Table, change: Change, column: str) -> Slot | None:
        if (value := change.row[column]) is None:
            return None
        if number := self._number(table, change.row, column):
            return Slot(column, re.compile(r"(\d+)"), (number,), f"(a new {number[0]}'s id)")
        names = self._ids.names
        if not names or len(parts := self._names.split(as_text(value))) == 1:
            return None
        prefixes = [names[name] for name in parts[1::2]]
        shape, shown = [re.escape(parts[0])], [parts[0]]
        for prefix, name, after in zip(prefixes, parts[1::2], parts[2::2], strict=True):
            one = f".{{1,{2 * len(name)}}}?" if prefix is None else rf"{re.escape(prefix)}\d+"
            shape.append(f"({one}){re.escape(after)}")
            shown.append(f"{prefix or ''}(a new id){after}")
        return Slot(column, re.compile("".join(shape)), tuple(parts[1::2]), "".join(shown))

    def _number(self, table: Table, row: dict[str, Any], column: str, hops: int = 0) -> Cell | None:
        """The generated number that this cell holds, followed through foreign keys to its row."""
        if (cell := (table.name, table.key_of(row), column)) in self._numbers:
            return cell
        for link in self._schema.links if hops < len(self._schema.tables) else ():
            if link.child is table and column in link.columns:
                where = {target: row[source] for source, target in link.columns.items()}
                for parent in self._end.find(link.parent, where):
                    if found := self._number(link.parent, parent, link.columns[column], hops + 1):
                        return found
        return None

    def _pinned(self) -> set[Cell]:
        """A column such as `parent_id` with no foreign key may point at a new row, or may not.
        Such numbers stay as they are, because to free them could pass a wrong link."""
        declared = {(link.child.name, c) for link in self._schema.links for c in link.columns}
        numbers = self._ids.numbers
        generated = {(t, str(key[self._schema[t].key.index(c)])) for t, key, c in numbers}
        suspect = set()
        for change in self._changes:
            key = tuple(change.key.values())
            for column in change.fields or change.after or ():
                if (change.table, key, column) in numbers or (change.table, column) in declared:
                    continue
                tables = [table for table in self._schema.tables if table in column.lower()]
                if not tables and column.lower().endswith(("id", "ids")):
                    tables = list(self._schema.tables)
                held = list(map(str, leaves(change.row[column])))
                suspect |= {t for t in tables if any((t, value) in generated for value in held)}
        return {cell for cell in numbers if cell[0] in suspect}

"""A world's tables, taken together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import NoReferenceError

from sandbox.core.conditions import is_condition
from sandbox.core.model_rows import by_table
from sandbox.core.records import Change, Row
from sandbox.core.table import Table
from sandbox.core.values import show_fields
from sandbox.errors import InputError, unknown, within
from sandbox.files.document import Document


@dataclass(frozen=True)
class Link:
    """A foreign key."""

    child: Table
    parent: Table
    columns: dict[str, str]  # the child's column -> the parent's

    def no_parent(self, held: Row) -> str:
        """What is wrong with a child that holds these values."""
        return f"{self.child.name} has {show_fields(held)}, but no {self.parent.name} does"


@dataclass(frozen=True)
class SeedRows:
    """Validated rows to put in a database, and the file that they were written in."""

    tables: dict[str, list[Row]]
    document: Document | None = None
    # New values for rows that are there already. Each has its primary key, and another column.
    overrides: dict[str, list[Row]] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, [*self.tables.values(), *self.overrides.values()]))

    def blamed(self) -> AbstractContextManager[None]:
        return self.document.blamed() if self.document else nullcontext()

    def refuse(self, change: Change, problem: str) -> None:
        """Raise at the written row that this change came from, if it is one of these."""
        for index, row in enumerate(self.tables.get(change.table, ())):
            if row.items() <= change.row.items():
                with self.blamed():
                    raise InputError(problem, change.table, index)


class RowType:
    """The rows that a check means by a class or a table's name. A subclass has only some of its
    table's rows, and may have more columns in its parents' tables, under the same primary key.
    A row of a base class may have more in its children's."""

    def __init__(
        self,
        table: Table,
        parents: Sequence[Table] = (),
        only: tuple[str, set[Any]] | None = None,
        children: Sequence[Table] = (),
    ) -> None:
        self.table, self.parents, self.children = table, parents, children
        self.has_relatives = bool(parents or only or children)
        self._only = only  # the column that says which class a row is, and this class's values

    def includes(self, row: Row) -> bool:
        return self._only is None or row[self._only[0]] in self._only[1]

    def read(self, where: Row) -> Row:
        """A misspelt column or ill-typed value raises: matching nothing would let a check pass."""
        for name, value in where.items():
            if isinstance(value, dict) and is_condition(value):
                raise InputError("takes a plain value here. Test anything else in Python", name)
        return {name: self._holder(name).read(name, value) for name, value in where.items()}

    def _holder(self, name: str) -> Table:
        if name in self.table.columns:
            return self.table
        return next((parent for parent in self.parents if name in parent.columns), self.table)


class Schema:
    """The tables by name or class, and the foreign keys between them."""

    def __init__(self, tables: Iterable[Table]) -> None:
        self.tables: dict[str, Table] = {}
        for table in tables:
            if self.tables.setdefault(table.name, table) is not table:
                raise InputError(f"two tables are named {table.name}")
        self._by_core = {table.core: table for table in self.tables.values()}
        self._row_types: dict[Any, RowType] = {}
        self.links = [link for table in self.tables.values() for link in self._links(table)]
        self.keyed_by_text = [
            table
            for table in self.tables.values()
            if [table.fields[name].annotation for name in table.key] in ([str], [str | None])
        ]

    def _links(self, child: Table) -> Iterator[Link]:
        for key in sorted(child.core.foreign_key_constraints, key=lambda k: list(k.column_keys)):
            try:
                targets = [(one.column.table.fullname, one.column.name) for one in key.elements]
            except NoReferenceError:  # SQLite lets a reference differ in letter case
                targets = [one.target_fullname.rpartition(".")[::2] for one in key.elements]
            name = targets[0][0]
            if (parent := _named(name, self.tables)) is None:
                raise InputError(f"{child.name} refers to an {unknown('table', name, self.tables)}")
            columns = {str(column.name): held for column, held in parent.names.items()}
            pairs = {}
            for one, (_, target) in zip(key.elements, targets, strict=True):
                if (held := _named(target, columns)) is None:
                    raise InputError(
                        f"{child.name} refers to an {unknown('column', target, columns)}"
                    )
                pairs[child.names[one.parent]] = held
            yield Link(child, parent, pairs)

    def __getitem__(self, table: str | type[Any]) -> Table:
        if isinstance(table, str):
            found = self.tables.get(table)
        else:
            found = self._by_core.get(getattr(table, "__table__", table))  # type: ignore[arg-type]
        if found is None:
            raise InputError(unknown("table", getattr(table, "__name__", table), self.tables))
        return found

    def row_type(self, named: str | type[Any]) -> RowType:
        if named not in self._row_types:
            self._row_types[named] = self._row_type(self[named], sa.inspect(named, raiseerr=False))
        return self._row_types[named]

    def _row_type(self, table: Table, mapper: Any) -> RowType:
        if not hasattr(mapper, "inherits") or mapper.concrete:
            return RowType(table)
        below = (one.local_table for one in mapper.self_and_descendants if not one.concrete)
        children = [self[core] for core in dict.fromkeys(below) if core is not table.core]
        if not mapper.inherits:
            return RowType(table, children=children)
        parents = [self[core] for core in mapper.tables if core is not table.core]
        kinds = {one.polymorphic_identity for one in mapper.self_and_descendants}
        for holder in table, *parents:
            if column := holder.names.get(mapper.polymorphic_on):
                return RowType(table, parents, (column, kinds), children)
        return RowType(table, parents, children=children)

    def read_rows(self, written: Any) -> dict[str, list[Row]]:
        """Written rows, validated."""
        tables: dict[str, list[Row]] = {}
        for name, rows in by_table(written).items():
            with within(name):
                table, typed = self[name], tables.setdefault(name, [])
                try:
                    for row in rows:
                        typed.append(table.read_row(row))
                except InputError as error:
                    raise InputError(error.message, len(typed), *error.location) from None
        return tables


def _named(name: str, among: Mapping[str, Any]) -> Any:
    return among.get(name) or {key.lower(): item for key, item in among.items()}.get(name.lower())

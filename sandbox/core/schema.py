"""A world's tables, taken together."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from sqlmodel import SQLModel

from sandbox.core.records import Change, Row
from sandbox.core.table import Table
from sandbox.errors import InputError, unknown, within
from sandbox.files.document import Document
from sandbox.files.forms import listed


def by_table(rows: Any) -> Any:
    """A list of model objects as `{table: [fields]}`, the form that files use."""
    if isinstance(rows, Mapping):
        return {name: _written(rows[name]) for name in rows}
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        raise InputError("should map table names to rows, or be a list of SQLModel rows")
    tables: dict[str, list[Any]] = {}
    for row in rows:
        if not hasattr(row, "__table__"):
            raise InputError("should map table names to rows, or be a list of SQLModel rows")
        tables.setdefault(row.__table__.name, []).append(row)
    return by_table(tables)


def _written(rows: Any) -> list[Any]:
    return [_fields(row) if isinstance(row, SQLModel) else row for row in listed(rows)]


def _fields(row: SQLModel) -> Row:
    held, named = row.__dict__, row.model_fields_set
    fields = type(row).model_fields
    return {name: held[name] for name in fields if name in named or held.get(name) is not None}


@dataclass(frozen=True)
class Link:
    """A foreign key."""

    child: Table
    parent: Table
    columns: dict[str, str]  # the child's column -> the parent's


@dataclass(frozen=True)
class SeedRows:
    """Validated rows to put in a database, and the file that they were written in."""

    tables: dict[str, list[Row]]
    document: Document | None = None

    def __len__(self) -> int:
        return sum(map(len, self.tables.values()))

    def blamed(self) -> AbstractContextManager[None]:
        return self.document.blamed() if self.document else nullcontext()

    def refuse(self, change: Change, problem: str) -> None:
        """Raise at the written row that this change came from, if it is one of these."""
        for index, row in enumerate(self.tables.get(change.table, ())):
            if row.items() <= change.row.items():
                with self.blamed():
                    raise InputError(problem, change.table, index)


class Schema:
    """The tables by name or class, and the foreign keys between them."""

    def __init__(self, tables: Iterable[Table]) -> None:
        self.tables: dict[str, Table] = {}
        for table in tables:
            if self.tables.setdefault(table.name, table) is not table:
                raise InputError(f"two tables are named {table.name}")
        self._by_model = {table.model: table for table in self.tables.values()}
        self.links = [link for table in self.tables.values() for link in self._links(table)]
        self.keyed_by_text = [
            table
            for table in self.tables.values()
            if [table.fields[name].annotation for name in table.key] in ([str], [str | None])
        ]

    def _links(self, child: Table) -> Iterator[Link]:
        for key in sorted(child.core.foreign_key_constraints, key=lambda k: list(k.column_keys)):
            name = key.elements[0].target_fullname.rpartition(".")[0]
            if (parent := self.tables.get(name)) is None:
                raise InputError(f"{child.name} refers to an {unknown('table', name, self.tables)}")
            pairs = {child.names[e.parent]: parent.names[e.column] for e in key.elements}
            yield Link(child, parent, pairs)

    def __getitem__(self, table: str | type[Any]) -> Table:
        found = self.tables.get(table) if isinstance(table, str) else self._by_model.get(table)
        if found is None:
            raise InputError(unknown("table", getattr(table, "__name__", table), self.tables))
        return found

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

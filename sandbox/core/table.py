"""The description of a table, which is all that grading and the back ends know of it."""

from collections.abc import ItemsView, Mapping
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace
from typing import Any, Protocol

import sqlalchemy as sa
from pydantic.fields import FieldInfo

from sandbox.core.column_types import python_type, stored_type
from sandbox.core.custom_types import (
    as_object,
    as_taken,
    converts,
    is_undeclared,
    read_by_trial,
    without_objects,
)
from sandbox.core.records import Key, Row
from sandbox.core.shapes import Shape
from sandbox.core.values import Reader, copied, reader
from sandbox.errors import InputError, unknown


class ColumnRules(Protocol):
    """What a kind of database does with the values that it is given."""

    def check_value(self, column: sa.Column[Any], value: Any) -> None:
        """Raise InputError if the column would lose some of this value."""

    def as_stored(self, column: sa.Column[Any], value: Any) -> Any:
        """The value, or an item of an array, in the form in which the column gives it back."""


class Table:
    """A `sa.Table`, with the name and Python type that each column has in cases and checks.

    With no primary key, `key` is empty and the table is a multiset: see `State.changes_from`.
    """

    def __init__(
        self,
        core: sa.Table,
        rules: ColumnRules,
        names: Mapping[sa.Column[Any], str] | None = None,
    ) -> None:
        self.core = core
        self.name = str(core.fullname)  # `schema.table`, if it is not in the default schema
        self.names = {c: (names or {}).get(c, str(c.name)) for c in core.columns}
        self.columns = {name: column for column, name in self.names.items()}
        self.fields = {name: self._field(name) for name in self.columns}
        self.key = tuple(self.names[column] for column in core.primary_key)
        self.version: str | None = None  # the column in which an ORM counts a row's writes
        self._rules = rules
        self._converting = {name for name, one in self.columns.items() if converts(one.type)}
        self._with_objects: set[str] = set()  # columns whose type has been seen to give them
        self._readers: dict[str, Reader] = {}

    def instance(self, row: Row) -> Any:
        """A copy of the row as the object that checks are given."""
        return SimpleNamespace(**copied(self.with_objects(row)))

    def validated(self, row: Row) -> Row:
        """A row whose values have the right types, after any rules that span its columns."""
        return row

    def decoder(self, name: str, convert: Reader) -> Reader:
        """From the driver's value to a row's, given what SQLAlchemy does with it."""
        if name not in self._converting:
            return convert
        plain = self._plain(name)

        def decode(stored: Any) -> Any:
            if (kept := plain(value := convert(stored))) is not value:
                self._with_objects.add(name)
            return kept

        return decode

    def with_objects(self, row: Row) -> Row:
        """A row as the user's own code would see it."""
        if not self._with_objects:
            return row
        names = self._with_objects.intersection(row)
        return row | {name: as_object(self.columns[name].type, row[name]) for name in names}

    def for_sqlalchemy(self, row: Row) -> Row:
        """Some of a row's values, as the types of their columns take them."""
        names = self._converting and self._converting.intersection(row)
        return row | {n: as_taken(self.columns[n].type, row[n]) for n in names} if names else row

    def key_of(self, row: Row) -> Key:
        return tuple([row[name] for name in self.key])

    def update(self, row: Row) -> sa.Update:
        """The statement that gives these values to the row with the same primary key."""
        row = self.for_sqlalchemy(row)
        same_key = (self.columns[name] == row[name] for name in self.key)
        values = {self.columns[name]: row[name] for name in row if name not in self.key}
        return self.core.update().where(*same_key).values(values)

    def require_column(self, column: str) -> None:
        if column not in self.columns:
            raise InputError(unknown(f"{self.name} column", column, self.columns), column)

    def is_required(self, name: str) -> bool:
        """Whether a written row must have this column, since nothing would fill it in."""
        return self.fields[name].is_required() and not self._is_filled_in(self.columns[name])

    def read(self, column: str, written: Any) -> Any:
        """A written value as it would be found in the column."""
        return self.as_stored(column, self._typed(column, written))

    def as_stored(self, column: str, value: Any) -> Any:
        try:
            return self._rules.as_stored(self.columns[column], value)
        except InputError as error:
            raise InputError(error.message, column) from None

    def read_columns(self, written: Any) -> Row:
        """Some columns of a written row, each as it would be found."""
        return {name: self.read(name, value) for name, value in _columns_of(written)}

    def read_row(self, written: Any) -> Row:
        """A whole written row to insert, validated, with its model's defaults filled in."""
        row = self.validated({name: self._typed(name, one) for name, one in _columns_of(written)})
        for name, field in self.fields.items():
            if name in row:
                continue
            if not field.is_required():
                if (default := field.get_default(call_default_factory=True)) is not None:
                    row[name] = default
            elif self.is_required(name):
                raise InputError(f"this {self.name} row lacks {name!r}, which has no default")
        return row

    def _typed(self, column: str, written: Any) -> Any:
        if column not in self._readers:
            self.require_column(column)
            self._readers[column] = self._reader(column)
        try:
            return self._readers[column](written)
        except InputError as error:
            raise InputError(error.message, column) from None

    def _python_type(self, name: str) -> Any:
        return python_type(self.columns[name].type)

    def _field(self, name: str) -> FieldInfo:
        column, kind = self.columns[name], self._python_type(name)
        if column.nullable and not column.primary_key:
            return FieldInfo.from_annotated_attribute(kind | None, None)
        if self._is_filled_in(column):
            return FieldInfo.from_annotated_attribute(kind, None)
        return FieldInfo.from_annotation(kind)

    def _is_filled_in(self, column: sa.Column[Any]) -> bool:
        defaulted = column.default is not None or column.server_default is not None
        return defaulted or column is self.core.autoincrement_column

    def _plain(self, name: str) -> Reader:
        """An object is kept only where a written value would be read as one too."""
        kind, shape = self.columns[name].type, Shape.of(self.fields[name].annotation)
        if not converts(kind):
            return lambda value: value
        return lambda value: without_objects(kind, value, keep_json=shape.takes(value))

    def _reader(self, name: str) -> Reader:
        read, column = reader(self.fields[name]), self.columns[name]
        zoned = getattr(stored_type(column.type), "timezone", False)
        plain = self._plain(name)
        if is_undeclared(column.type, self.fields[name].annotation):
            read = partial(read_by_trial, column.type, read)

        def read_storable(written: Any) -> Any:
            value = plain(read(plain(written)))
            if type(value) is bool and isinstance(column.type, sa.Integer):
                return int(value)  # as it is read back
            if isinstance(value, datetime):
                if zoned:
                    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
                if value.tzinfo and isinstance(column.type, sa.DateTime):
                    return value.astimezone(UTC).replace(tzinfo=None)
            self._rules.check_value(column, value)
            return value

        return read_storable


def _columns_of(written: Any) -> ItemsView[str, Any]:
    if not isinstance(written, Mapping):
        raise InputError(f"a row should be columns with values, not {written!r:.80}")
    return written.items()

"""The description of a table, which is all that grading and the back ends know of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic.fields import FieldInfo

from sandbox.core.records import Key, Row
from sandbox.core.values import Reader, reader
from sandbox.errors import InputError, unknown

CheckValue = Callable[[sa.Column[Any], Any], None]


class Table(ABC):
    """A `sa.Table`, with the name and Python type that each column has in cases and checks."""

    model: type[Any]  # the class by which checks may name it

    def __init__(
        self,
        core: sa.Table,
        columns: dict[str, sa.Column[Any]],
        fields: Mapping[str, FieldInfo],
        check_value: CheckValue,
    ) -> None:
        self.core = core
        self.name = core.name
        self.columns = columns
        self.fields = fields
        self.names = {column: name for name, column in columns.items()}
        self.key = tuple(self.names[column] for column in core.primary_key)
        self._check_value = check_value
        self._readers: dict[str, Reader] = {}

    @abstractmethod
    def instance(self, row: Row) -> Any:
        """A copy of the row as the object that checks are given."""

    @abstractmethod
    def validated(self, row: Row) -> Row:
        """A row whose values have the right types, after any rules that span its columns."""

    def key_of(self, row: Row) -> Key:
        return tuple([row[name] for name in self.key])

    def require_column(self, column: str) -> None:
        if column not in self.columns:
            raise InputError(unknown(f"{self.name} column", column, self.columns), column)

    def read(self, column: str, written: Any) -> Any:
        """A written value as the column's type."""
        if column not in self._readers:
            self.require_column(column)
            self._readers[column] = self._reader(column)
        try:
            return self._readers[column](written)
        except InputError as error:
            raise InputError(error.message, column) from None

    def read_row(self, written: Any) -> Row:
        """A whole written row, validated, with its defaults filled in."""
        if not isinstance(written, Mapping):
            raise InputError(f"a row should be columns with values, not {written!r:.80}")
        row = self.validated({name: self.read(name, value) for name, value in written.items()})
        for name, field in self.fields.items():
            if name in row or name not in self.columns:
                continue
            if not field.is_required():
                if (default := field.get_default(call_default_factory=True)) is not None:
                    row[name] = default
            elif self.columns[name] is not self.core.autoincrement_column:
                raise InputError(f"this {self.name} row lacks {name!r}, which has no default")
        return row

    def _reader(self, name: str) -> Reader:
        read, column = reader(self.fields[name]), self.columns[name]
        # A decorated type, such as SQLModel's, gives a zone back. A bare one does not in SQLite.
        zoned = getattr(getattr(column.type, "impl", None), "timezone", False)

        def read_storable(written: Any) -> Any:
            value = read(written)
            if type(value) is bool and isinstance(column.type, sa.Integer):
                return int(value)  # as it is read back
            if zoned and isinstance(value, datetime) and not value.tzinfo:
                return value.replace(tzinfo=UTC)
            self._check_value(column, value)
            return value

        return read_storable

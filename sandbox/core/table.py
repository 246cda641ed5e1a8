"""What the engine knows about one SQLModel table."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect
from sqlalchemy.orm import InstanceState, class_mapper, registry
from sqlmodel import SQLModel
from sqlmodel.sql.sqltypes import UTCDateTime

from sandbox.core.records import Key, Row
from sandbox.core.values import Reader, reader
from sandbox.errors import InputError, unknown
from sandbox.files.forms import plain_errors

_CONTAINERS = dict, list


def table_base() -> type[SQLModel]:
    """A base class for one world's tables, so that two worlds may each have an `Order`."""

    class Base(SQLModel, registry=registry()):
        pass

    return Base


class Table:
    """Converts rows between what people write, Python values and what SQLite stores."""

    def __init__(self, model: type[SQLModel], dialect: Dialect) -> None:
        self.model = model
        self.mapper = class_mapper(model)
        assert isinstance(self.mapper.local_table, sa.Table)
        self.core: sa.Table = self.mapper.local_table
        self.name = self.core.name
        self.names = {c: self.mapper.get_property_by_column(c).key for c in self.core.columns}
        self.columns = {name: column for column, name in self.names.items()}
        self.key = tuple(self.names[column] for column in self.core.primary_key)
        quote = dialect.identifier_preparer.quote_identifier
        self.quoted = quote(self.name)
        self.sql = {name: quote(column.name) for name, column in self.columns.items()}
        self.select = f"SELECT {', '.join(self.sql.values())} FROM {self.quoted}"
        self.select_by_key = f"{self.select} WHERE {self.condition(self.key)}"
        types = {name: c.type.dialect_impl(dialect) for name, c in self.columns.items()}
        self.encoders = _present({n: t.bind_processor(dialect) for n, t in types.items()})
        self._decoders = _present({n: t.result_processor(dialect, None) for n, t in types.items()})
        self.computed_defaults = {  # which SQLAlchemy fills in, not pydantic or SQLite
            name for name, c in self.columns.items() if c.default is not None
        }
        self._readers: dict[str, Reader] = {}

    def condition(self, columns: tuple[str, ...]) -> str:
        return " AND ".join(f"{self.sql[name]} IS ?" for name in columns) or "1"

    def insert_sql(self, columns: tuple[str, ...]) -> str:
        names = ", ".join(self.sql[name] for name in columns)
        return f"INSERT INTO {self.quoted} ({names}) VALUES ({', '.join('?' * len(columns))})"

    def encode(self, values: Row) -> Key:
        encoders = self.encoders
        return tuple([encoders[n](v) if n in encoders else v for n, v in values.items()])

    def decode(self, stored: Key) -> Row:
        row = dict(zip(self.columns, stored, strict=False))
        for name, decode in self._decoders.items():
            row[name] = decode(row[name])
        return row

    def decode_key(self, stored: Key) -> Row:
        decoders = self._decoders
        pairs = zip(self.key, stored, strict=True)
        return {name: decoders[name](part) if name in decoders else part for name, part in pairs}

    def key_of(self, row: Row) -> Key:
        return tuple([row[name] for name in self.key])

    def instance(self, row: Row) -> Any:
        """The row as a model object that belongs to no session."""
        found = self.adopt(row)
        for name, value in row.items():
            if isinstance(value, _CONTAINERS):
                found.__dict__[name] = deepcopy(value)
        return found

    def adopt(self, row: Row) -> Any:
        """A model object that holds these very values."""
        found: Any = self.model.__new__(self.model)
        state = InstanceState(found, self.mapper.class_manager)
        # With an identity, a relationship raises when read; without one it would seem empty.
        state.key = self.mapper._identity_class, self.key_of(row), None
        found.__dict__.update(row, _sa_instance_state=state)
        return found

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
        row = {column: self.read(column, value) for column, value in written.items()}
        if self._has_validators:
            with plain_errors():
                checked = self.model.model_validate(row)
            row = {column: getattr(checked, column) for column in row}
        for name, field in self.model.__pydantic_fields__.items():
            if name in row or name not in self.columns:
                continue
            if not field.is_required():
                if (default := field.get_default(call_default_factory=True)) is not None:
                    row[name] = default
            elif self.columns[name] is not self.core.autoincrement_column:
                raise InputError(f"this {self.name} row lacks {name!r}, which has no default")
        return row

    @cached_property
    def _has_validators(self) -> bool:
        declared = self.model.__pydantic_decorators__
        return bool(declared.field_validators or declared.model_validators)

    def _reader(self, column: str) -> Reader:
        read = reader(self.model.__pydantic_fields__[column])
        kind = self.columns[column].type

        def read_storable(written: Any) -> Any:
            value = read(written)
            if type(value) is int and not -(2**63) <= value < 2**63:
                raise InputError("is too large for SQLite, whose integers end at 2**63")
            if type(value) is bool and isinstance(kind, sa.Integer):
                return int(value)  # as it is read back
            if isinstance(value, datetime) and not value.tzinfo and isinstance(kind, UTCDateTime):
                return value.replace(tzinfo=UTC)
            floating = isinstance(value, Decimal) and isinstance(kind, sa.Numeric)
            if floating and self._decoders[column](float(value)) != value:
                raise InputError(f"{value} would lose digits in SQLite. Store minor units instead.")
            return value

        return read_storable


def _present(functions: dict[str, Any]) -> dict[str, Callable[[Any], Any]]:
    return {name: function for name, function in functions.items() if function}

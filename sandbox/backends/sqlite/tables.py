"""How a table's rows are written in SQLite's own values."""

import sqlite3
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from sandbox.backends.sqlite.casts import FALSE_WORDS
from sandbox.backends.sqlite.decimals import is_exact, rounded
from sandbox.backends.sqlite.engine import dialect, quote
from sandbox.backends.sqlite.type_variants import followed_type
from sandbox.backends.sqlite.unsupported import USE_POSTGRES
from sandbox.core.column_types import is_decimal, stored_type
from sandbox.core.records import Key, Row
from sandbox.core.table import Table
from sandbox.errors import InputError

Stored = tuple[Any, ...]  # a row as SQLite holds it: its address, and then its columns


def check_value(column: sa.Column[Any], value: Any) -> None:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise InputError("is too large for SQLite, whose integers end at 2**63")
    if isinstance(value, Decimal) and is_decimal(kind := followed_type(column.type)):
        if not (value.is_finite() and is_exact(value)):
            raise InputError(f"{value} would lose digits in SQLite, which keeps 15. {USE_POSTGRES}")
        places = kind.scale or (0 if kind.precision else kind.scale)
        if places is not None and rounded(value, places) != value:
            raise InputError(f"{value} would lose digits in a column with {places} decimal places")


class StoredTable:
    """A table's SQL. A row's address is its rowid or, in a table without one, its primary key."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.quoted = quote(table.name)
        self._sql = sql = {name: quote(column.name) for name, column in table.columns.items()}
        with_rowid = table.core.dialect_options["sqlite"]["with_rowid"]
        self.address = ["_rowid_"] if with_rowid else [sql[name] for name in table.key]
        self.select = f"SELECT {', '.join([*self.address, *sql.values()])} FROM {self.quoted}"
        self.select_addresses = f"SELECT {', '.join(self.address)} FROM {self.quoted}"
        self._select_at = f"{self.select} WHERE {_all_match(self.address)}"
        self.delete_at = f"DELETE FROM {self.quoted} WHERE {_all_match(self.address)}"

        places = {name: place for place, name in enumerate(sql, len(self.address))}
        writable = [name for name, column in table.columns.items() if column.computed is None]
        rowid = self.address if with_rowid else []
        self._writable = [*range(len(rowid)), *(places[name] for name in writable)]
        self.insert_stored = self._insert([*rowid, *(sql[name] for name in writable)])

        kinds = {name: stored_type(column.type) for name, column in table.columns.items()}
        # Equal values of these types can differ as text.
        self.json_columns = [name for name, kind in kinds.items() if isinstance(kind, sa.JSON)]
        self._compared = {
            name: f"{sql[name]} COLLATE sandbox_time"
            if isinstance(kind, sa.DateTime)
            else sql[name]
            for name, kind in kinds.items()
        }
        self._encoders = _processors(table, _encoder)
        decoders = _processors(table, _decoder).items()
        self._decoders = {name: table.decoder(name, convert) for name, convert in decoders}

    def read_at(self, connection: sqlite3.Connection, address: Key) -> Stored | None:
        stored: Stored | None = connection.execute(self._select_at, address).fetchone()
        # A key that ignores case also finds a row under another spelling.
        return stored if stored and stored[: len(address)] == address else None

    def select_where(self, columns: Iterable[str]) -> str:
        return f"{self.select} WHERE {_all_match([self._compared[name] for name in columns])}"

    def insert(self, columns: Iterable[str]) -> str:
        return self._insert([self._sql[name] for name in columns])

    def index(self, name: str, columns: Iterable[str]) -> str:
        """A partial one, so that it does not change the order in which a whole table is read."""
        names = [self._sql[column] for column in columns]
        return (
            f"CREATE INDEX {name} ON {self.quoted} ({', '.join(names)}) WHERE {names[0]} NOT NULL"
        )

    def writable(self, stored: Stored) -> list[Any]:
        """The values for `insert_stored`."""
        return [stored[place] for place in self._writable]

    def encode(self, values: Row) -> Key:
        encoders, values = self._encoders, self.table.for_sqlalchemy(values)
        return tuple([encoders[n](v) if n in encoders else v for n, v in values.items()])

    def decode(self, stored: Stored) -> Row:
        row = dict(zip(self._sql, stored[len(self.address) :], strict=False))
        for name, decode in self._decoders.items():
            row[name] = decode(row[name])
        return row

    def _insert(self, names: list[str]) -> str:
        marks = ", ".join("?" * len(names))
        return f"INSERT INTO {self.quoted} ({', '.join(names)}) VALUES ({marks})"


def _all_match(names: list[str]) -> str:
    return " AND ".join(f"{name} IS ?" for name in names) or "1"


def _encoder(column: sa.Column[Any]) -> Any:
    return column.type.dialect_impl(dialect()).bind_processor(dialect())


def _boolean(stored: Any) -> bool | None:
    """Some programs store words, all of which SQLAlchemy would read as true."""
    return None if stored is None else bool(stored) and str(stored).lower() not in FALSE_WORDS


def _decoder(column: sa.Column[Any]) -> Any:
    if isinstance(column.type, sa.Boolean):
        return _boolean
    return column.type.dialect_impl(dialect()).result_processor(dialect(), None)


def _processors(table: Table, make: Callable[[Any], Any]) -> dict[str, Callable[[Any], Any]]:
    return {name: made for name, column in table.columns.items() if (made := make(column))}

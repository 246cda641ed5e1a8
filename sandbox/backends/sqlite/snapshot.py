"""A seeded database that is built once and shared by every trial that starts from it."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.exc import StatementError

from sandbox.core.records import Change, Key, Row
from sandbox.core.schema import Schema
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.errors import InputError
from sandbox.files.document import Document


@dataclass(frozen=True)
class SeedRows:
    """Validated rows to put in a database, and the file that they were written in."""

    tables: dict[str, list[Row]]
    document: Document | None = None

    def __len__(self) -> int:
        return sum(map(len, self.tables.values()))

    def blamed(self) -> AbstractContextManager[None]:
        return self.document.blamed() if self.document else nullcontext()

    def insert(self, schema: Schema, connection: sa.Connection) -> None:
        with self.blamed():
            for name, rows in self.tables.items():
                _insert(schema[name], rows, connection)

    def refuse(self, change: Change, problem: str) -> None:
        """Raise at the written row that this change came from, if it is one of these."""
        for index, row in enumerate(self.tables.get(change.table, ())):
            if row.items() <= change.row.items():
                with self.blamed():
                    raise InputError(problem, change.table, index)


def _insert(table: Table, rows: list[Row], connection: sa.Connection) -> None:
    done = 0

    def counted(batch: Iterable[Row]) -> Iterable[Key]:
        nonlocal done
        for row in batch:
            yield table.encode(row)
            done += 1

    raw = connection.connection.driver_connection
    assert raw is not None
    try:
        for columns, batch in groupby(rows, key=tuple):
            if columns and not table.computed_defaults.difference(columns):
                raw.executemany(table.insert_sql(columns), counted(batch))
                continue
            for row in batch:
                fields = {table.columns[name].key: value for name, value in row.items()}
                connection.execute(table.core.insert(), fields)
                done += 1
    except (sqlite3.Error, StatementError, ValueError, TypeError) as error:
        problem = str(getattr(error, "orig", error))
        if problem.startswith("UNIQUE"):
            problem += ". An earlier row, a fixture or the background has the same value."
        raise InputError(problem, table.name, done) from None


def _never_reuse_ids(table: sa.Table, connection: sa.Connection) -> None:
    """SQLite would give a deleted row's number to the next new one, and so "cancel, then book"
    would be graded as an update while "book, then cancel" was not."""
    column = table.autoincrement_column
    if column is not None and column.type.compile(connection.dialect) == "INTEGER":
        table.dialect_options["sqlite"]["autoincrement"] = True


class Snapshot:
    """Connections read the same memory. Each keeps what it writes in its own page cache, and
    never commits, so a new copy costs the same whatever the size of the world."""

    def __init__(
        self, schema: Schema, now: datetime, seeds: list[SeedRows], base: "Snapshot | None" = None
    ) -> None:
        self.schema = schema
        self.now = now
        self._uri = f"file:/{uuid4().hex}?vfs=memdb&nolock=1"
        self._reader = self.open()  # the memory lives as long as one connection does
        weakref.finalize(self, self._reader.close)
        self._lock = threading.Lock()
        self._select = lru_cache(maxsize=20_000)(self._query)
        self.state = State(schema, self._lookup)
        if base:
            with base._lock:
                base._reader.backup(self._reader)
        self._fill(seeds, create=base is None)
        self._check_links(seeds)

    def open(self, factory: type[sqlite3.Connection] = sqlite3.Connection) -> sqlite3.Connection:
        raw = sqlite3.connect(
            self._uri,
            uri=True,
            factory=factory,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        raw.executescript("PRAGMA journal_mode=MEMORY; PRAGMA cache_spill=OFF")
        stamp = f"{self.now.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        raw.create_function("current_timestamp", 0, lambda: stamp)
        raw.create_function("current_date", 0, lambda: stamp[:10])
        raw.create_function("current_time", 0, lambda: stamp[11:])
        return raw

    def _fill(self, seeds: list[SeedRows], create: bool) -> None:
        with closing(self.schema.connect(self.open())) as connection:
            connection.exec_driver_sql("BEGIN")
            for table in self.schema.tables.values() if create else ():
                _never_reuse_ids(table.core, connection)
                table.core.create(connection, checkfirst=False)
            for seed in seeds:
                seed.insert(self.schema, connection)
            connection.commit()

    def _check_links(self, seeds: list[SeedRows]) -> None:
        # A new connection, because the pragma does not notice tables that another one has made.
        with closing(self.open()) as fresh:
            broken = fresh.execute("PRAGMA foreign_key_check").fetchone()
        if broken:
            table = self.schema[broken[0]]
            found = self._reader.execute(f"{table.select} WHERE rowid = ?", broken[1:2]).fetchone()
            change = Change(table.name, {}, None, table.decode(found))
            problem = self.state.dangling(change) or f"{change} refers to no {broken[2]}"
            for seed in seeds:
                seed.refuse(change, problem)
            raise InputError(problem)

    def _lookup(self, table: Table, where: Row) -> list[Row]:
        return self._select(table, tuple(where), table.encode(where))

    def _query(self, table: Table, columns: tuple[str, ...], values: Key) -> list[Row]:
        with self._lock:
            found = self._reader.execute(f"{table.select} WHERE {table.condition(columns)}", values)
            return [table.decode(stored) for stored in found]

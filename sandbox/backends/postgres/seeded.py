"""A database that is filled once, and then only read and copied."""

import os
import weakref
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa

from sandbox.backends.postgres.catalog import fingerprint
from sandbox.backends.postgres.change_log import TEXT_SETTINGS, ChangeLog, adjust_schema
from sandbox.backends.postgres.clock import clock_setting, put_schema_on_our_clock
from sandbox.backends.postgres.connections import adapters_of, plain_engine
from sandbox.backends.postgres.row_order import RowOrder
from sandbox.backends.postgres.seeding import add_rows
from sandbox.backends.postgres.server import Connection, OwnDatabase
from sandbox.backends.postgres.tables import StoredTable
from sandbox.core.records import Row
from sandbox.core.schema import Schema, SeedRows
from sandbox.core.state import State, holds
from sandbox.core.table import Table
from sandbox.errors import InputError
from sandbox.processes import once_a_process


class SeededDatabase:
    """The template of a world's copies. `template` has the world's tables and our clock."""

    def __init__(
        self, template: OwnDatabase, schema: Schema, now: datetime, seeds: Sequence[SeedRows]
    ) -> None:
        self.template, self.schema, self.now = template, schema, now
        parameters = template.server.parameters(template.name, **clock_setting(now))
        engine = plain_engine(lambda: psycopg.connect(**parameters, context=adapters_of(engine)))
        with engine.connect() as connection:  # the dialect learns about the server here
            ids = {name: _id_of(table, connection) for name, table in schema.tables.items()}
        self.engine = sa.Engine(engine.pool, engine.dialect, engine.url)
        with template.connect(adapters_of(engine), **TEXT_SETTINGS) as own:
            put_schema_on_our_clock(own)
            adjust_schema(own)
            self.log = ChangeLog(own)
            self.tables = {name: self._stored(schema[name], id, own) for name, id in ids.items()}
            self.by_relation = {stored.relation.name: stored for stored in self.tables.values()}
            add_rows(engine, schema, self.tables, seeds)
            own.execute("VACUUM (ANALYZE) " + ", ".join(self.log.relations))
            self.row_order = RowOrder(own)
            self.log.install(own)
            self.positions = self.log.positions(own)
            own.execute("SET session_replication_role = replica")
            self.large_objects = self.log.take(own).large_objects
        self._reader = _Reader(template.copy(), self.tables, adapters_of(engine))
        with template.connect(**TEXT_SETTINGS) as own:  # checks get the rows as they were written
            self.row_order.sort(own, self.log.relations.values())
        self.state = State(schema, self._reader.rows)

    @cached_property
    def fingerprint(self) -> set[Any]:
        with self._reader.database.connect(**TEXT_SETTINGS) as connection:
            return fingerprint(connection)

    def _stored(self, table: Table, id: int, own: Connection) -> StoredTable:
        [(name,)] = own.execute("SELECT %s::oid::regclass::text", [id])
        if name not in self.log.relations:
            raise InputError(f"{table.name} is not a table whose changes can be seen")
        return StoredTable(table, self.log.relations[name], own, self.engine.dialect)


class _Reader:
    """Looks up the starting rows. It has a copy, since nothing may connect to a template."""

    def __init__(
        self, database: OwnDatabase, tables: dict[str, StoredTable], adapters: Any
    ) -> None:
        self.database, self._tables = database, tables

        def connect() -> Connection:
            connection = database.connect(adapters, **TEXT_SETTINGS)
            weakref.finalize(database, _close, connection, os.getpid())
            return connection

        self._connection = once_a_process(connect)
        self._cached = lru_cache(maxsize=20_000)(self._read)

    def rows(self, table: Table, where: Row) -> list[Row]:
        stored = self._tables[table.name]
        asked = {name: value for name, value in where.items() if stored.is_comparable(name, value)}
        sql, values = stored.select(asked)
        rows = self._cached(table.name, sql, tuple(values))
        rest = {name: value for name, value in where.items() if name not in asked}
        return [row for row in rows if holds(row, rest)] if rest else rows

    def _read(self, name: str, sql: str, values: tuple[Any, ...]) -> list[Row]:
        try:
            found = psycopg.RawCursor(self._connection()).execute(sql, values).fetchall()
        except psycopg.DataError:  # no row can have such a value
            return []
        return [self._tables[name].decode(text) for (text,) in found]


def _close(connection: Connection, process: int) -> None:
    if process == os.getpid():  # in a fork, that would end the parent's session
        connection.close()


def _id_of(table: Table, connection: sa.Connection) -> int:
    """By the search path that tools have."""
    name = connection.dialect.identifier_preparer.format_table(table.core)
    id: int = connection.execute(
        sa.text("SELECT CAST(:n AS regclass)::oid"), {"n": name}
    ).scalar_one()
    return id

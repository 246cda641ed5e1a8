"""The PostgreSQL back end, and its starting states."""

import os
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import psycopg
import sqlalchemy as sa

from sandbox.backends.postgres import catalog
from sandbox.backends.postgres.clock import install_clock
from sandbox.backends.postgres.connections import plain_engine
from sandbox.backends.postgres.database import Checkpoint, PostgresDatabase
from sandbox.backends.postgres.seeded import SeededDatabase
from sandbox.backends.postgres.server import OwnDatabase, reported, server
from sandbox.backends.postgres.sql_file import run_file
from sandbox.backends.postgres.written_values import as_stored, check_value
from sandbox.core.backend import Database, SharedDatabase, Source
from sandbox.core.schema import Schema, SeedRows
from sandbox.errors import InputError


class Postgres:
    """A real server: the one in SANDBOX_POSTGRES_URL, or else a throwaway one."""

    check_value = staticmethod(check_value)
    as_stored = staticmethod(as_stored)

    def __init__(self, source: Source = None, shared: bool = False) -> None:
        self._source = source  # any of its databases can be shared
        self._made: OwnDatabase | None = None
        self._lock = threading.Lock()

    def reflect(self) -> sa.MetaData:
        return catalog.reflect(self._from_source())

    def definitions(self) -> list[str]:
        return catalog.definitions(self._from_source())

    def snapshot(self, schema: Schema, now: datetime, seeds: Sequence[SeedRows]) -> "Snapshot":
        template = self._from_source().copy() if callable(self._source) else server().create()
        with reported("PostgreSQL cannot build this world"):
            with template.connect() as connection:
                install_clock(connection)
            if self._source is None:
                _create_tables([table.core for table in schema.tables.values()], template)
            elif isinstance(self._source, Path):  # again, so that its rows get the world's time
                run_file(self._source, template, now)
            return Snapshot(_Copies(SeededDatabase(template, schema, now, seeds)), now)

    def _from_source(self) -> OwnDatabase:
        """A database with just what the source makes."""
        with self._lock:
            if self._made is None:
                assert self._source
                made = server().create()
                if isinstance(self._source, Path):
                    run_file(self._source, made)
                else:
                    self._source({"DATABASE_URL": made.url})
                    made.disconnect_all()
                self._made = made
            return self._made


class _Copies:
    """A seeded database, and those of its copies that no trial is using."""

    def __init__(self, seeded: SeededDatabase) -> None:
        self.seeded = seeded
        # By process, since a fork must neither use nor close its parent's connections.
        self._idle: dict[int, list[PostgresDatabase]] = defaultdict(list)
        weakref.finalize(self, _close_all, self._idle).atexit = False

    @property
    def idle(self) -> list[PostgresDatabase]:
        return self._idle[os.getpid()]


class Snapshot:
    """The cases of a world share its copies, each of which is reset to the case that takes it."""

    def __init__(self, copies: _Copies, now: datetime, start: Checkpoint | None = None) -> None:
        self._copies, self.now = copies, now
        self._start = start or Checkpoint(Counter(), copies.seeded.positions, copies.seeded.state)
        self.state = self._start.state

    def with_rows(self, rows: SeedRows, now: datetime) -> "Snapshot":
        if not rows:
            return Snapshot(self._copies, now, self._start)
        database = self.open()
        try:
            database.set_clock(now)
            return Snapshot(self._copies, now, database.seed(rows))
        finally:
            self.release(database)

    def open(self) -> PostgresDatabase:
        while True:
            try:
                database, is_new = self._copies.idle.pop(), False
            except IndexError:
                database, is_new = PostgresDatabase(self._copies.seeded), True
            try:
                database.reset(self._start)
                return database
            except psycopg.Error as error:
                database.close()
                if is_new:
                    raise InputError(f"cannot put a case's rows in PostgreSQL: {error}") from None

    def open_shared(self, folder: Path) -> PostgresDatabase:
        database = self.open()
        database.share()
        return database

    def reset(self, database: SharedDatabase) -> bool:
        assert isinstance(database, PostgresDatabase)
        if database.seeded is not self._copies.seeded or not database.end_trial():
            return False
        try:
            database.reset(self._start)
        except psycopg.Error:
            return False
        return True

    def release(self, database: Database) -> None:
        assert isinstance(database, PostgresDatabase)
        if database.end_trial():
            self._copies.idle.append(database)
        else:
            database.close()


def _create_tables(tables: list[sa.Table], database: OwnDatabase) -> None:
    with plain_engine(database.connect).connect() as connection:
        for name in sorted({table.schema for table in tables if table.schema}):
            connection.execute(sa.schema.CreateSchema(name, if_not_exists=True))
        for metadata in dict.fromkeys(table.metadata for table in tables):
            metadata.create_all(connection, [one for one in tables if one.metadata is metadata])


def _close_all(idle: dict[int, list[PostgresDatabase]]) -> None:
    for database in idle[os.getpid()]:
        database.close()

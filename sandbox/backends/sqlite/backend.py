"""The SQLite back end, and its starting states."""

import weakref
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import sqlalchemy as sa

from sandbox.backends.sqlite.database import Checkpoint, SqliteDatabase
from sandbox.backends.sqlite.file import SqliteFile
from sandbox.backends.sqlite.memory import require_recent_sqlite
from sandbox.backends.sqlite.ordering import excuse_relationships
from sandbox.backends.sqlite.rewriting import Rewriter
from sandbox.backends.sqlite.seeded import SeededDatabase
from sandbox.backends.sqlite.source import SqliteSource
from sandbox.backends.sqlite.spellings import spelled, spelling_of
from sandbox.backends.sqlite.tables import check_value
from sandbox.backends.sqlite.times import Clock
from sandbox.core.backend import Database, SharedDatabase, Source
from sandbox.core.schema import Schema, SeedRows

# A case with more rows gets its own seeded database, which is quicker than writing them each time.
_MOST_CHECKPOINT_ROWS = 200


class Sqlite:
    """In-memory SQLite, which needs no server."""

    check_value = staticmethod(check_value)

    def __init__(self, source: Source = None, shared: bool = False) -> None:
        self._shared = shared
        self._source = None if source is None else SqliteSource(source)

    def reflect(self) -> sa.MetaData:
        assert self._source
        return self._source.reflect()

    def definitions(self) -> list[str]:
        assert self._source
        return self._source.definitions()

    def as_stored(self, column: sa.Column[Any], value: Any) -> Any:
        kind = isinstance(value, str) and self._source is None and spelling_of(column.type)
        return spelled(value, kind) if kind else value

    def snapshot(self, schema: Schema, now: datetime, seeds: Sequence[SeedRows]) -> "Snapshot":
        require_recent_sqlite()
        source, tables = self._source, [table.core for table in schema.tables.values()]
        # A database that the user's own SQLite made, or will use, behaves as that one does.
        rewritten = source is None or (source.is_script and not self._shared)
        rewriter = Rewriter(tables if rewritten else [])
        excuse_relationships(
            m for one in schema.tables.values() for m in getattr(one, "models", ())
        )
        start = partial(source.copy_to, rewrite=rewriter.rewrite) if source else None
        return Snapshot(_Copies(SeededDatabase(schema, Clock(now), rewriter, seeds, start)), now)


class _Copies:
    """A seeded database, and those of its copies that no trial is using."""

    def __init__(self, seeded: SeededDatabase) -> None:
        self.seeded = seeded
        self.idle: list[SqliteDatabase] = []
        weakref.finalize(self, _close_all, self.idle)


class Snapshot:
    """The cases of a world share its copies, each of which is reset to the case that takes it."""

    def __init__(self, copies: _Copies, now: datetime, start: Checkpoint | None = None) -> None:
        self._copies, self.now = copies, now
        self._start = start or Checkpoint({}, copies.seeded.counters, copies.seeded.state)
        self.state = self._start.state

    def with_rows(self, rows: SeedRows, now: datetime) -> "Snapshot":
        seeded = self._copies.seeded
        if not rows:
            return Snapshot(self._copies, now, self._start)
        if not self._start.rows and (len(rows) > _MOST_CHECKPOINT_ROWS or seeded.has_other_tables):
            apart = SeededDatabase(
                seeded.schema, Clock(now), seeded.rewriter, [rows], seeded.copy_to
            )
            return Snapshot(_Copies(apart), now)
        database = self.open()
        try:
            database.set_clock(now)
            return Snapshot(self._copies, now, database.seed(rows))
        finally:
            self.release(database)

    def open(self) -> SqliteDatabase:
        try:
            database = self._copies.idle.pop()
        except IndexError:
            database = SqliteDatabase(self._copies.seeded)
        database.reset(self._start)
        return database

    def open_shared(self, folder: Path) -> SqliteFile:
        database = SqliteFile(self._copies.seeded, folder / f"{token_hex(8)}.db")
        database.reset(self._start)
        return database

    def reset(self, database: SharedDatabase) -> bool:
        assert isinstance(database, SqliteFile)
        return database.reset_to(self._start, self._copies.seeded)

    def release(self, database: Database) -> None:
        assert isinstance(database, SqliteDatabase)
        if database.end_trial():
            self._copies.idle.append(database)
        else:
            database.close()


def _close_all(databases: list[SqliteDatabase]) -> None:
    for database in databases:
        database.close()

"""A database that is filled once, and then only read and copied."""

import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.exc import StatementError

from sandbox.backends.sqlite.connections import REPLACES
from sandbox.backends.sqlite.decimals import cut_float
from sandbox.backends.sqlite.engine import dialect, engine_for
from sandbox.backends.sqlite.memory import Memory
from sandbox.backends.sqlite.rewriting import Rewriter
from sandbox.backends.sqlite.spellings import spelled
from sandbox.backends.sqlite.sql_text import VIRTUAL_TABLE
from sandbox.backends.sqlite.tables import Stored, StoredTable
from sandbox.backends.sqlite.times import Clock
from sandbox.backends.sqlite.unsupported import reported_error, require_supported
from sandbox.core.column_types import is_decimal, stored_type
from sandbox.core.records import Change, Key, Row
from sandbox.core.schema import Schema, SeedRows
from sandbox.core.state import State, holds
from sandbox.core.table import Table
from sandbox.errors import InputError

_FIRST_IN_AN_INDEX = (
    "SELECT part.name FROM pragma_index_list(?) AS one, pragma_index_info(one.name) AS part"
    " WHERE part.seqno = 0 AND (NOT one.partial OR one.name GLOB 'sandbox_link_*')"
)


class SeededDatabase:
    """The rows of `seeds`, in new tables or added to those that `start` puts in the database."""

    def __init__(
        self,
        schema: Schema,
        clock: Clock,
        rewriter: Rewriter,
        seeds: Sequence[SeedRows],
        start: Callable[[sqlite3.Connection], None] | None = None,
    ) -> None:
        self.schema, self.clock, self.rewriter = schema, clock, rewriter
        self.tables = {name: StoredTable(table) for name, table in schema.tables.items()}
        self.names = list(self.tables)
        self._memory = Memory(clock, rewriter)
        self._reader = self._memory.connect(sqlite3.Connection)
        weakref.finalize(self, self._reader.close)
        self._lock = threading.Lock()
        self._cached_rows = lru_cache(maxsize=20_000)(self._rows)
        self.stored_at = lru_cache(maxsize=20_000)(self._stored_at)
        self.state = State(schema, self._lookup)
        if start:
            start(self._reader)
        self._fill(seeds, create=start is None)

        defined = self._query("SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY rowid")
        names = {name for kind, name, _, _ in defined if kind == "table"}
        self.has_counters = "sqlite_sequence" in names
        self.counters = self._query("SELECT * FROM sqlite_sequence") if self.has_counters else []
        # Tables that the world's own DDL made are not graded, and their writes cannot be undone.
        others = names - set(self.tables)
        self.has_other_tables = any(not name.startswith("sqlite_") for name in others)
        # A virtual table, such as a search index, writes for itself to tables named after it.
        virtual = tuple(name for _, name, _, sql in defined if VIRTUAL_TABLE.match(sql or ""))
        self.ungraded = {name.lower() for name in others if not name.startswith(virtual)}
        self.replaces = any(REPLACES.search(sql or "") for *_, sql in defined)
        self.triggers: dict[str, dict[str, str]] = defaultdict(dict)  # by table, then by name
        for kind, name, table, sql in defined:
            if kind == "trigger":
                self.triggers[table.lower()][name] = sql

    def copy_to(self, other: sqlite3.Connection) -> None:
        with self._lock:
            self._reader.backup(other)

    def addresses(self, name: str) -> list[Key]:
        return self._query(self.tables[name].select_addresses)

    def insert(self, seed: SeedRows, connection: sa.Connection) -> None:
        with seed.blamed():
            for name, rows in seed.overrides.items():
                _update(self.tables[name].table, self._as_stored(name, rows), connection)
            for name, rows in seed.tables.items():
                _insert(self.tables[name], self._as_stored(name, rows), connection)

    def _as_stored(self, table: str, rows: list[Row]) -> list[Row]:
        """In the columns that a variant makes decimals, addresses or UUIDs."""
        columns = self.rewriter.columns
        for name, column in self.tables[table].table.columns.items():
            if kind := columns.spellings.get(column):
                convert: Callable[[Any], Any] = partial(spelled, kind=kind)
            elif isinstance(column.type, sa.Float) and is_decimal(columns.types.get(column)):
                convert = cut_float
            else:
                continue
            rows = [row | {name: convert(row[name])} if name in row else row for row in rows]
        return rows

    def _fill(self, seeds: Sequence[SeedRows], create: bool) -> None:
        engine = engine_for(lambda: self._memory.connect(sqlite3.Connection))
        with sa.Connection(engine) as connection:
            # A real file may have such rows, since SQLite checks keys only if it is asked to.
            broken_before = () if create else set(self._query("PRAGMA foreign_key_check"))
            connection.begin()
            if not cast(Any, connection.connection).in_transaction:  # a listener may have begun it
                connection.exec_driver_sql("BEGIN")
            if create:
                sa.event.listen(connection, "before_cursor_execute", self._rewritten, retval=True)
                _create_tables([table.core for table in self.schema.tables.values()], connection)
            for seed in seeds:
                self.insert(seed, connection)
            self._index_links(connection)
            connection.commit()
            broken_now = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        for broken in map(tuple, broken_now):
            if broken not in broken_before:
                name, rowid, parent, _ = broken
                self._refuse_link(name, rowid, parent, seeds)

    def _rewritten(self, _: Any, __: Any, sql: str, parameters: Any, *___: Any) -> tuple[str, Any]:
        return self.rewriter.rewrite(sql), parameters

    def _index_links(self, connection: sa.Connection) -> None:
        """Or SQLite reads all the children for each parent that is deleted."""
        for number, link in enumerate(self.schema.links):
            child, first = link.child, next(iter(link.columns))
            indexed = connection.exec_driver_sql(_FIRST_IN_AN_INDEX, (child.name,)).scalars().all()
            if child.columns[first].name not in indexed and child.key[:1] != (first,):
                index = self.tables[child.name].index(f"sandbox_link_{number}", link.columns)
                connection.exec_driver_sql(index)

    def _refuse_link(self, name: str, rowid: Any, parent: str, seeds: Sequence[SeedRows]) -> None:
        stored = rowid is not None and self._stored_at(name, (rowid,))
        if not stored:
            raise InputError(f"a {name} row refers to no {parent}")
        change = Change(name, {}, None, self.tables[name].decode(stored))
        problem = self.state.dangling(change) or f"{change} refers to no {parent}"
        for seed in seeds:
            seed.refuse(change, problem)
        raise InputError(problem)

    def _lookup(self, table: Table, where: Row) -> list[Row]:
        stored = self.tables[table.name]
        if in_json := {name: where[name] for name in stored.json_columns if name in where}:
            rest = {name: value for name, value in where.items() if name not in in_json}
            return [row for row in self._lookup(table, rest) if holds(row, in_json)]
        return self._cached_rows(table.name, tuple(where), stored.encode(where))

    def _rows(self, name: str, columns: tuple[str, ...], values: Key) -> list[Row]:
        table = self.tables[name]
        return [table.decode(stored) for stored in self._query(table.select_where(columns), values)]

    def _stored_at(self, name: str, address: Key) -> Stored | None:
        with self._lock:
            return self.tables[name].read_at(self._reader, address)

    def _query(self, sql: str, values: Key = ()) -> list[Any]:
        with self._lock:
            return self._reader.execute(sql, values).fetchall()


def _create_tables(tables: list[sa.Table], connection: sa.Connection) -> None:
    require_supported(tables, dialect())
    with ExitStack() as adjustments:
        for table in tables:
            adjustments.enter_context(_adjusted(table))
        for metadata in dict.fromkeys(table.metadata for table in tables):
            own = [table for table in tables if table.metadata is metadata]
            views = [one for one in metadata.tables.values() if getattr(one, "is_view", False)]
            metadata.create_all(connection, own + views, checkfirst=False)


@contextmanager
def _adjusted(table: sa.Table) -> Iterator[None]:
    """The table as it is created here. The user's application may share it, so it is put back."""
    # SQLite would give a deleted row's number to the next new one, and so "cancel, then book"
    # would be graded as an update while "book, then cancel" was not.
    options = table.dialect_options["sqlite"]
    column = table.autoincrement_column if options["with_rowid"] else None
    autoincrement, kind = options["autoincrement"], None if column is None else column.type
    if column is not None and isinstance(stored_type(column.type), sa.Integer):
        options["autoincrement"], column.type = True, sa.Integer()  # SQLite numbers no BIGINT
    # Without a relationship the ORM may write a child first, so keys are checked at the commit.
    keys = [k for k in table.foreign_key_constraints if k.deferrable is None and not k.initially]
    for key in keys:
        key.deferrable, key.initially = True, "DEFERRED"
    try:
        yield
    finally:
        options["autoincrement"] = autoincrement
        if column is not None and kind:
            column.type = kind
        for key in keys:
            key.deferrable = key.initially = None


def _update(table: Table, rows: list[Row], connection: sa.Connection) -> None:
    for row in rows:
        try:
            connection.execute(table.update(row))
        except StatementError as error:
            raise InputError(str(reported_error() or error.orig), table.name) from None


def _insert(stored: StoredTable, rows: list[Row], connection: sa.Connection) -> None:
    table, done = stored.table, 0
    defaulted = {name for name, column in table.columns.items() if column.default is not None}

    def counted(batch: Iterable[Row]) -> Iterable[Key]:
        nonlocal done
        for row in batch:
            yield stored.encode(row)
            done += 1

    raw = connection.connection.driver_connection
    assert raw is not None
    try:
        for columns, batch in groupby(rows, key=tuple):
            if columns and not defaulted.difference(columns):
                raw.executemany(stored.insert(columns), counted(batch))
                continue
            for row in map(table.for_sqlalchemy, batch):  # SQLAlchemy must fill in a default
                fields = {table.columns[name].key: value for name, value in row.items()}
                connection.execute(table.core.insert(), fields)
                done += 1
    except (sqlite3.Error, StatementError, ValueError, TypeError) as error:
        problem = str(reported_error() or getattr(error, "orig", None) or error)
        if problem.startswith("UNIQUE"):
            problem += ". An earlier row, a fixture or the background has the same value."
        raise InputError(problem, table.name, done) from None

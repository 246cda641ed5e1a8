"""One trial's copy of a seeded database. Tools really commit to it, and it is reset row by row."""

import re
import sqlite3
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from sqlalchemy.exc import IntegrityError, StatementError

from sandbox.backends.sqlite.authorizer import Authorizer
from sandbox.backends.sqlite.connections import Connection, ToolConnections
from sandbox.backends.sqlite.engine import (
    ClosedEngine,
    Engine,
    async_engine_for,
    engine_for,
    quote,
)
from sandbox.backends.sqlite.memory import Memory
from sandbox.backends.sqlite.ordering import TextOrders
from sandbox.backends.sqlite.seeded import SeededDatabase
from sandbox.backends.sqlite.tables import Stored
from sandbox.backends.sqlite.times import Clock
from sandbox.backends.sqlite.unsupported import USE_POSTGRES, InvalidValue
from sandbox.core.backend import Written
from sandbox.core.records import Change, Key
from sandbox.core.schema import SeedRows
from sandbox.core.state import State
from sandbox.errors import InputError, ToolError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

_TOO_LARGE = re.compile("SQLite INTEGER|^(integer|numeric field) overflow")
_NOT_UNDERSTOOD = re.compile("^no such function|^unrecognized token|syntax error$")

Place = tuple[str, Key]  # a table's name, and a row's address in it
Rows = dict[Place, Stored | None]  # None where there is no row


class Checkpoint(NamedTuple):
    """How a database differs from the seeded one that it is a copy of."""

    rows: Rows
    counters: list[Any]  # the last automatic id of each table
    state: State


class _BrokenLink(sqlite3.IntegrityError):
    def __init__(self, problem: str, change: Change | None = None) -> None:
        super().__init__(problem)
        self.change = change


class SqliteDatabase:
    """Temporary triggers name the rows that a call touches, so raw SQL is seen too."""

    def __init__(self, seeded: SeededDatabase) -> None:
        self.state = seeded.state
        self._seeded, self._tables = seeded, seeded.tables
        self._clock = Clock(seeded.clock.now)
        self._memory = Memory(self._clock, seeded.rewriter)
        # Ours alone: it sees only what is committed, and enforces no foreign key.
        self._own = self._memory.connect(sqlite3.Connection)
        seeded.copy_to(self._own)
        self._text_orders = TextOrders(self._own, seeded.rewriter.columns)
        authorizer = Authorizer(seeded.ungraded)
        self._connections = ToolConnections(
            authorizer, self._broken_link, self._committed, seeded.rewriter, self._text_orders
        )
        self.engine, self.closed_engine = self._new_engines()
        self.on_commit: Callable[[list[Any]], None] | None = None
        self._start = Checkpoint({}, seeded.counters, seeded.state)
        self._written: Rows = {}  # since the start
        self._used = False
        self._touched: dict[Place, None] = {}  # in this call, even if it was rolled back
        self._just_touched: dict[Place, None] = {}  # since the last commit
        self._so_far: Rows = {}  # what this call has committed

    @property
    def async_engine(self) -> "AsyncEngine":
        return async_engine_for(self.engine)

    @property
    def tampered(self) -> bool:
        return self._connections.tampered

    def set_clock(self, now: datetime) -> None:
        self._clock.now = now

    def begin_call(self) -> None:
        self._connections.in_call = True

    def end_call(self) -> Written:
        connections, engine = self._connections, self.engine
        connections.in_call = False
        self.on_commit = None
        given_back = 1 if engine.kept_is_free else 0
        if len(connections.open) != given_back or not all(c.as_new for c in connections.open):
            self._close_connections()
        unsupported, connections.unsupported = connections.unsupported, None
        connections.unchecked, connections.order_matters = [], False
        if not connections.wrote:
            return Written([], None, unsupported)
        with connections.lock:
            rows = self._read_touched(self._own)
        self._touched, self._just_touched, self._so_far = {}, {}, {}
        connections.wrote = connections.replaced = False
        self._used = True  # even an insert that is ignored can use up an id
        written = self._keep(rows)
        return written._replace(problem=unsupported) if unsupported else written

    def committed(self) -> list[Change]:
        return self._changes(self._so_far.copy())[0]

    def restore(self, stored: Any) -> Written:
        rows = {(name, _from_json(at)): row and _from_json(row) for name, at, row in stored or ()}
        self._overwrite(rows)
        return self._keep(rows)

    def refusal(self, error: BaseException) -> ToolError | None:
        cause = error.orig if isinstance(error, StatementError) else error
        mismatch = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_MISMATCH
        if isinstance(cause, InvalidValue) or (mismatch and self._seeded.rewriter.like_a_server):
            return ToolError("invalid_value", f"{cause}.")
        if isinstance(cause, sqlite3.IntegrityError):
            return ToolError("constraint", f"{cause}.")
        if isinstance(cause, OverflowError | sqlite3.Error) and _TOO_LARGE.search(str(cause)):
            return ToolError("out_of_range", "A number is too large to store.")
        if isinstance(error, StatementError) and _NOT_UNDERSTOOD.search(str(cause)):
            error.add_detail(f"Is this SQL for PostgreSQL? {USE_POSTGRES}")
        return None

    def seed(self, rows: SeedRows) -> Checkpoint:
        """Add a case's rows, and return the checkpoint that holds them."""
        self.begin_call()
        try:
            with self.engine.begin() as connection:
                self._connections.defer_foreign_keys(connection.connection.driver_connection)
                self._seeded.insert(rows, connection)
        except IntegrityError as error:
            if isinstance(error.orig, _BrokenLink) and error.orig.change:
                rows.refuse(error.orig.change, str(error.orig))
            raise InputError(str(error.orig)) from None
        finally:
            problem = self.end_call().problem
        if problem:
            raise InputError(f"a row cannot be read back: {problem}")
        counters = []
        if self._seeded.has_counters:
            counters = self._own.execute("SELECT * FROM sqlite_sequence").fetchall()
        return Checkpoint(self._start.rows | self._written, counters, self.state)

    def reset(self, start: Checkpoint) -> None:
        """This costs as much as the rows that differ, whatever the size of the world."""
        stale = [*self._written]
        if start is not self._start:
            stale += [*self._start.rows, *start.rows]
        self._start, self._written, self.state = start, {}, start.state
        if stale or self._used:
            self._used = False
            self._overwrite({place: self._stored_at(place) for place in stale}, start.counters)

    def end_trial(self) -> bool:
        """Returns whether another trial can use this copy."""
        # Whatever kept this trial's engine, such as a tool's thread, must not reach the next.
        earlier = self.engine
        if not earlier.kept_is_free:
            self._close_connections()
        self.engine, self.closed_engine = self._new_engines()
        earlier.hand_over(self.engine)
        self._text_orders.end_trial()
        return not (self.tampered or self._connections.in_call or self._seeded.has_other_tables)

    def close(self) -> None:
        """SQLite holds a reference to `_touch`, so the collector would never free this."""
        self._close_connections()
        self._own.close()

    def _new_engines(self) -> tuple[Engine, ClosedEngine]:
        def connect() -> Connection:
            return self._connect() if self.engine is engine else refuse()

        def refuse() -> NoReturn:
            if self.engine is engine and not self._connections.in_call:
                self._connections.tampered = True
            raise sqlite3.OperationalError("this session belongs to a call that has ended")

        engine = engine_for(connect, self._seeded.rewriter.like_a_server)
        return engine, ClosedEngine(refuse)

    def _connect(self) -> Connection:
        connection = self._memory.connect(Connection)
        connection.create_function("sandbox_touch", -1, self._touch)
        self._text_orders.install(connection)
        script = ["PRAGMA temp_store=MEMORY; PRAGMA foreign_keys=ON;"]
        for number, table in enumerate(self._tables.values()):
            for event, rows in ("INSERT", ["NEW"]), ("UPDATE", ["OLD", "NEW"]), ("DELETE", ["OLD"]):
                places = (", ".join(f"{row}.{part}" for part in table.address) for row in rows)
                calls = [f"sandbox_touch({number}, {place})" for place in places]
                calls += self._text_orders.notes(table.table.name) if "NEW" in rows else []
                script.append(
                    f"CREATE TEMP TRIGGER sandbox_{event}_{number} AFTER {event} ON {table.quoted}"
                    f" BEGIN SELECT {', '.join(calls)}; END;"
                )
        with self._connections.lock:
            sqlite3.Cursor(connection).executescript("".join(script))
            self._connections.add(connection)
        return connection

    def _close_connections(self) -> None:
        """Whatever still holds one of them can no longer reach the database through it."""
        for connection in list(self._connections.open):
            connection.close()
        self.engine.kept, self.engine.kept_is_free = None, False

    def _touch(self, table: int, *address: Any) -> None:
        place = self._seeded.names[table], address
        self._touched[place] = self._just_touched[place] = None

    def _stored_at(self, place: Place) -> Stored | None:
        """The row as it was when the last call ended."""
        for rows in self._written, self._start.rows:
            if place in rows:
                return rows[place]
        return self._seeded.stored_at(*place)

    def _read_touched(self, connection: sqlite3.Connection) -> Rows:
        """The rows that differ from what they were when the last call ended."""
        rows = self._read(connection, self._touched)
        return {place: row for place, row in rows.items() if row != self._stored_at(place)}

    def _read(self, connection: sqlite3.Connection, places: Iterable[Place]) -> Rows:
        """These rows as they are now, or after a REPLACE all that the call may have changed."""
        rows: Rows = {}
        if self._connections.replaced or self._seeded.replaces:
            rows, places = dict.fromkeys(self._displaced(connection)), self._touched
        for name, address in places:
            rows[name, address] = self._tables[name].read_at(connection, address)
        return rows

    def _displaced(self, connection: sqlite3.Connection) -> Iterable[Place]:
        """The rows that are gone from the touched tables. REPLACE fires no trigger for them."""
        for name in dict.fromkeys(name for name, _ in self._touched):
            known = [at for table, at in (*self._start.rows, *self._written) if table == name]
            present = set(connection.execute(self._tables[name].select_addresses))
            for address in *self._seeded.addresses(name), *known:
                if address not in present:
                    yield name, address

    def _committed(self) -> None:
        if not (self.on_commit and self._just_touched):
            return
        rows = self._read(self._own, self._just_touched)
        self._just_touched = {}
        self._so_far |= rows
        self.on_commit(_rows_to_json(rows))

    def _keep(self, rows: Rows) -> Written:
        changes, unreadable = self._changes(rows)
        self._written |= rows
        if changes:
            self.state = self.state.changed(changes)
        whole = not self._seeded.has_other_tables
        return Written(changes, _rows_to_json(rows), unreadable, whole)

    def _changes(self, rows: Rows) -> tuple[list[Change], Exception | None]:
        writes, unreadable = [], None
        for place, stored in rows.items():
            table = self._tables[place[0]]
            try:
                pair = [one and table.decode(one) for one in (self._stored_at(place), stored)]
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                unreadable = ValueError(
                    f"SQLite took a value that a column of {place[0]} cannot read: {error}. Write"
                    f" it in that column's format, such as 2026-01-31 for a date. {USE_POSTGRES}"
                )
                continue
            writes.append((table.table, pair[0] or None, pair[1] or None))
        return self.state.changes_from(writes), unreadable

    def _broken_link(self, connection: sqlite3.Connection) -> Exception | None:
        """SQLite says only that some foreign key is broken."""
        changes, _ = self._changes(self._read_touched(connection))
        state = self.state.changed(changes)
        for change in changes:
            if problem := state.dangling(change):
                return _BrokenLink(problem, change)
        return None

    def _overwrite(self, rows: Rows, counters: list[Any] | None = None) -> None:
        """Write exactly these rows, with the world's own triggers out of the way."""
        own, tables = self._own, self._tables
        triggers: dict[str, str] = {}
        for name in {name for name, _ in rows} if self._seeded.triggers else ():
            triggers |= self._seeded.triggers.get(name.lower(), {})
        own.execute("BEGIN")
        for name in triggers:
            own.execute(f"DROP TRIGGER {quote(name)}")
        for name, address in rows:
            own.execute(tables[name].delete_at, address)
        for (name, _), stored in rows.items():
            if stored:
                own.execute(tables[name].insert_stored, tables[name].writable(stored))
        if counters is not None and self._seeded.has_counters:
            own.execute("DELETE FROM sqlite_sequence")
            own.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", counters)
        for sql in triggers.values():
            own.execute(sql)
        own.commit()


def _rows_to_json(rows: Rows) -> list[Any]:
    return [(name, _to_json(at), row and _to_json(row)) for (name, at), row in rows.items()]


def _to_json(values: Stored) -> list[Any]:
    return [{"hex": value.hex()} if type(value) is bytes else value for value in values]


def _from_json(values: list[Any]) -> Stored:
    return tuple(bytes.fromhex(v["hex"]) if isinstance(v, dict) else v for v in values)

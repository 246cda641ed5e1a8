"""The connections that tools use. They take turns to write, as those of a SQLite file do."""

import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Self

_BUSY_SECONDS = 5.0  # the default of Python's sqlite3
_READS = re.compile(r"\s*(SELECT|PRAGMA)\b", re.IGNORECASE)
_WRITES = re.compile(r"\b(INSERT|UPDATE|DELETE|REPLACE|SAVEPOINT|BEGIN)\b", re.IGNORECASE)
REPLACES = re.compile(r"\bREPLACE\b(?!\s*\()", re.IGNORECASE)
_PERMITTED = {
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE),
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
    *(sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_TRANSACTION),
}
_PERMITTED_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "foreign_key_list"),
    *("index_list", "index_info", "index_xinfo", "read_uncommitted"),
}


class Connections:
    """What the open connections of one database share."""

    def __init__(self, explain: Callable[[sqlite3.Connection], Exception | None]) -> None:
        self.open: list[Connection] = []
        self.lock = threading.RLock()  # held for each statement and commit
        self.explain = explain  # why the commit of a connection's rows was refused
        self.in_call = False
        self.tampered = False
        self.wrote = False  # in this call
        self.replaced = False  # a statement may have removed rows without a trigger firing

    def add(self, connection: "Connection") -> None:
        connection.shared = self
        connection.set_authorizer(_authorize)
        self.open.append(connection)


class Connection(sqlite3.Connection):
    """A transaction begins at the first write or savepoint, so being in one is the write lock."""

    shared: Connections
    _thread = 0  # that began the transaction

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(_Cursor)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return _Cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        return _Cursor(self).executemany(sql, parameters)

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        return _Cursor(self).executescript(script)

    def commit(self) -> None:
        with self.shared.lock:
            try:
                super().commit()
            except sqlite3.IntegrityError as error:
                try:
                    raise self.shared.explain(self) or error from None
                finally:
                    self.rollback()  # as SQLAlchemy takes a failed commit to have done

    def rollback(self) -> None:
        if self in self.shared.open and self.in_transaction:  # it may have been closed
            super().rollback()

    def close(self) -> None:
        with self.shared.lock:
            if self in self.shared.open:
                self.shared.open.remove(self)
            super().close()

    def admit(self, sql: str) -> None:
        """Call with the lock held, before any statement that may write."""
        writes, begins, replaces = _classify(sql)
        if not writes:
            return
        if not self.shared.in_call:
            self.shared.tampered = True
            raise sqlite3.OperationalError("the world can be written to only in a tool call")
        self.shared.wrote = True
        self.shared.replaced |= replaces
        if self.in_transaction:
            return
        if len(self.shared.open) > 1:
            self._wait_for_other_writers()
        self._thread = threading.get_ident()
        # Python would begin one only for a statement that starts with INSERT or its kin.
        if self.isolation_level is not None and not begins:
            super().execute("BEGIN")

    def _wait_for_other_writers(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while writer := next((one for one in self.shared.open if one.in_transaction), None):
            if writer._thread == threading.get_ident() or time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked")
            self.shared.lock.release()
            time.sleep(0.001)
            self.shared.lock.acquire()


class _Cursor(sqlite3.Cursor):
    """Reads a whole result at once, so that no commit can come in the middle of one."""

    connection: Connection
    _rows: Iterator[Any] = iter(())

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        with self.connection.shared.lock:
            if not sql.startswith("SELECT"):
                self.connection.admit(sql)
            super().execute(sql, parameters)
            self._rows = iter(super().fetchall())
        return self

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        with self.connection.shared.lock:
            self.connection.admit(sql)
            return super().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Self:
        with self.connection.shared.lock:
            self.connection.admit(f";{script}")  # a read may come first
            self.connection.commit()
            super().executescript(script)
        return self

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(islice(self._rows, self.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def __next__(self) -> Any:
        return next(self._rows)


@lru_cache(maxsize=1024)
def _classify(sql: str) -> tuple[bool, bool, bool]:
    """Whether a statement may write, is itself a BEGIN, and may replace rows."""
    verb = None if _READS.match(sql) else _WRITES.search(sql)
    return bool(verb), bool(verb and verb[1].upper() == "BEGIN"), bool(REPLACES.search(sql))


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    """Refuse what would outlive the trial unseen: DDL, ATTACH, settings and the id counters."""
    if action == sqlite3.SQLITE_PRAGMA:
        permitted = name in _PERMITTED_PRAGMAS
    else:
        counters = name == "sqlite_sequence" and action != sqlite3.SQLITE_READ
        permitted = action in _PERMITTED and not counters
    return sqlite3.SQLITE_OK if permitted else sqlite3.SQLITE_DENY

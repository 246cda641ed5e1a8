"""The connections that tools use. They take turns to write, as those of a SQLite file do."""

import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Self

from sandbox.backends.sqlite.authorizer import Authorizer
from sandbox.backends.sqlite.expressions import as_written
from sandbox.backends.sqlite.ordering import MAY_PICK, MAY_SORT, TextOrders, require_one_order
from sandbox.backends.sqlite.rewriting import Rewriter
from sandbox.backends.sqlite.unsupported import Unsupported, reported_error

_BUSY_SECONDS = 5.0  # the default of Python's sqlite3
_READS = re.compile(r"\s*(SELECT|PRAGMA)\b", re.IGNORECASE)
_WRITES = re.compile(r"\b(INSERT|UPDATE|DELETE|REPLACE(?!\s*\()|SAVEPOINT|BEGIN)\b", re.IGNORECASE)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--.*|/\*(?s:.*?)\*/""")
_CHANGES = re.compile(r"\b(INSERT|UPDATE|DELETE|REPLACE(?!\s*\())\b", re.IGNORECASE)
REPLACES = re.compile(r"\bREPLACE\b(?!\s*\()", re.IGNORECASE)


class ToolConnections:
    """What the open connections of one database share."""

    def __init__(
        self,
        authorizer: Authorizer,
        explain: Callable[[sqlite3.Connection], Exception | None],
        committed: Callable[[], None],
        rewriter: Rewriter,
        text_orders: TextOrders,
    ) -> None:
        self.rewrite = rewriter.rewrite if rewriter.like_a_server else None
        self._sort_variants, self._text_orders = rewriter.sort_variants, text_orders
        self.bound = rewriter.bound
        self._require_labels = rewriter.require_labels
        self._with_views = rewriter.views.written_out
        self.order_matters = False  # once this call has tried to change a row
        self.unchecked: list[tuple[str, Any]] = []  # what it sorted before that, with parameters
        self.unsupported: Exception | None = None  # something that this call tried
        self.authorizer = authorizer
        self.committed = committed  # called, with the lock held, when a transaction has ended
        self.open: list[Connection] = []
        self.lock = threading.RLock()  # held for each statement and commit
        self.explain = explain  # why the commit of a connection's rows was refused
        self.in_call = False
        self.tampered = False
        self.wrote = False  # in this call
        self.replaced = False  # a statement may have removed rows without a trigger firing

    def add(self, connection: "Connection") -> None:
        connection.shared = self
        connection.set_authorizer(self.authorizer)
        connection.altered = False
        self.open.append(connection)

    def check(self, connection: "Connection", sql: str, parameters: Any) -> None:
        """Call before a statement runs. Earlier ones would still find the rows that they found."""
        self._require_labels(sql, parameters)
        sorts, changes = _sorts_and_changes(self._with_views(sql))
        if sorts and self.in_call:
            self.unchecked.append((sql, parameters))
        self.order_matters |= changes
        while self.order_matters and self.unchecked:
            sql, parameters = self.unchecked.pop(0)
            variants = self._sort_variants(self._with_views(sql), _sorts_and_changes(sql)[1])
            require_one_order(connection, sql, parameters, variants, self._text_orders)

    def check_choice(self, connection: "Connection", sql: str, parameters: Any, rows: int) -> None:
        """Call when a statement has given rows, on which the agent may act in a later call."""
        if not (self.unchecked and self.unchecked[-1][0] == sql):
            return
        whole = self._with_views(sql)
        if rows > 1 and not _may_pick(whole):
            return
        variants = self._sort_variants(whole, False)
        if any(picks := variants.picks(parameters)):
            if rows == 1 and all(picks):
                self.unchecked.pop()
            else:
                variants = self._sort_variants(whole, False, picks)
            require_one_order(connection, sql, parameters, variants, self._text_orders)

    def defer_foreign_keys(self, connection: Any) -> None:
        """Begin a transaction in which rows may come in any order. A tool may not ask for that."""
        sqlite3.Connection.set_authorizer(connection, None)
        sqlite3.Cursor(connection).executescript("BEGIN; PRAGMA defer_foreign_keys=ON")
        sqlite3.Connection.set_authorizer(connection, self.authorizer)


def _altering(method: Callable[..., Any]) -> Any:
    def noted(self: "Connection", *arguments: Any, **options: Any) -> Any:
        self.altered = True
        return method(self, *arguments, **options)

    return noted


class Connection(sqlite3.Connection):
    """A transaction begins at the first write or savepoint, so being in one is the write lock."""

    shared: ToolConnections
    _thread = 0  # that began the transaction
    altered = False
    create_function = _altering(sqlite3.Connection.create_function)
    create_aggregate = _altering(sqlite3.Connection.create_aggregate)
    create_window_function = _altering(sqlite3.Connection.create_window_function)
    create_collation = _altering(sqlite3.Connection.create_collation)
    set_authorizer = _altering(sqlite3.Connection.set_authorizer)
    set_progress_handler = _altering(sqlite3.Connection.set_progress_handler)
    set_trace_callback = _altering(sqlite3.Connection.set_trace_callback)
    setlimit = _altering(sqlite3.Connection.setlimit)

    @property
    def as_new(self) -> bool:
        """Whether the next call would find nothing of this one in it."""
        settings = self.isolation_level, self.row_factory, self.text_factory
        return settings == ("", None, str) and not (self.altered or self.in_transaction)

    def blobopen(self, *place: Any, readonly: bool = False, name: str = "main") -> Any:
        if not readonly:
            raise sqlite3.NotSupportedError("a write through blobopen cannot be seen. Use UPDATE.")
        return super().blobopen(*place, readonly=True, name=name)

    def cursor(self, factory: Any = None) -> "_Cursor":  # type: ignore[override]
        return super().cursor(_Cursor)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        with self.shared.lock:
            if not self.in_transaction:
                return
            try:
                super().commit()
            except sqlite3.IntegrityError as error:
                try:
                    raise self.shared.explain(self) or error from None
                finally:
                    self.rollback()  # as SQLAlchemy takes a failed commit to have done
            self.shared.committed()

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
        # Python would begin one only if the first word is INSERT, UPDATE, DELETE or REPLACE.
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
    _rewritten = False

    @property
    def description(self) -> Any:
        columns = super().description
        if columns and self._rewritten:
            return tuple((as_written(name), *rest) for name, *rest in columns)
        return columns

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        reads, shared = sql.startswith("SELECT"), self.connection.shared
        with shared.lock:
            if not reads:
                self.connection.admit(sql)
            try:
                rewritten = sql
                if shared.rewrite:
                    shared.check(self.connection, sql, parameters := shared.bound(sql, parameters))
                    rewritten = shared.rewrite(sql)
                    self._rewritten = "sandbox_" in rewritten
                super().execute(rewritten, parameters)
                self._rows = iter(rows := super().fetchall())
                if rows:
                    shared.check_choice(self.connection, sql, parameters, len(rows))
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from None
            return self if reads else self._done()

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        with self.connection.shared.lock:
            self.connection.admit(sql)
            if rewrite := self.connection.shared.rewrite:
                sql, parameters = rewrite(sql), self._checked(sql, parameters)
            try:
                super().executemany(sql, parameters)
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from None
            return self._done()

    def executescript(self, script: str, /) -> Self:
        with self.connection.shared.lock:
            self.connection.admit(f";{script}")  # a read may come first
            self.connection.commit()
            if rewrite := self.connection.shared.rewrite:
                script = rewrite(script)
            try:
                super().executescript(script)
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from None
            return self._done()

    def _checked(self, sql: str, rows: Any) -> Iterator[Any]:
        for row in rows:
            parameters = self.connection.shared.bound(sql, row)
            self.connection.shared.check(self.connection, sql, parameters)
            yield parameters

    def _explained(self, error: sqlite3.Error) -> sqlite3.Error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH:
            error.args = (self.connection.shared.authorizer.reason,)
        elif isinstance(error := reported_error() or error, Unsupported):
            self.connection.shared.unsupported = error
        return error

    def _done(self) -> Self:
        if not self.connection.in_transaction:  # as after COMMIT, or with autocommit
            self.connection.shared.committed()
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
    sql = _QUOTED.sub(" ", sql)
    verb = None if _READS.match(sql) else _WRITES.search(sql)
    return bool(verb), bool(verb and verb[1].upper() == "BEGIN"), bool(REPLACES.search(sql))


@lru_cache(maxsize=1024)
def _sorts_and_changes(sql: str) -> tuple[bool, bool]:
    """Whether a statement may depend on an order, and whether it may change rows."""
    sql = _QUOTED.sub(" ", sql)
    return bool(MAY_SORT.search(sql)), bool(not _READS.match(sql) and _CHANGES.search(sql))


@lru_cache(maxsize=1024)
def _may_pick(sql: str) -> bool:
    return bool(MAY_PICK.search(sql))

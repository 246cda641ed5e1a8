"""Seeing the SQL that this process sends to a database that is not in memory.

SQLAlchemy has events for that. A bare driver has none, so its public methods are wrapped, as soon
as it is imported.
"""

import gc
import os
import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from inspect import iscoroutinefunction
from typing import Any
from weakref import WeakSet

import sqlalchemy as sa

from sandbox.core.background import is_in_a_call
from sandbox.tools.sql_writes import possible_write
from sandbox.tools.sqlite_files import IN_MEMORY, file_writes, is_scratch

# Given the kind of database, its name and the SQL. It raises to keep that from being sent.
Check = Callable[[str, str, str], None]

_ATTACH = re.compile(r"(?i)\battach\b")
_FIRST_PARAMETERS = "query", "statement", "sql", "target"
_KINDS = {"sqlite": "SQLite", "postgresql": "PostgreSQL", "mysql": "MySQL"}


def watch_drivers(check: Check) -> None:
    """From now on. Of the connections that are already open, only SQLite's are missed."""
    for event in "do_execute", "do_executemany", "do_execute_no_params":
        sa.event.listen(sa.Engine, event, partial(_check_engine, check))
    sys.meta_path.insert(0, _AfterImport(check))
    for name, watch in _DRIVERS.items():
        if module := sys.modules.get(name):
            watch(module, check)


def _check_engine(check: Check, cursor: Any, statement: str, *rest: Any) -> None:
    url = rest[-1].root_connection.engine.url
    kind, name = url.get_backend_name(), str(url.database or url.query.get("dbname", ""))
    if kind == "sqlite" and (not name or url.query.get("mode") == "memory"):
        return
    if not (name and IN_MEMORY.fullmatch(name)):  # for a server, no name still leads somewhere
        check(_KINDS.get(kind, kind), name, statement)


class _SqliteCursor(sqlite3.Cursor):
    """Unlike those of its base, its methods can be wrapped."""


class WatchedSqlite(sqlite3.Connection):
    """Each connection that `connect` or a subclass makes once this module has been loaded. SQLite's
    callbacks would not do, since they can deadlock threads that share a connection."""

    sandbox_path: str | None = None  # empty if it is scratch, and None if SQLite must be asked
    sandbox_may_have_attached = False

    def cursor(self, factory: Any = _SqliteCursor) -> Any:
        return super().cursor(_derived(factory, _SqliteCursor))


_subclasses: WeakSet[type] = WeakSet([WatchedSqlite])  # that have been looked at


@cache
def _derived(given: Any, ours: type) -> Any:
    """A class that is both. Ours comes second, so it sees what the user's class sends."""
    if not isinstance(given, type) or issubclass(given, ours):
        return given
    return ours if issubclass(ours, given) else type(given.__name__, (given, ours), {})


def _watch_sqlite(module: Any, check: Check) -> None:
    original, methods = module.connect, ("execute", "executemany", "executescript")

    def sent(connection: Any, sql: Any) -> None:
        if not (isinstance(sql, str) and isinstance(connection, WatchedSqlite)):
            return
        connection.sandbox_may_have_attached |= bool(_ATTACH.search(sql))
        has_files = connection.sandbox_path != "" or connection.sandbox_may_have_attached
        if has_files and is_in_a_call() and possible_write(sql, has_functions=False):
            for path, statement in file_writes(connection, connection.sandbox_path, sql):
                check("SQLite", path, statement)

    def copied(_: Any, target: Any) -> None:
        if isinstance(target, WatchedSqlite):
            for path, _ in file_writes(target, target.sandbox_path, "backup"):
                check("SQLite", path, "BACKUP")

    @wraps(original)
    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        kind = options.get("factory", WatchedSqlite)
        if len(arguments) > 4 or _is_worlds(kind):  # the fifth is `factory`
            return original(database, *arguments, **options)
        path = "" if is_scratch(name := os.fsdecode(database)) else name
        options["factory"] = _derived(kind, WatchedSqlite)
        if isinstance(made := original(database, *arguments, **options), WatchedSqlite):
            made.sandbox_path = path
        return made

    _before(sent, WatchedSqlite, *methods, always=True)
    _before(lambda cursor, sql: sent(cursor.connection, sql), _SqliteCursor, *methods, always=True)
    _before(copied, WatchedSqlite, "backup")
    _replace(original, connect)


def watch_sqlite_subclasses() -> None:
    """Those defined by now, which may be built without `connect`."""
    for kind in sqlite3.Connection.__subclasses__():
        if kind not in _subclasses:
            _subclasses.add(kind)
            if not _is_worlds(kind):
                with suppress(TypeError):  # it is written in C
                    kind.__init__ = _then_watched(kind.__init__)  # type: ignore[method-assign]


def _then_watched(original: Any) -> Any:
    @wraps(original)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        with suppress(TypeError):  # it has `__slots__`
            self.__class__ = _derived(self.__class__, WatchedSqlite)

    return init


def _is_worlds(kind: Any) -> bool:
    """Whether it is the class of a trial's own connections, which need no watching."""
    return str(getattr(kind, "__module__", "")).startswith("sandbox.backends.")


def _watch_psycopg(module: Any, check: Check) -> None:
    def sent(cursor: Any, query: Any) -> None:
        if not isinstance(query, str | bytes):
            is_template = hasattr(query, "interpolations")
            query = " ".join(query.strings) if is_template else query.as_string(cursor)
        check("PostgreSQL", cursor.connection.info.dbname, os.fsdecode(query))

    for kind in module.Cursor, module.AsyncCursor:
        _before(sent, kind, "execute", "executemany", "stream", "copy")


def _watch_psycopg2(module: Any, check: Check) -> None:
    """Its plain cursor is written in C, so each connection is given a subclass."""
    original, bases = module.connect, module.extensions

    def sent(cursor: Any, query: Any) -> None:
        query = query if isinstance(query, str | bytes) else query.as_string(cursor)
        check("PostgreSQL", cursor.connection.info.dbname, os.fsdecode(query))

    def watch(kind: type) -> type:
        _before(sent, kind, "execute", "executemany", "copy_expert")
        _before(lambda cursor, _: sent(cursor, "CALL"), kind, "callproc")
        _before(lambda cursor, _: sent(cursor, "COPY"), kind, "copy_from")
        return kind

    def give_cursors(connection: Any) -> Any:
        if connection.cursor_factory in (None, bases.cursor):
            connection.cursor_factory = plain
        return connection

    @wraps(original)
    def connect(*arguments: Any, **options: Any) -> Any:
        return give_cursors(original(*arguments, **options))

    import_module("psycopg2.extras")  # for its kinds of cursor
    for kind in bases.cursor.__subclasses__():
        if kind.__module__ != bases.__name__:  # which would be written in C
            watch(kind)
    plain = watch(type("cursor", (bases.cursor,), {}))
    _replace(original, connect)
    for one in gc.get_objects():
        if issubclass(type(one), bases.connection):
            give_cursors(one)


def _watch_asyncpg(module: Any, check: Check) -> None:
    def sent(connection: Any, query: str) -> None:
        check("PostgreSQL", "", query)  # it does not tell the name

    reads = "fetch", "fetchval", "fetchrow", "fetchmany", "prepare", "cursor"
    _before(sent, module.Connection, "execute", "executemany", *reads)
    copies = "copy_to_table", "copy_records_to_table"
    _before(lambda connection, _: sent(connection, "COPY"), module.Connection, *copies)


def _watch_pymysql(module: Any, check: Check) -> None:
    def sent(connection: Any, query: Any) -> None:
        text = query if isinstance(query, str) else query.decode(errors="replace")
        check("MySQL", os.fsdecode(connection.db or ""), text)

    _before(sent, module.connections.Connection, "query")  # which every cursor calls


_DRIVERS = {
    "sqlite3": _watch_sqlite,
    "psycopg": _watch_psycopg,
    "psycopg2": _watch_psycopg2,
    "asyncpg": _watch_asyncpg,
    "pymysql": _watch_pymysql,
}


def _before(
    sent: Callable[[Any, Any], None], kind: type, *methods: str, always: bool = False
) -> None:
    """Have `sent` see the first argument of these methods, if a tool is calling or `always`."""

    def wrapped(original: Any) -> Any:
        @wraps(original)
        def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            if always or is_in_a_call():
                named = (options[name] for name in _FIRST_PARAMETERS if name in options)
                sent(self, arguments[0] if arguments else next(named, ""))
            return original(self, *arguments, **options)

        @wraps(original)
        async def async_method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            return await method(self, *arguments, **options)

        return async_method if iscoroutinefunction(original) else method

    for name in methods:
        if hasattr(kind, name):  # an older version may lack it
            setattr(kind, name, wrapped(getattr(kind, name)))


def _replace(original: Any, wrapper: Any) -> None:
    """Also where a module has `from sqlite3 import connect`."""
    for module in sys.modules.copy().values():
        names = getattr(module, "__dict__", {}) if type(module) is type(sys) else {}
        if names.get("connect") is original:
            names["connect"] = wrapper


class _AfterImport:
    """Watches a driver that is imported later, even from inside a tool."""

    def __init__(self, check: Check) -> None:
        self._check = check

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _DRIVERS or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            _DRIVERS[name](module, self._check)

        loader.exec_module = exec_module
        return spec

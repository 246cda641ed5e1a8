"""Seeing the SQL that this process sends to a database that is not in memory.

SQLAlchemy has events for that. A bare driver has none, so its public methods are wrapped, as soon
as it is imported.
"""

import gc
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Collection
from functools import cache, partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from inspect import iscoroutinefunction
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import sqlalchemy as sa

from sandbox.core.background import current_work

# Given the kind of database, its name and the SQL. It raises to keep that from being sent.
Check = Callable[[str, str, str], None]

_IN_MEMORY = re.compile(r"|(file:)?:memory:(\?.*)?|file:.*[?&](mode=memory|vfs=memdb).*")
_TEMPORARY = re.compile(r"(?i)\s*create\s+temp\w*\s+table\s+(?:if\s+not\s+exists\s+)?(\w+)")
_FILLED = re.compile(r"(?i)\s*insert\s+into\s+(?:temp\.)?(\w+)\b[^;]*;?\s*")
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
    if not (name and _IN_MEMORY.fullmatch(name)):  # for a server, no name still leads somewhere
        check(_KINDS.get(kind, kind), name, statement)


class _SqliteCursor(sqlite3.Cursor):
    """Unlike those of its base, its methods can be wrapped."""


class WatchedSqlite(sqlite3.Connection):
    """Each connection to a file that `connect` makes once this module has been loaded. SQLite's
    callbacks would not do, since they can deadlock threads that share a connection."""

    sandbox_path = ""
    sandbox_tables: Collection[str] = ()  # its temporary ones

    def cursor(self, factory: Any = _SqliteCursor) -> Any:
        return super().cursor(_derived(factory, _SqliteCursor))


@cache
def _derived(given: Any, ours: type) -> Any:
    """A class that is both. Ours comes second, so it sees what the user's class sends."""
    if not isinstance(given, type) or issubclass(given, ours):
        return given
    return ours if issubclass(ours, given) else type(given.__name__, (given, ours), {})


def _is_scratch(path: str) -> bool:
    """In memory, or a new file in a temporary folder that a call makes, as for an export."""
    if _IN_MEMORY.fullmatch(path):
        return True
    file, temporary = Path(path), Path(gettempdir())
    return bool(current_work()) and file.parent.parent == temporary and not file.exists()


def _watch_sqlite(module: Any, check: Check) -> None:
    original, methods = module.connect, ("execute", "executemany", "executescript")

    def sent(connection: Any, sql: str) -> None:
        if made := _TEMPORARY.match(sql):
            connection.sandbox_tables = {*connection.sandbox_tables, made[1].lower()}
        filled = connection.sandbox_tables and _FILLED.fullmatch(sql)
        if not (filled and filled[1].lower() in connection.sandbox_tables):
            check("SQLite", connection.sandbox_path, sql)

    @wraps(original)
    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        if _is_scratch(path := os.fsdecode(database)) or len(arguments) > 4:
            return original(database, *arguments, **options)  # the fifth is `factory`
        options["factory"] = _derived(options.get("factory", WatchedSqlite), WatchedSqlite)
        if isinstance(made := original(database, *arguments, **options), WatchedSqlite):
            made.sandbox_path = path
        return made

    _before(sent, WatchedSqlite, *methods)
    _before(lambda cursor, sql: sent(cursor.connection, sql), _SqliteCursor, *methods)
    _replace(original, connect)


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


def _before(sent: Callable[[Any, Any], None], kind: type, *methods: str) -> None:
    """Have `sent` see the first argument of these methods, unless no trial is calling."""

    def wrapped(original: Any) -> Any:
        @wraps(original)
        def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            if current_work():
                named = options.get("query") or options.get("statement") or options.get("sql")
                sent(self, arguments[0] if arguments else named or "")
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

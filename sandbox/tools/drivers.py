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
from importlib.machinery import ModuleSpec, PathFinder
from inspect import iscoroutinefunction
from typing import Any

import sqlalchemy as sa

from sandbox.core.background import current_work

# Given the kind of database, its name and the SQL. It raises to keep that from being sent.
Check = Callable[[str, str, str], None]

_IN_MEMORY = re.compile(r"|(file:)?:memory:(\?.*)?|file:.*[?&](mode=memory|vfs=memdb).*")
_KINDS = {"sqlite": "SQLite", "postgresql": "PostgreSQL", "mysql": "MySQL"}


def watch_drivers(check: Check) -> None:
    """From now on, and for the connections that are already open."""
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


def _watch_sqlite(module: Any, check: Check) -> None:
    original = module.connect

    def trace(connection: Any, path: str, sql: str) -> None:
        try:
            check("SQLite", path, sql)
        except Exception:  # which sqlite3 would drop
            connection.interrupt()

    @wraps(original)
    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        made = original(database, *arguments, **options)
        if not _IN_MEMORY.fullmatch(path := os.fsdecode(database)):
            made.set_trace_callback(partial(trace, made, path))
        return made

    _replace(original, connect)
    for connection in _instances(sqlite3.Connection):
        with suppress(sqlite3.Error):  # it is closed, or only another thread may use it
            cursor = sqlite3.Cursor(connection)
            if path := cursor.execute("PRAGMA database_list").fetchall()[0][2]:
                connection.set_trace_callback(partial(trace, connection, os.fsdecode(path)))


def _watch_psycopg(module: Any, check: Check) -> None:
    def sent(cursor: Any, query: Any) -> None:
        if not isinstance(query, str | bytes):
            is_template = hasattr(query, "interpolations")
            query = " ".join(query.strings) if is_template else query.as_string(cursor)
        check("PostgreSQL", cursor.connection.info.dbname, os.fsdecode(query))

    for kind in module.Cursor, module.AsyncCursor:
        _before(sent, kind, "execute", "executemany", "stream", "copy")


def _watch_psycopg2(module: Any, check: Check) -> None:
    """Its classes are written in C, so they are subclassed."""
    original, bases = module.connect, module.extensions

    def sent(cursor: Any, query: Any) -> None:
        query = query if isinstance(query, str | bytes) else query.as_string(cursor)
        check("PostgreSQL", cursor.connection.info.dbname, os.fsdecode(query))

    @cache
    def cursor_class(base: Any) -> type:
        kind = type(base.__name__, (base,), {})
        _before(sent, kind, "execute", "executemany", "copy_expert")
        _before(lambda cursor, _: sent(cursor, "CALL"), kind, "callproc")
        _before(lambda cursor, _: sent(cursor, "COPY"), kind, "copy_from")
        return kind

    @cache
    def connection_class(base: Any) -> type:
        def cursor(self: Any, *arguments: Any, **options: Any) -> Any:
            usual: Any = type(base.cursor(self, *arguments, **options))
            options["cursor_factory"] = cursor_class(usual)
            return base.cursor(self, *arguments[:1], **options)

        return type(base.__name__, (base,), {"cursor": cursor})

    @wraps(original)
    def connect(dsn: Any = None, connection_factory: Any = None, *rest: Any, **options: Any) -> Any:
        base = connection_factory or bases.connection
        factory = connection_class(base) if hasattr(base, "cursor") else base
        return original(dsn, factory, *rest, **options)

    _replace(original, connect)
    for connection in _instances(bases.connection):
        connection.cursor_factory = cursor_class(connection.cursor_factory or bases.cursor)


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


def _instances(kind: type) -> list[Any]:
    return [one for one in gc.get_objects() if issubclass(type(one), kind)]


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

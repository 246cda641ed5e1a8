"""SQLite connections that a world's tools keep, and that were opened where sandbox could not
watch them. A write through one cannot be stopped, but it is noticed."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from sandbox.engine.tool_variables import names_read, reachable
from sandbox.engine.world import World
from sandbox.files.code import is_users
from sandbox.tools.drivers import WatchedSqlite
from sandbox.tools.other_databases import WriteElsewhere, refuse_bare_sqlite

_kept: WeakKeyDictionary[World, dict[sqlite3.Connection, str]] = WeakKeyDictionary()


class KeptConnections:
    """For one call."""

    def __init__(self, files: dict[sqlite3.Connection, str]) -> None:
        self._files = files
        self._counts = self._count()

    def problem(self) -> WriteElsewhere | None:
        """If a row has been written through one since the call began."""
        for connection, count in self._count().items():
            if count != self._counts.get(connection):
                return WriteElsewhere(
                    f"the tool wrote to the SQLite database {self._files[connection]!r} through a"
                    " connection of its own. Give it a parameter typed Session or Context."
                )
        return None

    def _count(self) -> dict[sqlite3.Connection, int]:
        counts = {}
        for connection in self._files:
            with suppress(sqlite3.ProgrammingError):  # it is closed
                counts[connection] = connection.total_changes
        return counts


def kept_connections(world: World) -> KeptConnections | None:
    """None if the world keeps none, as most do."""
    if (files := _kept.get(world)) is None:
        values = list(reachable(world))
        if any(map(_names_the_bare_class, values)):
            refuse_bare_sqlite()
        files = _kept[world] = dict(_files(values))
    return KeptConnections(files) if files else None


def _names_the_bare_class(value: Any) -> bool:
    if isinstance(value, FunctionType) and is_users(value.__code__):
        return "Connection" in names_read(value.__code__)
    return value is sqlite3.Connection


def _files(values: list[Any]) -> Iterator[tuple[sqlite3.Connection, str]]:
    for value in values:
        found = value.connection if isinstance(value, sqlite3.Cursor) else value
        if isinstance(found, sqlite3.Connection) and not isinstance(found, WatchedSqlite):
            with suppress(sqlite3.ProgrammingError):  # it is closed, or is another thread's
                rows = sqlite3.Cursor(found).execute("PRAGMA database_list").fetchall()
                if path := max(row[2] for row in rows):
                    yield found, path

"""SQLite connections that a world's tools keep, and that were opened where sandbox could not
watch them. A write through one cannot be stopped, but it is noticed."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from sandbox.engine.tool_variables import reachable
from sandbox.engine.world import World
from sandbox.tools.drivers import WatchedSqlite
from sandbox.tools.other_databases import WriteElsewhere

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
        files = _kept[world] = dict(_files(world))
    return KeptConnections(files) if files else None


def _files(world: World) -> Iterator[tuple[sqlite3.Connection, str]]:
    for value in reachable(world):
        found = value.connection if isinstance(value, sqlite3.Cursor) else value
        if isinstance(found, sqlite3.Connection) and not isinstance(found, WatchedSqlite):
            with suppress(sqlite3.ProgrammingError):  # it is closed, or is another thread's
                rows = sqlite3.Cursor(found).execute("PRAGMA database_list").fetchall()
                if path := max(row[2] for row in rows):
                    yield found, path

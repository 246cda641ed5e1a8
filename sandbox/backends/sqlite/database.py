"""One trial's writable copy of an image, which reports the rows that each transaction changed."""

import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar, cast
from uuid import uuid4

from sqlalchemy.exc import IntegrityError, StatementError

from sandbox.backends.sqlite.session import WorldSession
from sandbox.backends.sqlite.snapshot import SeedRows, Snapshot
from sandbox.core.records import Change, Key
from sandbox.core.values import same
from sandbox.errors import InputError, ToolError

T = TypeVar("T")

# Savepoints nest as image > case > call. A tool that runs an agent's SQL cannot guess their names.
_IMAGE, _CASE, _CALL = (f"s{uuid4().hex}" for _ in range(3))
# SQLite keeps each case's undo log until the transaction ends, and reads them all at every switch.
_MOST_CASES = 100
_PERMITTED = frozenset(
    getattr(sqlite3, f"SQLITE_{action}")
    for action in "SELECT READ INSERT UPDATE DELETE FUNCTION RECURSIVE SAVEPOINT".split()  # noqa: SIM905
)
_READING_PRAGMAS = ("table_info", "table_xinfo", "table_list", "foreign_key_list", "index_list")


class _Connection(sqlite3.Connection):
    """To the ORM, the whole transaction is the call under way."""

    in_call = False

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        if self.in_call and self.in_transaction:
            self.execute(f"ROLLBACK TO {_CALL}")


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    """Refuse what triggers cannot see or a rollback cannot undo: DDL, COMMIT, ATTACH."""
    reads = action == sqlite3.SQLITE_PRAGMA and name in _READING_PRAGMAS
    return sqlite3.SQLITE_OK if reads or action in _PERMITTED else sqlite3.SQLITE_DENY


class Database:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._tables = list(snapshot.schema.tables.values())
        self._raw = raw = cast(_Connection, snapshot.open(_Connection))
        self._connection = snapshot.schema.connect(raw)
        self.session = WorldSession(self._connection, snapshot.schema)
        self._touched: dict[tuple[int, Key], None] = {}
        self._seed: SeedRows | None = None
        self._start = self.state = snapshot.state
        self._cases_held = 0
        self.tampered = False  # something tried to write outside a transaction
        raw.create_function("sandbox_touch", -1, self._touch)
        raw.executescript(
            "PRAGMA temp_store=MEMORY; PRAGMA recursive_triggers=ON; PRAGMA foreign_keys=ON;"
            + self._triggers()
            # Foreign keys are checked when a call ends, so a tool may write rows in any order.
            + f"SAVEPOINT {_IMAGE}; PRAGMA defer_foreign_keys=ON;"
        )
        raw.set_authorizer(_authorize)

    def start_from(self, seed: SeedRows) -> None:
        """Undo the last trial, and hold the image plus these rows."""
        self.tampered = False
        if seed is self._seed:
            self._raw.execute(f"ROLLBACK TO {_CASE}")
        else:
            self._seed = None
            self._cases_held += 1
            self._raw.execute(f"ROLLBACK TO {_IMAGE}")
            self.state = self._snapshot.state
            self.transact(lambda: seed.insert(self._snapshot.schema, self._connection), seed)
            self._raw.execute(f"SAVEPOINT {_CASE}")
            self._seed, self._start = seed, self.state
        self.state = self._start

    @property
    def reusable(self) -> bool:
        return self._raw.in_transaction and not self.tampered and self._cases_held < _MOST_CASES

    def close(self) -> None:
        """SQLite holds a reference to `_touch`, so the collector would never free this."""
        self._raw.close()

    def transact(
        self, work: Callable[[], T], seed: SeedRows | None = None
    ) -> tuple[T, list[Change]]:
        """Do the work whole or not at all. A broken constraint is a ToolError."""
        raw = self._raw
        self._touched.clear()
        self.session.forget()
        raw.execute(f"SAVEPOINT {_CALL}")
        raw.in_call = True
        try:
            result = work()
            return result, self._collect(seed) if self._touched else []
        except BaseException as error:
            self.session.rollback()
            raw.rollback()
            if refusal := _as_refusal(error):
                raise refusal from error
            raise
        finally:
            raw.in_call = False
            raw.execute(f"RELEASE {_CALL}")

    def _touch(self, table: int, *key: Any) -> None:
        if not (self._raw.in_call and self._raw.in_transaction):
            self.tampered = True
            raise PermissionError
        self._touched[table, key] = None

    def _collect(self, seed: SeedRows | None) -> list[Change]:
        """Read each touched row back, so that a write which was since undone does not count."""
        changes = []
        for index, stored_key in self._touched:
            table = self._tables[index]
            key = table.decode_key(stored_key)
            before = self.state.row(table, tuple(key.values()))
            stored = self._raw.execute(table.select_by_key, stored_key).fetchone()
            after = table.decode(stored) if stored else None
            if not same(before, after):
                changes.append(Change(table.name, key, before, after))
        state = self.state.changed(changes)
        for change in changes:
            if problem := state.dangling(change):
                if seed is None:
                    raise ToolError("constraint", f"{problem}.")
                seed.refuse(change, problem)
                raise InputError(problem)
        self.state = state
        return changes

    def _triggers(self) -> str:
        script = []
        for index, table in enumerate(self._tables):
            for event, rows in ("INSERT", ["NEW"]), ("UPDATE", ["OLD", "NEW"]), ("DELETE", ["OLD"]):
                keys = (", ".join(f"{row}.{table.sql[name]}" for name in table.key) for row in rows)
                touches = ", ".join(f"sandbox_touch({index}, {key})" for key in keys)
                script.append(
                    f"CREATE TEMP TRIGGER sandbox_{event}_{index} AFTER {event} ON {table.quoted}"
                    f" BEGIN SELECT {touches}; END;"
                )
        return "".join(script)


def _as_refusal(error: BaseException) -> ToolError | None:
    cause = error.orig if isinstance(error, StatementError) else error
    if isinstance(error, IntegrityError) or isinstance(cause, sqlite3.IntegrityError):
        return ToolError("constraint", f"{cause}.")
    overflow = isinstance(cause, OverflowError | sqlite3.OperationalError)
    if overflow and ("SQLite INTEGER" in str(cause) or str(cause) == "integer overflow"):
        return ToolError("out_of_range", "A number is too large to store.")
    return None

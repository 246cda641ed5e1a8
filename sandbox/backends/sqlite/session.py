"""The SQLModel session that tools are given.

Most of a stock session's time goes on planning that a plain table does not need. This one sends
`get`, `select(Model).where(...)`, inserts and updates straight to SQLite, and does the same
bookkeeping. In every other case, and whenever the database objects, it is the stock session.
"""

import sqlite3
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData
from sqlalchemy.orm import InstanceState
from sqlmodel import Session

from sandbox.backends.sqlite.shortcuts import Queries, Statement, insertion, is_plain, update
from sandbox.core.records import Key, Row
from sandbox.core.schema import Schema
from sandbox.core.table import Table

_known: WeakKeyDictionary[Schema, tuple[dict[Any, Table], Queries]] = WeakKeyDictionary()
_Write = tuple[Table, InstanceState[Any], Statement]


class WorldSession(Session):
    def __init__(self, connection: sa.Connection, schema: Schema) -> None:
        super().__init__(connection, expire_on_commit=False)
        raw = connection.connection.driver_connection
        assert isinstance(raw, sqlite3.Connection)
        self._raw = raw
        if schema not in _known:
            plain = {table.model: table for table in schema.tables.values() if is_plain(table)}
            _known[schema] = plain, Queries(plain, connection.dialect)
        self._plain, self._queries = _known[schema]
        events: Any = self.dispatch
        if any(getattr(events, name) for name in events._event_names):
            self._plain, self._queries = {}, Queries({}, connection.dialect)

    def forget(self) -> None:
        """Drop what the last call loaded, or what was added since."""
        if self.in_nested_transaction() or not self.is_active:
            self.close()
        if self.identity_map or self._new or self._deleted:
            self.expunge_all()
        self.info.clear()

    def get(self, entity: Any, ident: Any, **options: Any) -> Any:
        table = self._plain.get(entity) if isinstance(entity, type) else None
        if table is None or options or type(ident) not in (str, int) or len(table.key) > 1:
            return super().get(entity, ident, **options)
        if (held := self.identity_map.get((entity, (ident,), None))) is not None:
            return super().get(entity, ident) if held._sa_instance_state.expired else held
        self._autoflush()
        try:
            found = self._load(table, (table.select_by_key, table.encode({table.key[0]: ident})))
        except Exception:
            return super().get(entity, ident)
        return found[0] if found else None

    def exec(self, statement: Any, *, params: Any = None, **options: Any) -> Any:
        try:
            prepared = None if options else self._queries.prepare(statement, params)
        except Exception:
            prepared = None
        if prepared is None:
            return super().exec(statement, params=params, **options)
        self._autoflush()
        try:
            found = self._load(*prepared)
        except Exception:
            return super().exec(statement, params=params)
        names = SimpleResultMetaData(
            [prepared[0].model.__name__], _create_unique_filters=_by_identity
        )
        return IteratorResult(names, iter(found), _source_supports_scalars=True).scalars()

    def flush(self, objects: Any = None) -> None:
        if self._is_clean() and not self._flushing:
            return
        if objects or self._flushing or self._deleted or not self._write_plainly():
            super().flush(objects)

    def _load(self, table: Table, statement: Statement) -> list[Any]:
        if not self.is_active:
            raise LookupError
        return [self._adopt(table, table.decode(row)) for row in self._raw.execute(*statement)]

    def _adopt(self, table: Table, row: Row) -> Any:
        identity = table.model, table.key_of(row), None
        found: Any = self.identity_map.get(identity)
        if found is not None:
            if found._sa_instance_state.expired_attributes:
                raise LookupError  # it needs refreshing
            return found
        found = table.adopt(row)
        state = found._sa_instance_state
        state.session_id = self.hash_key
        self.identity_map._add_unpresent(state, identity)
        if self._transaction is None:
            self._autobegin_t()  # so that a rollback expires it
        return found

    def _write_plainly(self) -> bool:
        """Write every pending change or, returning False, none."""
        try:
            if (writes := self._planned_writes()) is None:
                return False
        except Exception:
            return False
        self.connection()  # joins the transaction, so that commit and rollback reach the database
        self._raw.execute("SAVEPOINT flush")
        try:
            generated = list(self._send(writes))
        except Exception:
            self._raw.execute("ROLLBACK TO flush")
            return False
        finally:
            self._raw.execute("RELEASE flush")
        for held, name, number in generated:
            held[name] = number
        self._register_persistent({state for _, state, _ in writes})
        return True

    def _planned_writes(self) -> list[_Write] | None:
        writes: list[_Write] = []
        for state in (*self._dirty_states, *self._new):
            if (table := self._plain.get(state.class_)) is None:
                return None
            statement = update(table, state) if state.key else insertion(table, state.dict)
            if statement is None:
                return None
            writes.append((table, state, statement))
        if len(writes) > 1:
            writes.sort(key=_stock_order)
        return writes

    def _send(self, writes: list[_Write]) -> Iterable[tuple[Row, str, int | None]]:
        """Yields each primary key that the database chose."""
        for table, state, (sql, values) in writes:
            if not sql:
                continue
            cursor = self._raw.execute(sql, values)
            if cursor.rowcount != 1:
                raise LookupError
            if state.key is None and state.dict[table.key[0]] is None:
                yield state.dict, table.key[0], cursor.lastrowid


def _stock_order(write: _Write) -> tuple[str, bool, Key | int | None]:
    """By table; updates by primary key, then inserts as they were added."""
    table, state, _ = write
    return (
        table.mapper._sort_key,
        state.key is None,
        state.key[1] if state.key else state.insert_order,
    )


def _by_identity(result: Any) -> list[Any]:
    return [id]

"""Ready-made SQL for tables and queries that use none of the ORM's features.

Whatever is not recognised here as plain goes through SQLAlchemy. This module and the session lean
on its internals, so its minor version is pinned, and a test compares them with the stock session.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect
from sqlalchemy.orm import InstanceState
from sqlmodel.sql.expression import SelectOfScalar

from sandbox.core.records import Key, Row
from sandbox.core.table import Table

Statement = tuple[str, Key]
_MAPPER_EVENTS = [
    f"{when}_{what}" for when in ("before", "after") for what in ("insert", "update", "delete")
]


def is_plain(table: Table) -> bool:
    """Whether loading and saving this table's rows only copies columns."""
    mapper: Any = table.mapper
    manager = mapper.class_manager
    return not (
        mapper.relationships
        or mapper.inherits
        or mapper.polymorphic_on is not None
        or mapper.version_id_col is not None
        or mapper.always_refresh
        or [prop.key for prop in mapper.attrs] != list(table.columns)
        or list(mapper.primary_key) != list(table.core.primary_key)
        or any(prop.deferred for prop in mapper.column_attrs)
        or any(getattr(mapper.dispatch, event) for event in _MAPPER_EVENTS)
        or manager.dispatch.load
        or any(map(_computes, table.columns.values()))
    )


def _computes(column: Any) -> bool:
    generated = column.server_default, column.server_onupdate, column.onupdate
    wrapped = column.type._has_bind_expression or column.type._has_column_expression
    return wrapped or any(one is not None for one in generated)


def insertion(table: Table, held: Row) -> Statement | None:
    values = {}
    for name, column in table.columns.items():
        value = held.get(name)
        if value is None:
            needs_help = column.primary_key and column is not table.core.autoincrement_column
            if needs_help or name not in held or name in table.computed_defaults:
                return None
        values[name] = value
    return _statement(table, _insert_sql(table), values)


def update(table: Table, state: InstanceState[Any]) -> Statement | None:
    """Sets the columns that were assigned. Its SQL is empty if none of them changed."""
    held, was = state.dict, state.committed_state
    if any(name not in held or name in table.key for name in was):
        return None
    if any(hasattr(held[name], "__clause_element__") for name in was):
        return None
    changed = {
        name: held[name]
        for name, column in table.columns.items()
        if name in was and column.type.compare_values(held[name], was[name]) is not True
    }
    if not changed:
        return "", ()
    assert state.key is not None
    key = dict(zip(table.key, state.key[1], strict=True))
    return _statement(table, _update_sql(table, tuple(changed)), changed | key)


def _statement(table: Table, sql: str, values: Row) -> Statement | None:
    if any(hasattr(value, "__clause_element__") for value in values.values()):
        return None
    return sql, table.encode(values)


@lru_cache(maxsize=1024)
def _insert_sql(table: Table) -> str:
    return table.insert_sql(tuple(table.columns))


@lru_cache(maxsize=1024)
def _update_sql(table: Table, columns: tuple[str, ...]) -> str:
    assignments = ", ".join(f"{table.sql[name]} = ?" for name in columns)
    return f"UPDATE {table.quoted} SET {assignments} WHERE {table.condition(table.key)}"


@dataclass(frozen=True)
class _Compiled:
    table: Table
    compiled: Any
    encoders: list[tuple[str, Callable[[Any], Any] | None]]


class Queries:
    """Compiles each shape of `select(Model).where(...)` once."""

    def __init__(self, tables: Mapping[Any, Table], dialect: Dialect) -> None:
        self._tables = tables
        self._dialect = dialect
        self._shapes: dict[Any, _Compiled | None] = {}

    def prepare(self, query: Any, params: Any) -> tuple[Table, Statement] | None:
        if type(query) is not SelectOfScalar or not (params is None or type(params) is dict):
            return None
        if (key := query._generate_cache_key()) is None or key.params:
            return None
        if (shape := self._shapes.get(key.key, self)) is self:
            if len(self._shapes) > 500:
                self._shapes.clear()
            shape = self._shapes[key.key] = self._compile(query, key)
        if not isinstance(shape, _Compiled):
            return None
        bound = shape.compiled.construct_params(params, key.bindparams, escape_names=False)
        values = [encode(bound[name]) if encode else bound[name] for name, encode in shape.encoders]
        return shape.table, (shape.compiled.string, tuple(values))

    def _compile(self, query: Any, key: Any) -> _Compiled | None:
        selected = query.column_descriptions
        model = selected[0]["expr"]
        table = self._tables.get(model) if isinstance(model, type) else None
        special = query._with_options, query._execution_options, query._setup_joins, query._from_obj
        if table is None or len(selected) > 1 or any(special) or query._for_update_arg is not None:
            return None
        columns: sa.Select[Any] = query.with_only_columns(*table.columns.values())
        compiled: Any = columns.compile(dialect=self._dialect, cache_key=key)
        late = compiled.post_compile_params or compiled.literal_execute_params  # such as IN (...)
        if late or len(compiled._result_columns) != len(table.columns):
            return None
        processors = compiled._bind_processors
        return _Compiled(table, compiled, [(n, processors.get(n)) for n in compiled.positiontup])

"""Putting written rows in a database, with the world's own triggers and constraints in force."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, StatementError

from sandbox.backends.postgres.server import explain
from sandbox.backends.postgres.tables import StoredTable
from sandbox.core.records import Row
from sandbox.core.schema import Link, Schema, SeedRows
from sandbox.errors import InputError


def add_rows(
    engine: sa.Engine, schema: Schema, tables: Mapping[str, StoredTable], seeds: Sequence[SeedRows]
) -> None:
    """Raises InputError at a row that is refused."""
    with engine.connect() as connection:
        sa.event.listen(connection, "before_cursor_execute", _override_identity, retval=True)
        connection.exec_driver_sql("SET CONSTRAINTS ALL DEFERRED")
        for seed in seeds:
            with seed.blamed():
                for name, rows in seed.overrides.items():
                    for row in rows:
                        _execute(tables[name].table.update(row), {}, connection, name)
                for name, rows in seed.tables.items():
                    _insert(tables[name], rows, connection)
        try:
            with connection.begin_nested():
                connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")
        except DBAPIError as error:
            for link in schema.links:
                _refuse_dangling(link, seeds, connection)
            raise InputError(_problem(error)) from None
        connection.commit()


def _insert(stored: StoredTable, rows: list[Row], connection: sa.Connection) -> None:
    table, done = stored.table, 0
    for columns, group in groupby(map(table.for_sqlalchemy, rows), key=tuple):
        batch = [{table.columns[name].key: value for name, value in row.items()} for row in group]
        try:
            with connection.begin_nested():
                connection.execute(table.core.insert(), batch)
        except StatementError:  # one at a time, to learn which
            for index, fields in enumerate(batch, done):
                _execute(table.core.insert(), fields, connection, table.name, index)
        done += len(batch)
        _skip_used_numbers(stored, {table.columns[name].name for name in columns}, connection)


def _execute(
    statement: sa.Executable, fields: Row, connection: sa.Connection, *place: str | int
) -> None:
    try:
        connection.execute(statement, fields)
    except StatementError as error:
        raise InputError(_problem(error), *place) from None


def _skip_used_numbers(stored: StoredTable, given: set[str], connection: sa.Connection) -> None:
    """A sequence knows nothing of the ids that are written out, and would give them again."""
    for column in stored.relation.columns:
        if column.sequence and column.name in given:
            connection.exec_driver_sql(
                f"""SELECT setval(seqrelid, top) FROM pg_sequence, {column.sequence} AS own,
                (SELECT max({column.quoted})::bigint AS top FROM {stored.relation.name}) AS used
                WHERE seqrelid = own.tableoid AND seqincrement > 0
                AND top BETWEEN own.last_value AND seqmax""",
                execution_options={"no_parameters": True},
            )


def _refuse_dangling(link: Link, seeds: Sequence[SeedRows], connection: sa.Connection) -> None:
    """The server names the key, but not the written row."""
    pairs = [(link.child.columns[c], link.parent.columns[p]) for c, p in link.columns.items()]
    parent = link.parent.core.alias()
    found = sa.exists().where(*(parent.c[target.key] == column for column, target in pairs))
    columns = [column for column, _ in pairs]
    query = sa.select(*columns).where(~found, *(column.is_not(None) for column in columns))
    if values := connection.execute(query).first():
        held = dict(zip(link.columns, values, strict=True))
        problem = link.no_parent(held)
        for seed in seeds:
            for index, row in enumerate(seed.tables.get(link.child.name, ())):
                if held.items() <= row.items():
                    with seed.blamed():
                        raise InputError(problem, link.child.name, index)
        raise InputError(problem)


def _override_identity(
    connection: Any, cursor: Any, sql: str, parameters: Any, *_: Any
) -> tuple[str, Any]:
    """A written row may name its id even in a column that is GENERATED ALWAYS AS IDENTITY."""
    return sql.replace(") VALUES (", ") OVERRIDING SYSTEM VALUE VALUES (", 1), parameters


def _problem(error: StatementError) -> str:
    problem = explain(error.orig) if isinstance(error.orig, psycopg.Error) else str(error.orig)
    if isinstance(error.orig, psycopg.errors.UniqueViolation):
        problem += " An earlier row, a fixture or the background has the same value."
    return problem

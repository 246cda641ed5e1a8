"""What SQLite would get wrong is refused, with the advice to use PostgreSQL."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.exc import CompileError
from sqlalchemy.sql import operators

from sandbox.backends.sqlite.type_variants import POSTGRES
from sandbox.core.column_types import stored_type
from sandbox.errors import InputError

USE_POSTGRES = 'Use PostgreSQL, with database="postgresql".'
_REALLY_SQLITE = "If your real database is SQLite, give its file or migrations as `tables`."
_TIMES = sa.DateTime, sa.Date, sa.Time, sa.Interval
_POSTGRES_TYPES = re.compile(
    r".*(SERIAL\d?|\[\d*]|WITH TIME ZONE)|UUID|JSONB|TIME(STAMP)?TZ|INTERVAL|MONEY|CITEXT|.*RANGE"
)
_raised = threading.local()


class Unsupported(sqlite3.NotSupportedError):
    """It errors the trial, even if the tool catches it."""

    def __init__(self, what: str, advice: str = f"{USE_POSTGRES} {_REALLY_SQLITE}") -> None:
        super().__init__(f"SQLite would get this wrong: {what}. {advice}")


class InvalidValue(sqlite3.DataError):
    """A server would refuse the value too, so the agent is told."""


def reporting(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that SQL calls. SQLite would say only that it raised something."""

    @wraps(function)
    def reported(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except sqlite3.Error as error:
            _raised.error = error
            raise

    return reported


def reported_error() -> sqlite3.Error | None:
    """What such a function raised in the statement that has just failed."""
    error: sqlite3.Error | None = vars(_raised).pop("error", None)
    return error


@reporting
def refuse(what: str) -> None:
    raise Unsupported(what, USE_POSTGRES)  # in a real SQLite file it would be as wrong


class Compiler(SQLiteCompiler):
    """In place of an expression that would give a wrong value, it puts a call of `refuse`."""

    def visit_binary(self, binary: Any, *arguments: Any, **options: Any) -> Any:
        sql = super().visit_binary(binary, *arguments, **options)  # type: ignore[no-untyped-call]
        kinds = [stored_type(side.type) for side in (binary.left, binary.right)]
        arithmetic = operators.add, operators.sub, operators.mul, operators.truediv
        if binary.operator in arithmetic and any(isinstance(kind, _TIMES) for kind in kinds):
            return _refusing("arithmetic on a date, time or interval", sql)
        contains = binary.operator in (operators.contains_op, operators.not_contains_op)
        if contains and isinstance(kinds[0], sa.JSON):
            return _refusing("`contains` on JSON, which it would search as text", sql)
        return sql

    def visit_cast(self, cast: Any, **options: Any) -> Any:
        sql = super().visit_cast(cast, **options)  # type: ignore[no-untyped-call]
        if isinstance(stored_type(cast.type), (*_TIMES, sa.JSON)):
            return _refusing("a cast to a date, time or JSON", sql)
        return sql

    def get_select_precolumns(self, select: Any, **options: Any) -> Any:
        sql = super().get_select_precolumns(select, **options)
        with suppress(CompileError):
            if sql and "DISTINCT ON (" in str(select.compile(_mock_engine("postgresql", []))):
                return f"{_refusing('DISTINCT ON', 'NULL')}, "
        return sql


def _refusing(what: str, sql: str) -> str:
    return f"coalesce(sandbox_refuse('{what}'), {sql})"  # the SQL stays, for its parameters


def require_supported(tables: Sequence[sa.Table], dialect: sa.Dialect) -> None:
    """For tables that are described in Python."""
    for table in tables:
        for problem in _problems(table, dialect):
            raise InputError(f"{table.fullname} has {problem}, which SQLite lacks. {USE_POSTGRES}")
    for metadata in {table.metadata for table in tables}:
        own = [table for table in tables if table.metadata is metadata]
        if any(one.dispatch.after_create or one.dispatch.before_create for one in (metadata, *own)):
            here, there = (_own_ddl(metadata, own, name) for name in ("sqlite", "postgresql"))
            if there - here and not here - there:
                skipped = " ".join(min(there - here).split())
                raise InputError(f"SQLite would skip this DDL: {skipped:.80}. {USE_POSTGRES}")


def require_own_type(table: str, column: str, declared: str) -> None:
    """For a .sql file. SQLite takes any word for a type, and gives it no meaning."""
    if _POSTGRES_TYPES.fullmatch(declared.upper()):
        raise InputError(f"{table}.{column} is {declared}, which SQLite lacks. {USE_POSTGRES}")


def _problems(table: sa.Table, dialect: sa.Dialect) -> Iterator[str]:
    if table.schema:
        yield "a schema of its own"
    for column in table.columns:
        kind = stored_type(column.type.dialect_impl(dialect))
        numbered = column.identity or isinstance(column.default, sa.Sequence)
        if numbered and column is not table.autoincrement_column:
            yield f"a sequence for {column.name}"
        if isinstance(kind, sa.Time) and kind.timezone:
            yield f"a time of day with a zone in {column.name}"
        there = column.type.dialect_impl(POSTGRES)
        if getattr(there, "check", None) is not None or getattr(there, "not_null", False):
            yield f"a domain with a constraint in {column.name}"
        try:
            foreign = column.type.compile(dialect) == "JSONB"  # SQLite's is another thing
        except CompileError:
            foreign = True
        if foreign:
            yield f"the type {type(stored_type(column.type)).__name__} in {column.name}"
    rules: list[Any] = [*table.indexes, *table.constraints]
    for rule in rules:
        # A copy, since asking the original for an option that is not set imports its dialect.
        options = {name: value for name, value in rule.dialect_kwargs.items() if value is not None}
        partial = "postgresql_where" in options and "sqlite_where" not in options
        if partial and getattr(rule, "unique", False):
            yield f"a condition for PostgreSQL alone on the unique index {rule.name}"
        if options.get("postgresql_nulls_not_distinct"):
            yield "NULLS NOT DISTINCT"
        if type(rule).__name__ == "ExcludeConstraint":
            yield "an exclusion constraint"


def _own_ddl(metadata: sa.MetaData, tables: list[sa.Table], database: str) -> set[str]:
    """The user's `DDL` statements, such as triggers, that this kind of database is sent."""
    sent: list[Any] = []
    with suppress(AttributeError):  # a listener that needs a real connection
        metadata.create_all(_mock_engine(database, sent), tables, checkfirst=False)
    return {ddl.statement for ddl in sent if isinstance(ddl, sa.DDL)}


def _mock_engine(database: str, sent: list[Any]) -> Any:
    engine = sa.create_mock_engine(f"{database}://", lambda ddl, *_, **__: sent.append(ddl))
    engine.dialect.supports_alter = False  # an ALTER TABLE would mark the user's foreign keys
    return engine

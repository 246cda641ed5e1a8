"""A SQLAlchemy engine for each trial."""

import sqlite3
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteDDLCompiler
from sqlalchemy.exc import ResourceClosedError
from sqlalchemy.schema import sort_tables_and_constraints

from sandbox.backends.sqlite.decimals import ExactNumeric, Float
from sandbox.backends.sqlite.times import UtcDateTime
from sandbox.backends.sqlite.type_variants import followed_type
from sandbox.backends.sqlite.unsupported import Compiler

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine


class Engine(sa.Engine):
    """Keeps one pooled connection checked out between uses, which makes a short call quicker."""

    like_a_server: bool
    open_connection: Callable[[], sqlite3.Connection]
    kept: sa.PoolProxiedConnection | None = None
    kept_is_free = False

    def connect(self) -> sa.Connection:
        if self.kept is None:
            self.kept = self.raw_connection()
        elif not self.kept_is_free:
            return super().connect()
        self.kept_is_free = False
        return _KeptConnection(self, self.kept)

    def hand_over(self, successor: "Engine") -> None:
        """Give the kept connection, without what was noted on it, to the next trial's engine."""
        kept, self.kept = self.kept, None
        if kept is not None and self.kept_is_free:
            kept.info.clear()
            successor.kept, successor.kept_is_free = kept, True


class _KeptConnection(sa.Connection):
    """Gives the kept connection back when it is closed, unless it set options on it."""

    engine: Engine
    _given_back = False

    def close(self) -> None:
        if self._given_back or self.closed:
            return
        if not self.invalidated and self.connection is self.engine.kept:
            if not self.get_execution_options():
                self.rollback()
                self._given_back = self.engine.kept_is_free = True
                return
            self.engine.kept = None
        super().close()

    def begin(self) -> sa.RootTransaction:
        if self._given_back:
            raise ResourceClosedError("This Connection is closed")
        return super().begin()


class ClosedEngine(sa.Engine):
    """Calls `refuse` in place of connecting."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        first = _first_engine(False)
        super().__init__(first.pool, first.dialect, first.url, query_cache_size=0)
        self._refuse = refuse

    def connect(self) -> NoReturn:
        self._refuse()


class _DdlCompiler(SQLiteDDLCompiler):
    """Keeps the foreign keys of tables that refer to each other. Once SQLAlchemy has added such a
    key to PostgreSQL with ALTER TABLE, it leaves the key out of every later CREATE TABLE."""

    def create_table_constraints(self, table: Any, *arguments: Any, **options: Any) -> str:
        sql = super().create_table_constraints(table, *arguments, **options)  # type: ignore[no-untyped-call]
        if missing := [k for k in table.foreign_key_constraints if self.process(k) not in sql]:
            *_, (_, altered) = sort_tables_and_constraints(table.metadata.tables.values())  # type: ignore[no-untyped-call]
            keys = sorted(self.process(key) for key in missing if key in altered)
            return ", ".join(filter(None, [sql, *keys]))
        return str(sql)

    def get_column_default_string(self, column: sa.Column[Any]) -> str | None:
        """SQLite needs brackets around `now()`, which early releases of SQLAlchemy 2 leave out."""
        default = super().get_column_default_string(column)
        return f"({default})" if default and "(" in default else default


def engine_for(connect: Callable[[], sqlite3.Connection], like_a_server: bool = False) -> Engine:
    engine = copy(_first_engine(like_a_server))  # copies share their compiled statements
    engine.pool = sa.NullPool(connect, dialect=engine.dialect)  # type: ignore[arg-type]
    engine.open_connection, engine.like_a_server = connect, like_a_server
    return engine


def async_engine_for(engine: Engine) -> "AsyncEngine":
    import aiosqlite  # here, since only async tools need these
    from sqlalchemy.ext.asyncio import create_async_engine

    def connect() -> aiosqlite.Connection:
        return aiosqlite.connect("", factory=lambda *_, **__: engine.open_connection())

    made = create_async_engine("sqlite+aiosqlite://", async_creator=connect, poolclass=sa.NullPool)
    _adjust_dialect(made.dialect, engine.like_a_server)
    return made


def dialect() -> sa.Dialect:
    return _first_engine(False).dialect


def quote(name: str) -> str:
    return dialect().identifier_preparer.quote_identifier(name)


def _adjust_dialect(stock: sa.Dialect, like_a_server: bool) -> None:
    """Keep zones and digits, and refuse what SQLite would get wrong."""
    stock.statement_compiler, stock.ddl_compiler = Compiler, _DdlCompiler
    times: dict[Any, Any] = dict.fromkeys([sa.DateTime, sa.TIMESTAMP], UtcDateTime)
    stock.colspecs = {**stock.colspecs, **times, sa.Numeric: ExactNumeric, sa.Float: sa.Float}
    if like_a_server:
        stock.colspecs[sa.Float] = Float
        stock.execution_ctx_cls = _reading_variants(stock.execution_ctx_cls)


def _reading_variants(stock: Any) -> Any:
    class Context(stock):  # type: ignore[misc]
        """Results have the zone and the decimal places of a type's variant for PostgreSQL."""

        def get_result_processor(self, kind: Any, name: str, coltype: Any) -> Any:
            if isinstance(kind.dialect_impl(self.dialect), UtcDateTime | ExactNumeric | sa.Float):
                kind = followed_type(kind)
            return super().get_result_processor(kind, name, coltype)

    return Context


@cache
def _first_engine(like_a_server: bool) -> Engine:
    stock = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    _adjust_dialect(stock.dialect, like_a_server)
    stock.connect().close()  # a dialect learns what the database can do when it first connects
    return Engine(stock.pool, stock.dialect, stock.url)

"""A SQLAlchemy engine for each trial's database."""

import sqlite3
from collections.abc import Callable
from copy import copy
from functools import cache

import sqlalchemy as sa
from sqlalchemy.exc import ResourceClosedError


class _KeptConnection(sa.Connection):
    """Goes back to its engine when it is closed, unless it was given options of its own."""

    engine: "Engine"

    def close(self) -> None:
        engine = self.engine
        if engine.kept is self and (self.invalidated or self.get_execution_options()):
            engine.kept = None
        if engine.kept is self:
            self.rollback()
            engine.kept_is_free = True
        else:
            super().close()

    def begin(self) -> sa.RootTransaction:
        if self.engine.kept is self and self.engine.kept_is_free:
            raise ResourceClosedError("This Connection is closed")
        return super().begin()


class Engine(sa.Engine):
    """Pools its first connection whole, which makes a short call a tenth quicker."""

    kept: _KeptConnection | None = None
    kept_is_free = False

    def connect(self) -> sa.Connection:
        if self.kept is None:
            self.kept = _KeptConnection(self)
        elif self.kept_is_free:
            self.kept_is_free = False
        else:
            return super().connect()
        return self.kept


def engine_for(connect: Callable[[], sqlite3.Connection]) -> Engine:
    def prepared() -> sqlite3.Connection:
        raw = connect()
        if add_functions := dialect().on_connect():  # REGEXP and floor
            add_functions(raw)
        return raw

    engine = copy(_first_engine())  # copies share their compiled statements
    engine.pool = sa.NullPool(prepared, dialect=dialect())  # type: ignore[arg-type]
    return engine


def dialect() -> sa.Dialect:
    return _first_engine().dialect


@cache
def _first_engine() -> Engine:
    stock = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    stock.connect().close()  # a dialect learns what the database can do when it first connects
    return Engine(stock.pool, stock.dialect, stock.url)

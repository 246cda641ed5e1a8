"""A trial's database, for async tools."""

import aiosqlite
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sandbox.backends.sqlite.engine import Engine, adjust


def async_engine_for(engine: Engine) -> AsyncEngine:
    def connect() -> aiosqlite.Connection:
        return aiosqlite.connect("", factory=lambda *_, **__: engine.open_connection())

    made = create_async_engine("sqlite+aiosqlite://", async_creator=connect, poolclass=sa.NullPool)
    adjust(made.dialect)
    return made

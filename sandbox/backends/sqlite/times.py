"""Times are kept in UTC. SQLAlchemy would keep the digits for SQLite, and drop the zone."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import DATETIME


class _UtcDateTime(DATETIME):
    """As in PostgreSQL, only a column with `timezone=True` gives a zone back."""

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        write: Any = super().bind_processor(dialect)
        return lambda time: write(time.astimezone(UTC) if getattr(time, "tzinfo", None) else time)

    def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[Any], Any]:
        parse: Any = super().result_processor(dialect, coltype)
        zone = UTC if self.timezone else None

        def read(text: Any) -> datetime | None:
            time: datetime | None = parse(text)
            return time and (time.astimezone(UTC) if time.tzinfo else time).replace(tzinfo=zone)

        return read


def keep_zones(dialect: sa.Dialect) -> None:
    dialect.colspecs = {**dialect.colspecs, sa.DateTime: _UtcDateTime, sa.TIMESTAMP: _UtcDateTime}

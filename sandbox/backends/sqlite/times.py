"""Times are kept in UTC. SQLAlchemy would keep the digits for SQLite, and drop the zone."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import DATETIME


class UtcDateTime(DATETIME):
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


def compare_times(one: str, other: str) -> int:
    """The collation of time columns. As text, 09:00:00 would come before 09:00:00.000000."""
    one, other = _in_utc(one), _in_utc(other)
    return (one > other) - (one < other)


@lru_cache(maxsize=4096)
def _in_utc(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        return text
    return time.isoformat(" ", "microseconds")

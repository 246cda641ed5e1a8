"""Times in SQLite: they are kept in UTC, and `now` is the world's."""

import sqlite3
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import DATETIME

# Where each function takes its time. Left out, the time is now.
_TIME_ARGUMENT = {
    "date": 0,
    "time": 0,
    "datetime": 0,
    "julianday": 0,
    "unixepoch": 0,
    "strftime": 1,
}
_threads = threading.local()


class UtcDateTime(DATETIME):
    """SQLAlchemy's own drops the zone without converting the time.

    As in PostgreSQL, only a column with `timezone=True` gives a zone back.
    """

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
    one, other = in_utc(one), in_utc(other)
    return (one > other) - (one < other)


@lru_cache(maxsize=4096)
def in_utc(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        return text
    return time.isoformat(" ", "microseconds")


class Clock:
    """SQLite's date and time functions, with a `now` that moves only when it is set."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @property
    def _text(self) -> str:
        return f"{self.now.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}"

    def timestamp(self) -> Any:
        return self._call("datetime")

    def install(self, raw: sqlite3.Connection) -> None:
        for name in _TIME_ARGUMENT:
            raw.create_function(name, -1, partial(self._call, name), deterministic=True)
        raw.create_function("timediff", 2, partial(self._call, "timediff"), deterministic=True)
        raw.create_function("current_timestamp", 0, self.timestamp)
        raw.create_function("current_date", 0, partial(self._call, "date"))
        raw.create_function("current_time", 0, partial(self._call, "time"))

    def _call(self, name: str, *arguments: Any) -> Any:
        values, first = list(arguments), _TIME_ARGUMENT.get(name, 0)
        if len(values) == first or str(values[first]).lower() in ("subsec", "subsecond"):
            values.insert(first, "now")
        values[first:] = [self._text if str(v).lower() == "now" else v for v in values[first:]]
        return _built_in(name, *values)


@lru_cache(maxsize=1024, typed=True)
def _built_in(name: str, *values: Any) -> Any:
    if not hasattr(_threads, "plain"):
        _threads.plain = sqlite3.connect(":memory:")
    marks = ", ".join("?" * len(values))
    return _threads.plain.execute(f"SELECT {name}({marks})", values).fetchone()[0]

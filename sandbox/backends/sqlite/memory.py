"""Opening an in-memory database that several connections share, on the world's clock."""

import sqlite3
from typing import TypeVar
from uuid import uuid4

from sandbox.backends.sqlite.casts import add_cast_functions
from sandbox.backends.sqlite.decimals import add_decimal_functions
from sandbox.backends.sqlite.engine import dialect
from sandbox.backends.sqlite.letter_case import add_case_functions
from sandbox.backends.sqlite.ordering import add_text_collations
from sandbox.backends.sqlite.rewriting import Rewriter
from sandbox.backends.sqlite.times import Clock, compare_times
from sandbox.backends.sqlite.unsupported import refuse
from sandbox.errors import InputError

C = TypeVar("C", bound=sqlite3.Connection)

OLDEST_SQLITE = (3, 36)  # the first whose connections can share memory by name


class Memory:
    """It lives for as long as one of its connections does."""

    def __init__(self, clock: Clock, rewriter: Rewriter) -> None:
        self._clock, self._rewriter = clock, rewriter
        # With SQLite's own locks for memory, one open write would block every reader, as it
        # does not in a file. Whoever shares this takes turns by other means.
        self._uri = f"file:/{uuid4().hex}?vfs=memdb&nolock=1"

    def connect(self, kind: type[C]) -> C:
        raw = sqlite3.connect(
            self._uri, uri=True, factory=kind, check_same_thread=False, cached_statements=512
        )
        # Without spilling, what is uncommitted stays in the connection's own page cache.
        sqlite3.Cursor(raw).executescript("PRAGMA journal_mode=MEMORY; PRAGMA cache_spill=OFF")
        self._clock.install(raw)
        raw.create_collation("sandbox_time", compare_times)
        raw.create_function("sandbox_refuse", 1, refuse)
        if self._rewriter.like_a_server:
            raw.create_function("now", 0, self._clock.timestamp)
            raw.create_function("gen_random_uuid", 0, lambda: uuid4().hex)
            add_case_functions(raw)
            add_cast_functions(raw)
            add_decimal_functions(raw, self._rewriter.has_decimals)
            add_text_collations(raw)
            self._rewriter.columns.install(raw)
        if add_functions := dialect().on_connect():  # REGEXP and floor
            add_functions(raw)
        return raw


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        has, needs = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise InputError(
            f"this Python has SQLite {has}, and {needs} or newer is needed. Use a Python that was"
            " built with a newer SQLite, such as one from uv or conda-forge."
        )

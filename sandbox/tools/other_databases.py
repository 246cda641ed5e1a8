"""Stops a tool from writing through a connection of its own.

Such a write would go to the user's real database, where it is neither graded nor put back.
"""

import os
import re
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from sandbox.core.backend import Database
from sandbox.core.background import BackgroundWork, current_work, is_in_a_call, is_shared_thread
from sandbox.tools.drivers import watch_drivers, watch_sqlite_subclasses
from sandbox.tools.sql_writes import possible_write
from sandbox.tools.sqlite_files import is_scratch

_READ_ONLY = re.compile(r"file:.*[?&](mode=ro|immutable=1)(&|$)")
_WORKER_SECONDS = 1.0  # after any call. A thread that lasts longer may be serving the application.


class WriteElsewhere(Exception):
    """The tool's bug."""


class _Call(NamedTuple):
    database: Database
    refused: list[WriteElsewhere]
    has_ended: bool = False


_last_call = 0.0  # when any tool's call last began or ended


@contextmanager
def refusing_other_databases(database: Database, late: list[WriteElsewhere]) -> Iterator[None]:
    """For one call, which ends when the threads that it started have. `late` is the same list for
    every call of a tool, and gets the writes of any thread that outlasts its call."""
    global _last_call
    refused: list[WriteElsewhere] = []
    _last_call = time.monotonic()
    watch_sqlite_subclasses()
    work = BackgroundWork(_Call(database, refused), is_call=True)
    try:
        with work.watching():
            yield
    except Exception:
        work.wait()
        raise
    else:
        work.wait()
    finally:
        work.owner, _last_call = _Call(database, late, has_ended=True), time.monotonic()
        if found := refused or late:  # the tool may have caught it
            raise found[0].with_traceback(None)


@cache
def refuse_bare_sqlite() -> None:
    """A `sqlite3.Connection(path)` cannot be watched, so from now on no tool may open one to write.

    Ask only if a tool might: an audit hook makes `copy.deepcopy` take twice as long for everyone.
    """
    opening = threading.local()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "sqlite3.connect":
            path = os.fsdecode(arguments[0])
            is_safe = not is_in_a_call() or _READ_ONLY.match(path) or is_scratch(path)
            opening.path = "" if is_safe else path
        elif event == "sqlite3.connect/handle" and type(arguments[0]) is sqlite3.Connection:
            call = getattr(current_work(), "owner", None)
            if opening.path and isinstance(call, _Call):
                told = f"the tool opened {opening.path!r} with sqlite3.Connection, whose writes"
                call.refused.append(WriteElsewhere(f"{told} cannot be seen. Use sqlite3.connect."))
                raise call.refused[-1]

    sys.addaudithook(audit)


def _check(kind: str, name: str, sql: str) -> None:
    """Raises if a tool is about to write to this database, and it is not a trial's."""
    work = current_work()
    if not (work and isinstance(call := work.owner, _Call)) or _is_ours(name, call.database):
        return
    if call.has_ended and time.monotonic() > _last_call + _WORKER_SECONDS:
        return
    if what := possible_write(sql, has_functions=kind != "SQLite"):
        can_stop = not is_shared_thread.get()
        way = "a connection of its own, and was stopped" if can_stop else "a shared worker thread"
        call.refused.append(
            WriteElsewhere(
                f"the tool sent {what} to the {kind} database {name!r} through {way}. Give it a"
                " parameter typed Session or Context, and use that."
            )
        )
        if can_stop:
            raise call.refused[-1]


def _is_ours(name: str, database: Database) -> bool:
    """A tool may connect again to the trial's address. A run's databases share a prefix."""
    url = database.engine.url
    ours = str(url.database or url.query.get("dbname"))
    return ours.startswith("sandbox_") and name.split("_")[:2] == ours.split("_")[:2]


watch_drivers(_check)

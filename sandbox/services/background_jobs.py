"""Waiting for what a service writes after it has answered, so that it counts toward that call."""

import re
import sys
import threading
import time
from collections.abc import Callable, Collection
from hashlib import blake2b
from typing import Any

from sandbox.core.values import show
from sandbox.services.backend import WRITES_LATE, ServedDatabase

_POLL_SECONDS = 0.01
_LONGER_SECONDS = 4.0  # after `settle`
_MOST_REMEMBERED = 100_000
# What differs each time that the same call is made.
_GENERATED = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.+Z-]+|(?=[\w-]*\d)[\w-]{10,}")
# In the name of a tool that is no surprise if it writes nothing.
_READS = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:get|list|search|find|read|look_?up|show|fetch|query|check"
    r"|validate|quote|log_?in|sign_?in|session|token|auth)(?![a-z])"
)
_WAITING = (
    "{} changed no row, so sandbox is looking for a background job for {:g} s. To skip this, set"
    " `settle` to the longest that a job takes, or to 0."
)
_BUSY = (
    "the service was still at work long after it had answered, so a background job could go"
    " ungraded. Set `settle` to the longest that a job takes."
)
_NEVER_WROTE = (
    "the service answered {} with 202 Accepted and has changed no row, so its work may be still to"
    " come. Set `settle` to the longest that a job takes, or to 0 if no job writes to the database."
)


class BackgroundJobs:
    """Nothing shows that a job is still to come, so a new call is watched for the whole `settle`.
    One that was made before, in the same state, is watched until its rows are as they were then."""

    def __init__(self, settle: float, unwatched: Collection[str], longest: float | None) -> None:
        """`longest` is the time in which to look for a job, if `settle` is only the default."""
        self._settle, self._unwatched, self._longest = settle, unwatched, longest
        self._writers: set[str] = set()  # tools that have been seen to write
        self._ends_when_idle = True  # on Ctrl-C, for all that is known
        self._lock = threading.Lock()
        self._endings: dict[bytes, bytes] = {}
        self._watched_long: set[Any] = set()  # tools, and accepted calls

    def wait(self, database: ServedDatabase, call: Any, in_any_state: bool = False) -> None:
        """`call` is all that could decide which jobs it starts, besides the state."""
        deadline = time.monotonic() + self._settle
        key = _digest(call) + (b"" if in_any_state else database.history)
        while (written := self._written(database)) != self._endings.get(key):
            if time.monotonic() >= deadline:
                if len(self._endings) < _MOST_REMEMBERED:
                    self._endings[key] = written
                break
            time.sleep(_POLL_SECONDS)
        if written:
            database.add_to_history(written)

    def wait_after_time_passed(self, database: ServedDatabase) -> bool:
        """Whether the service then wrote by itself, as a scheduled job does."""
        self.wait(database, "time passed")
        return bool(self._written(database))

    def watch_longer(self, database: ServedDatabase, tool: str, call: Any) -> None:
        """`settle` may be too short. So the first trial that uses a tool is watched for longer once
        it has ended, as is the first with a call that was accepted and wrote nothing."""
        if not self._settle:
            return
        if self._written(database):
            self._writers.add(tool)
        accepted = database.accepted and not self._written(database)
        if (key := _digest(call) if accepted else tool) not in self._watched_long:
            database.new_calls[key] = tool, accepted

    def late_job(self, database: ServedDatabase) -> str | None:
        """Once the agent has stopped: why the trial's rows may not be all that it caused."""
        calls, began = database.new_calls, time.monotonic()
        if not calls:
            return None
        if self._writes_before(database, began + _LONGER_SECONDS):
            return WRITES_LATE
        with self._lock:
            new = {key: calls[key] for key in calls.keys() - self._watched_long}
            self._watched_long.update(calls)
        if self._longest and new:
            return self._search(database, new.values(), began + self._longest)
        return None

    def _search(
        self, database: ServedDatabase, calls: Collection[tuple[str, bool]], deadline: float
    ) -> str | None:
        """The suite does not say how long a job takes, so any sign of one is followed up."""
        idle = {
            tool: accepted
            for tool, accepted in sorted(calls)
            if tool not in self._writers and (accepted or not _READS.search(tool))
        }
        if idle:
            print(_WAITING.format(", ".join(idle), self._longest), file=sys.stderr)
            if self._writes_before(database, deadline):
                return WRITES_LATE
        is_busy = self._is_too_busy_to_end(database, deadline)
        if self._written(database):
            return WRITES_LATE
        if is_busy:
            return _BUSY
        return next((_NEVER_WROTE.format(tool) for tool in idle if idle[tool]), None)

    def _is_too_busy_to_end(self, database: ServedDatabase, deadline: float) -> bool:
        """Ends the service as Ctrl-C does, on which most servers first finish their jobs."""
        if not (self._ends_when_idle and (running := database.running) and running.process.alive):
            return False
        running.process.interrupt()
        if running.process.wait(1) is None:
            self._ends_when_idle = database.ends_when_idle()
        if self._ends_when_idle:
            self._writes_before(database, deadline, lambda: running.process.alive)
        is_busy = self._ends_when_idle and running.process.alive
        database.stop_service()
        return is_busy

    def _writes_before(
        self, database: ServedDatabase, deadline: float, goes_on: Callable[[], bool] = lambda: True
    ) -> bool:
        while not self._written(database):
            if time.monotonic() >= deadline or not goes_on():
                return False
            time.sleep(5 * _POLL_SECONDS)
        return True

    def _written(self, database: ServedDatabase) -> bytes:
        changes = (one for one in database.committed() if one.table not in self._unwatched)
        rows = b"".join(sorted(_digest([one.table, one.before, one.after]) for one in changes))
        return rows and blake2b(rows, digest_size=16).digest()


def _digest(value: Any) -> bytes:
    return blake2b(_GENERATED.sub("", show(value, 10**9)).encode(), digest_size=16).digest()

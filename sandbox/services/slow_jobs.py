"""Looking for a background job that takes longer than `settle`, and so would go ungraded."""

import re
import sys
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from sandbox.services.backend import WRITES_LATE, MadeCall, ServedDatabase
from sandbox.services.background_jobs import BackgroundJobs, digest

_POLL_SECONDS = 0.05
_LONGER_SECONDS = 4.0  # after `settle`
# In the name of a tool that is no surprise if it writes nothing.
_READS = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:get|list|search|find|read|look_?up|show|fetch|query|check"
    r"|validate|verify|quote|calculate|estimate|preview|log_?in|sign_?in|session|token|auth)"
    r"(?![a-z])"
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


class SlowJobs(BackgroundJobs):
    """The first visit that uses a tool is watched for longer. If `settle` is only the default, so
    is each trial in which an agent makes a new call, and any sign of a job is followed up."""

    def __init__(self, settle: float, unwatched: Collection[str], longest: float | None) -> None:
        """`longest` is the time for following up, or None if the suite sets `settle`."""
        super().__init__(settle, unwatched)
        self._longest = longest
        self._watched: set[Any] = set()  # tools and calls
        self._writers: set[str] = set()  # tools that have been seen to write
        self._idle: set[str] = set()  # tools that have been watched for `longest` in vain
        self._ends_when_idle = True  # on Ctrl-C, for all that is known
        self._lock = threading.Lock()

    def note(self, database: ServedDatabase, tool: str, call: Any, wrote: bool) -> None:
        """A call that may write has succeeded."""
        if wrote:
            self._writers.add(tool)
        accepted = database.accepted and not wrote
        database.calls.append(MadeCall(tool, digest(call), database.history, accepted))

    def late_job(self, database: ServedDatabase) -> str | None:
        """Once the agent has stopped: why the trial's rows may not be all that it caused."""
        longest, began = database.ends_agents_trial and self._longest, time.monotonic()
        keys: set[Any] = {one.digest if one.accepted else one.tool for one in database.calls}
        keys |= set(database.calls if longest else ())
        if not self.settle or keys <= self._watched:
            return None
        if self._writes_before(database, began + _LONGER_SECONDS):
            return WRITES_LATE
        with self._lock:  # one trial of several alike goes further
            is_first = not keys <= self._watched
            self._watched |= keys
        return self._follow_up(database, began + longest) if longest and is_first else None

    def _follow_up(self, database: ServedDatabase, deadline: float) -> str | None:
        calls = [one for one in database.calls if one.tool not in self._writers]
        idle = {one.tool for one in calls if one.accepted or not _READS.search(one.tool)}
        if new := idle - self._idle:
            self._idle |= new
            print(_WAITING.format(", ".join(sorted(new)), self._longest), file=sys.stderr)
            if self._writes_before(database, deadline):
                return WRITES_LATE
        is_busy = self._is_too_busy_to_end(database, deadline)
        if self.written(database):
            return WRITES_LATE
        if is_busy:
            return _BUSY
        return next((_NEVER_WROTE.format(one.tool) for one in calls if one.accepted), None)

    def _is_too_busy_to_end(self, database: ServedDatabase, deadline: float) -> bool:
        """Ends the service as Ctrl-C does, on which most servers first finish their jobs."""
        if not (self._ends_when_idle and (running := database.running) and running.process.alive):
            return False
        running.process.interrupt()
        if running.process.wait(2) is None:
            self._ends_when_idle = database.ends_when_idle()
        if self._ends_when_idle:
            self._writes_before(database, deadline, lambda: running.process.alive)
        is_busy = self._ends_when_idle and running.process.alive
        database.stop_service()
        return is_busy

    def _writes_before(
        self, database: ServedDatabase, deadline: float, goes_on: Callable[[], bool] = lambda: True
    ) -> bool:
        while not self.written(database):
            if time.monotonic() >= deadline or not goes_on():
                return False
            time.sleep(_POLL_SECONDS)
        return True

"""Waiting for what a service writes after it has answered, so that it counts toward that call."""

import re
import time
from collections.abc import Collection
from hashlib import blake2b
from typing import Any

from sandbox.core.values import show
from sandbox.services.backend import ServedDatabase

_POLL_SECONDS = 0.01
_MOST_REMEMBERED = 100_000
# What differs each time that the same call is made.
_GENERATED = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.+Z-]+|(?=[\w-]*\d)[\w-]{10,}")


class BackgroundJobs:
    """Nothing shows that a job is still to come, so a new call is watched for the whole `settle`.
    One that was made before, in the same state, is watched until its rows are as they were then."""

    def __init__(self, settle: float, unwatched: Collection[str]) -> None:
        self.settle, self._unwatched = settle, unwatched
        self._endings: dict[bytes, bytes] = {}

    def wait(self, database: ServedDatabase, call: Any, in_any_state: bool = False) -> bool:
        """Returns whether the call wrote. `call` is all that could decide which jobs it starts,
        besides the state."""
        deadline = time.monotonic() + self.settle
        key = digest(call) + (b"" if in_any_state else database.history)
        while (written := self.written(database)) != self._endings.get(key):
            if time.monotonic() >= deadline:
                if len(self._endings) < _MOST_REMEMBERED:
                    self._endings[key] = written
                break
            time.sleep(_POLL_SECONDS)
        if written:
            database.add_to_history(written)
        return bool(written)

    def wait_after_time_passed(self, database: ServedDatabase) -> bool:
        """Whether the service then wrote by itself, as a scheduled job does."""
        return self.wait(database, "time passed")

    def written(self, database: ServedDatabase) -> bytes:
        """Stands for the rows of the call under way, and is empty if there are none."""
        changes = (one for one in database.committed() if one.table not in self._unwatched)
        rows = b"".join(sorted(digest([one.table, one.before, one.after]) for one in changes))
        return rows and blake2b(rows, digest_size=16).digest()


def digest(value: Any) -> bytes:
    return blake2b(_GENERATED.sub("", show(value, 10**9)).encode(), digest_size=16).digest()

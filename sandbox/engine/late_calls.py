"""Waiting for a call from something that an agent left running when it returned."""

import gc
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sandbox.core.agent import Tools
from sandbox.core.background import BackgroundWork
from sandbox.engine.attempt import Attempt

_POLL_SECONDS = 0.005
_CALLBACK_SECONDS = 0.05  # for what the end of a task or a job sets off


@dataclass
class _Left:
    """What one agent may have left. Whatever it left running keeps its `work` alive."""

    since: float
    work: Callable[[], BackgroundWork[Any] | None]
    tools: Callable[[], Tools | None]
    deadline: float  # for whatever holds them


class LateCallWatch:
    """A late call can come from a thread or task that the agent started, or from whatever still
    holds its tools, which is given `seconds`. Most trials leave neither, and need no wait."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._left: deque[_Left] = deque()
        self._collected = False

    def add(self, attempt: Attempt) -> None:
        """Takes one whose agent has returned."""
        now = time.monotonic()
        attempt.work.add_library_jobs(attempt.tools)
        if attempt.tools() or attempt.work.is_worth_waiting_for(now):
            work = weakref.ref(attempt.work)
            self._left.append(_Left(now, work, attempt.tools, now + self._seconds))
            self._collected = False

    def listening(self) -> bool:
        """Whether a late call is still to be waited for. Only one thread may ask."""
        while self._left:
            left, now = self._left[0], time.monotonic()
            if (work := left.work()) and work.is_worth_waiting_for(left.since):
                left.deadline = max(left.deadline, now + _CALLBACK_SECONDS)
                return True
            if left.tools() and now < left.deadline:
                return True
            self._left.popleft()
        return False

    def collect_garbage(self) -> None:
        """Tools that only garbage holds are no reason to wait. A full collection is too slow."""
        if not self._collected and self.listening():
            self._collected = True
            gc.collect(1)

    def wait(self) -> None:
        self.collect_garbage()
        while self.listening():
            time.sleep(_POLL_SECONDS)

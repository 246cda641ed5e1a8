"""Waiting for a call from something that an agent left running when it returned."""

import gc
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from sandbox.core.agent import Tools
from sandbox.core.background import BackgroundWork
from sandbox.engine.attempt import Attempt

_POLL_SECONDS = 0.005


class LateCallWatch:
    """A late call can come from a thread or task that the agent started, or from whatever still
    holds its tools, which is given `seconds`. Most trials leave neither, and need no wait."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held: deque[tuple[float, Callable[[], Tools | None]]] = deque()
        self._running: deque[tuple[float, BackgroundWork[Any]]] = deque()
        self._collected = False

    def add(self, attempt: Attempt) -> None:
        """Takes one whose agent has returned."""
        now = time.monotonic()
        if attempt.work.is_worth_waiting_for(now):
            self._running.append((now, attempt.work))
        if attempt.tools():
            self._held.append((now + self._seconds, attempt.tools))
            self._collected = False

    def listening(self) -> bool:
        """Whether a late call is still to be waited for. Only one thread may ask."""
        while self._running:
            since, work = self._running[0]
            if work.is_worth_waiting_for(since):
                return True
            self._running.popleft()
        while self._held:
            deadline, tools = self._held[0]
            if tools() and time.monotonic() < deadline:
                return True
            self._held.popleft()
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

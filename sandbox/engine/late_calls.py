"""Waiting for a call from something that an agent left running when it returned."""

import gc
import time
from collections import deque
from collections.abc import Callable

from sandbox.core.agent import Tools

_POLL_SECONDS = 0.005


class LateCallWatch:
    """Only what still holds a trial's tools can make a late call, so most trials need no wait."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held: deque[tuple[float, Callable[[], Tools | None]]] = deque()
        self._collected = False

    def add(self, tools: Callable[[], Tools | None]) -> None:
        """Takes a weak reference to the tools of an agent that has returned."""
        if tools():
            self._held.append((time.monotonic() + self._seconds, tools))
            self._collected = False

    def listening(self) -> bool:
        """Whether a late call is still to be waited for. Only one thread may ask."""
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

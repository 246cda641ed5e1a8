"""Many trials at once in one process, each in a thread and under a deadline."""

import threading
import time
import traceback
from collections import deque
from math import inf

from sandbox.core.trial import Trial
from sandbox.engine.attempt import Attempt
from sandbox.runner.jobs import QUICK_SECONDS, Done, Job
from sandbox.runner.recorder import Recorder

_WATCH_SECONDS = 0.05
_GRACE_SECONDS = 1.0  # for an agent to unwind once it has been stopped
_STALL_SECONDS = 0.1


class TrialThreads:
    """Threads that compete for one interpreter only slow each other, so lanes open while the
    trials are waiting and close while the process is busy. `tend` must be called often."""

    def __init__(self, recorder: Recorder, capacity: int, timeout: float | None) -> None:
        self.queue: deque[Job] = deque()
        self.done: deque[Done] = deque()
        self.running: dict[Attempt, Job] = {}
        self.tainted = False  # a stopped agent is still running, so the process must be replaced
        self.jammed = False  # and it holds the event loop, so no other trial can finish
        self.broken: str | None = None  # the runner's own bug
        self._recorder = recorder
        self._capacity = capacity
        self._timeout = timeout
        self._lock = threading.Lock()
        self._lanes = 0
        self._busy = False
        self._quick = 0.0  # quick trials that ended lately
        self._stopped: list[tuple[Attempt, float]] = []
        self._tended = self._watched = self._last_end = time.monotonic()
        self._cpu = time.process_time()

    @property
    def prefetch(self) -> int:
        """The jobs to have in hand: enough that quick trials never wait for more."""
        return self._capacity + int(self._quick)

    @property
    def idle(self) -> bool:
        return not self._lanes

    @property
    def _accepting(self) -> bool:
        return not (self.tainted or self._recorder.trouble)

    def tend(self) -> None:
        now, cpu = time.monotonic(), time.process_time()
        waiting = False
        if now - self._tended >= 0.005:
            load = (cpu - self._cpu) / (now - self._tended)
            self._tended, self._cpu, self._busy = now, cpu, load > 0.85
            self._quick *= 0.85
            waiting = load < 0.3 or now - self._last_end > _STALL_SECONDS
        if self._accepting:
            with self._lock:
                wanted = max(1, self._lanes * 2 if waiting else self._lanes)
                more = min(min(wanted, self._capacity) - self._lanes, len(self.queue))
                self._lanes += more
            for _ in range(more):
                threading.Thread(target=self._lane, daemon=True).start()
        if now - self._watched >= _WATCH_SECONDS:
            self._watch(now)

    def _lane(self) -> None:
        try:
            while job := self._next():
                attempt = self._recorder.begin(job)
                self.running[attempt] = job
                if not self._finish(attempt, self._recorder.perform(job, attempt)):
                    return  # it timed out, and this lane was written off
                with self._lock:
                    if self._busy and self._lanes > 1:
                        self._lanes -= 1
                        return
        except Exception:
            self.broken = traceback.format_exc()

    def _next(self) -> Job | None:
        with self._lock:
            if self.queue and self._accepting:
                return self.queue.popleft()
            self._lanes -= 1
            return None

    def _finish(self, attempt: Attempt, trial: Trial) -> bool:
        """False if the other thread, the lane or the watcher, got there first."""
        if (job := self.running.pop(attempt, None)) is None:
            return False
        if done := self._recorder.finish(job, trial):
            self.done.append(done)
        self._quick += trial.seconds < QUICK_SECONDS
        self._last_end = time.monotonic()
        return True

    def _watch(self, now: float) -> None:
        elapsed, self._watched = now - self._watched, now
        for attempt in list(self.running):
            if attempt.loop and (holder := attempt.loop.holder()) not in (None, attempt):
                attempt.excused_seconds += elapsed
                # A task that a finished trial left behind has no deadline of its own.
                overdue = attempt.excused_seconds > (self._timeout or inf)
                self.jammed |= overdue and holder not in self.running
            trial = attempt.stop_if_overdue(self._timeout) if self._timeout else None
            if trial is None:
                continue
            # Even if its lane wakes and records it first, it may still hold the event loop.
            self._stopped.append((attempt, now))
            if self._finish(attempt, trial):
                with self._lock:
                    self._lanes -= 1
        for attempt, since in list(self._stopped):
            if now - since > _GRACE_SECONDS:
                self._stopped.remove((attempt, since))
                self.jammed |= bool(attempt.loop and attempt.loop.holder() is attempt)
                self.tainted |= self.jammed or attempt.thread is not None

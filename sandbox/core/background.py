"""The threads, pool jobs and tasks that an agent or a tool starts, and may leave running.

Python does not say who started a thread, so `Thread.start` and `ThreadPoolExecutor.submit` are
wrapped. Outside `BackgroundWork.watching` they do only what they always do.
"""

import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from typing import Any, Generic, TypeVar

from sandbox.files.code import users_line

T = TypeVar("T")

WAIT_SECONDS = 5.0
# Whether a pool's jobs get all of their caller's context variables, as by `asyncio.to_thread`.
jobs_get_context: ContextVar[bool] = ContextVar("jobs_get_context", default=False)
_current: ContextVar["BackgroundWork[Any] | None"] = ContextVar("background_work", default=None)
_lasting: set[Hashable] = set()  # lines whose work was waited for in vain, as a heartbeat would be


class BackgroundWork(Generic[T]):
    """What one owner has started. Only what the user's own code starts is waited for, since a
    library's idle threads never end."""

    def __init__(self, owner: T) -> None:
        self.owner = owner
        self._started: list[tuple[Hashable, Callable[[], bool]]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def add(self, line: Hashable, has_ended: Callable[[], bool]) -> None:
        """`line` is where the user's code started it, or None."""
        if line and line not in _lasting:
            self._started.append((line, has_ended))

    def is_worth_waiting_for(self, since: float) -> bool:
        """Whether any is still running, within `WAIT_SECONDS` of this monotonic time."""
        running = {line for line, has_ended in self._started if not has_ended()} - _lasting
        if time.monotonic() > since + WAIT_SECONDS:
            _lasting.update(running)
            return False
        return bool(running)

    def wait(self) -> None:
        since = time.monotonic()
        while self._started and self.is_worth_waiting_for(since):
            time.sleep(0.002)


def current_work() -> BackgroundWork[Any] | None:
    """That of whoever is running, or started this thread or job."""
    return _current.get()


def _run_as(work: BackgroundWork[Any], function: Any, /, *arguments: Any, **options: Any) -> Any:
    with work.watching():
        return function(*arguments, **options)


def _is_alive(thread: threading.Thread | None) -> bool:
    return thread is not None and thread.is_alive()


def _follow_threads() -> None:
    original_start: Any = threading.Thread.start
    original_submit: Any = ThreadPoolExecutor.submit

    @wraps(original_start)
    def start(thread: Any) -> None:
        if (work := _current.get()) is None:
            original_start(thread)
            return
        own_run = thread.run

        def run() -> None:
            del thread.run
            _run_as(work, own_run)

        thread.run = run
        original_start(thread)
        held = weakref.ref(thread)  # since a Timer that has ended still has its arguments
        work.add(users_line(sys._getframe(1)), lambda: not _is_alive(held()))

    @wraps(original_submit)
    def submit(pool: ThreadPoolExecutor, job: Any, /, *arguments: Any, **options: Any) -> Any:
        if (work := _current.get()) is None:
            return original_submit(pool, job, *arguments, **options)
        runner = copy_context().run if jobs_get_context.get() else partial(_run_as, work)
        token = _current.set(None)  # a thread that the pool now starts will serve others too
        try:
            future = original_submit(pool, runner, job, *arguments, **options)
        finally:
            _current.reset(token)
        work.add(users_line(sys._getframe(1)), future.done)
        return future

    threading.Thread.start = start  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]


_follow_threads()

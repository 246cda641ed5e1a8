"""The threads, pool jobs and tasks that an agent or a tool starts, and may leave running.

Python does not say who started a thread or asked for a job, so the methods that do that are
wrapped. Outside `BackgroundWork.watching` they do only what they always do.
"""

import inspect
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from multiprocessing.pool import AsyncResult, ThreadPool
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, Generic, TypeVar

from sandbox.files.code import is_ours, is_users, users_line

T = TypeVar("T")

WAIT_SECONDS = 5.0
# Whether a pool's jobs get all of their caller's context variables, as by `asyncio.to_thread`.
jobs_get_context: ContextVar[bool] = ContextVar("jobs_get_context", default=False)
_current: ContextVar["BackgroundWork[Any] | None"] = ContextVar("background_work", default=None)
# True where an exception would end a thread that others rely on, and leave them waiting for it.
is_shared_thread: ContextVar[bool] = ContextVar("is_shared_thread", default=False)
_POOL_METHODS = (
    *("apply_async", "map", "map_async"),
    *("starmap", "starmap_async", "imap", "imap_unordered"),
)
_lasting: set[Hashable] = set()  # lines whose work was waited for in vain, as a heartbeat would be
_library_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()  # that began in a trial


class BackgroundWork(Generic[T]):
    """What one owner has started. A thread is waited for only if the user's own code starts it,
    since a library's idle threads never end."""

    def __init__(self, owner: T, is_call: bool = False) -> None:
        self.owner, self.is_call = owner, is_call  # a tool's, as against an agent's
        self._started: list[tuple[Hashable, Callable[[], bool]]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def add(self, line: Hashable, has_ended: Callable[[], bool]) -> None:
        """`line` is where it was started or what it runs. With None it is not waited for."""
        if line and line not in _lasting:
            self._started.append((line, has_ended))

    def add_abandoned(self, function: Any) -> None:
        """One that may go on in a library's thread, although nobody awaits it any more."""
        if (code := getattr(inspect.unwrap(function), "__code__", None)) and _is_running(code):
            self.add(code, lambda: not _is_running(code))

    def add_library_jobs(self, may_go_on: Callable[[], object]) -> None:
        """The user's code that a library's own pool, such as anyio's, is running at this moment.
        Nothing says which trial asked for it, so `may_go_on` says if it could be this one."""

        def has_ended(thread: threading.Thread, job: CodeType) -> bool:
            return not may_go_on() or _users_job(thread) is not job

        for thread in threading.enumerate() if _library_threads and may_go_on() else ():
            if thread in _library_threads and (job := _users_job(thread)):
                self.add(job, partial(has_ended, thread, job))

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


def is_in_a_call() -> bool:
    return (work := _current.get()) is not None and work.is_call


def own_line(frame: FrameType) -> Hashable:
    """Like `users_line`, but false if Python's library made the call, as `asyncio.sleep` sets a
    timer."""
    return is_users(frame.f_code) and users_line(frame)


def _run_as(work: BackgroundWork[Any], function: Any, /, *arguments: Any, **options: Any) -> Any:
    with work.watching():
        return function(*arguments, **options)


def _run_shared(work: BackgroundWork[Any], function: Any, /, *arguments: Any) -> Any:
    token = is_shared_thread.set(True)
    try:
        return _run_as(work, function, *arguments)
    finally:
        is_shared_thread.reset(token)


def _is_running(code: CodeType) -> bool:
    stacks = map(walk_stack, sys._current_frames().values())
    return any(frame.f_code is code for stack in stacks for frame, _ in stack)


def _users_job(thread: threading.Thread) -> CodeType | None:
    """The outermost of the user's functions that it is running."""
    top = sys._current_frames().get(thread.ident or 0)
    codes = [frame.f_code for frame, _ in walk_stack(top)] if top else []
    return next(filter(is_users, reversed(codes)), None)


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
        if line := users_line(caller := sys._getframe(1)):
            work.add(line, lambda: not _is_alive(held()))
        elif not is_ours(caller.f_code):
            _library_threads.add(thread)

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
        caller = sys._getframe(1)  # an agent's job may come from a library, as by `to_thread`
        work.add(users_line(caller) or (None if work.is_call else caller.f_code), future.done)
        return future

    threading.Thread.start = start  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]


def _follow_callbacks() -> None:
    original = Future.add_done_callback

    @wraps(original)
    def add_done_callback(future: Future[Any], fn: Any) -> None:
        work = _current.get()
        original(future, partial(_run_as, work, fn) if work else fn)
        if work and (line := own_line(sys._getframe(1))):
            has_run = threading.Event()
            original(future, lambda _: has_run.set())  # they are called in order
            work.add(line, has_run.is_set)

    Future.add_done_callback = add_done_callback  # type: ignore[method-assign, assignment]


def _follow_jobs(kind: type, method: str, *parameters: str) -> None:
    """These parameters are functions that a pool's thread will call."""
    original = getattr(kind, method)
    names = list(inspect.signature(original).parameters)

    @wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if (work := _current.get()) is None:
            return original(*arguments, **options)
        given = dict(zip(names, arguments, strict=False), **options)
        for name in parameters:
            if callable(given.get(name)):
                runner = _run_shared if name.endswith("callback") else _run_as
                given[name] = partial(runner, work, given[name])
        if isinstance(result := original(**given), AsyncResult):
            work.add(users_line(sys._getframe(1)), result.ready)
        return result

    setattr(kind, method, wrapper)


_follow_threads()
_follow_callbacks()
_follow_jobs(ThreadPoolExecutor, "__init__", "initializer")
for _name in _POOL_METHODS:
    _follow_jobs(ThreadPool, _name, "func", "callback", "error_callback")

"""The timers and tasks that an agent puts on an event loop, and may leave there.

A tool's are not waited for here, since its call may be holding up the loop that they are on.
"""

import sys
from asyncio import AbstractEventLoop, Queue, Task, sleep
from asyncio import Event as LoopEvent
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from threading import Event, Lock
from typing import Any
from weakref import WeakSet, ref

from sandbox.core import background
from sandbox.core.background import BackgroundWork, current_work, own_line
from sandbox.files.code import is_ours, is_users

_IDLE = {sleep.__code__, LoopEvent.wait.__code__, Queue.get.__code__}  # these make no call
_followed: WeakSet[type] = WeakSet()
_following = Lock()


def follow_loops() -> None:
    """Each kind that has been imported by now, such as asyncio's own and uvloop's."""
    with _following:
        for kind in AbstractEventLoop.__subclasses__():
            if kind not in _followed:
                _followed.add(kind)
                with suppress(TypeError):  # it is written in C
                    _follow_timers(kind, "call_at")
                    _follow_timers(kind, "call_later")
                    _follow_tasks(kind)


def add_own_tasks(
    work: BackgroundWork[Any], tasks: set[Task[Any]], is_held: Callable[[], object]
) -> None:
    """For those that were built without `create_task`. They may be another trial's, but one of
    this trial's holds its tools, in its context."""
    for task in tasks:
        if (code := getattr(task.get_coro(), "cr_code", None)) and is_users(code):
            _add_task(work, task, is_held)


def _add_task(work: BackgroundWork[Any], task: Task[Any], may_go_on: Callable[[], object]) -> None:
    """A library's too, since it may be a sub-agent's run."""
    code, held = getattr(task.get_coro(), "cr_code", None), ref(task)
    if not (code and (code in _IDLE or is_ours(code))):
        kind = code or type(task.get_coro())  # as when a generator is closed
        work.add(kind, lambda: not (may_go_on() and (one := held()) and not one.done()))


def _follow_timers(kind: type, method: str) -> None:
    original = getattr(kind, method)

    @wraps(original)
    def set_timer(loop: Any, *arguments: Any, **options: Any) -> Any:
        work = current_work()
        line = work and not work.is_call and own_line(sys._getframe(1))
        if not (work and line):
            return original(loop, *arguments, **options)
        named = [options.pop(name) for name in ("when", "delay", "callback") if name in options]
        seconds, callback, *rest = *arguments, *named
        when = seconds + (loop.time() if method == "call_later" else 0)

        def run(*arguments: Any) -> None:
            try:
                callback(*arguments)
            finally:
                has_run.set()

        def has_ended() -> bool:
            is_too_far = when > loop.time() + background.WAIT_SECONDS  # as a watchdog's is
            is_set = (one := held()) and not one.cancelled() and loop.is_running()
            return has_run.is_set() or is_too_far or not is_set

        has_run = Event()
        held = ref(timer := original(loop, seconds, run, *rest, **options))
        work.add(line, has_ended)
        return timer

    setattr(kind, method, set_timer)


def _follow_tasks(kind: Any) -> None:
    original = kind.create_task

    @wraps(original)
    def create_task(loop: Any, coro: Any, **options: Any) -> Any:
        task = original(loop, coro, **options)
        if (work := current_work()) and not work.is_call:
            _add_task(work, task, loop.is_running)
        return task

    kind.create_task = create_task

"""The timers and tasks that an agent's own code puts on an event loop, and may leave there.

A tool's are not waited for here, since its call may be holding up the loop that they are on.
"""

import sys
from asyncio import AbstractEventLoop
from contextlib import suppress
from functools import wraps
from threading import Event, Lock
from typing import Any
from weakref import WeakSet, ref

from sandbox.core import background
from sandbox.core.background import current_work, own_line
from sandbox.files.code import is_users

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
        work, code = current_work(), getattr(coro, "cr_code", None)
        if work and not work.is_call and code and is_users(code):
            held = ref(task)
            work.add(code, lambda: not (loop.is_running() and (one := held()) and not one.done()))
        return task

    kind.create_task = create_task

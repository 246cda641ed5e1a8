"""The timers and tasks that an agent's own code puts on an event loop, and may leave there.

A tool's are not waited for here, since its call may be holding up the loop that they are on.
"""

import sys
from asyncio import BaseEventLoop
from functools import wraps
from threading import Event
from typing import Any
from weakref import ref

from sandbox.core import background
from sandbox.core.background import current_work, own_line
from sandbox.files.code import is_users


def follow_loops() -> None:
    original_call_at: Any = BaseEventLoop.call_at
    original_create_task: Any = BaseEventLoop.create_task

    @wraps(original_call_at)
    def call_at(loop: Any, when: float, callback: Any, *arguments: Any, **options: Any) -> Any:
        work = current_work()
        line = work and not work.is_call and own_line(sys._getframe(1), through="call_later")
        if not (work and line):
            return original_call_at(loop, when, callback, *arguments, **options)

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
        held = ref(timer := original_call_at(loop, when, run, *arguments, **options))
        work.add(line, has_ended)
        return timer

    @wraps(original_create_task)
    def create_task(loop: Any, coro: Any, **options: Any) -> Any:
        task = original_create_task(loop, coro, **options)
        work, code = current_work(), getattr(coro, "cr_code", None)
        if work and not work.is_call and code and is_users(code):
            held = ref(task)
            work.add(code, lambda: not (loop.is_running() and (one := held()) and not one.done()))
        return task

    BaseEventLoop.call_at = call_at  # type: ignore[method-assign, assignment]
    BaseEventLoop.create_task = create_task  # type: ignore[method-assign, assignment]
